"""A text as `lint` sees it: its prose, its sections, and the stretches where rules are off."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Literal

from ..._machine.values import Finding
from ..._support.types import Span
from ..._text.edits import merged

Kind = Literal["text", "markdown", "mdx"]

MASK = "\ufffc"
LONGEST_SECTION = 3000

_SWITCH = re.compile(r"<!--\s*reflectfsm[\s:-]*(off|on|disable|enable)\b([^<>]*?)-->", re.I)
_BLANK_LINE = re.compile(r"\n\s*\n")
_NAME = re.compile(
    r"(?<![\w./\\@=:+-])(?:--|[:+.@$#/]{1,2}+)[^\W\d][\w./=:+-]*(?<!\.)"
    r"|(?<![\w.-])(?!(?:\w\.)++\W|[^\W_]++/[^\W_]++(?![/.]\w))(?=[\w-]*[^\W\d])"
    r"(?:_(?=[^\W_]++_[^\W_]))?[^\W_]++(?:-[^\W_]++)*+(?:[._/\\=@:][^\W_]++(?:-[^\W_]++)*+)++"
)
_BREAK = re.compile(r"(?s).*[.!?]\s|.*\s|.*")


class Document:
    def __init__(self, text: str, kind: Kind) -> None:
        from .markdown import of_markdown, of_text  # the parser is slow to import

        self.text, self.kind = text, kind
        layout = of_text(text) if kind == "text" else of_markdown(text, is_mdx=kind == "mdx")
        self._blocks, inline, self.structure, headings = layout
        self.headings = merged(headings)
        off = defaultdict[str, list[Span]](list)
        for rule, stretch in self._switched_off({start for start, _ in inline}):
            off[rule].append(stretch)
        self.off = dict(off)
        edges = [0, *(edge for start, end, _ in self._blocks for edge in (start, end)), len(text)]
        between = (gap for gap in zip(edges[::2], edges[1::2], strict=True))
        code = [
            (start, end) for start, end in merged(inline) if _BLANK_LINE.search(text, start, end)
        ]
        self.apart = merged([gap for gap in between if text[slice(*gap)].strip()] + off[""] + code)
        """All that stands between the sentences, and is shown to no model."""
        self.opaque = merged([*self.apart, *inline])
        """All that is not prose, in order."""

    def with_text(self, text: str) -> "Document":
        return self if text == self.text else Document(text, self.kind)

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
        apart = _covered(self.text, self.apart, " ")
        return _covered(apart, self.opaque, MASK)

    def stretches(self) -> list[Span]:
        """The prose in pieces, which end where a block does and wherever something is opaque."""
        gaps = merged([*self.opaque, *((end, end) for _, end, _ in self._blocks)])
        edges = [0, *(edge for gap in gaps for edge in gap), len(self.text)]
        return list(zip(edges[::2], edges[1::2], strict=True))

    def is_like(self, other: "Document") -> bool:
        """It has the structure of the other, and all of its code, links and marks."""
        ours, theirs = (Counter(d.text[slice(*span)] for span in d.opaque) for d in (self, other))
        return self.structure == other.structure and ours >= theirs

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

    @cached_property
    def names(self) -> list[Span]:
        """Such as `max_size`, `setup.cfg`, `--force` and `:smile:`, though not marked as code."""
        return [name.span() for name in _NAME.finditer(self.masked)]

    def counts(self, finding: Finding) -> bool:
        """It is not about code and the like or a part of a name, nor where its rule is off."""
        start, end = finding.span or (0, len(self.text))
        around = meeting(self.opaque, (start, end))
        around += [name for name in meeting(self.names, (start, end)) if name != (start, end)]
        off = meeting(self.off.get(finding.name.lower(), []), (start, end))
        return not any(first <= start and end <= last for first, last in (*around, *off))

    def place(self, at: int) -> tuple[int, int]:
        """The line and the column, from 1."""
        line = bisect_right(self._line_starts, at)
        after_mark = line == 1 and at > 0 and self.text.startswith("\ufeff")
        return line, at - self._line_starts[line - 1] + 1 - after_mark

    @cached_property
    def _line_starts(self) -> list[int]:
        from .markdown import line_starts

        return line_starts(self.text)


def meeting(spans: list[Span], span: Span) -> list[Span]:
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
