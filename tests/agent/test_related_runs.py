"""A run and its follow-ups share one record of side effects, however they are continued."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import cli, said

from reflectfsm import Agent, ReflectionConfig, Reply, Tool, ToolCall, Trace, TraceError, replay
from reflectfsm._runners import ledger
from reflectfsm.testing import ScriptedModel, error, tool_call

CONFIG = ReflectionConfig(checks=[lambda text: text != "Rude."], critic=False)


class Shop:
    def __init__(self, trace_dir):
        self.trace_dir = trace_dir
        self.paid = []

    def refund(self, amount: int) -> str:
        if amount == 777:
            raise LookupError("There is no such payment.")
        self.paid.append(amount)
        return f"Paid {amount} as RF-991."

    def agent(self, *lines, **rules):
        tools = [Tool(self.refund, **rules)]
        model = ScriptedModel(lines)
        return Agent(llm=model, tools=tools, reflection=CONFIG, trace_dir=self.trace_dir)

    def first(self):
        return self.agent("No.").invoke("Refund.")


@pytest.fixture(params=["file", "memory"])
def shop(request, tmp_path):
    return Shop(tmp_path if request.param == "file" else None)


def pay(amount=5):
    return tool_call("refund", amount=amount)


def outcomes(result):
    return [one.outcome for step in result.trace.steps for one in step.results]


def yes(result):
    return {call.id: True for call in result.pending}


@pytest.mark.parametrize(("amount", "outcome"), [(5, "reused"), (6, "refused")])
def test_a_second_revision_knows_the_calls_of_the_first(runner, shop, amount, outcome):
    first = shop.first()
    runner.revise(shop.agent(pay(), "Paid."), first, "Pay.")
    second = runner.revise(shop.agent(pay(amount), "Done."), first, "Do pay.")
    assert (shop.paid, outcomes(second), second.text) == ([5], [outcome], "Done.")
    assert second.trace.spec.tool_results == ("Paid 5 as RF-991.",)


def test_so_does_a_distant_relative(shop):
    first = shop.first()
    cousin = shop.agent().review(shop.agent("Sorry.").revise(first, "Be kind."), accept=False)
    paid = shop.agent(pay(), "Paid.").revise(first, "Pay.")
    for earlier in (cousin, paid):
        last = shop.agent(pay(), "Done.").revise(earlier, "Do pay.")
        assert (shop.paid, last.trace.root) == ([5], first.run_id)
        assert last.trace.spec.tool_log.count("RF-991") == 1


def test_a_run_that_is_resumed_after_its_revision_repeats_no_call(runner, shop):
    unfinished = shop.agent("Rude.", error(kind="bad_key")).invoke("Refund.")
    shop.agent(pay(), "Paid.").revise(unfinished, "Pay.")
    agent = shop.agent(pay(), "Done.")
    result = runner.resume(agent, unfinished)
    assert (shop.paid, outcomes(result), result.text) == ([5], ["refused"], "Done.")
    assert "RF-991" in said(agent.llm.requests[-1])
    assert replay(Trace.loads(result.trace.dumps())) == result


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
def test_of_several_paused_relatives_only_the_first_that_is_approved_pays(shop, order):
    agent = shop.agent("Rude.", error(kind="bad_key"), *[pay()] * 3, *"ABC", needs_approval=True)
    first = agent.invoke("Refund.")
    paused = [agent.revise(first, "Pay."), agent.revise(first, "Do pay."), agent.resume(first)]
    results = [agent.resume(paused[index], approve=yes(paused[index])) for index in order]
    assert (shop.paid, list(map(outcomes, results))) == ([5], [["ok"], ["refused"], ["refused"]])


def test_a_paused_run_whose_review_was_revised_repeats_no_call(shop):
    agent = shop.agent("Rude.", pay(), pay(), "Paid.", "Done.", needs_approval=True)
    paused = agent.invoke("Refund.")
    with pytest.raises(ValueError, match="resume"):
        agent.revise(paused, "Pay.")
    revision = agent.revise(agent.review(paused, accept=True, text="Later."), "Pay.")
    for result in (revision, paused):
        agent.resume(result, approve=yes(result))
    assert shop.paid == [5]


def test_revisions_at_the_same_time_pay_once(shop):
    barrier = threading.Barrier(4)
    first = shop.first()

    def all_have_asked(amount):
        return barrier.wait(30) >= 0

    def revise(_):
        agent = shop.agent(pay(), "Done.", checks=[all_have_asked])
        return outcomes(asyncio.run(agent.arevise(first, "Pay.")))

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(revise, range(4))) == [["ok"], *[["refused"]] * 3]
    assert shop.paid == [5]


def test_what_has_no_effect_or_belongs_to_another_task_blocks_nothing(shop):
    first = shop.first()
    shop.agent(pay(777), "Failed.").revise(first, "Pay.")
    shop.agent(pay(1), "Read.", read_only=True).revise(first, "Look.")
    shop.agent(pay(2), pay(3), "Paid.").revise(first, "Pay both.")
    shop.agent(pay(4), "Paid.").revise(shop.first(), "Pay.")
    assert shop.paid == [1, 2, 3, 4]


def test_a_call_that_was_interrupted_blocks_its_tool_in_another_revision(shop):
    def refund(amount: int):
        raise KeyboardInterrupt

    first = shop.first()
    model = ScriptedModel([Reply(tool_calls=[ToolCall("refund", {"amount": 5})])])
    dying = Agent(llm=model, tools=[refund], reflection=CONFIG, trace_dir=shop.trace_dir)
    with pytest.raises(KeyboardInterrupt):
        dying.revise(first, "Pay.")
    second = shop.agent(pay(), "Unsure.").revise(first, "Pay.")
    assert (shop.paid, outcomes(second)) == ([], ["refused"])


def test_agents_with_different_folders_meet_beside_the_earlier_trace(tmp_path):
    shop = Shop(tmp_path / "first")
    path = shop.first().path
    for shop.trace_dir in (None, tmp_path / "one", tmp_path / "two"):
        shop.agent(pay(), "Paid.").revise(path, "Pay.")
    assert shop.paid == [5]


def test_memory_that_is_full_forgets_the_results_but_not_the_calls(monkeypatch):
    monkeypatch.setattr(ledger, "_MAX_FAMILIES_WITH_RESULTS", 1)
    monkeypatch.setattr(ledger._InMemory, "_recent", {})
    shop = Shop(None)
    one = shop.first()
    for first in (one, shop.first(), one):
        last = shop.agent(pay(), "Paid.").revise(first, "Pay.")
    assert (shop.paid, outcomes(last)) == ([5, 5], ["refused"])


def test_a_damaged_ledger_lets_no_call_run(tmp_path):
    shop = Shop(tmp_path)
    first = shop.first()
    agent = shop.agent(pay(), "Paid.", needs_approval=True)
    paused = agent.revise(first, "Pay.")
    (tmp_path / f".{first.run_id}.calls").write_text("{\n")
    with pytest.raises(TraceError, match=r"Cannot read .*\.calls"):
        agent.revise(first, "Do pay.")
    result = agent.resume(paused, approve=yes(paused))
    assert (shop.paid, ".calls" in str(result.error)) == ([], True)


AGENT = """
from reflectfsm import Agent, ReflectionConfig, Reply, ToolCall
def refund():
    with open("paid", "a") as file:
        file.write("paid ")
class Model:
    def complete(self, request, timeout):
        if "Pay now" not in str(request.messages):
            return Reply("No.")
        has_called = request.messages[-1]["role"] == "tool"
        return Reply("Done.", tool_calls=[] if has_called else [ToolCall("refund", {})])
config = ReflectionConfig(checks=[lambda text: True], critic=False)
agent = Agent(llm=Model(), tools=[refund], reflection=config, trace_dir="traces")
"""


def test_the_revise_command_pays_once(module, tmp_path):
    module(AGENT)
    cli("run", "Refund.", "--agent", "mine:agent")
    (path,) = tmp_path.glob("traces/*")
    for _ in range(2):
        assert cli("revise", path, "Pay now.", "--agent", "mine:agent").stdout == "Done.\n"
    assert (tmp_path / "paid").read_text() == "paid "
