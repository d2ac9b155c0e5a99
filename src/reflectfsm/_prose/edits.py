"""New wording for parts of a text, and where other places are once it is in."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from .._core.values import Finding, Span, evolve


class Edit(NamedTuple):
    start: int
    end: int
    wording: str


class Edits:
    """In the text's order, and apart from each other."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self.all = sorted(edits)
        growths = (len(wording) - (end - start) for start, end, wording in self.all)
        self._shifts = [0, *accumulate(growths)]

    def applied(self, text: str) -> str:
        pieces, at = [], 0
        for start, end, wording in self.all:
            pieces += [text[at:start], wording]
            at = end
        return "".join([*pieces, text[at:]])

    def undoing(self, text: str) -> "Edits":
        """Those that lead back to `text`."""
        return Edits(
            Edit(start + shift, start + shift + len(wording), text[start:end])
            for (start, end, wording), shift in zip(self.all, self._shifts, strict=False)
        )

    def touched(self, span: Span) -> Sequence[int]:
        """The indexes of those that overlap it."""
        first = bisect_right(self.all, span[0], key=lambda edit: edit.end)
        return range(first, bisect_right(self.all, span[1] - 1, key=lambda edit: edit.start))

    def moved(self, finding: Finding) -> Finding:
        start, end = (
            at + self._shifts[bisect_right(self.all, at, key=lambda edit: edit.end)]
            for at in finding.span or (0, 0)
        )
        return evolve(finding, span=(start, max(start, end)))


def between(old: str, new: str, offset: int) -> Iterator[Edit]:
    """The whole words that differ. `old` stands at `offset`."""
    from rapidfuzz.distance import Levenshtein

    before, after = (re.findall(r"\w+|\W", text) for text in (old, new))
    starts = list(accumulate(map(len, before), initial=offset))
    runs: list[list[int]] = []
    for step in Levenshtein.opcodes(before, after):
        if step.tag == "equal":
            continue
        if runs and before[runs[-1][1] : step.src_start] in ([], [" "]):
            runs[-1][1::2] = step.src_end, step.dest_end
        else:
            runs.append([step.src_start, step.src_end, step.dest_start, step.dest_end])
    return (Edit(starts[a], starts[b], "".join(after[c:d])) for a, b, c, d in runs)


def line_starts(text: str) -> list[int]:
    return [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text))]
