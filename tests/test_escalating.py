"""A stronger model, another provider, and a person."""

import json
import os
import pickle
import subprocess
import sys

import pytest
from helpers import ROOT, cli, said, says_good, scripted
from loopback import Provider, failure
from pydantic import BaseModel, Field

from reflectfsm import (
    Agent,
    Budget,
    Fallback,
    LiteLLM,
    ModelError,
    OpenAICompatible,
    ReflectionConfig,
    Reply,
    Trace,
    Verdict,
    checks,
    replay,
)
from reflectfsm._agent.agent import engine_of
from reflectfsm.testing import ScriptedModel, approval, error, rejection, tool_call, verify

BY_CHECK = {"checks": [says_good], "critic": False}


def named(name, *replies, cost=0.0):
    priced = [Reply(r, "stop", (), 10, 10, cost) if isinstance(r, str) else r for r in replies]
    model = ScriptedModel(priced)
    model.name = name
    return model


@pytest.mark.parametrize(
    ("after", "draft", "writers"),
    [(1, None, "css"), (2, None, "ccs"), (1, "Mine.", "cs")],
)
def test_who_writes_each_draft(runner, after, draft, writers):
    cheap, strong = named("c", "1", "2", "3"), named("s", "4", "5")
    config = ReflectionConfig(**BY_CHECK, improve_llm=strong, escalate_after=after)
    result = runner.invoke(Agent(llm=cheap, reflection=config), "Go.", draft=draft)
    assert "".join(call.model for call in result.trace.calls) == writers
    assert result.trace.usage_by_model["c"].calls == writers.count("c")


def test_one_budget_covers_both_models():
    config = {**BY_CHECK, "improve_llm": named("s", "2", "3", cost=1), "budget": Budget(cost=0.5)}
    result = Agent(llm=named("c", "1", cost=0.1), reflection=config).invoke("Go.")
    assert (result.stop_reason, result.usage.cost) == ("budget", 1.1)


@pytest.mark.parametrize(
    "config", [{"escalate_after": 2}, {"improve_llm": "m", "escalate_after": 0}]
)
def test_an_escalation_that_cannot_happen_is_refused(config):
    with pytest.raises((ValueError, TypeError), match="escalate_after"):
        ReflectionConfig(**config)


def test_verify_walks_escalation():
    config = ReflectionConfig(improve_llm=named("s"), escalate_after=2, max_iterations=4)
    assert verify(config).calls == 8


def test_the_report_tells_what_escalation_saved(tmp_path):
    cheap = named("c", "good", "good", "good", "bad", cost=0.01)
    config = {**BY_CHECK, "improve_llm": named("s", "good", cost=1.0)}
    Agent(llm=cheap, reflection=config, trace_dir=tmp_path).batch(list("abcd"), concurrency=1)
    figures = json.loads(cli("report", tmp_path, "--json").stdout)
    assert {name: usage["calls"] for name, usage in figures["models"].items()} == {"c": 4, "s": 1}
    assert (figures["escalation"]["escalated"], figures["escalation"]["runs"]) == (1, 4)
    assert "saved about $2.9600 against using it throughout" in cli("report", tmp_path).stdout


def test_a_fallback_is_asked_at_once_and_a_retry_begins_with_the_first(runner):
    first = named("a", error(kind="server"), error(kind="server"), "From a.")
    second = named("b", error(kind="bad_key"), error(kind="server"))
    result = runner.invoke(Agent(llm=Fallback(first, second)), "Go.")
    [call] = result.trace.calls
    assert (result.text, call.model, call.attempts, result.usage.calls) == ("From a.", "a", 5, 1)
    assert first.requests[0] == second.requests[0]


def test_the_error_of_a_fallback_names_each_cause(runner):
    agent = Agent(
        llm=Fallback(named("a", error(kind="bad_key")), named("b", error(kind="context")))
    )
    with pytest.raises(ModelError, match=r"'a' did not accept.*'b' cannot fit") as caught:
        runner.invoke(agent, "Go.")
    assert caught.value.kind == "context"  # which does not stop a batch


def test_a_stream_restarts_with_the_fallback(runner):
    class Breaks:
        complete = None

        def stream(self, request, timeout):
            yield "Half"
            raise ModelError("gone", kind="network")

    *items, result = runner.stream(Agent(llm=Fallback(Breaks(), named("b", "Whole."))), "Go.")
    deltas = [(item.text, item.restart) for item in items if hasattr(item, "restart")]
    assert (deltas[:2], result.text) == ([("Half", False), ("Whole.", True)], "Whole.")


def test_each_model_keeps_its_endpoint_key_options_and_price(provider, runner):
    def prices(each):
        return {"input_cost_per_token": each, "output_cost_per_token": each}

    with Provider() as other:
        provider.script, other.script = [failure(500), "bad"], [failure(500), "good"]
        options = {"temperature": 0.1, **prices(1)}
        own = OpenAICompatible("c", base_url=provider.url, api_key="key-one", options=options)
        far = LiteLLM("openai/s", base_url=other.url, api_key="key-two", options=prices(100))
        config = {**BY_CHECK, "improve_llm": far}
        agent = Agent(llm=Fallback(own, "spare"), reflection=config)
        result = runner.invoke(pickle.loads(pickle.dumps(agent)), "Go.")
    assert [body.get("temperature") for body in provider.bodies + other.bodies] == [
        0.1,
        *[None] * 3,
    ]
    assert {headers["Authorization"] for headers in provider.headers} == {"Bearer key-one"}
    assert {headers["Authorization"] for headers in other.headers} == {"Bearer key-two"}
    shares = result.trace.usage_by_model
    assert (shares["spare"].cost, shares["openai/s"].cost) == (
        None,
        100 * shares["openai/s"].tokens,
    )


@pytest.mark.parametrize(
    ("own", "other", "lent"),
    [
        ("anthropic/a", "anthropic/b", True),
        ("anthropic/a", "groq/b", False),
        ("anthropic/a", "gpt-4o", False),
        ("gpt-4o", "gpt-4o-mini", True),
        ("gpt-4o", "claude-haiku-4-5", False),
    ],
)
def test_a_key_goes_to_its_own_provider_alone(own, other, lent):
    config = {"llm": other, "improve_llm": Fallback(other, other)}
    by_name = Agent(llm=Fallback(own, other), api_key="the-key", reflection=config)
    by_object = Agent(llm=Fallback(LiteLLM(own, api_key="the-key"), other), reflection=config)
    for agent in (by_name, by_object):
        for model in engine_of(agent).models().all[1:]:
            model.load()
            assert ("the-key" in model._options.values()) == lent


def test_feedback_is_acted_on_before_anything_is_judged(runner):
    agent, model = scripted("Mine!", rejection(), "Shorter.", approval())
    result = runner.invoke(agent, "Greet.", draft="Mine.", feedback="Cut it.")
    assert result.trace.states[:3] == ["Draft", "Improve", "Evaluate"]
    assert [(draft.iteration, draft.repeat) for draft in result.drafts[:2]] == [
        (None, False),
        (1, False),
    ]
    assert [said(request).count("Cut it.") for request in model.requests] == [1] * 4
    assert (replay(Trace.loads(result.trace.dumps())).text, result.approved) == ("Shorter.", True)


def test_a_failed_rewrite_keeps_the_old_text_unapproved():
    result = scripted(error(kind="bad_key"))[0].invoke("Greet.", draft="Mine.", feedback="Cut it.")
    assert (result.text, result.status, result.feedback) == ("Mine.", "partial", "Cut it.")


@pytest.mark.parametrize("options", [{"feedback": "Cut."}, {"draft": "Mine.", "feedback": " "}])
def test_feedback_needs_words_and_a_text(options):
    with pytest.raises(ValueError, match="feedback"):
        scripted()[0].invoke("Greet.", **options)


@pytest.mark.parametrize("criteria", ["Be kind.", {"tone": "Be kind."}])
def test_a_revision_keeps_the_task_and_runs_no_tool_again(runner, tmp_path, criteria):
    def refund():
        return "Refund R-9 made."

    options = {"tools": [refund], "trace_dir": tmp_path}
    replies = tool_call("refund"), "good 1", "good 2", "good 3"
    judges = {"checks": [says_good], "critic": lambda task, draft: Verdict(satisfactory=True)}
    agent, model = scripted(*replies, agent=options, criteria=criteria, **judges)
    first = agent.invoke("Refund me.", criteria="In Dutch.", metadata={"ticket": 7})
    path = tmp_path / f"{first.run_id}.jsonl"
    stored = path.read_bytes()
    second = runner.revise(agent, path, "Name the amount.")
    third = runner.revise(agent, second, "Sign it.")
    assert (second.trace.parent, Trace.loads(third.trace.dumps()).parent) == (
        first.run_id,
        second.run_id,
    )
    told = "Refund me.", "Be kind.", "In Dutch.", "R-9", "Name the amount.", "Sign it.", "good 2"
    assert [said(model.requests[-1]).count(words) for words in told] == [1] * len(told)
    assert (third.trace.metadata, path.read_bytes()) == ({"ticket": 7}, stored)


def test_a_revision_has_the_sources_of_its_task_and_not_the_old_answer(runner):
    judges = {"checks": [checks.sourced()], "critic": False, "max_iterations": 2}
    agent, _ = scripted("Only 4.", "Just 4.", "Hi! It is 4.", "Hi! It is 5.", **judges)
    invented = agent.invoke("It costs 5.")
    revised = runner.revise(agent, invented, "Greet them.")
    assert [draft.approved for draft in revised.drafts[-2:]] == [False, True]

    agent, _ = scripted("Cheap.", "Very cheap.", "It costs 5.", **judges)
    short = agent.invoke("Shorten.", draft="At 5.", sources="At 5.", feedback="Cut.")
    vague = runner.revise(agent, short, "Puff.")
    assert runner.revise(agent, Trace.loads(vague.trace.dumps()), "Name the price.").approved


def test_a_revision_needs_a_draft_and_the_output_type():
    agent, _ = scripted("1", approval(), error(kind="bad_key"))
    typed, [failed] = agent.invoke("Count.", output_type=int), agent.batch(["Go."])
    with pytest.raises(ValueError, match="output_type"):
        agent.revise(typed, "More.")
    with pytest.raises(ValueError, match="no draft"):
        agent.revise(failed.trace, "More.")


class Answer(BaseModel):
    the_sum: int = Field(alias="sum")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Answer(sum=3), '{"sum":3}'),
        ([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "A"}, "B"], "AB"),
        (Reply("A"), "A"),
    ],
)
def test_what_a_function_model_takes_and_returns(runner, value, text):
    agent = Agent(llm=lambda messages, context: context)
    assert runner.chat(agent, "Go.", context=value) == text


def test_a_list_of_other_things_is_no_reply():
    with pytest.raises(ModelError, match="gave no reply"):
        Agent(llm=lambda context: [1, 2]).chat("Go.")


def test_from_flags_to_a_revision_and_its_page(provider, tmp_path):
    provider.script = [failure(503), "No.", "Good lamp.", "Fine lamp.", approval()]
    place = "--base-url", provider.url
    models = "--model", "c", "--fallback-model", "spare", "--improve-model", "s"
    judges = "--require", "lamp", "--no-critic", "--instructions", "Sell."
    done = cli("run", "Go.", *place, *models, *judges, "--trace-dir", tmp_path)
    assert (done.exit_code, "spare: 1 call" in done.stderr) == (0, True)
    [old] = tmp_path.glob("*.jsonl")
    done = cli("revise", old, "Say fine.", *place, "--model", "s")
    assert (done.stdout, "had the check requires" in done.stderr) == ("Fine lamp.\n", True)
    assert [body["model"] for body in provider.bodies] == ["c", "spare", "s", "s", "s"]
    assert provider.bodies[3]["messages"][0]["content"] == "Sell."
    [new] = set(tmp_path.glob("*.jsonl")) - {old}
    cli("trace", "html", new, "-o", tmp_path / "new.html")
    assert f'href="./{old.stem}.html"' in (tmp_path / "new.html").read_text(encoding="utf-8")
    assert "(escalated)" in old.with_suffix(".html").read_text(encoding="utf-8")


def test_the_example_is_revised_by_a_second_process(provider, tmp_path):
    def process(*arguments):
        command = [sys.executable, ROOT / "examples" / "escalation.py", *arguments]
        environment = os.environ | {"OPENAI_BASE_URL": provider.url}
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    provider.script = ["Within 60 days.", "Yes, 1042 within 30 days.", "Yes, 1042 for credit."]
    first = process().splitlines()[-1]
    text, *_, second = process(first, "Offer credit.").splitlines()
    assert [body["model"] for body in provider.bodies[:2]] == ["gpt-5.4-mini", "gpt-5.4"]
    assert (text, Trace.load(tmp_path / second).parent in first) == ("Yes, 1042 for credit.", True)
