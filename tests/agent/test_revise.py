"""Revising an answer with a person's feedback."""

import os
import subprocess
import sys

import pytest
from helpers import ROOT, cli, said, says_good, scripted
from loopback import failure

from reflectfsm import Trace, Verdict, checks, replay
from reflectfsm.testing import approval, error, rejection, tool_call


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
