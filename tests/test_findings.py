"""Findings, named criteria, rules, scores and what checks spend."""

import json

import numpy
import pytest
from helpers import cli, said, says_good, scripted

from reflectfsm import Budget, Check, CheckResult, Finding, Usage, Verdict, checks, replay
from reflectfsm.testing import approval, assessment, rejection

RUBRIC = {"supported": "Every claim is in the passages.", "tone": "Warm, with no apology."}


def findings(check, text, **options):
    agent, _ = scripted(text, checks=[check], critic=False, max_iterations=1)
    return [(f.name, f.reason, f.quote, f.span) for f in agent.invoke("Go.", **options).findings]


@pytest.mark.parametrize(
    ("given", "places"),
    [
        (Finding("No.", "soon"), [("soon", (0, 4)), ("soon", (11, 15))]),
        (Finding("No.", span=(6, 10)), [("very", (6, 10))]),
        (Finding("No.", "soon", (11, 15)), [("soon", (11, 15))]),
        (Finding("No.", '"Very  soon."'), [("very soon", (6, 15))]),
        (Finding("No.", "never"), [("", None)]),
        (Finding("No.", span=(6, 99)), [("", None)]),
        ("No.", [("", None)]),
    ],
)
def test_a_finding_gets_its_places_in_the_draft(given, places):
    check = Check(lambda text: [given], name="mine")
    assert findings(check, "soon, very soon") == [("mine", "No.", *place) for place in places]


def test_a_ready_check_keeps_its_places_through_a_check_of_ones_own():
    def mine(text):
        return [*checks.forbids("tea")(text), "Be brief."]

    assert [found[2:] for found in findings(mine, "Tea, tea.")] == [
        ("Tea", (0, 3)),
        ("tea", (5, 8)),
        ("", None),
    ]


def test_ranking_counts_reasons_and_not_places():
    agent, _ = scripted(
        "tea tea tea", "tea milk", checks=[checks.forbids("tea", "milk")], max_iterations=2
    )
    assert agent.invoke("Go.").text == "tea tea tea"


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


def test_a_function_as_the_critic_may_give_findings():
    def critic(task, draft):
        return Verdict(satisfactory=False, findings=[Finding("Too vague.", "soon")])

    result = scripted("Come soon.", critic=critic, max_iterations=1)[0].invoke("Go.")
    assert result.findings == [Finding("Too vague.", "soon", (5, 9), name="critic")]


def test_an_approved_draft_has_no_findings():
    result = scripted("a", rejection(), "b", approval())[0].invoke("Go.")
    assert (result.findings, [f.reason for f in result.drafts[0].findings]) == (
        [],
        ["It falls short."],
    )


def test_rules_are_told_from_the_first_request_except_what_is_forbidden():
    told = [checks.words(at_most=40), checks.requires("rye"), Check(says_good, rule="Say good.")]
    untold = [checks.forbids("Falcon"), Check(checks.characters(at_most=777), rule="")]
    agent, model = scripted("good rye", checks=[*told, *untold], critic=False)
    assert agent.invoke("Go.").approved
    first = said(model.requests[0])
    assert [part in first for part in ("40", "rye", "Say good.", "Falcon", "777")] == [True] * 3 + [
        False
    ] * 2


def test_a_check_may_take_the_prompt_and_the_original(runner):
    seen = []

    def watch(prompt, original):
        seen.append((prompt, original))
        return True

    def both(text, prompt, original):
        return watch(prompt, original)

    def by_default(text, prompt="mine"):
        return watch(prompt, None)

    agent, _ = scripted("a", checks=[watch, both, by_default], critic=False)
    runner.invoke(agent, "Go.")
    runner.invoke(agent, "Mend it.", draft="b")
    assert seen[:3] == [("a", None), ("Go.", None), ("mine", None)]
    assert seen[3:] == [("b", "b"), ("Mend it.", "b"), ("mine", None)]


def test_a_checks_score_keeps_the_draft_that_came_nearest():
    def tests(text):
        return CheckResult(False, feedback="Some fail.", score=int(text) / 4)

    assert scripted("3", "0", "1", checks=[tests], critic=False)[0].invoke("Go.").text == "3"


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


def test_numpy_may_answer_for_a_check():
    near = lambda text: CheckResult(numpy.True_, score=numpy.float32(0.5))  # noqa: E731
    assert (
        scripted("a", checks=[lambda t: numpy.True_, near], critic=False)[0].invoke("Go.").approved
    )


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: checks.requires(""),
        lambda: checks.words(),
        lambda: Finding(""),
        lambda: checks.matches("("),
    ],
)
def test_a_mistake_in_the_users_own_call_is_an_error_and_no_feedback(mistake):
    agent, model = scripted("a", "b", checks=[lambda text: mistake()], critic=False)
    result = agent.invoke("Go.")
    assert (result.stop_reason, result.text, len(model.requests)) == ("error", "a", 1)


def test_the_page_marks_findings_in_the_drafts_text(tmp_path):
    agent, _ = scripted("We <b> promise.", checks=[checks.forbids("promise")], max_iterations=1)
    agent.invoke("Go.").trace.save(tmp_path / "t.jsonl")
    cli("trace", "html", tmp_path / "t.jsonl", "-o", tmp_path / "t.html")
    page = (tmp_path / "t.html").read_text(encoding="utf-8")
    assert "We &lt;b&gt; <mark title=" in page
    assert 'Do not use &#34;promise&#34;.">promise</mark>.' in page
