"""`verify` proves the bounds of a run over a grid of settings."""

import os
from itertools import product

import pytest
from helpers import says_good
from verified_configs import ASKS, CASCADE, JUDGES

from reflectfsm import Agent, Agreement, Budget, Check, ReflectionConfig
from reflectfsm.testing import ScriptedModel, verify

DEEP = os.getenv("HYPOTHESIS_PROFILE") == "deep"
LIMITS = [(1, 1), (1, 3), (2, 4), *([(3, 3), (2, 10), (7, 12), (1, 100)] if DEEP else [])]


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
    assert proof.states < 1500


def test_tools_and_reflection_off():
    def lookup(): ...

    model = ScriptedModel([])
    assert verify(Agent(llm=model, reflection=True, tools=[lookup], max_tool_rounds=2)).calls == 12
    assert verify(Agent(llm=model, tools=[lookup]), output_type=int).calls == 9
    assert verify(False).passes == 0


def test_fixes_named_criteria_and_each_kind_of_rewrite():
    for rewrite in ("auto", "passages", "edit", "fresh", "resample", "cautious"):
        config = {"fixes": [str.strip], "criteria": ["Short.", "Kind."], "rewrite": rewrite}
        assert verify(config | {"checks": [Check(says_good, rule="Say good.")]}).calls == 6


def test_the_states_grow_in_step_with_the_checks():
    few, many = (verify({"checks": [says_good] * count}).states for count in (5, 10))
    assert many < 2.5 * few


@pytest.mark.parametrize(
    ("config", "calls"),
    [
        ({}, 9),
        ({"critic": False, "min_iterations": 2, "max_iterations": 4}, 7),
        ({"checks": [says_good, ASKS], "critic": False, "budget": Budget(tokens=9, cost=1)}, 6),
        ({"checks": [Check(ASKS, gate=True), ASKS], "critic": False}, 8),
        ({"checks": [says_good, ASKS], "critic": False, "rewrite": "cautious"}, 8),
        ({"critic": Agreement(lead=3)}, 6),
        (CASCADE, 8),
    ],
)
def test_a_check_that_asks_a_model_is_counted_in_the_bound(config, calls):
    assert verify({"checks": [ASKS]} | config).calls == calls
