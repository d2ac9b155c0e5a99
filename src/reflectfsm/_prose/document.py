"""A text as `lint` sees it: its prose, its sections, and the stretches where rules are off."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise

from .._core.values import Finding, Span
from .edits import line_starts

MASK = "\ufffc"
LONGEST_SECTION = 3000

_SWITCH = re.compile(r"<!--\s*reflectfsm[\s:-]*(off|on|disable|enable)\b([^<>]*?)-->", re.I)
_BREAK = re.compile(r"(?s).*[.!?]\s|.*\s|.*")


class Document:
    def __init__(self, text: str, is_markdown: bool) -> None:
        from .markdown import of_markdown, of_text  # the parser is slow to import

        self.text, self.is_markdown = text, is_markdown
        self._blocks, inline, self._structure = (of_markdown if is_markdown else of_text)(text)
        off = defaultdict[str, list[Span]](list)
        for rule, stretch in self._switched_off({start for start, _ in inline}):
            off[rule].append(stretch)
        self._off = dict(off)
        edges = [0, *(edge for start, end, _ in self._blocks for edge in (start, end)), len(text)]
        between = (gap for gap in zip(edges[::2], edges[1::2], strict=True))
        self._apart = _merged([gap for gap in between if text[slice(*gap)].strip()] + off[""])
        self.opaque = _merged([*self._apart, *inline])
        """All that is not prose, in order."""

    def with_text(self, text: str) -> "Document":
        return self if text == self.text else Document(text, self.is_markdown)

    def _switched_off(self, tags: set[int]) -> Iterator[tuple[str, Span]]:
        """Each rule's name, which is empty for all of them, and a stretch."""
        since: dict[str, int] = {}
        for switch in (found for found in _SWITCH.finditer(self.text) if found.start() in tags):
            rules = [name.strip(": \t").lower() for name in switch[2].split(",")]
            if switch[1].lower() in ("off", "disable"):
                since = dict.fromkeys(rules, switch.start()) | since
                continue
            for rule in [rule for rule in since if rule in rules or rules == [""]]:
                yield rule, (since.pop(rule), switch.end())
        yield from ((rule, (start, len(self.text))) for rule, start in since.items())

    @cached_property
    def masked(self) -> str:
        """For checks: as long as the text, with blanks or `MASK` where that is no prose."""
        apart = _covered(self.text, self._apart, " ")
        return _covered(apart, self.opaque, MASK)

    def prose_in(self, section: Span) -> str:
        """For the critic: with what is inline, since a sentence needs it, and no other code."""
        start, end = section
        edges = [start, *(edge for gap in _meeting(self._apart, section) for edge in gap), end]
        pieces = (self.text[a:b].strip() for a, b in zip(edges[::2], edges[1::2], strict=True))
        return "\n\n".join(filter(None, pieces)).lstrip("\ufeff")

    def stretches(self) -> list[Span]:
        """The prose in pieces, which end where a block does and wherever something is opaque."""
        gaps = _merged([*self.opaque, *((end, end) for _, end, _ in self._blocks)])
        edges = [0, *(edge for gap in gaps for edge in gap), len(self.text)]
        return list(zip(edges[::2], edges[1::2], strict=True))

    def opaque_in(self, span: Span) -> list[str]:
        start, end = span
        return [self.text[max(a, start) : min(b, end)] for a, b in _meeting(self.opaque, span)]

    @cached_property
    def frame(self) -> tuple[list[str], list[str]]:
        """What no new wording may change."""
        return self._structure, sorted(self.text[slice(*span)] for span in self.opaque)

    @cached_property
    def sections(self) -> list[Span]:
        """They cover the text. One begins at each heading after prose, and none is long."""
        cuts, size, has_body = [0], 0, False
        for start, end, is_heading in self._blocks:
            if has_body and (is_heading or size + end - start > LONGEST_SECTION):
                cuts, size, has_body = [*cuts, start], 0, False
            while end - start > LONGEST_SECTION:
                start = _BREAK.match(self.masked, start, start + LONGEST_SECTION).end()  # type: ignore[union-attr]
                cuts.append(start)
            size, has_body = size + end - start, has_body or not is_heading
        return list(pairwise([*cuts, len(self.text)]))

    def has_prose(self, span: Span) -> bool:
        return any(map(str.isalnum, self.masked[slice(*span)]))

    def counts(self, finding: Finding) -> bool:
        """It is not about code and the like, nor where its rule is off."""
        start, end = finding.span or (0, len(self.text))
        around = _meeting(self.opaque, (start, end))
        off = _meeting(self._off.get(finding.name.lower(), []), (start, end))
        return not any(first <= start and end <= last for first, last in (*around, *off))

    def place(self, at: int) -> tuple[int, int]:
        """The line and the column, from 1."""
        line = bisect_right(self._line_starts, at)
        after_mark = line == 1 and at > 0 and self.text.startswith("\ufeff")
        return line, at - self._line_starts[line - 1] + 1 - after_mark

    @cached_property
    def _line_starts(self) -> list[int]:
        return line_starts(self.text)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _meeting(spans: list[Span], span: Span) -> list[Span]:
    first = bisect_right(spans, span[0], key=lambda other: other[1])
    return spans[first : bisect_left(spans, span[1], key=lambda other: other[0])]


def _covered(text: str, spans: list[Span], mark: str) -> str:
    """Line ends stay, and so do blanks that stand for whole blocks."""
    pieces, at = [], 0
    for start, end in spans:
        lines = re.split(r"([\r\n]+)", text[start:end])
        lines[::2] = [mark * len(line) if line.strip() else line for line in lines[::2]]
        pieces += [text[at:start], *lines]
        at = end
    return "".join([*pieces, text[at:]])
