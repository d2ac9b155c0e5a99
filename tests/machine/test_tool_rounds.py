"""Rounds of tool calls: their limits, and the reuse of recorded results."""

from dataclasses import replace
from decimal import Decimal
from typing import Literal

import pytest
from helpers import said, says_good, scripted
from pydantic import BaseModel
from samples import PROMPT, weather

from reflectfsm import Agent, ModelError, Reply, Tool, ToolCall, Trace, replay
from reflectfsm.machine import Replied, Spec, ToolsRan, start, step
from reflectfsm.testing import ScriptedModel, approval, error, rejection, tool_call


@pytest.fixture
def shop():
    made = []

    def refund(order: str, amount: float = 5, notify: bool = True):
        made.append(order)
        if order == "unknown":
            raise LookupError(order)
        return f"Error: no e-mail went out, but refund {len(made)} is made."

    def agent(*lines, **settings):
        config = {"checks": [says_good], "critic": False}
        return Agent(llm=ScriptedModel(lines), tools=[refund], reflection=config, **settings)

    return agent, made


def calls(*arguments):
    return Reply(tool_calls=[ToolCall("refund", written) for written in arguments])


@pytest.mark.parametrize(
    "again",
    [
        '{"order": "1", "amount": 5}',
        '{ "amount": 5.0, "order": "1" }',
        "{'order': '1', 'amount': '5'}",
        '{"order": "1", "notify": true}',
    ],
)
def test_a_rewrite_gets_the_recorded_result_of_an_equal_call(runner, shop, again):
    make, made = shop
    agent = make(
        calls('{"order": "1", "amount": 5}'), "Done.", calls('{"order": "2"}', again), "good"
    )
    result = runner.invoke(agent, "Refund.")
    assert made == ["1"]
    results = [message["content"] for message in agent.llm.requests[-1].messages[-2:]]
    assert ["has already run" in results[0], "refund 1" in results[1]] == [True, True]
    assert replay(Trace.loads(result.trace.dumps())) == result


def test_a_call_runs_again_after_an_error_or_within_one_draft(shop):
    make, made = shop
    unknown, known = tool_call("refund", order="unknown"), tool_call("refund", order="1")
    make(unknown, "No.", unknown, known, known, "good").invoke("Refund.")
    assert made == ["unknown", "unknown", "1", "1"]


def test_no_call_is_repeated_after_resume_or_in_a_chain_of_revisions(shop, tmp_path):
    make, made = shop
    call = tool_call("refund", order="1")
    agent = make(call, "Done.", error(), call, "good", "good 2", call, "good 3", trace_dir=tmp_path)
    resumed = agent.resume(tmp_path / f"{agent.invoke('Refund.').run_id}.jsonl")
    second = agent.revise(resumed, "More.")
    assert agent.revise(tmp_path / f"{second.run_id}.jsonl", "More.").text == "good 3"
    assert made == ["1"]


class Claim(BaseModel):
    amount: Decimal
    reason: Literal["damaged", "late"]
    notify: bool = True


def test_calls_are_equal_by_what_they_mean_and_an_outdated_result_says_so():
    made = []

    def refund(claim: Claim):
        made.append(claim)

    def reopen():
        made.append("reopened")

    first = tool_call("refund", claim={"amount": 19.9, "reason": "Late"})
    other = tool_call("reopen")
    again = tool_call("refund", claim={"amount": "19.90", "reason": "late", "notify": True})
    lines = first, "Done.", other, again, "good"
    settings = {"tools": [refund, reopen]}
    agent, model = scripted(*lines, checks=[says_good], critic=False, agent=settings)
    agent.invoke("Refund.")
    assert len(made) == 2
    assert "not run again" in model.requests[-1].messages[-1]["content"]


@pytest.mark.parametrize(
    ("given", "kept"), [(("x", "y"), True), (("x", "x"), False), (("", "y"), False)]
)
def test_tool_calls_keep_their_ids_only_if_those_tell_them_apart(given, kept):
    reply = Reply("<think>Hmm.</think>", tool_calls=tuple(ToolCall("f", id=id_) for id_ in given))
    run, _ = step(start(Spec(prompt=PROMPT, tools=({"function": {}},)))[0], Replied(reply))
    _, turn, *results = step(run, ToolsRan(("1", "2")))[1].request.messages
    ids = tuple(result["tool_call_id"] for result in results)
    assert (ids == given, len(set(filter(None, ids))), turn["content"]) == (kept, 2, None)


def test_a_model_that_always_calls_tools_gets_its_rounds_and_no_more():
    def look():
        return "seen"

    call = replace(tool_call("look"), text="Let me see.")
    agent, model = scripted(*[call] * 9, agent={"tools": [look], "max_tool_rounds": 3})
    with pytest.raises(ModelError, match="called a tool when none was allowed"):
        agent.invoke("Go.")
    assert [said(request).count("Let me see.\nseen") for request in model.requests] == [0, 1, 2, 3]


def test_rewrites_and_the_critic_see_results_and_each_draft_gets_its_rounds():
    oslo, rome = tool_call("weather", city="Oslo"), tool_call("weather", city="Rome")
    settings = {"tools": [Tool(weather, read_only=True)], "max_tool_rounds": 1}
    agent, model = scripted(oslo, "{}", rejection(), rome, rome, "{ }", approval(), agent=settings)
    result = agent.invoke("Go.", output_type=dict)
    forbidden = [False, True, False, False, True, False, False]
    assert [request.forbid_tools for request in model.requests] == forbidden
    assert [bool(request.schema) for request in model.requests[:2]] == [False, True]
    assert all('"city": "Oslo", "unit"' in said(request) for request in model.requests[1:])
    assert said(model.requests[-1]).count('"city": "Rome", "unit"') == 1
    assert [draft.flaw for draft in result.drafts] == [None, "tool_call", None]


@pytest.mark.parametrize("finish", ["length", "filtered", "refusal"])
def test_no_tool_runs_from_a_reply_that_did_not_end_by_itself(runner, finish):
    cancelled = []

    def cancel_orders(customer: str = "ALL"):
        cancelled.append(customer)

    broken = Reply(finish=finish, tool_calls=(ToolCall("cancel_orders", ""),))
    agent, _ = scripted(
        broken, "a", rejection(), broken, max_iterations=2, agent={"tools": [cancel_orders]}
    )
    assert [result.text for result in runner.batch(agent, ["Go."] * 2, concurrency=1)] == ["", "a"]
    assert cancelled == []
