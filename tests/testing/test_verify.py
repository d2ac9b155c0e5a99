"""`verify` proves the bounds of a run over a grid of settings."""

import os
from collections import Counter
from itertools import product

import pytest
from helpers import says_good
from loopback import failure, is_critic
from verified_configs import ASKS, CASCADE, JUDGES

from reflectfsm import Agent, Agreement, Budget, Check, Fallback, ReflectionConfig
from reflectfsm._models.adaptations import MAX_RESENDS
from reflectfsm._runners.pacing import retries
from reflectfsm.testing import ScriptedModel, approval, rejection, verify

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


@pytest.mark.parametrize("rejects_forms", [False, True])
def test_a_failing_provider_gets_no_more_requests_than_the_proof_says(
    provider, monkeypatch, rejects_forms
):
    monkeypatch.setattr(retries, "_jitter", lambda low, high: 0.0)
    attempts = Counter()

    def respond(body):
        if rejects_forms and ("response_format" in body or body["messages"][0]["role"] == "system"):
            return failure(400, "System messages are not supported.")
        attempts[body["model"]] += 1
        if body["model"] == "first" or attempts["spare"] % 3:  # Only the very last attempt works.
            return failure(500, retry_after=0)
        return rejection() if is_critic(body) else f"Draft {attempts['spare']}."

    provider.respond = respond
    models = Fallback("first", "spare")
    agent = Agent(llm=models, base_url=provider.url, max_retries=2, reflection=True)
    proof = verify(agent)
    assert agent.invoke("Go.").usage.calls == proof.calls == 6
    with_retries = 6 * 2 * 3
    assert attempts.total() == with_retries
    assert (len(provider.bodies) > with_retries) == rejects_forms
    assert len(provider.bodies) <= proof.requests == with_retries + 6 * 2 * MAX_RESENDS


def test_the_requests_of_each_role_count_its_own_models():
    critic = Fallback(ScriptedModel([]), ScriptedModel([]), ScriptedModel([]))
    agent = Agent(llm=ScriptedModel([]), max_retries=1, reflection={"llm": critic})
    assert verify(agent).requests == (3 * 1 + 3 * 3) * (2 + MAX_RESENDS)


def test_a_retry_does_not_send_a_form_again_that_was_rejected(provider):
    provider.script = ["Hello.", failure(400), failure(500, retry_after=0), approval()]
    assert Agent(llm="m", base_url=provider.url, reflection=True).invoke("Go.").approved
    assert ["response_format" in body for body in provider.bodies[1:]] == [True, False, False]
