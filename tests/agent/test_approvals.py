"""Pausing for a person's approval, resuming, and what a conversation remembers of its calls."""

import asyncio
import json
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass

import pytest
from helpers import cli, said
from serving import served

from reflectfsm import (
    Agent,
    Budget,
    ReflectionConfig,
    ReflectionError,
    Reply,
    Tool,
    ToolCall,
    Trace,
    TraceError,
    checks,
    replay,
)
from reflectfsm._agent import resuming
from reflectfsm.evals import compare
from reflectfsm.testing import ScriptedModel, approval, error, rejection, tool_call


class Shop:
    def __init__(self):
        self.paid = []

    def refund(self, amount: int) -> str:
        if amount == 777:
            raise LookupError(f"There is no payment of {amount}.")
        self.paid.append(amount)
        return f"Paid {amount} as RF-991."

    def agent(self, *lines, rules=None, **settings):
        tool = Tool(self.refund, **rules or {"needs_approval": lambda amount: amount > 100})
        return Agent(llm=ScriptedModel(lines), tools=[tool], **settings)


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture(params=["file", "memory"])
def stored(request, tmp_path):
    return {"trace_dir": tmp_path} if request.param == "file" else {}


def pay(*amounts):
    """Like some servers, this gives the same ids in every reply."""
    calls = [ToolCall("refund", {"amount": one}, f"call_{n}") for n, one in enumerate(amounts)]
    return Reply(tool_calls=calls)


def yes(result):
    return {call.id: True for call in result.pending}


def test_a_pause_runs_nothing_until_each_call_is_decided(runner, shop, stored):
    agent = shop.agent(pay(5, 200, 300, 400), "Done.", **stored)
    paused = runner.invoke(agent, "Refund.")
    assert (paused.status, paused.stop_reason) == ("awaiting_approval",) * 2
    assert (paused.reply, paused.approved, paused.error, shop.paid) == (None, False, None, [])
    assert [json.loads(call.arguments)["amount"] for call in paused.pending] == [200, 300, 400]
    assert replay(Trace.loads(paused.trace.dumps())) == paused
    assert runner.resume(agent, paused) == paused

    decisions = {"call_1": True, "call_2": False, "call_3": "Yes, but ask Ann first."}
    result = runner.resume(agent, paused, approve=decisions)
    assert (result.text, result.pending, sorted(shop.paid)) == ("Done.", [], [5, 200])
    assert said(agent.llm.requests[1]).endswith("A person declined it. Yes, but ask Ann first.")
    assert decisions in [getattr(step.event, "decisions", None) for step in result.trace.steps]
    assert replay(Trace.loads(result.trace.dumps())) == result


def test_an_old_approval_neither_repeats_its_call_nor_approves_the_next(runner, shop, stored):
    agent = shop.agent(pay(200), pay(900), "Done.", **stored)
    first = agent.invoke("Refund.")
    for copy in (first, first, deepcopy(first)):
        second = runner.resume(agent, copy, approve=yes(first))
        assert (second.status, shop.paid) == ("awaiting_approval", [200])
    with pytest.raises(TraceError, match="call_0 has already been approved"):
        agent.resume(first, approve={"call_0": False})
    for _ in range(2):
        assert (agent.resume(second, approve=yes(second)).text, shop.paid) == ("Done.", [200, 900])


def test_threads_and_tasks_that_resume_one_pause_take_turns(shop, stored):
    agent = shop.agent(pay(200), "Done.", **stored)
    paused = agent.invoke("Refund.")
    barrier = threading.Barrier(4)

    async def twice():
        return await asyncio.gather(*(agent.aresume(paused, approve=yes(paused)) for _ in "ab"))

    def resume(_):
        barrier.wait()
        return [result.text for result in asyncio.run(twice())]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(resume, range(4))) == [["Done."] * 2] * 4
    assert shop.paid == [200]


def test_a_result_and_its_file_are_one_run_and_no_lock_is_left(shop, tmp_path):
    paused = shop.agent(pay(200), trace_dir=tmp_path).invoke("Refund.")
    shop.agent("Done.").resume(paused, approve=yes(paused))
    assert shop.agent().resume(paused.path, approve=yes(paused)).text == "Done."
    assert (shop.paid, list(tmp_path.iterdir())) == ([200], [paused.path])
    paused.path.unlink()
    with pytest.raises(TraceError, match="Cannot read"):
        shop.agent("Done.").resume(paused, approve=yes(paused))


def test_a_run_that_memory_no_longer_holds_is_refused(shop, monkeypatch):
    monkeypatch.setattr(resuming, "_MAX_TRACES_IN_MEMORY", 1)
    agent = shop.agent(pay(200), pay(300), "One.", "Two.")
    one, two = agent.invoke("One."), agent.invoke("Two.")
    for paused in (one, two):
        agent.resume(paused, approve=yes(paused))
    with pytest.raises(TraceError, match="has been resumed since"):
        agent.resume(one, approve=yes(one))
    assert shop.paid == [200, 300]


@pytest.mark.parametrize(
    ("approve", "message"),
    [
        ({"call_0": True}, "no decision on call_1"),
        ({"call_0": True, "call_1": True, "x": True}, "pending ids are: call_0, call_1"),
        ({"call_0": 1, "call_1": True}, "True, False or a reason"),
        (True, "a dict"),
    ],
)
def test_a_wrong_decision_leaves_the_pause_as_it_was(shop, tmp_path, approve, message):
    agent = shop.agent(pay(200, 300), trace_dir=tmp_path)
    paused = agent.invoke("Refund.")
    with pytest.raises((TypeError, ValueError), match=message):
        agent.resume(paused, approve=approve)
    assert (replay(paused.path), shop.paid) == (paused, [])


def test_an_agent_with_other_rules_cannot_skip_the_approval(shop, tmp_path):
    paused = shop.agent(pay(200), trace_dir=tmp_path).invoke("Refund.")
    with pytest.raises(TraceError, match="differ in tool_rules"):
        Agent(llm=ScriptedModel([]), tools=[shop.refund]).resume(paused.path)


def test_a_pause_in_a_rewrite_shows_nothing_and_has_no_deadline(shop, stored, skip_ahead):
    config = ReflectionConfig(otherwise="Sorry.", budget=Budget(seconds=60))
    lines = "No.", rejection(), pay(200), "Done.", approval()
    agent = shop.agent(*lines, reflection=config, **stored)
    paused = agent.invoke("Refund.")
    assert (paused.reply, paused.trace.states[-2:]) == (None, ["Improve", "Done"])
    skip_ahead(3600)
    result = agent.resume(paused, approve=yes(paused))
    assert result.trace.states == ["Draft", "Evaluate", "Improve", "Evaluate", "Done"]
    assert (result.approved, result.usage.calls, shop.paid) == (True, 5, [200])


def test_chat_raises_and_a_stream_ends_with_the_pause(runner, shop):
    with pytest.raises(ReflectionError, match=r"paused.*refund.*resume") as caught:
        runner.chat(shop.agent(pay(200)), "Refund.")
    assert ("200" in str(caught.value), len(caught.value.result.pending)) == (False, 1)
    assert runner.stream(shop.agent(pay(200)), "Refund.")[-1].pending


SHOP = """
from reflectfsm import Agent, Reply, Tool, ToolCall
def refund(amount: int{parameter}):
    with open("paid", "a") as file:
        file.write(f"{{amount}} ")
class Model:
    def complete(self, request, timeout):
        turn = sum(message["role"] == "tool" for message in request.messages)
        calls = [ToolCall("refund", {{"amount": 200 + turn}})] if turn < 2 else []
        return Reply("Done.", tool_calls=calls)
agent = Agent(llm=Model(), tools=[Tool(refund, needs_approval=True)], trace_dir="traces")
"""
AGENT = "--agent", "mine:agent"


def test_whatever_cannot_wait_for_a_person_refuses_the_agent(shop, module, tmp_path):
    for start in (Agent.batch, compare):
        with pytest.raises(ValueError, match=r"cannot wait for a person.*refund"):
            start(shop.agent(reflection=True), [{"prompt": "Refund.", "expected": "Done."}])
    module(SHOP.format(parameter=""))
    (tmp_path / "in.csv").write_text("prompt,expected\nRefund.,Done.\n")
    for command in (["batch", "in.csv", "-o", "out.csv"], ["eval", "in.csv"], ["serve"]):
        done = cli(*command, *AGENT, "--max-iterations", 2)
        assert (done.exit_code != 0, "cannot wait for a person" in done.stderr) == (True, True)
    assert not list(tmp_path.glob("out*"))


def paused_by_command(module, tmp_path, parameter=""):
    module(SHOP.format(parameter=parameter))
    done = cli("run", "Refund.", *AGENT)
    assert (done.exit_code, done.stdout, "reflectfsm review" in done.stderr) == (3, "", True)
    return next(tmp_path.glob("traces/*.jsonl"))


def test_review_shows_the_pending_calls_and_continues_the_run(module, tmp_path):
    path = paused_by_command(module, tmp_path)
    assert "Left: 1" in cli("review", "traces", *AGENT, input="skip\n").stdout
    done = cli("review", "traces", *AGENT, "--by", "Ann", input="ok\nToo much.\n")
    assert all(part in done.stdout for part in ('refund({"amount": 201})', "Done.", "Left: 0"))
    assert (tmp_path / "paid").read_text() == "200 "
    shown = cli("trace", "show", path).stdout
    assert ("Decided by Ann" in shown, "Too much." in shown) == (True, True)


def test_a_command_that_is_run_twice_approves_no_call_that_nobody_has_seen(module, tmp_path):
    path = paused_by_command(module, tmp_path)
    assert cli("review", path, *AGENT, "--accept").exit_code == 3
    (call,) = Trace.load(path).pending
    assert f"--call {call.id}" in cli("review", path, *AGENT, "--accept").stderr
    for _ in range(2):
        assert cli("review", path, *AGENT, "--accept", "--call", call.id).stdout == "Done.\n"
    assert (tmp_path / "paid").read_text() == "200 201 "


@pytest.mark.parametrize("flags", [(), AGENT])
def test_review_only_records_the_decision_if_it_lacks_the_agent_or_the_context(
    module, tmp_path, flags
):
    path = paused_by_command(module, tmp_path, ", context")
    done = cli("review", path, *flags, "--accept")
    assert (done.exit_code, "agent.resume(" in done.stderr) == (0, True)
    assert not (tmp_path / "paid").exists()
    assert __import__("mine").agent.resume(path, context="Ann").pending
    assert (tmp_path / "paid").read_text() == "200 "


@pytest.mark.parametrize(("flag", "paid"), [("--accept", True), ("--reject", False)])
def test_review_says_how_to_continue_a_run_that_is_decided(module, tmp_path, flag, paid):
    path = paused_by_command(module, tmp_path)
    cli("review", path, flag)
    for arguments in ([path, "--accept"], [path, *AGENT, "--reject"], [path], ["traces"]):
        shown = cli("review", *arguments).output
        assert ("already decided" in shown, "ask again" in shown) == (True, False)
    command = shlex.split(shown.partition("Or run: reflectfsm ")[2].splitlines()[0])
    assert cli(*command[:-2], *AGENT).exit_code == 3
    assert (tmp_path / "paid").exists() == paid


def test_review_mentions_a_run_that_crashed(shop, tmp_path):
    path = shop.agent(pay(5), "Done.", trace_dir=tmp_path).invoke("Refund.").path
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-2]))
    shown = cli("review", tmp_path).stdout
    assert all(part in shown for part in (path.name, "interrupted", "agent.resume("))


@pytest.mark.parametrize("flags", [(), AGENT])
def test_review_names_its_own_option_for_a_wrong_id(module, tmp_path, flags):
    path = paused_by_command(module, tmp_path)
    shown = cli("review", path, *flags, "--accept", "--call", "nope").stderr
    assert ("--call names 'nope'" in shown, "approve=" in shown) == (True, False)


def test_a_slip_at_the_prompt_decides_nothing(module, tmp_path):
    path = paused_by_command(module, tmp_path)
    shown = cli("review", path, *AGENT, input="k\nko\ne\nskip\n").stdout
    assert (shown.count("too short"), "cannot be edited" in shown) == (2, True)
    assert Trace.load(path).pending


@pytest.mark.parametrize("form", ["result", "trace"])
def test_a_revision_of_an_outdated_result_repeats_no_call(runner, shop, stored, form):
    config = ReflectionConfig(checks=[checks.forbids("promise")], critic=False)
    lines = "I promise.", error(kind="bad_key"), pay(5), "Done.", pay(5), "All done."
    agent = shop.agent(*lines, reflection=config, **stored)
    outdated = agent.invoke("Refund.")
    agent.resume(outdated)
    revised = runner.revise(agent, outdated if form == "result" else outdated.trace, "Be kind.")
    assert (revised.trace.spec.draft, revised.text, shop.paid) == ("Done.", "All done.", [5])


@pytest.mark.parametrize("taker", ["tool", "check"])
def test_resuming_without_the_context_leaves_the_pause_as_it_was(runner, shop, stored, taker):
    def refund(amount: int, context):
        return shop.refund(amount)

    tool = Tool(refund, needs_approval=True)
    if taker == "check":
        tool = Tool(shop.refund, checks=[lambda context: True], needs_approval=True)
    agent = Agent(llm=ScriptedModel([pay(200), "Done."]), tools=[tool], **stored)
    paused = agent.invoke("Refund.", context="customer-77")
    with pytest.raises(ValueError, match="Pass context= again"):
        runner.resume(agent, paused, approve=yes(paused))
    assert (agent.resume(paused).pending, shop.paid) == (paused.pending, [])
    result = runner.resume(agent, paused, approve=yes(paused), context="customer-77")
    assert (shop.paid, "customer-77" in result.trace.dumps()) == ([200], False)
    assert agent.resume(paused).text == "Done."


def test_a_pending_call_shows_the_defaults_that_will_run(tmp_path):
    @dataclass
    class Line:
        item: str
        count: int = 12

    def order(lines: list[Line], tip: float = 500):
        return "Ordered."

    model = ScriptedModel([tool_call("order", lines=[{"item": "lamp"}])])
    agent = Agent(llm=model, tools=[Tool(order, needs_approval=True)], trace_dir=tmp_path)
    paused = agent.invoke("Order.")
    (call,) = paused.pending
    assert json.loads(call.arguments) == {"lines": [{"item": "lamp", "count": 12}], "tip": 500}
    assert call.arguments in cli("review", paused.path, input="skip\n").stdout


def test_a_generated_id_fits_no_other_run(shop):
    agent = shop.agent(tool_call("refund", amount=200), tool_call("refund", amount=900))
    one, other = agent.invoke("One."), agent.invoke("Other.")
    with pytest.raises(ValueError, match="no pending call of this run"):
        agent.resume(other, approve=yes(one))
    assert shop.paid == []


def roles(conversation):
    return " ".join(message["role"] for message in conversation.messages)


def test_a_conversation_resumes_a_pause_in_its_place(runner, shop):
    talk = shop.agent("Hello.", pay(5), pay(200), "Done.").conversation()
    talk.chat("Hi.")
    paused = runner.invoke(talk, "Refund.")
    for _ in range(2):
        runner.resume(talk, paused, approve=yes(paused))
        assert roles(talk) == "user assistant user assistant tool assistant tool assistant"


@pytest.mark.parametrize("decision", [True, False])
def test_a_conversation_takes_no_turn_until_its_pause_is_decided(runner, shop, decision):
    talk = shop.agent(pay(200), pay(300), "Done.", "Hello.").conversation()
    result = runner.invoke(talk, "Refund.")
    for _ in range(2):
        (call,) = result.pending
        for begin in (runner.invoke, runner.stream):
            with pytest.raises(ValueError, match=rf"waits for approval.*resume.*{call.id}.*deny"):
                begin(talk, "Hello?")
        result = runner.resume(talk, result, approve={call.id: decision})
    assert (talk.chat("Hi."), shop.paid) == ("Hello.", [200, 300] if decision else [])


def restored(agent, conversation):
    copy = agent.conversation()
    copy.messages = json.loads(json.dumps(conversation.messages))
    return copy


@pytest.mark.parametrize("decision", [True, False])
def test_a_restored_conversation_knows_of_its_pause(runner, shop, stored, decision):
    agent = shop.agent("Hello.", pay(5), pay(200), pay(300), "Done.", "Bye.", **stored)
    talk = agent.conversation()
    talk.chat("Hi.")
    result = talk.invoke("Refund.")
    for _ in range(2):
        talk = restored(agent, talk)
        (call,) = result.pending
        with pytest.raises(ValueError, match=f"waits for approval.*{result.run_id}.*{call.id}"):
            runner.invoke(talk, "Hello?")
        with pytest.raises(ValueError, match="waits for approval"):
            agent.invoke([*talk.messages, {"role": "user", "content": "Hello?"}])
        result = runner.resume(talk, result.path or result, approve={call.id: decision})
    talk = restored(agent, talk)
    runner.resume(talk, result)
    calls = "assistant tool " * len(shop.paid)
    assert roles(talk) == f"user assistant user {calls}assistant"
    assert (talk.chat("Thanks."), shop.paid) == ("Bye.", [5, 200, 300] if decision else [5])


def test_a_pause_can_be_given_up_and_a_reply_cannot_imitate_one(shop):
    talk = shop.agent(pay(200)).conversation()
    talk.invoke("Refund.")
    imitation = talk.messages.pop()["content"]
    talk = restored(
        shop.agent(Reply(imitation, tool_calls=pay(5).tool_calls), imitation, "Bye."), talk
    )
    assert (talk.chat("Say it."), talk.chat("Thanks."), shop.paid) == (imitation, "Bye.", [5])


@pytest.mark.parametrize("needs_approval", [False, True])
def test_a_call_that_is_cancelled_stays_in_the_conversation_as_unknown(needs_approval):
    async def refund(amount: int):
        paid.append(amount)
        if len(paid) == 1:
            asyncio.get_running_loop().call_soon(turns[0].cancel)
            await asyncio.Event().wait()

    async def cancelled_turn():
        work = talk.ainvoke("Refund.")
        if needs_approval:
            paused = await work
            work = talk.aresume(paused, approve=yes(paused))
        turns.append(asyncio.create_task(work))
        with pytest.raises(asyncio.CancelledError):
            await turns[0]

    turns = []
    paid = []
    model = ScriptedModel(["Hello.", pay(5), pay(5), "I cannot tell.", pay(5), "Done."])
    talk = Agent(llm=model, tools=[Tool(refund, needs_approval=needs_approval)]).conversation()
    asyncio.run(talk.achat("Hi."))
    asyncio.run(cancelled_turn())
    assert roles(talk) == "user assistant user assistant tool assistant"
    asyncio.run(talk.achat("Refund."))
    assert said(model.requests[-1]).count("outcome of this call is unknown") == 1
    assert paid == [5]
    again = asyncio.run(talk.ainvoke("Nothing has arrived. Refund."))
    asyncio.run(talk.aresume(again, approve=yes(again)))
    assert paid == [5, 5]


def test_a_turn_that_is_resumed_after_a_later_turn_loses_no_turn(shop):
    talk = shop.agent(error(kind="bad_key"), "Hello.", pay(20), "Done.").conversation()
    with pytest.raises(ReflectionError) as caught:
        talk.invoke("Refund.")
    talk.chat("Hi.")
    talk.resume(caught.value.result)
    texts = [message["content"] for message in talk.messages]
    assert texts == ["Hi.", "Hello.", "Refund.", None, "Paid 20 as RF-991.", "Done."]


@pytest.mark.parametrize("ending", ["withheld", "error", "cancelled"])
def test_a_conversation_remembers_a_call_whatever_became_of_its_turn(shop, ending):
    config = ReflectionConfig(checks=[checks.forbids("promise")], critic=False, max_iterations=1)
    call = Reply("I promise.", tool_calls=pay(5).tool_calls)
    last = error() if ending == "error" else "I promise."
    agent = shop.agent(call, last, pay(6), "Yes.", reflection=config)
    talk = agent.conversation()
    if ending == "cancelled":
        stream = talk.stream("Refund.")
        next(stream)
        stream.close()
    else:
        with pytest.raises(ReflectionError):
            talk.chat("Refund.")
    talk.chat("And 6 more.")
    asked = said(agent.llm.requests[2])
    assert ("RF-991" in asked, "promise" in asked, shop.paid) == (True, False, [5, 6])
    ids = [message["tool_call_id"] for message in talk.messages if message["role"] == "tool"]
    assert len(set(ids)) == 2


@pytest.mark.parametrize(("amount", "is_evidence"), [(555, True), (666, False), (777, False)])
def test_only_a_call_that_succeeded_is_evidence_in_a_later_turn(shop, amount, is_evidence):
    rules = {"checks": [lambda amount: [f"Not {amount}."] if amount == 666 else []]}
    config = ReflectionConfig(checks=[checks.sourced()], critic=False, max_iterations=1)
    agent = shop.agent(pay(amount), "I see.", f"It was {amount}.", rules=rules, reflection=config)
    talk = agent.conversation()
    talk.chat("Refund.")
    assert restored(agent, talk).invoke("How much?").approved == is_evidence


@pytest.mark.parametrize(
    "arguments",
    [
        '{"text": "Use STAFF50."}',
        '{"text": "Use \\u0053TAFF50."}',
        '{"text": "STAFF50", "text": "Hello."}',
        '{"codes": [{"STAFF50": true}]}',
        '{"text": "Use STAFF50',
        '"STAFF50"',
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_the_server_returns_no_call_with_a_forbidden_term(arguments, stream):
    bad = Reply(
        tool_calls=[ToolCall("Answer", '{"text": "First."}'), ToolCall("Answer", arguments)]
    )
    model = ScriptedModel([bad, tool_call("Answer", text="Second."), *[bad] * 9])
    config = ReflectionConfig(checks=[checks.forbids("STAFF50")], critic=False)
    tools = [{"type": "function", "function": {"name": "Answer"}}]
    with served(Agent(llm=model, reflection=config)) as client:
        corrected = client.ask(tools=tools, tool_choice="required", stream=stream).text
        hopeless = client.ask(tools=tools, tool_choice="required", stream=stream).text
    assert ("Second." in corrected, "First." in corrected) == (True, False)
    assert ("error" in hopeless, "TAFF50" in corrected + hopeless) == (True, False)
