"""Counting usage, and stopping when the budget is spent."""

from dataclasses import replace

import pytest
from helpers import scripted
from samples import PROMPT

from reflectfsm import Budget, CheckResult, ReflectionError, Reply, Usage, Verdict, replay
from reflectfsm.machine import Replied, Spec, start, step
from reflectfsm.testing import approval, rejection, tool_call

YES, NO = approval(), rejection("Name the price.")


@pytest.mark.parametrize(
    ("budget", "calls"),
    [(Budget(tokens=20), 2), (Budget(tokens=21), 4), (Budget(cost=1), 2), (Budget(cost=1.1), 4)],
)
def test_a_budget_is_spent_at_its_limit(budget, calls):
    replies = [Reply(t, input_tokens=7, output_tokens=3, cost=0.5) for t in ("a", NO, "b", NO)]
    result = scripted(*replies)[0].invoke("Go.", budget=budget)
    assert result.stop_reason == "budget"
    assert result.usage == Usage(calls, 7 * calls, 3 * calls, 0.5 * calls)


def test_a_calls_budget_replaces_only_the_limits_that_it_sets():
    agent, _ = scripted("a", YES, budget=Budget(tokens=5, seconds=60))
    spec = agent.invoke("Go.", budget=Budget(tokens=9)).trace.spec
    assert spec.budget == Budget(tokens=9, seconds=60)


@pytest.mark.parametrize(("tokens", "charged"), [({}, 100), ({"output_tokens": 1}, 1)])
def test_only_unreported_tokens_are_estimated_for_the_budget(tokens, charged):
    run, _ = step(start(Spec(prompt=PROMPT))[0], Replied(Reply("x" * 397, **tokens)))
    assert (run.tokens_charged, run.usage.tokens) == (charged, sum(tokens.values()))


@pytest.mark.parametrize(
    "replies", [[Reply("a")], ["a", Reply(NO)], ["a", Reply("?")], ["a", NO, Reply("a")]]
)
def test_a_cost_budget_without_a_price_is_an_error_that_keeps_the_draft(replies):
    agent, model = scripted(*replies, budget=Budget(cost=1))
    result = agent.invoke("Go.")
    assert (result.text, result.stop_reason, result.usage.cost) == ("a", "error", None)
    assert "price is unknown" in str(result.error)
    assert len(model.requests) == len(replies)


def test_the_budget_is_tested_before_a_tool_round():
    def lookup():
        pytest.fail("The budget was spent.")

    agent, _ = scripted(replace(tool_call("lookup"), input_tokens=9), agent={"tools": [lookup]})
    with pytest.raises(ReflectionError, match="budget was spent before a first draft") as raised:
        agent.invoke("Go.", budget=Budget(tokens=9))
    assert raised.value.result.stop_reason == "budget"


def test_usage_adds_and_subtracts():
    assert Usage(3, 30, 9, 1.5) - Usage(1, 10, 2, 0.5) == Usage(2, 20, 7, 1.0)
    assert (Usage() + Usage(cost=None)).cost is (Usage() - Usage(cost=None)).cost is None
    assert [str(Usage(1, 2, 3)), str(Usage(2, 999, 1, 0.5))] == [
        "1 call, 5 tokens",
        "2 calls, 1,000 tokens, $0.5000",
    ]


@pytest.mark.parametrize("judge", ["check", "critic"])
def test_what_a_nested_judge_spends_is_counted_and_trips_the_budget(runner, judge):
    spent = Usage(5, 100, 50, 0.15)
    judges = {
        "check": {"checks": [lambda text: CheckResult(False, usage=spent)]},
        "critic": {"critic": lambda task, draft: Verdict(satisfactory=False, usage=spent)},
    }
    agent, _ = scripted("a", "b", budget=Budget(cost=0.1), **judges[judge])
    result = runner.invoke(agent, "Go.")
    assert (result.stop_reason, result.usage.calls, result.usage.cost) == ("budget", 6, 0.15)
    assert replay(result.trace).usage == result.usage
