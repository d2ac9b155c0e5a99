"""Two 95% intervals and one significance test. The tests compare them with SciPy's."""

from math import comb, sqrt
from statistics import NormalDist

from .._support.types import Json

SIGNIFICANCE_LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)


def share(count: int, of: int) -> Json:
    """Return a proportion with Wilson's score interval. Of nothing, it is `None`, from 0 to 1."""
    centre = (count + _Z**2 / 2) / (of + _Z**2)
    margin = _Z * sqrt(count * (of - count) / max(of, 1) + _Z**2 / 4) / (of + _Z**2)
    return {
        "count": count,
        "of": of,
        "share": count / of if of else None,
        "low": centre - margin if count else 0.0,
        "high": centre + margin if count < of else 1.0,
    }


def lead(won: int, lost: int, cases: int) -> Json:
    """Return the difference of two shares of the same cases, with Bonett and Price's interval."""
    win_rate = (won + 1) / (cases + 2)
    loss_rate = (lost + 1) / (cases + 2)
    centre = win_rate - loss_rate
    margin = _Z * sqrt((win_rate + loss_rate - centre**2) / (cases + 2))
    return {
        "difference": (won - lost) / cases,
        "low": max(centre - margin, -1.0),
        "high": min(centre + margin, 1.0),
        "won": won,
        "lost": lost,
    }


def by_chance(good_approved: int, good: int, bad_approved: int, bad: int) -> float:
    """Return the p-value of Fisher's exact test, one-sided.

    It is the probability that as many approvals, given at random, hit at least so many good drafts.
    """
    approvals = good_approved + bad_approved
    ways = (
        comb(good, hits) * comb(bad, approvals - hits)
        for hits in range(good_approved, min(approvals, good) + 1)
    )
    return sum(ways) / comb(good + bad, approvals)
