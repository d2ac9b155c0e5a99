"""Compares a judge's verdicts with labels, and fits a threshold for the critic's score."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .._support.types import Json
from ._statistics import SIGNIFICANCE_LEVEL, by_chance, share


class Judgement(NamedTuple):
    """The label of one draft, and the verdict on it."""

    good: bool
    approved: bool
    score: float | None = None
    """The critic's score, if nothing but a threshold decides whether the draft is approved."""


def error_figures(judgements: Sequence[Judgement]) -> Json:
    """Return the two kinds of mistake as counts and as rates, and the test against chance."""
    good = [judgement.approved for judgement in judgements if judgement.good]
    bad = [judgement.approved for judgement in judgements if not judgement.good]
    rates = {
        "bad_approved": share(sum(bad), len(bad)),
        "good_rejected": share(len(good) - sum(good), len(good)),
    }
    p_value = by_chance(sum(good), len(good), sum(bad), len(bad))
    return {
        **{name: rate["count"] for name, rate in rates.items()},
        "rates": rates,
        "p_value": p_value,
        "better_than_chance": p_value < SIGNIFICANCE_LEVEL,
    }


def suggest_threshold(judgements: Sequence[Judgement]) -> tuple[float | None, Json | None]:
    """Fit a threshold to every second case of each label, and try it on the others.

    Returns:
        The threshold, if it helps on the held-out cases, and the figures of that trial. Both are
        `None` if there are no scores, or too few cases.
    """
    by_label = sorted(judgements, key=lambda judgement: judgement.good)
    fitting = by_label[::2]
    held_out = by_label[1::2]
    scores = sorted({judgement.score for judgement in fitting if judgement.score is not None})
    if not scores or len({judgement.good for judgement in held_out}) < 2:
        return None, None
    candidates = [0.0, *(round((low + high) / 2, 3) for low, high in pairwise(scores))]
    best = min(candidates, key=lambda threshold: _balanced_error(_rejudge(fitting, threshold)))

    rejudged = _rejudge(held_out, best)
    with_it = error_figures(rejudged)
    now = error_figures(held_out)
    trial = {"threshold": best, "cases": len(held_out), "now": now, "with_it": with_it}
    helps = _balanced_error(rejudged) < _balanced_error(held_out) and with_it["better_than_chance"]
    return (best if helps else None), trial


def _rejudge(judgements: Sequence[Judgement], threshold: float) -> list[Judgement]:
    """Return the judgements as they would be with another threshold."""
    return [j._replace(approved=j.score is not None and j.score >= threshold) for j in judgements]


def _balanced_error(judgements: Sequence[Judgement]) -> float:
    """Return the sum of the error rates on good drafts and on bad ones.

    Both labels weigh the same. Otherwise, rejecting everything would win where most drafts are bad.
    """
    total = 0.0
    for label in (True, False):
        is_wrong = [j.approved != label for j in judgements if j.good == label]
        if is_wrong:
            total += sum(is_wrong) / len(is_wrong)
    return total
