"""What a finished run amounts to: the kept draft, the stop reason and the status."""

from dataclasses import dataclass

from . import feedback
from .run import Draft, Run, Spec, Status, StopReason
from .values import Fault


@dataclass(frozen=True)
class Outcome:
    stop_reason: StopReason
    status: Status
    kept: int | None
    """The index of the kept draft, or `None` when there is no draft."""
    feedback: str = ""
    fault: Fault | None = None


def outcome(run: Run) -> Outcome:
    """What the caller gets from a run that is Done."""
    reason, index = stop_reason(run), kept(run)
    if index is None:
        return Outcome(reason, "failed", None, fault=run.fault or feedback.SPENT_WITHOUT_DRAFT)
    draft = run.drafts[index]
    valid = not draft.flaw and is_checked(run.spec, draft) and not draft.reasons
    if draft.approved or (valid and not run.spec.reflect):
        return Outcome(reason, "completed", index, fault=run.fault)
    why = draft.feedback or feedback.on_draft(draft) or feedback.unjudged(run)
    return Outcome(reason, "partial", index, why, run.fault)


def stop_reason(run: Run) -> StopReason:
    """The first reason that applies."""
    if run.fault:
        return "error"
    if run.drafts and not run.spec.reflect:
        return "reflection_off"
    if run.any_approved:
        return "approved"
    if run.passes >= run.spec.max_iterations:
        return "parse_error" if run.unreadable else "max_iterations"
    return "budget"


def kept(run: Run) -> int | None:
    """Of the drafts that rank highest, the newest that the critic did not score below another."""
    if not run.drafts:
        return None
    ranks = [_rank(run.spec, draft) for draft in run.drafts]
    top = max(ranks)
    scores = {i: _score(run.drafts[i]) for i, rank in enumerate(ranks) if rank == top}
    best = max((score for score in scores.values() if score is not None), default=None)
    return max(i for i, score in scores.items() if score in (None, best))


def is_checked(spec: Spec, draft: Draft) -> bool:
    """Every check has run, or a gate has failed."""
    ran = len(draft.checks)
    if ran == len(spec.checks):
        return True
    return ran > 0 and spec.checks[ran - 1].gate and bool(draft.checks[-1].reasons)


def _rank(spec: Spec, draft: Draft) -> tuple[int, ...]:
    passed = sum(not check.reasons for check in draft.checks)
    whole = draft.flaw is None
    return draft.approved, whole, draft.usable, passed, is_checked(spec, draft), -len(draft.reasons)


def _score(draft: Draft) -> float | None:
    return draft.verdict.score if draft.verdict else None
