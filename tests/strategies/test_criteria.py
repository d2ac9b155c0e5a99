"""Named criteria, and how they decide approval and ranking."""

import json

import pytest
from helpers import said, scripted

from reflectfsm import Finding, replay
from reflectfsm.testing import approval, assessment

RUBRIC = {"supported": "Every claim is in the passages.", "tone": "Warm, with no apology."}


def test_named_criteria_take_one_call_and_say_which_point_failed(runner):
    cold = assessment({"supported": True, "tone": Finding("It apologises.", "Sorry")})
    agent, model = scripted("Sorry, no.", cold, criteria=RUBRIC, max_iterations=1)
    result = runner.invoke(agent, "Go.")
    assert result.findings == [Finding("It apologises.", "Sorry", (0, 5), name="tone")]
    assert (result.approved, result.feedback, result.usage.calls) == (
        False,
        "tone: It apologises.",
        2,
    )
    assert list(model.requests[1].schema["properties"]["criteria"]["properties"]) == list(RUBRIC)
    assert all(text in said(request) for text in RUBRIC.values() for request in model.requests)
    assert replay(result.trace).findings == result.findings


@pytest.mark.parametrize(
    ("reply", "stop_reason"),
    [
        ({"criteria": {"supported": {"met": True}, "TONE": {"met": "yes"}}}, "approved"),
        ({"criteria": {"supported": {"met": True}}, "satisfactory": True}, "parse_error"),
        ({"criteria": {"supported": {"met": True}, "tone": {"met": "mostly"}}}, "parse_error"),
        ({"satisfactory": True}, "parse_error"),
        ({"criteria": {"supported": True, "tone": False}, "satisfactory": True}, "max_iterations"),
        ({"criteria": {"supported": True, "tone": True}, "satisfactory": False}, "max_iterations"),
    ],
)
def test_code_decides_whether_the_criteria_are_met(reply, stop_reason):
    agent, _ = scripted("a", json.dumps(reply), criteria=RUBRIC, max_iterations=1)
    assert agent.invoke("Go.").stop_reason == stop_reason


def test_the_threshold_applies_to_the_overall_score_and_criteria_rank_before_it():
    def verdict(met, score):
        return assessment({name: n < met or "No." for n, name in enumerate(RUBRIC)}, score=score)

    lines = "a", verdict(0, 0.9), "b", verdict(2, 0.3), "c", verdict(1, 0.7)
    result = scripted(*lines, criteria=RUBRIC, threshold=0.8)[0].invoke("Go.")
    assert (result.text, result.approved) == ("b", False)


def test_a_calls_criteria_add_to_the_configs():
    agent, _ = scripted("a", approval(), criteria=["Short."], max_iterations=1)
    named = agent.invoke("Go.", criteria="In French.").trace.spec.named_criteria
    assert named == {"Short.": "Short.", "In French.": "In French."}
