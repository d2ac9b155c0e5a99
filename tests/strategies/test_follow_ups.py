"""What a revision, a review, a recheck and a repair inherit from an earlier run."""

from dataclasses import replace

import pytest

from reflectfsm import Agent, ReflectionConfig, Verdict
from reflectfsm._strategies import follow_ups
from reflectfsm._strategies.follow_ups import Decision, EarlierRun
from reflectfsm._trace.recall import recall
from reflectfsm.machine import Spec
from reflectfsm.testing import ScriptedModel


def polite(task, draft):
    return Verdict(satisfactory="please" in draft, reflection="Say please.")


def earlier_run(reply, **options):
    config = ReflectionConfig(max_iterations=1, critic=polite, fixes=[str.upper, str.lower])
    trace = Agent(llm=ScriptedModel([reply]), reflection=config).invoke("Ask.", **options).trace
    return EarlierRun.of(recall(trace), trace.outcome)


def specify(task):
    return Spec(
        prompt=task.prompt,
        draft=task.draft,
        criteria=" ".join(task.requests),
        llm_options=task.llm_options,
    )


def test_a_revision_adds_to_the_feedback_and_remembers_what_was_sent_back():
    earlier = earlier_run("Tea, please.", draft="Tea.", feedback="Be polite.")
    spec = follow_ups.revision_spec(earlier, "Ask for coffee.", specify)
    assert spec.draft == "tea, please."
    assert spec.feedback == ("Be polite.", "Ask for coffee.")
    assert spec.sent_back == ("Tea.",)
    assert spec.made_from == "Tea."
    assert spec.criteria == ""


def test_a_repair_starts_from_the_unfixed_answer_with_earlier_feedback_as_criteria():
    earlier = earlier_run("Tea, please.", draft="Tea.", feedback="Be polite.")
    spec = follow_ups.repair_spec(earlier, specify)
    assert (spec.draft, spec.criteria, spec.feedback) == ("Tea, please.", "Be polite.", ())
    assert not spec.is_recheck
    assert follow_ups.recheck_spec(earlier, specify).is_recheck


def test_options_about_tools_are_not_inherited():
    earlier = earlier_run("Tea.")
    served = replace(earlier.run.spec, llm_options={"temperature": 1, "tool_choice": "none"})
    earlier = earlier._replace(run=replace(earlier.run, spec=served))
    assert follow_ups.repair_spec(earlier, specify).llm_options == {"temperature": 1}


def test_a_review_records_the_models_answer_beside_the_persons_text():
    spec = follow_ups.review_spec(earlier_run("Tea."), Decision(True, "Tea!", by=" "), specify)
    assert (spec.draft, spec.review.answer, spec.review.by) == ("Tea!", "tea.", "a person")
    assert spec.review.opinions == {"critic": False}


@pytest.mark.parametrize(
    ("reply", "approved", "has_critic", "passes", "feedback"),
    [
        ("tea.", {"tea."}, True, True, ""),
        ("tea.", set(), False, True, ""),
        ("tea.", set(), True, False, "Say please."),
        ("tea, please.", set(), True, False, "has not been judged under these rules"),
    ],
)
def test_a_recheck_approves_only_what_the_critic_has_approved_under_the_current_rules(
    reply, approved, has_critic, passes, feedback
):
    verdict = follow_ups.recheck_verdict(earlier_run(reply), reply, approved, has_critic=has_critic)
    assert verdict.satisfactory is passes
    assert feedback in verdict.reflection
