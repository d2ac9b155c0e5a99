"""Changes to a text: finding them, making them, and where other places are afterwards."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple, Self

from .._support.types import Span

_TOKEN = re.compile(r"\w+|\W")


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


class Edits:
    """In the text's order, and apart from each other."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        self.all = sorted(edits)
        growths = (len(wording) - (end - start) for start, end, wording in self.all)
        self._shifts = [0, *accumulate(growths)]

    @classmethod
    def between(cls, old: str, new: str, tokens: re.Pattern[str] = _TOKEN) -> Self:
        """The whole words that differ. Those with only a space between them are one edit."""
        from rapidfuzz.distance import Levenshtein

        before, after = ([] if old == new else tokens.findall(text) for text in (old, new))
        starts = list(accumulate(map(len, before), initial=0))
        runs: list[list[int]] = []
        for step in Levenshtein.opcodes(before, after):
            if step.tag == "equal":
                continue
            if runs and before[runs[-1][1] : step.src_start] in ([], [" "]):
                runs[-1][1::2] = step.src_end, step.dest_end
            else:
                runs.append([step.src_start, step.src_end, step.dest_start, step.dest_end])
        return cls(Edit(starts[a], starts[b], "".join(after[c:d])) for a, b, c, d in runs)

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

    def touching(self, span: Span) -> list[Edit]:
        """Those that overlap it. An empty span touches an edit that it borders on."""
        start, end = span if span[0] < span[1] else (span[0] - 1, span[1] + 1)
        first = bisect_right(self.all, start, key=lambda edit: edit.end)
        return self.all[first : bisect_right(self.all, end - 1, key=lambda edit: edit.start)]

    def moved(self, span: Span) -> Span:
        """Where it is once they are made. An end within an edit takes in all of its wording."""
        first = bisect_right(self.all, span[0], key=lambda edit: edit.end)
        last = bisect_right(self.all, span[1] - 1, key=lambda edit: edit.start)
        touched = self.all[first:last]
        start = min(span[0], touched[0].start) if touched else span[0]
        end = max(span[1], touched[-1].end) if touched else span[1]
        return start + self._shifts[first], end + self._shifts[max(first, last)]


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap or meet made one."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
