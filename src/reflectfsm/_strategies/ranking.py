"""Which of a run's drafts is the best. It need not be the latest."""

from .._machine.run import Draft, Run, is_checked
from .._machine.spec import Spec
from .verdicts import grade


def best(run: Run) -> int:
    """Return the index of the best draft.

    Among the drafts of the highest rank, that is the newest one which the critic has not scored
    below another.
    """
    best_index = 0
    best_rank: tuple[float, ...] = ()
    best_score: float | None = None
    for index, draft in enumerate(run.drafts):
        rank = _rank(run.spec, draft)
        score = grade(draft.verdict.score, draft.points) if draft.verdict else None
        if rank < best_rank:
            continue
        if rank > best_rank:
            best_rank = rank
            best_score = score
        elif score is not None:
            if best_score is not None and score < best_score:
                continue
            best_score = score
        best_index = index
    return best_index


def _rank(spec: Spec, draft: Draft) -> tuple[float, ...]:
    """Return the draft's merits, the most important first. A later merit only breaks a tie.

    The better draft is approved, is complete, is at least not empty or a refusal, passed more
    checks, had every check run, has a higher total score from the checks, has fewer faults, and
    meets more named criteria.
    """
    scores = [not check.reasons if check.score is None else check.score for check in draft.checks]
    return (
        draft.approved,
        draft.flaw is None,
        draft.usable,
        sum(not check.reasons for check in draft.checks),
        is_checked(spec, draft),
        sum(scores),
        -len(draft.reasons),
        len(draft.met),
    )
