"""Escalating to a stronger model."""

import json

import pytest
from helpers import cli, named_model
from samples import BY_CHECK

from reflectfsm import Agent, Budget, ReflectionConfig
from reflectfsm.testing import verify


@pytest.mark.parametrize(
    ("after", "draft", "writers"),
    [(1, None, "css"), (2, None, "ccs"), (1, "Mine.", "cs")],
)
def test_who_writes_each_draft(runner, after, draft, writers):
    cheap, strong = named_model("c", "1", "2", "3"), named_model("s", "4", "5")
    config = ReflectionConfig(**BY_CHECK, improve_llm=strong, escalate_after=after)
    result = runner.invoke(Agent(llm=cheap, reflection=config), "Go.", draft=draft)
    assert "".join(call.model for call in result.trace.calls) == writers
    assert result.trace.usage_by_model["c"].calls == writers.count("c")


def test_one_budget_covers_both_models():
    config = {
        **BY_CHECK,
        "improve_llm": named_model("s", "2", "3", cost=1),
        "budget": Budget(cost=0.5),
    }
    result = Agent(llm=named_model("c", "1", cost=0.1), reflection=config).invoke("Go.")
    assert (result.stop_reason, result.usage.cost) == ("budget", 1.1)


@pytest.mark.parametrize(
    "config", [{"escalate_after": 2}, {"improve_llm": "m", "escalate_after": 0}]
)
def test_an_escalation_that_cannot_happen_is_refused(config):
    with pytest.raises((ValueError, TypeError), match="escalate_after"):
        ReflectionConfig(**config)


def test_verify_walks_escalation():
    config = ReflectionConfig(improve_llm=named_model("s"), escalate_after=2, max_iterations=4)
    assert verify(config).calls == 8


def test_the_report_tells_what_escalation_saved(tmp_path):
    cheap = named_model("c", "good", "good", "good", "bad", cost=0.01)
    config = {**BY_CHECK, "improve_llm": named_model("s", "good", cost=1.0)}
    Agent(llm=cheap, reflection=config, trace_dir=tmp_path).batch(list("abcd"), concurrency=1)
    figures = json.loads(cli("report", tmp_path, "--json").stdout)
    assert {name: usage["calls"] for name, usage in figures["models"].items()} == {"c": 4, "s": 1}
    assert (figures["escalation"]["escalated"], figures["escalation"]["runs"]) == (1, 4)
    assert "saved about $2.9600 against using it throughout" in cli("report", tmp_path).stdout
