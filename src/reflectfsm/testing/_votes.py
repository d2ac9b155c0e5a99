"""The oracle's rules for `Agreement`. Like it, they import none of the library.

A vote is one letter for each field, or empty. `strong` is the index of the first vote that the
stronger model casts.
"""

from functools import lru_cache
from itertools import product

Votes = tuple[str, ...]


@lru_cache(maxsize=256)
def choice(votes: Votes, strong: int | None, lead: int) -> tuple[int | None, bool]:
    """The index of the vote whose draft is kept, and whether that is approved."""
    cast = [(index, vote) for index, vote in enumerate(votes) if vote]
    columns = ["".join(column) for column in zip(*(vote for _, vote in cast), strict=True)]
    ranked = []
    of_strong = [(index, vote) for index, vote in cast if strong is not None and index >= strong]
    for index, vote in of_strong:
        shares = list(map(str.count, columns, vote))
        ranked.append((sum(n >= lead for n in shares), sum(shares), -index, min(shares) >= lead))
    for vote in () if of_strong else {vote for _, vote in cast}:
        ahead = [
            column.count(own) - max(map(column.count, "ABC".replace(own, "")))
            for column, own in zip(columns, vote, strict=True)
        ]
        ranked.append((sum(n >= 0 for n in ahead), 0, -votes.index(vote), min(ahead) >= lead))
    return (-max(ranked)[2], max(ranked)[3]) if ranked else (None, False)


@lru_cache(maxsize=256)
def soonest(votes: Votes, strong: int | None, lead: int, least: int, most: int) -> int:
    """The fewest further drafts with which the run could end: all would give one answer."""
    width = max(map(len, votes), default=0) or 1
    answers = ["".join(letters) for letters in product("ABC", repeat=width)]
    for more in range(max(least - len(votes), 1), most - len(votes)):
        if any(choice(votes + (answer,) * more, strong, lead)[1] for answer in answers):
            return more
    return most - len(votes)


def likeness(votes: Votes, strong: int | None, lead: int) -> object:
    """An answer that is far behind is as good as one that nobody has given."""
    columns = ["".join(column) for column in zip(*filter(None, votes), strict=True)]
    counts = [sorted(map(column.count, "ABC"), reverse=True) for column in columns]
    gaps = tuple(tuple(min(c[0] - n, lead + 1) for n in c[1:]) for c in counts)
    if strong is None:
        return gaps
    tops = tuple(min(c[0], lead) for c in counts)
    return gaps, tops, frozenset(votes[strong:])
