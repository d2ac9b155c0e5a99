"""What a run amounts to: the draft that it keeps, its status, and what a user may be shown."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .._strategies import voting
from .._strategies.verdicts import grade
from .._support.types import Json, evolve
from .._text.loose_json import Malformed, sole_value
from . import feedback
from .events import Event, Expired
from .findings import located
from .run import Draft, Run, Spec, Status
from .table import StopReason, has_approval
from .values import Fault, Finding, Reply

Shown = Literal["draft", "unapproved_draft", "otherwise", "nothing"]


@dataclass(frozen=True)
class Outcome:
    stop_reason: StopReason | None
    """`None` for a run that has not ended."""
    status: Status
    kept: int | None
    """The index of the kept draft, or `None` when there is no draft."""
    feedback: str = ""
    fault: Fault | None = None
    shown: Shown | None = None
    """What may be shown. It is `None` in a trace that does not record it."""
    votes: Json = field(default_factory=dict, hash=False)
    doubts: tuple[Finding, ...] = ()
    """With agreement: the tally, and what of the kept draft is not agreed."""
    handed_over: Reply | None = None
    """The reply that calls the caller's tools. It has no words that a judge should have seen."""


def outcome(run: Run) -> Outcome:
    """What the caller gets from a run that is Done, or would get if it stopped here."""
    reason = run.moves[-1].stop_reason if run.moves else None
    if reason == "tool_calls":
        reply = run.rounds[-1].reply
        said = Reply(reply.text if may_show_at_once(run.spec) else "", tool_calls=reply.tool_calls)
        return Outcome(reason, "tool_calls", None, shown="nothing", handed_over=said)
    if not run.drafts:
        fault = feedback.without_draft(run) if reason else None
        return Outcome(reason, "failed", None, fault=fault, shown="nothing")
    index = kept(run)
    draft = run.drafts[index]
    doubts = located(voting.doubts(run), draft.text)
    if has_approval(run) or (is_sound(run.spec, draft) and not run.spec.reflect):
        ended = Outcome(
            reason, "completed", index, draft.feedback * bool(run.spec.review), run.fault
        )
    else:
        why = "\n".join(map(str, doubts)) or draft.feedback or feedback.on_draft(draft)
        ended = Outcome(reason, "partial", index, why or feedback.unjudged(run), run.fault)
    return evolve(ended, shown=may_show(run, ended), votes=voting.votes(run), doubts=doubts)


def final_drafts(run: Run, ended: Outcome) -> list[Draft]:
    """A tally judges the kept draft only after that draft's own pass."""
    drafts = list(run.drafts)
    if ended.kept is not None and (draft := drafts[ended.kept]).vote:
        judged = {"approved": ended.status == "completed", "feedback": ended.feedback}
        drafts[ended.kept] = evolve(draft, findings=ended.doubts, **judged)
    return drafts


def may_show(run: Run, ended: Outcome) -> Shown:
    """The one rule for what gets out. A check is a hard rule, and a critic's doubt is not."""
    if ended.kept is None:
        return "nothing"
    if ended.status == "completed":
        return "draft"
    if run.spec.has_otherwise:
        return "otherwise"
    draft = run.drafts[ended.kept]
    is_turned_down = run.spec.review or is_sent_back(run.spec, draft.text)
    if ended.fault or is_turned_down or not is_sound(run.spec, draft):
        return "nothing"
    return "unapproved_draft"


def may_show_at_once(spec: Spec) -> bool:
    """Nothing will judge the draft, so a stream need not wait for its end."""
    return not (spec.reflect or spec.checks)


def can_be_taken_back(ended: Outcome, last: Event) -> bool:
    """An error or the deadline ended the run, so that trying its last effect again may do more."""
    return ended.stop_reason == "error" or isinstance(last, Expired)


class Best(NamedTuple):
    """Of the drafts so far that rank highest, the newest that is not scored below another."""

    draft: Draft = Draft("")
    rank: tuple[float, ...] = ()
    score: float | None = None

    def against(self, spec: Spec, newer: Draft) -> "Best":
        rank, score = _rank(spec, newer), _score(newer)
        if rank != self.rank:
            return Best(newer, rank, score) if rank > self.rank else self
        if score is None:
            return Best(newer, rank, self.score)
        return Best(newer, rank, score) if self.score is None or score >= self.score else self


def kept(run: Run) -> int:
    """The index of the best draft. A cautious run has pruned each that it has judged."""
    if run.spec.is_cautious:
        return max((n for n, d in enumerate(run.drafts) if d.iteration and not d.flaw), default=0)
    if (leader := voting.leader(run)) is not None:
        return leader
    best, index = Best(), 0
    for number, draft in enumerate(run.drafts):
        best = best.against(run.spec, draft)
        index = number if best.draft is draft else index
    return index


def is_checked(spec: Spec, draft: Draft) -> bool:
    """Every check has run, or a gate has failed."""
    ran = len(draft.checks)
    if ran == len(spec.checks):
        return True
    return ran > 0 and spec.checks[ran - 1].gate and bool(draft.checks[-1].reasons)


def is_sound(spec: Spec, draft: Draft) -> bool:
    """It is whole, and has passed every check."""
    return not draft.flaw and is_checked(spec, draft) and not draft.reasons


def is_sent_back(spec: Spec, text: str) -> bool:
    """It is the very text that a person asked to have changed, now or in an earlier revision."""
    return any(_is_same(spec, text, old) for old in spec.turned_down)


def _is_same(spec: Spec, one: str, other: str) -> bool:
    if spec.output_schema is not None:
        with suppress(Malformed):
            return bool(sole_value(one) == sole_value(other))
    return one.strip().splitlines() == other.strip().splitlines()


def _rank(spec: Spec, draft: Draft) -> tuple[float, ...]:
    passed = [not check.reasons for check in draft.checks]
    scores = (
        ok if c.score is None else c.score for c, ok in zip(draft.checks, passed, strict=True)
    )
    return (
        draft.approved,
        draft.flaw is None,
        draft.usable,
        sum(passed),
        is_checked(spec, draft),
        sum(scores),
        -len(draft.reasons),
        len(draft.met),
    )


def _score(draft: Draft) -> float | None:
    return grade(draft.verdict.score, draft.points) if draft.verdict else None
