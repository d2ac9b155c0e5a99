"""The oracle's rules for `Agreement`.

A vote has one letter (A, B or C) for each field, and is empty if the draft gave no answer. A column
is the letters that all votes gave for one field. `strong` is the index of the stronger model's
first vote, and `lead` is the margin that an answer needs for approval.
"""

from collections.abc import Hashable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

Votes = tuple[str, ...]


class _Candidate(NamedTuple):
    """A vote that may win. The greatest candidate does, so a tie goes to the earliest."""

    fields_won: int
    support: int
    negated_index: int
    is_approved: bool


@lru_cache(maxsize=256)
def winner(votes: Votes, strong: int | None, lead: int) -> tuple[int | None, bool]:
    """Return the index of the vote whose draft is kept, and whether that draft is approved."""
    columns = _columns(votes)
    candidates = []
    # Once the stronger model has voted, only its votes can win. Such a vote is approved when each
    # of its fields has `lead` votes, from either model.
    for index, vote in enumerate(votes):
        if vote and strong is not None and index >= strong:
            counts = list(map(str.count, columns, vote))
            won = sum(count >= lead for count in counts)
            candidates.append(_Candidate(won, sum(counts), -index, min(counts) >= lead))
    # Until then, a vote is approved when each of its fields is `lead` ahead of every other answer.
    if not candidates:
        for vote in set(votes) - {""}:
            margins = [
                column.count(letter) - max(map(column.count, "ABC".replace(letter, "")))
                for column, letter in zip(columns, vote, strict=True)
            ]
            won = sum(margin >= 0 for margin in margins)
            candidates.append(_Candidate(won, 0, -votes.index(vote), min(margins) >= lead))
    if not candidates:
        return None, False
    best = max(candidates)
    return -best.negated_index, best.is_approved


@lru_cache(maxsize=256)
def drafts_needed(
    votes: Votes, strong: int | None, lead: int, min_votes: int, max_votes: int
) -> int:
    """Return the fewest further drafts that could end the run, if they all gave one answer."""
    width = max(map(len, votes), default=0) or 1
    answers = ["".join(letters) for letters in product("ABC", repeat=width)]
    for more in range(max(min_votes - len(votes), 1), max_votes - len(votes)):
        if any(winner(votes + (answer,) * more, strong, lead)[1] for answer in answers):
            return more
    return max_votes - len(votes)


def tally_key(votes: Votes, strong: int | None, lead: int) -> Hashable:
    """Return a key that is equal for tallies that behave alike from now on.

    Gaps are capped, because an answer that is far behind is like one that nobody has given.
    """
    counts = [sorted(map(column.count, "ABC"), reverse=True) for column in _columns(votes)]
    gaps = tuple(tuple(min(top - count, lead + 1) for count in rest) for top, *rest in counts)
    if strong is None:
        return gaps
    tops = tuple(min(top, lead) for top, *_ in counts)
    return gaps, tops, frozenset(votes[strong:])


def _columns(votes: Votes) -> list[str]:
    return ["".join(column) for column in zip(*filter(None, votes), strict=True)]
