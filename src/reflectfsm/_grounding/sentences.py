"""A text as sentences, each with the heading, lead-in or table header that it stands under."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal, NamedTuple

from .._core.asking.passages import sentences_in
from .._core.values import Span

Kind = Literal["prose", "item", "row", "heading", "lead_in", "code"]

_LONGEST = 600
"""Characters. What runs on for longer, such as JSON, is taken in pieces."""
_PIECE = re.compile(  # to its end, or else to a comma, to a space, or as far as may be
    rf"(?s)\S(?:.{{0,{_LONGEST}}}\Z|.{{200,{_LONGEST}}}[,;](?=\s)"
    rf"|.{{0,{_LONGEST}}}\S(?=\s)|.{{0,{_LONGEST}}})"
)
_FENCED = re.compile(r"(?ms)^[ \t]*+(`{3,}|~{3,})[^`\n]*\n.*?^[ \t]*\1")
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


def sentences(text: str) -> Iterator[Sentence]:
    heading: Sentence | None = None
    lead_in: Sentence | None = None
    last: Kind = "prose"
    for (start, end), kind, begins_line in _kinds(text):
        if begins_line and kind in ("prose", "heading") and last != "lead_in":
            lead_in = None
        for piece in _PIECE.finditer(text, start, end):
            yield Sentence(piece.span(), piece[0], kind, lead_in or heading, begins_line)
        governing = Sentence((start, end), text[start:end][-_LONGEST:], kind, None, begins_line)
        if kind == "heading":
            heading, lead_in = governing, None
        elif kind == "lead_in":
            lead_in = governing
        last = kind


def _kinds(text: str) -> Iterator[tuple[Span, Kind, bool]]:
    """Of each sentence that has words, and whether it begins its line."""
    fences = deque(fence.span() for fence in _FENCED.finditer(text))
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
        if any(map(str.isalnum, words)):
            yield (start, end), "code" if fences and fences[0][0] <= start else kind, begins_line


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
    delimiter = re.search(r"[,;\t](?! )", lines[0][0]) if len(lines) > 1 else None
    if not delimiter or max(len(line[0]) for line in lines) > _LONGEST:
        return []
    header, *rows = (next(csv.reader([line[0]], delimiter=delimiter[0])) for line in lines)
    if any(len(row) != len(header) for row in rows):
        return []
    worded = (row_in_words("|".join(header), "|".join(row)) for row in rows)
    return [
        Sentence(line.span(), words, "row", None, True)
        for line, words in zip(lines[1:], worded, strict=True)
    ]


def row_in_words(header: str, row: str) -> str:
    """A table's row, with each cell after the name of its column."""
    names, cells = (line.strip("| ").split("|") for line in (header, row))
    pairs = zip_longest(names[: len(cells)], cells, fillvalue="")
    return ", ".join(f"{name.strip()}: {cell.strip()}".strip(": ") for name, cell in pairs) + "."
