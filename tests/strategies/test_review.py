"""`agent.review`, and `reflectfsm review`."""

import json

import pytest
from helpers import cli, says_good, scripted
from pydantic import BaseModel

from reflectfsm import Agent, Trace, checks, evals, fixes, replay
from reflectfsm.testing import ScriptedModel, assessment


@pytest.fixture
def agent(tmp_path):
    config = {"checks": [says_good], "critic": False, "fixes": [fixes.replace({"mine": "theirs"})]}
    return Agent(
        llm=lambda m: m[-1]["content"],
        reflection=config | {"max_iterations": 1},
        trace_dir=tmp_path,
    )


def test_a_persons_wording_stands_and_the_checks_only_report(agent, runner, tmp_path):
    first = agent.invoke("bad")
    result = runner.review(
        agent, tmp_path / f"{first.run_id}.jsonl", True, "It is mine.", by="shop"
    )
    assert (result.reply, result.approved, result.reviewed_by) == ("It is mine.", True, "shop")
    assert ([str(f) for f in result.findings], result.usage.calls) == (["Say good."], 0)
    assert (result.trace.parent, first.reviewed_by) == (first.run_id, None)
    assert replay(tmp_path / f"{result.run_id}.jsonl") == result


def test_a_rejection_withholds_an_approved_answer(agent):
    result = agent.review(agent.invoke("good"), accept=False, note="Dull.")
    assert (result.reply, result.text, result.status) == (None, "good", "partial")
    assert (result.stop_reason, result.feedback, result.reviewed_by) == (
        "rejected",
        "Dull.",
        "a person",
    )
    assert agent.review(result.trace, accept=True).reply == "good"


def test_a_broken_check_overrules_nobody():
    agent, _ = scripted("a", critic=False, checks=[lambda text, context: text == context["x"]])
    result = agent.review(agent.invoke("Go.", context={"x": "a"}), True, "b")
    assert (result.reply, "raised TypeError" in result.feedback) == ("b", True)


def test_typed_output_stays_typed():
    class Count(BaseModel):
        n: int

    agent, _ = scripted('{"n": 1}', critic=False)
    first = agent.invoke("Go.", output_type=Count)
    assert agent.review(first, True, '{"n": 2}').output == Count(n=2)
    assert agent.review(Trace.loads(first.trace.dumps()), True).output == {"n": 1}


@pytest.mark.parametrize(
    "wrong", [{"accept": "no"}, {"accept": False, "text": "x"}, {"accept": True, "text": " "}]
)
def test_an_unclear_decision_is_refused(agent, wrong):
    with pytest.raises(ValueError, match="accept"):
        agent.review(agent.invoke("bad"), **wrong)


def test_a_folder_can_be_left_and_taken_up_again(agent, tmp_path, monkeypatch):
    for prompt in ("good", "one\x1b", "two", "three", "four"):
        agent.invoke(prompt)
    first = cli("review", tmp_path, input="yes\nOK\n\nToo short.\n")
    assert all(part in first.stdout for part in ("1 of 4", "one\\x1b", "says_good: Say good."))
    assert "Reviewed: 2. Left: 2." in first.stdout
    monkeypatch.setattr("click.edit", lambda text: f"{text}, and good\n")
    assert "Reviewed: 1. Left: 1." in cli("review", tmp_path, input="edit\nq\n").stdout
    figures = evals.calibrate(agent, tmp_path).to_dict()
    assert [figures[name] for name in ("good", "bad", "good_rejected")] == [2, 2, 1]


def test_the_report_names_failing_criteria_and_overruled_judges(tmp_path):
    verdicts = [assessment({"tone": "It apologises."}), assessment({"tone": True})] * 2
    config = {"criteria": {"tone": "No apology."}, "checks": [checks.words(at_most=5)]}
    model = ScriptedModel(["Sorry.", "Sent."] * 2, verdicts=verdicts)
    agent = Agent(llm=model, reflection=config, trace_dir=tmp_path)
    one, other = (tmp_path / f"{agent.invoke('Where?').run_id}.jsonl" for _ in range(2))
    assert cli("review", one, "--accept").exit_code == 0
    assert cli("review", one, "--reject").exit_code == 3
    assert cli("review", other, "--accept").stdout == "Sent.\n"
    figures = json.loads(cli("report", tmp_path, "--json").stdout)
    assert figures["criteria"] == [
        {"name": "tone", "ran": 4, "failed": 2, "reasons": {"It apologises.": 2}}
    ]
    overruled = figures["overruled"]["critic"]["passed"]
    assert (figures["runs"], overruled["count"], overruled["of"]) == (2, 1, 2)
    assert "tone: It apologises." in cli("report", tmp_path).stdout
