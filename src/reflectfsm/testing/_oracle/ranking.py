"""Which draft is the best: the one that a rewrite starts from and that a run keeps."""

from typing import Any

from . import votes
from .drafts import ExpectedDraft

Drafts = tuple[ExpectedDraft, ...]


def is_cautious(spec: Any) -> bool:
    """Return whether edits are accepted one by one, which applies to plain text only."""
    return bool(spec.reflect and spec.rewrite == "cautious" and not spec.output_schema)


def first_strong_vote(spec: Any) -> int | None:
    """Return the index of the stronger model's first vote, or `None` if there is no such model.

    The first model always gets enough votes to reach the lead by itself.
    """
    if spec.escalate_after is None:
        return None
    return int(max(spec.escalate_after, spec.agreement.lead))


def votes_of(spec: Any, drafts: Drafts) -> votes.Votes:
    """Return the drafts' votes. A draft that was sent back with feedback does not vote."""
    voters = drafts[1:] if spec.feedback else drafts
    return tuple(draft.vote for draft in voters)


def elected(spec: Any, drafts: Drafts) -> tuple[int | None, bool]:
    """Return the index of the draft that leads the vote, if any, and whether it is approved."""
    if not spec.agreement:
        return None, False
    index, is_agreed = votes.winner(
        votes_of(spec, drafts), first_strong_vote(spec), spec.agreement.lead
    )
    if index is not None and spec.feedback:
        index += 1  # The first draft did not vote.
    return index, is_agreed


def best(spec: Any, drafts: Drafts) -> int:
    """Return the index of the best draft."""
    # A cautious run keeps only accepted edits, so its latest complete, judged draft is the best.
    if is_cautious(spec):
        usable = (i for i, draft in enumerate(drafts) if draft.judged and draft.damage == "none")
        return max(usable, default=0)
    leader, _ = elected(spec, drafts)
    if leader is not None:
        return leader
    # Among the drafts of the best rank, the latest wins unless another has a higher score.
    ranks = [_rank(spec, draft) for draft in drafts]
    top = min(ranks)
    scores = {
        index: draft.verdict.score if draft.verdict else None
        for index, draft in enumerate(drafts)
        if ranks[index] == top
    }
    highest = max((score for score in scores.values() if score is not None), default=None)
    return max(index for index, score in scores.items() if score in (None, highest))


def _rank(spec: Any, draft: ExpectedDraft) -> tuple[float, ...]:
    """Return a sort key that is lower for a better draft."""
    checks_passed = len(draft.checks) - draft.failures
    has_checks_pending = len(draft.checks) < len(spec.checks) and not draft.gated
    # A check without a score counts as 1 if it passed, and as 0 if it failed.
    check_score = sum(
        not check.reasons if check.score is None else check.score for check in draft.checks
    )
    reasons = sum(check.reasons for check in draft.checks)
    criteria_met = draft.verdict.met if draft.verdict else 0
    return (
        not draft.approved,
        ("none", "cut", "total").index(draft.damage),
        -checks_passed,
        has_checks_pending,
        -check_score,
        reasons,
        -criteria_met,
    )
