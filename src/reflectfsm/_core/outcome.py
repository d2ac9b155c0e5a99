"""What a run amounts to: the draft that it keeps, and its status."""

from dataclasses import dataclass
from typing import NamedTuple

from . import feedback
from .run import Draft, Run, Spec, Status
from .signals import Event, Expired
from .table import StopReason
from .values import Fault


@dataclass(frozen=True)
class Outcome:
    stop_reason: StopReason | None
    """`None` for a run that has not ended."""
    status: Status
    kept: int | None
    """The index of the kept draft, or `None` when there is no draft."""
    feedback: str = ""
    fault: Fault | None = None


def outcome(run: Run) -> Outcome:
    """What the caller gets from a run that is Done, or would get if it stopped here."""
    reason = run.moves[-1].stop_reason if run.moves else None
    if not run.drafts:
        return Outcome(
            reason, "failed", None, fault=feedback.without_draft(run) if reason else None
        )
    index = kept(run)
    draft = run.drafts[index]
    valid = not draft.flaw and is_checked(run.spec, draft) and not draft.reasons
    if draft.approved or (valid and not run.spec.reflect):
        return Outcome(reason, "completed", index, fault=run.fault)
    why = draft.feedback or feedback.on_draft(draft) or feedback.unjudged(run)
    return Outcome(reason, "partial", index, why, run.fault)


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
    """The index of the best draft."""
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
    score = draft.verdict.score if draft.verdict else None
    return draft.points if score is None else score
