"""Tests for your own suite. They need no model, key or network: run them with pytest."""

from reflectfsm import Agent, ReflectionConfig, checks
from reflectfsm.testing import ScriptedModel, approval, error, verify

CONFIG = ReflectionConfig(max_iterations=4, checks=[checks.forbids("guarantee")])


def test_no_answer_costs_more_than_eight_calls():
    assert verify(CONFIG).calls <= 8


def test_a_forbidden_word_is_rewritten():
    model = ScriptedModel(["We guarantee it.", "We expect it."], verdicts=[approval()])
    assert Agent(llm=model, reflection=CONFIG).chat("Will it arrive?") == "We expect it."


def test_an_outage_keeps_the_draft_and_does_not_approve_it():
    model = ScriptedModel(["We expect it."], verdicts=[error("down")])
    result = Agent(llm=model, reflection=CONFIG).invoke("Will it arrive?")
    assert (result.text, result.approved, result.stop_reason) == ("We expect it.", False, "error")
