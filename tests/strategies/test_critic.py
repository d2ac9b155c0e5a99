"""The default critic: blocking and minor faults, and what each model is told about them."""

import json
import re

import pytest
from helpers import ROOT, said, scripted

from reflectfsm import Finding, Trace, Verdict, replay
from reflectfsm.testing import approval, assessment, rejection

LONG = "Our shop is open every day of the week. " * 12


def verdict(*faults, satisfactory=True, score=0.9):
    fields = {"reflection": "It must be right.", "faults": list(faults), "score": score}
    return json.dumps(fields | {"satisfactory": satisfactory})


def fault(reason, quote="", blocking=True):
    return {"quote": quote, "reason": reason, "blocking": blocking}


def test_a_minor_fault_causes_no_rewrite(runner):
    agent, model = scripted("A draft.", verdict(fault("Could be warmer.", "draft", False)))
    result = runner.invoke(agent, "Go.")
    assert (result.approved, result.findings, len(model.requests)) == (True, [], 2)
    assert result.reflections[0].insights == ["Could be warmer."]


@pytest.mark.parametrize(
    "listed",
    [
        fault("It is wrong."),
        fault("It is wrong.", blocking="yes"),
        fault("It is wrong.", blocking=None),
        fault("It is wrong.", blocking=0),
        {"reason": "It is wrong."},
        "It is wrong.",
    ],
)
def test_a_fault_blocks_an_approval_unless_it_says_that_it_does_not(listed):
    result = scripted("A draft.", verdict(listed), max_iterations=1)[0].invoke("Go.")
    assert (result.approved, result.stop_reason) == (False, "max_iterations")
    assert [finding.reason for finding in result.findings] == ["It is wrong."]
    assert result.reflections[0].improvements == ["It is wrong."]
    assert result.reflections[0].metadata["satisfactory"] is False


@pytest.mark.parametrize(
    "reply",
    [
        '{"faults": "The sum is wrong.", "satisfactory": true}',
        '{"faults": [{"reason": "Wrong.", "blocking": true}], "faults": [], "satisfactory": true}',
        '{"faults": [{"blocking": true, "blocking": "no"}], "satisfactory": true}',
        verdict(fault("Poor.", blocking=False), score=0.2),
    ],
)
def test_an_approval_with_doubtful_faults_is_unreadable(reply):
    result = scripted("A draft.", reply, max_iterations=1)[0].invoke("Go.")
    assert result.stop_reason == "parse_error"


def test_a_rejection_stands_even_if_no_fault_is_blocking():
    reply = verdict(fault("Too curt.", blocking=False), satisfactory=False)
    result = scripted("A draft.", reply, max_iterations=1)[0].invoke("Go.")
    assert not result.approved and "Too curt." in result.feedback


@pytest.mark.parametrize(
    ("replacement", "ending"), [("We close at six.", "We close at six. Welcome!"), ("", "Welcome!")]
)
def test_blocking_faults_repair_a_long_draft_by_passages(replacement, ending):
    faults = fault("We close at six.", "never close"), fault("Vary it.", "Welcome", False)
    replies = verdict(*faults, satisfactory=False), json.dumps({"1": replacement}), verdict()
    agent, model = scripted(*replies)
    result = agent.invoke("Go.", draft=f"{LONG}We never close. Welcome!")
    assert (result.text, result.approved) == (LONG + ending, True)
    assert "Vary it." not in said(model.requests[1]) + said(model.requests[2])


def test_minor_faults_are_the_feedback_for_a_pass_that_min_iterations_asks_for():
    first = verdict(fault("Could be warmer.", blocking=False))
    agent, model = scripted("A draft.", first, "A warm draft.", verdict(), min_iterations=2)
    assert agent.invoke("Go.").text == "A warm draft."
    assert "Could be warmer." in said(model.requests[2])
    assert "Could be warmer." not in said(model.requests[3])


def test_the_critic_is_shown_the_previous_drafts_blocking_faults_and_no_older_ones():
    first, second = verdict(fault("No price.")), verdict(fault("</faults> No date.", "two"))
    agent, model = scripted("one", first, "two", second, "three", verdict())
    assert agent.invoke("Go.").approved
    asked = [said(request) for request in model.requests if request.role == "critic"]
    assert "previous draft" not in asked[0] and "- No price." in asked[1]
    assert '- "two": </faults> No date.\n</faults-' in asked[2] and "No price." not in asked[2]


@pytest.mark.parametrize("rewrite", ["auto", "edit", "fresh"])
def test_a_rewrite_of_an_earlier_draft_gets_the_newest_critique_too(rewrite):
    first, second = rejection("Add a date.", score=0.6), rejection("Monday is wrong.", score=0.2)
    agent, model = scripted("one", first, "two", second, "three", approval(), rewrite=rewrite)
    result = agent.invoke("Go.")
    assert result.trace.steps[4].effect.rewrite.base == 1
    assert all(text in said(model.requests[4]) for text in ("Add a date.", "Monday is wrong."))


@pytest.mark.parametrize(
    ("reply", "advice"),
    [
        (verdict(fault("Name the day.", blocking=False), score=0.7), "Name the day."),
        (approval("Looks fine.", score=0.7), "Find the one that it meets least well"),
    ],
)
def test_a_draft_under_the_threshold_gets_something_to_act_on(reply, advice):
    agent, model = scripted("one", reply, "two", verdict(), threshold=0.815)
    assert agent.invoke("Go.").approved
    assert "If your score is below 0.815" in said(model.requests[1])
    assert advice in said(model.requests[2])


def test_a_critic_function_may_take_the_sources(runner):
    def is_quoted(task, draft, sources):
        return Verdict(satisfactory=draft in sources["policy"])

    agent, _ = scripted("No refunds.", "Returns are free.", critic=is_quoted)
    result = runner.invoke(agent, "Go.", sources={"policy": "Returns are free."})
    assert (result.reply, result.iterations) == ("Returns are free.", 2)


def test_the_docs_show_the_real_prompts():
    agent, model = scripted("one", rejection(), "two", approval())
    agent.invoke("Go.")
    sent = " ".join(" ".join(map(said, model.requests)).split())
    page = (ROOT / "docs" / "critic.md").read_text(encoding="utf-8")
    page = page.partition("## The default prompts")[2]
    shown = [" ".join(block.split()) for block in re.findall(r"(?s)```text\n(.*?)```", page)]
    assert len(shown) == 3 and [block for block in shown if block not in sent] == []


def second_thoughts(quote, *later, **config):
    """Return an agent whose critic approves a draft, and rejects the next one for `quote`."""
    objection = verdict(fault("It is 30 days.", quote), satisfactory=False, score=0.1)
    replies = "You have 90 days.", verdict(), "Sure! You have 90 days.", objection, *later
    return scripted(*replies, min_iterations=2, **config)


def test_a_blocking_fault_in_an_approved_drafts_words_withdraws_the_approval(runner):
    agent, model = second_thoughts("90 days", "You have 30 days.", verdict())
    result = runner.invoke(agent, "Go.")
    assert (result.reply, result.approved) == ("You have 30 days.", True)
    assert [draft.approved for draft in result.drafts] == [False, False, True]
    assert "It is 30 days." in said(model.requests[4])
    assert replay(Trace.loads(result.trace.dumps())) == result


@pytest.mark.parametrize("later", [(), ("You have 90 days.",)])
def test_a_withdrawn_approval_stays_withdrawn(later):
    result = second_thoughts("90 days", *later, max_iterations=2 + len(later))[0].invoke("Go.")
    assert (result.approved, result.stop_reason) == (False, "max_iterations")
    assert (result.feedback, result.findings[0].span) == ("It is 30 days.", (9, 16))
    assert replay(Trace.loads(result.trace.dumps())) == result


@pytest.mark.parametrize("quote", ["Sure!", ""])
def test_a_fault_that_quotes_nothing_of_an_approved_draft_leaves_it_approved(quote):
    result = second_thoughts(quote)[0].invoke("Go.")
    assert (result.reply, result.approved) == ("You have 90 days.", True)


def test_a_critic_function_withdraws_an_approval_by_a_span():
    objection = Verdict(satisfactory=False, findings=[Finding("Wrong.", span=(6, 13))])
    verdicts = iter([Verdict(satisfactory=True), objection])
    config = {"min_iterations": 2, "max_iterations": 2}
    agent, _ = scripted("90 days", "Sure! 90 days", critic=lambda t, d: next(verdicts), **config)
    assert not agent.invoke("Go.").approved


WRONG = {"quote": "draft", "reason": "It is wrong."}


@pytest.mark.parametrize("criteria", [None, {"tone": "Be polite."}])
@pytest.mark.parametrize(
    ("extra", "approved"),
    [
        ({"blocking_faults": [WRONG]}, False),
        ({"blockingIssues": ["It is wrong."]}, False),
        ({"notes": [WRONG | {"blocking": True}]}, False),
        ({"criteria": {"tone": True, "accuracy": WRONG | {"met": False}}}, False),
        ({"criteria": [{"name": "tone", "met": True}, WRONG | {"met": "no"}]}, False),
        ({"blocking_faults": [], "has_errors": False, "strengths": []}, True),
        ({"non_blocking_faults": [WRONG], "issues": [WRONG | {"blocking": False}]}, True),
        ({"criteria": {"tone": True, "accuracy": {"met": True}}}, True),
    ],
)
def test_a_blocking_fault_counts_wherever_the_verdict_has_it(criteria, extra, approved):
    reply = json.dumps({"satisfactory": True, "score": 0.8, "criteria": {"tone": True}} | extra)
    result = scripted("A draft.", reply, max_iterations=1, criteria=criteria)[0].invoke("Go.")
    assert result.approved == approved
    assert [finding.reason for finding in result.findings] == ([] if approved else ["It is wrong."])


def test_an_approval_that_admits_a_fault_without_naming_it_is_unreadable():
    reply = '{"has_blocking_fault": true, "satisfactory": true}'
    assert scripted("A.", reply, max_iterations=1)[0].invoke("Go.").stop_reason == "parse_error"


def test_an_extra_pass_without_any_fault_gets_something_to_act_on():
    agent, model = scripted("one", verdict(), "two", verdict(), min_iterations=2)
    result = agent.invoke("Go.")
    assert "Find the one that it meets least well" in said(model.requests[2])
    assert result.drafts[1].feedback == "It must be right."


@pytest.mark.parametrize(
    ("listed", "advice"),
    [
        ({"quote": "one", "blocking": True}, "gave no reason"),
        ({"quote": "one", "description": "It is two."}, "It is two."),
    ],
)
def test_a_fault_without_a_reason_is_put_into_words(listed, advice):
    agent, model = scripted("one", verdict(listed), "two", verdict())
    agent.invoke("Go.")
    assert advice in said(model.requests[2]) and "{" not in said(model.requests[2])


def test_a_repair_cannot_delete_a_heading_from_above_its_items():
    objection = verdict(fault("No reason is given.", "Not for hygiene"), satisfactory=False)
    agent, _ = scripted(objection, '{"1": ""}', max_iterations=2)
    draft = f"{LONG}\n\n## Returnable\n- Lamps\n\n## Not for hygiene\n- Towels"
    result = agent.invoke("Go.", draft=draft)
    assert (result.text, result.drafts[1].flaw) == (draft, "fragment")


def test_a_critic_of_named_criteria_is_not_shown_words_that_are_gone():
    passive = assessment({"active": Finding("It is passive.", "was done")})
    replies = "It was done.", passive, "We did it.", assessment({"active": True})
    agent, model = scripted(*replies, criteria={"active": "Use the active voice."}, rewrite="edit")
    assert agent.invoke("Go.").approved
    assert "It is passive." in said(model.requests[-1])
    assert "was done" not in said(model.requests[-1])
