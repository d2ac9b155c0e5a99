"""A text as sentences, each with the heading, lead-in or table header that it stands under."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal, NamedTuple

from ..._support.types import Span
from ..._text.fences import closed_blocks
from ..._text.passages import sentences_in

Kind = Literal["prose", "item", "row", "heading", "lead_in", "code"]

_LONGEST = 600
"""Characters. What runs on for longer, such as JSON, is taken in pieces."""
_LOWEST_LEVEL = 7
_PIECE = re.compile(  # to its end, or else to a comma, to a space, or as far as may be
    rf"(?s)\S(?:.{{0,{_LONGEST}}}\Z|.{{200,{_LONGEST}}}[,;](?=\s)"
    rf"|.{{0,{_LONGEST}}}\S(?=\s)|.{{0,{_LONGEST}}})"
)
_RULER = re.compile(r"[ \t]*\r?\n[ \t]*(?:={3,}|-{3,}|[-: ]*\|[|: ]*-[-|: ]*)[ \t]*\r?(?:\n|\Z)")
_HEADING_IN_BOLD = re.compile(r"(\*\*|__)(?:Step \d+)?[^*_.!\d\n]{1,50}\1[ \t]*\r?\n\s*\S")
_VERB = re.compile(r"(?i)(?<!how)(?<!what) (?:is|are|can|will|has|have|costs?|gets?) \w")
_BULLET = re.compile(r"[-*+\u2022\d)]")


class Sentence(NamedTuple):
    span: Span
    text: str
    kind: Kind
    lead: "Sentence | None"
    begins_line: bool
    blanks: int = 0
    """The empty cells that a table's row begins with."""

    def cells(self, words: str) -> list[str]:
        return [""] * self.blanks + words.split("|")


def sentences(text: str) -> Iterator[Sentence]:
    """A lead-in stands under its heading, and a heading under the one above it."""
    headings: list[tuple[int, Sentence]] = []
    lead_in: Sentence | None = None
    last: Kind = "prose"
    for (start, end), kind, marks in _kinds(text):
        begins_line, blanks = marks is not None, max((marks or "").count("|") - 1, 0)
        level = (marks or "").count("#") or _LOWEST_LEVEL
        if begins_line and kind in ("prose", "heading") and last != "lead_in":
            lead_in = None
        if kind == "heading":
            headings, lead_in = [one for one in headings if one[0] < level], None
        heading = headings[-1][1] if headings else None
        for piece in _PIECE.finditer(text, start, end):
            yield Sentence(piece.span(), piece[0], kind, lead_in or heading, begins_line, blanks)
        words = text[start:end][-_LONGEST:]
        governing = Sentence((start, end), words, kind, heading, begins_line, blanks)
        if kind == "heading":
            headings.append((level, governing))
        elif kind == "lead_in":
            lead_in = governing
        last = kind


def _kinds(text: str) -> Iterator[tuple[Span, Kind, str | None]]:
    """Of each sentence that has words, and the marks before it, if it begins its line."""
    fences = deque(block.span for block in closed_blocks(text))
    of_line: Kind = "prose"
    last_end = 0
    for start, end in sentences_in(text):
        *lines_before, marks = text[last_end:start].replace("\r", "\n").split("\n")
        begins_line, last_end, words = bool(lines_before) or not last_end, end, text[start:end]
        if begins_line:
            of_line = _kind_of_line(marks, text, start, end)
        while fences and fences[0][1] <= start:
            fences.popleft()
        kind: Kind = "lead_in" if words.rstrip("*_").endswith((":", "\uff1a")) else of_line
        kind = "code" if fences and fences[0][0] <= start else kind
        if any(map(str.isalnum, words)):
            yield (start, end), kind, marks if begins_line else None


def _kind_of_line(marks: str, text: str, start: int, end: int) -> Kind:
    if _RULER.match(text, end) and not text.endswith((".", "!"), start, end):
        return "lead_in" if "|" in text[start:end] else "heading"
    if "#" in marks:
        return "heading"
    if "|" in marks or _BULLET.search(marks):
        return "row" if "|" in marks else "item"
    is_heading = _HEADING_IN_BOLD.match(text, start) and not _VERB.search(text, start, end)
    return "heading" if is_heading else "prose"


def is_question(sentence: str) -> bool:
    return sentence.rstrip("*_\"')").endswith(("?", "\uff1f", "\u061f"))


def rows_of_csv(text: str) -> list[Sentence]:
    """Each row in words, if the whole text is such a table."""
    lines = list(re.finditer(r"[^\r\n]+", text))
    delimiter = re.search(r"(?<!\d)[,;\t](?! )", lines[0][0]) if len(lines) > 1 else None
    if not delimiter or max(len(line[0]) for line in lines) > _LONGEST:
        return []
    header, *rows = (next(csv.reader([line[0]], delimiter=delimiter[0])) for line in lines)
    if any(len(row) != len(header) for row in rows):
        return []
    worded = (row_in_words(header, row) for row in rows)
    return [
        Sentence(line.span(), words, "row", None, True)
        for line, words in zip(lines[1:], worded, strict=True)
    ]


def row_in_words(names: list[str], cells: list[str]) -> str:
    """A table's row, with each cell after the name of its column."""
    pairs = ((name.strip(), cell.strip()) for name, cell in zip_longest(names, cells, fillvalue=""))
    return ", ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell) + "."
