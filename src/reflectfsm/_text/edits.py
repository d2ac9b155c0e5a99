"""Finds and applies edits to a text, and tracks where a span ends up after them."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from operator import attrgetter
from typing import NamedTuple, Self

from .._support.types import Span

_TOKEN = re.compile(r"\w+|\W")
_START = attrgetter("start")
_END = attrgetter("end")


class Edit(NamedTuple):
    """An instruction to replace `text[start:end]` with `replacement`."""

    start: int
    end: int
    replacement: str


class Edits:
    """A set of edits that do not overlap. `all` lists them in the order of the text."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self.all = sorted(edits)
        growths = (len(replacement) - (end - start) for start, end, replacement in self.all)
        self._shifts = [0, *accumulate(growths)]

    @classmethod
    def between(cls, old: str, new: str, tokens: re.Pattern[str] = _TOKEN) -> Self:
        """Return the edits that turn `old` into `new`, each replacing whole words.

        Changed words that only a space separates form one edit.
        """
        if old == new:
            return cls([])
        from rapidfuzz.distance import Levenshtein

        before = tokens.findall(old)
        after = tokens.findall(new)
        # Each change is a range of old tokens and the range of new tokens that replaces it.
        changes: list[tuple[int, int, int, int]] = []
        opcodes = Levenshtein.opcodes(before, after).as_list()
        for tag, old_start, old_end, new_start, new_end in opcodes:
            if tag == "equal":
                continue
            if changes and before[changes[-1][1] : old_start] in ([], [" "]):
                old_start, _, new_start, _ = changes.pop()
            changes.append((old_start, old_end, new_start, new_end))
        offsets = list(accumulate(map(len, before), initial=0))
        return cls(
            Edit(offsets[old_start], offsets[old_end], "".join(after[new_start:new_end]))
            for old_start, old_end, new_start, new_end in changes
        )

    def applied(self, text: str) -> str:
        """Return the text with the edits made."""
        pieces = []
        position = 0
        for start, end, replacement in self.all:
            pieces += [text[position:start], replacement]
            position = end
        return "".join([*pieces, text[position:]])

    def undoing(self, text: str) -> "Edits":
        """Return the edits that turn the edited text back into `text`."""
        return Edits(
            Edit(start + shift, start + shift + len(replacement), text[start:end])
            for (start, end, replacement), shift in zip(self.all, self._shifts, strict=False)
        )

    def touching(self, span: Span) -> list[Edit]:
        """Return the edits that overlap the span. For an empty span, adjacent edits count too."""
        start, end = span
        if start >= end:
            start -= 1
            end += 1
        first = bisect_right(self.all, start, key=_END)
        return self.all[first : bisect_right(self.all, end - 1, key=_START)]

    def moved(self, span: Span) -> Span:
        """Return where the span is after the edits.

        If it starts or ends inside an edit, it grows to cover that edit's whole replacement.
        """
        first = bisect_right(self.all, span[0], key=_END)
        last = bisect_right(self.all, span[1] - 1, key=_START)
        touched = self.all[first:last]
        start = min(span[0], touched[0].start) if touched else span[0]
        end = max(span[1], touched[-1].end) if touched else span[1]
        return start + self._shifts[first], end + self._shifts[max(first, last)]


def merged(spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, with overlapping and adjacent ones joined."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
