import os
from itertools import product

import pytest
from helpers import says_good

from reflectfsm import Agent, Budget, Check, ReflectionConfig, Verdict
from reflectfsm._core import outcome, table
from reflectfsm._core import step as stepping
from reflectfsm.testing import ScriptedModel, verify

DEEP = os.getenv("HYPOTHESIS_PROFILE") == "deep"
LIMITS = [(1, 1), (1, 3), (2, 4), *([(3, 3), (2, 10), (7, 12), (1, 100)] if DEEP else [])]
JUDGES = {
    "model": {},
    "threshold": {"threshold": 0.5},
    "checks": {"checks": [Check(says_good, gate=True), says_good]},
    "checks alone": {"checks": [says_good], "critic": False},
    "function": {"critic": lambda task, draft: Verdict(satisfactory=True), "threshold": 0.5},
    "budget": {"budget": Budget(tokens=10, cost=1)},
}


@pytest.mark.parametrize(("limits", "judge"), list(product(LIMITS, JUDGES)))
def test_the_grid(limits, judge):
    config = ReflectionConfig(*limits, **JUDGES[judge])
    proof = verify(config)
    assert (proof.passes, proof.calls) == (
        limits[1],
        limits[1] * (2 if config.critic is True else 1),
    )


def test_a_hundred_iterations():
    proof = verify({"max_iterations": 100})
    assert (proof.passes, proof.calls) == (100, 200)
    assert proof.states < 1000


def test_tools_and_reflection_off():
    def lookup(): ...

    model = ScriptedModel([])
    assert verify(Agent(llm=model, reflection=True, tools=[lookup], max_tool_rounds=2)).calls == 12
    assert verify(Agent(llm=model, tools=[lookup]), output_type=int).calls == 9
    assert verify(False).passes == 0


def test_a_broken_bound_is_found_by_its_shortest_path(monkeypatch):
    def lenient(run, trigger):
        dest = table.destination(run, trigger)
        return table.State.EVALUATE if trigger == "retry" and run.passes == 2 else dest

    monkeypatch.setattr(stepping, "destination", lenient)
    with pytest.raises(AssertionError, match="Rule 1") as raised:
        verify({"max_iterations": 2})
    assert str(raised.value).splitlines()[1:] == [
        "  1. a new draft -> Evaluate",
        "  2. an unreadable verdict -> ParseError, Evaluate",
        "  3. an unreadable verdict -> ParseError, Evaluate",
    ]


@pytest.mark.parametrize(
    ("module", "name", "broken", "rule"),
    [
        (outcome, "kept", lambda run: len(run.drafts) - 1 if run.drafts else None, "Rule 4"),
        (stepping, "is_checked", lambda spec, draft: True, "Rule 2"),
        (stepping, "destination", lambda run, trigger: table.State.DONE, "Rule 3"),
    ],
)
def test_other_broken_rules_are_found(monkeypatch, module, name, broken, rule):
    monkeypatch.setattr(module, name, broken)
    with pytest.raises(AssertionError, match=rule):
        verify({"checks": [says_good]})
