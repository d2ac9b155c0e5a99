"""Confidence intervals, an upper bound and a significance test. Tests compare them with SciPy."""

from bisect import bisect_left
from math import comb, exp, lgamma, log, log1p, sqrt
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


def upper_bound(count: int, of: int) -> float:
    """Return the one-sided 95% Clopper-Pearson upper bound of a proportion. Of nothing, it is 1."""
    if count == of:
        return 1.0
    low = count / of
    high = 1.0
    while high - low > 1e-12 * high:
        middle = (low + high) / 2
        if _rules_out(count, of, middle):
            high = middle
        else:
            low = middle
    return high


def trials_needed(count: int, limit: float) -> int:
    """Return the smallest total for which `upper_bound(count, total)` is at most `limit`."""
    enough = count + 1
    while not _rules_out(count, enough, limit):
        enough *= 2
    return bisect_left(range(enough), True, key=lambda total: _rules_out(count, total, limit))


def _rules_out(count: int, of: int, rate: float) -> bool:
    """Return whether, at this true rate, a count as low as this has a chance of at most 5%."""
    if count >= of * rate:  # From the mean upward, the chance is at least a half.
        return False
    log_ways = lgamma(of + 1) - lgamma(count + 1) - lgamma(of - count + 1)
    term = exp(log_ways + count * log(rate) + (of - count) * log1p(-rate))
    chance = term
    # Below the mean, each binomial term is smaller than the last, so the sum can stop early.
    for hits in range(count, 0, -1):
        term *= hits * (1 - rate) / ((of - hits + 1) * rate)
        chance += term
        if term <= chance * 1e-17:
            break
    return chance <= SIGNIFICANCE_LEVEL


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
