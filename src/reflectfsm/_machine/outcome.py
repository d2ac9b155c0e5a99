"""What a run amounts to: the draft that it keeps, its status, and what a user may be shown."""

from dataclasses import dataclass, field
from typing import Literal

from .._support.types import Json, evolve
from . import call_checks, feedback, tool_rounds
from .events import Event, Expired
from .findings import located
from .run import Draft, Run, Status, is_sound
from .spec import Spec
from .states import StopReason
from .strategy import Strategy
from .values import Fault, Finding, Reply, ToolCall

Shown = Literal["draft", "unapproved_draft", "otherwise", "nothing"]


@dataclass(frozen=True)
class Outcome:
    """What the caller gets from a run.

    Attributes:
        stop_reason: Why the run stopped, or `None` if it has not ended.
        status: `"completed"` if the best draft is approved (with reflection off, valid),
            `"partial"` for any other draft, `"failed"` for none, `"tool_calls"` or
            `"awaiting_approval"`.
        kept: The index of the best draft, or `None` if there is no draft.
        feedback: Why the best draft is not approved.
        fault: The error that ended the run, if any.
        shown: What a user may be shown. It is `None` in an old trace that does not record it.
        votes: The count for each answer, if the drafts were put to a vote.
        doubts: What is not agreed about the best draft, if there was a vote.
        handed_over: The reply that calls the caller's own tools.
        pending: The tool calls that wait for a person's decision, with their default values.
    """

    stop_reason: StopReason | None
    status: Status
    kept: int | None
    feedback: str = ""
    fault: Fault | None = None
    shown: Shown | None = None
    votes: Json = field(default_factory=dict, hash=False)
    doubts: tuple[Finding, ...] = ()
    handed_over: Reply | None = None
    pending: tuple[ToolCall, ...] = ()


def outcome(run: Run, strategy: Strategy) -> Outcome:
    """Return what the caller gets from a run that is Done, or would get if it stopped here."""
    reason = run.moves[-1].stop_reason if run.moves else None
    if reason == "tool_calls":
        reply = run.rounds[-1].reply
        text = reply.text if may_show_at_once(run.spec) else ""  # no judge has seen these words
        calls = Reply(text, tool_calls=reply.tool_calls)
        return Outcome(reason, "tool_calls", None, shown="nothing", handed_over=calls)
    if reason == "awaiting_approval":
        pending = tuple(tool_rounds.with_defaults(run.spec, c) for c in call_checks.pending(run))
        why = feedback.paused(pending)
        return Outcome(reason, reason, None, why, shown="nothing", pending=pending)
    if not run.drafts:
        fault = feedback.without_draft(run) if reason else None
        return Outcome(reason, "failed", None, fault=fault, shown="nothing")
    index = strategy.kept(run)
    draft = run.drafts[index]
    tally = strategy.tally(run)
    doubts = located(tally.doubts, draft.text)
    is_valid_without_reflection = not run.spec.reflect and is_sound(run.spec, draft)
    if strategy.has_approval(run) or is_valid_without_reflection:
        note = draft.feedback if strategy.person_decides else ""
        ended = Outcome(reason, "completed", index, note, run.fault)
    else:
        ended = Outcome(reason, "partial", index, _why_not_approved(run, draft, doubts), run.fault)
    return evolve(ended, shown=may_show(run, strategy, ended), votes=tally.votes, doubts=doubts)


def _why_not_approved(run: Run, draft: Draft, doubts: tuple[Finding, ...]) -> str:
    if doubts:
        return "\n".join(map(str, doubts))
    return draft.feedback or feedback.on_draft(draft) or feedback.unjudged(run)


def may_show(run: Run, strategy: Strategy, ended: Outcome) -> Shown:
    """Return what a user may be shown of a run that has ended, however the agent was called.

    A completed run shows its draft, and any other shows its `otherwise`, if it has one. Failing
    that, a draft that merely lacks a judge's approval is shown, because a judge only gives an
    opinion. It is withheld if it has a flaw, did not pass every check, was turned down by a person,
    or if an error ended the run.
    """
    if ended.kept is None:
        return "nothing"
    if ended.status == "completed":
        return "draft"
    if run.spec.has_otherwise:
        return "otherwise"
    draft = run.drafts[ended.kept]
    is_rejected_by_person = strategy.person_decides or run.spec.was_sent_back(draft.text)
    is_unfinished = draft.shown is not None
    if ended.fault or is_rejected_by_person or is_unfinished or not is_sound(run.spec, draft):
        return "nothing"
    return "unapproved_draft"


def may_show_at_once(spec: Spec) -> bool:
    """Return whether nothing will judge the draft, so that a stream need not wait for its end."""
    return not (spec.reflect or spec.checks)


def final_drafts(run: Run, ended: Outcome) -> list[Draft]:
    """Return the run's drafts. The kept one gets the result of the vote, if there was one."""
    drafts = list(run.drafts)
    if ended.kept is not None and ended.votes:
        drafts[ended.kept] = evolve(
            drafts[ended.kept],
            approved=ended.status == "completed",
            feedback=ended.feedback,
            findings=ended.doubts,
        )
    if ended.kept is not None and ended.status != "completed":
        drafts[ended.kept] = _as_shown(drafts[ended.kept])
    return drafts


def _as_shown(draft: Draft) -> Draft:
    """Return the draft with only the text that was shown, if it was shown as it was written."""
    if draft.shown is None:
        return draft
    findings = tuple(evolve(finding, span=None) for finding in draft.findings)
    return evolve(draft, text=draft.shown, findings=findings)


def can_be_taken_back(ended: Outcome, last: Event) -> bool:
    """Return whether an error or the deadline ended the run, so that `resume` may try again."""
    return ended.stop_reason == "error" or isinstance(last, Expired)
