"""Intervals at 95%, and one test. Each is a line or two, and the tests hold them to SciPy's."""

from math import comb, sqrt
from statistics import NormalDist

from .._support.types import Json

LEVEL = 0.05
_Z = NormalDist().inv_cdf(1 - LEVEL / 2)


def share(count: int, of: int) -> Json:
    """With Wilson's score interval. Of nothing, there is no share, and it could be any."""
    middle = (count + _Z**2 / 2) / (of + _Z**2)
    reach = _Z * sqrt(count * (of - count) / max(of, 1) + _Z**2 / 4) / (of + _Z**2)
    ends = {"low": middle - reach if count else 0.0, "high": middle + reach if count < of else 1.0}
    return {"count": count, "of": of, "share": count / of if of else None, **ends}


def lead(won: int, lost: int, cases: int) -> Json:
    """The difference of two shares of the same cases, with Bonett and Price's interval."""
    up, down = (won + 1) / (cases + 2), (lost + 1) / (cases + 2)
    reach = _Z * sqrt((up + down - (up - down) ** 2) / (cases + 2))
    ends = {"low": max(up - down - reach, -1.0), "high": min(up - down + reach, 1.0)}
    return {"difference": (won - lost) / cases, **ends, "won": won, "lost": lost}


def by_chance(good_approved: int, good: int, bad_approved: int, bad: int) -> float:
    """Fisher's exact test, one-sided: how often as many blind approvals hit so many good drafts."""
    given = good_approved + bad_approved
    ways = (
        comb(good, n) * comb(bad, given - n) for n in range(good_approved, min(given, good) + 1)
    )
    return sum(ways) / comb(good + bad, given)
