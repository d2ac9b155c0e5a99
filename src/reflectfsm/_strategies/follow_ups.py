"""What a follow-up run inherits from an earlier run.

A follow-up takes up the task and the answer of an earlier run. There are four kinds:

- A revision rewrites the answer according to a person's feedback.
- A review records a person's decision about the answer.
- A recheck runs the current fixes and checks on the answer, and calls no model.
- A repair judges the answer as a given draft, and rewrites it only if it fails.

Each function that returns a `Spec` takes `specify`, which applies the agent's current settings to
the inherited task. A review and a recheck ask no critic, so a verdict from here stands in for one.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from .._machine import tool_rounds
from .._machine.outcome import Outcome, final_drafts
from .._machine.run import CallResult, Draft, Run
from .._machine.spec import Review, Spec
from .._machine.values import Verdict
from .._support.errors import Misuse
from .._support.types import Json, Message, evolve
from .opinions import opinions

_NOT_JUDGED = "It passes the checks, and has not been judged under these rules."


class EarlierRun(NamedTuple):
    """The run that is followed up."""

    run: Run
    kept: Draft
    """The draft that it kept, or an empty one if it has none."""
    of_others: tuple[CallResult, ...] = ()
    """The calls with side effects that related runs have made, such as its other revisions."""

    @classmethod
    def of(cls, run: Run, outcome: Outcome) -> "EarlierRun":
        """Return the run together with the draft that its outcome keeps."""
        if outcome.kept is None:
            return cls(run, Draft(""))
        return cls(run, final_drafts(run, outcome)[outcome.kept])


class InheritedTask(NamedTuple):
    """The part of a follow-up that comes from the earlier run, and not from the agent."""

    prompt: tuple[Message, ...]
    draft: str
    sources: dict[str, str]
    llm_options: Json
    criteria: str | dict[str, str]
    requests: tuple[str, ...]
    """Earlier feedback from people that now counts as further criteria."""


Specify = Callable[[InheritedTask], Spec]


class Decision(NamedTuple):
    """A person's decision about an answer."""

    accept: bool
    text: str | None = None
    """The person's own text, to accept in place of the answer."""
    note: str = ""
    """The reason for the decision."""
    by: str = ""
    """The person's name."""


def revision_spec(earlier: EarlierRun, feedback: str, specify: Specify) -> Spec:
    """Return the spec of a run that starts by rewriting the answer according to the feedback."""
    old = earlier.run.spec
    # Earlier feedback stays feedback here, so it is not repeated as criteria.
    task = _task(earlier, _answer(earlier, "revise"))._replace(requests=())
    sent_back = old.sent_back
    if old.feedback:
        sent_back = (*sent_back, old.draft or "")
    spec = _with_history(earlier, specify(task))
    # Unlike `evolve`, `replace` validates the spec again, and so refuses empty feedback.
    return replace(spec, feedback=(*old.feedback, feedback), sent_back=sent_back)


def review_spec(earlier: EarlierRun, decision: Decision, specify: Specify) -> Spec:
    """Return the spec of a run that records a decision about the answer or a person's own text."""
    # A second review is still about the model's run, and not about the first review.
    review = earlier.run.spec.review or _undecided_review(earlier)
    by = decision.by.strip() or "a person"
    review = evolve(review, by=by, accepts=decision.accept, note=decision.note)
    task = _task(earlier, decision.text or _answer(earlier, "review"))
    return evolve(_with_history(earlier, specify(task)), review=review)


def repair_spec(earlier: EarlierRun, specify: Specify) -> Spec:
    """Return the spec of a run whose given draft is the answer as it was before any fix."""
    return _with_history(earlier, specify(_task(earlier, earlier.kept.raw)))


def recheck_spec(earlier: EarlierRun, specify: Specify) -> Spec:
    """Return the spec of a run that only judges the answer, as it was before any fix."""
    replies = earlier.run.spec.replies | earlier.kept.replies
    return evolve(repair_spec(earlier, specify), is_recheck=True, replies=replies)


def review_verdict(decision: Decision) -> Verdict:
    """Return the verdict that stands in for the critic in a review."""
    return Verdict(satisfactory=decision.accept)


def recheck_verdict(
    earlier: EarlierRun, draft: str, approved: Collection[str], *, has_critic: bool
) -> Verdict:
    """Return the verdict that stands in for the critic in a recheck.

    Args:
        earlier: The run whose answer is rechecked.
        draft: That answer after the current fixes.
        approved: The texts that the critic has approved under the current rules.
        has_critic: Whether the agent has a critic. If it has none, the checks alone decide.
    """
    if draft in approved or not has_critic:
        return Verdict(satisfactory=True, reflection="")
    kept = earlier.kept
    was_rejected_by_critic = not kept.approved and not kept.reasons
    if was_rejected_by_critic and kept.feedback:
        return Verdict(satisfactory=False, reflection=kept.feedback)
    return Verdict(satisfactory=False, reflection=_NOT_JUDGED)


def _answer(earlier: EarlierRun, verb: str) -> str:
    if not earlier.kept.text:
        run_id = earlier.run.spec.run_id
        advice = "Use resume, or ask again."
        if earlier.run.rounds or earlier.run.earlier_rounds:
            advice = "Continue it with resume, since a new run could repeat its tool calls."
        raise Misuse(f"Run {run_id} has no draft to {verb}. {advice}")
    return earlier.kept.text


def _task(earlier: EarlierRun, draft: str) -> InheritedTask:
    old = earlier.run.spec
    # Options such as `tool_choice` were about a client's tools, which are not offered again.
    llm_options = {name: value for name, value in old.llm_options.items() if "tool" not in name}
    return InheritedTask(
        prompt=old.prompt,
        draft=draft,
        sources=old.sources,
        llm_options=llm_options,
        criteria=old.named_criteria or old.criteria,
        requests=old.feedback,
    )


def _with_history(earlier: EarlierRun, spec: Spec) -> Spec:
    """Add the user's original text and the results of tools, which both stay evidence."""
    tool_record = tool_rounds.so_far(earlier.run, earlier.of_others)
    return evolve(spec, made_from=earlier.run.spec.own_text, **tool_record)


def _undecided_review(earlier: EarlierRun) -> Review:
    """Return a review that records the answer and what each judge made of it."""
    spec = earlier.run.spec
    kept = earlier.kept
    passed = {opinion.judge: opinion.passed for opinion in opinions(spec, kept)}
    if kept.vote:
        passed["agreement"] = kept.approved
    return Review(by="", accepts=False, of=spec.run_id, answer=kept.text, opinions=passed)
