"""Findings, and their places in a draft."""

import pytest
from helpers import scripted

from reflectfsm import Check, Finding, Verdict, checks
from reflectfsm.testing import approval, rejection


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
