"""Splits a text into sentences, each with the heading, lead-in or table header above it.

A lead-in is a sentence that ends in a colon and introduces what follows.
"""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

from ..._support.types import Span
from ..._text.fences import closed_blocks
from ..._text.passages import sentences_in

Kind = Literal["prose", "item", "row", "heading", "lead_in", "code"]

_MAX_LENGTH = 600
"""A sentence with more characters than this, such as a line of JSON, is split into pieces."""
_LEVEL_WITHOUT_HASHES = 7
_PIECE = re.compile(  # A piece runs to the end, or else to a comma, a space, or the limit.
    rf"(?s)\S(?:.{{0,{_MAX_LENGTH}}}\Z|.{{200,{_MAX_LENGTH}}}[,;](?=\s)"
    rf"|.{{0,{_MAX_LENGTH}}}\S(?=\s)|.{{0,{_MAX_LENGTH}}})"
)
# The line under a heading ("===" or "---") or under a table's header ("|---|---|").
_RULER = re.compile(r"[ \t]*\r?\n[ \t]*(?:={3,}|-{3,}|[-: ]*\|[|: ]*-[-|: ]*)[ \t]*\r?(?:\n|\Z)")
# A short line in bold, with more text below it.
_HEADING_IN_BOLD = re.compile(r"(\*\*|__)(?:Step \d+)?[^*_.!\d\n]{1,50}\1[ \t]*\r?\n\s*\S")
_VERB = re.compile(r"(?i)(?<!how)(?<!what) (?:is|are|can|will|has|have|costs?|gets?) \w")
_LINE = re.compile(r"[^\r\n]+")
_BULLET = re.compile(r"[-*+\u2022\d)]")


class Sentence(NamedTuple):
    """One sentence, list item, table row or heading of a text."""

    span: Span
    text: str
    kind: Kind
    parent: "Sentence | None"
    """The heading, lead-in or table header that it stands under."""
    begins_line: bool
    empty_cells: int = 0
    """The number of empty cells that a table's row begins with."""

    def cells(self, words: str) -> list[str]:
        """Return the cells of this table row, given its text or a cleaned copy of it."""
        return [""] * self.empty_cells + words.split("|")


def sentences(text: str) -> Iterator[Sentence]:
    """Yield a text's sentences in order, each linked to its parent."""
    headings: list[tuple[int, Sentence]] = []
    lead_in: Sentence | None = None
    previous_kind: Kind = "prose"
    for (start, end), kind, prefix in _classify(text):
        begins_line = prefix is not None
        empty_cells = max((prefix or "").count("|") - 1, 0)
        level = (prefix or "").count("#") or _LEVEL_WITHOUT_HASHES
        if begins_line and kind in ("prose", "heading") and previous_kind != "lead_in":
            lead_in = None
        if kind == "heading":
            headings = [(outer, sentence) for outer, sentence in headings if outer < level]
            lead_in = None
        heading = headings[-1][1] if headings else None
        for piece in _PIECE.finditer(text, start, end):
            yield Sentence(
                piece.span(), piece[0], kind, lead_in or heading, begins_line, empty_cells
            )
        words = text[start:end][-_MAX_LENGTH:]
        as_parent = Sentence((start, end), words, kind, heading, begins_line, empty_cells)
        if kind == "heading":
            headings.append((level, as_parent))
        elif kind == "lead_in":
            lead_in = as_parent
        previous_kind = kind


def _classify(text: str) -> Iterator[tuple[Span, Kind, str | None]]:
    """Yield the span and kind of each sentence that has words, and its prefix.

    The prefix is the Markdown before it, such as "## " or "- ". It is None unless the sentence
    begins its line.
    """
    fences = deque(block.span for block in closed_blocks(text))
    line_kind: Kind = "prose"
    last_end = 0
    for start, end in sentences_in(text):
        *lines_before, prefix = text[last_end:start].replace("\r", "\n").split("\n")
        begins_line = bool(lines_before) or last_end == 0
        last_end = end
        words = text[start:end]
        if begins_line:
            line_kind = _kind_of_line(prefix, text, start, end)
        while fences and fences[0][1] <= start:
            fences.popleft()
        kind = line_kind
        if fences and fences[0][0] <= start:
            kind = "code"
        elif words.rstrip("*_").endswith((":", "\uff1a")):
            kind = "lead_in"
        if any(map(str.isalnum, words)):
            yield (start, end), kind, prefix if begins_line else None


def _kind_of_line(prefix: str, text: str, start: int, end: int) -> Kind:
    if _RULER.match(text, end) and not text.endswith((".", "!"), start, end):
        return "lead_in" if "|" in text[start:end] else "heading"
    if "#" in prefix:
        return "heading"
    if "|" in prefix:
        return "row"
    if _BULLET.search(prefix):
        return "item"
    is_heading = _HEADING_IN_BOLD.match(text, start) and not _VERB.search(text, start, end)
    return "heading" if is_heading else "prose"


def is_question(sentence: str) -> bool:
    """Return whether a sentence ends in a question mark."""
    return sentence.rstrip("*_\"')").endswith(("?", "\uff1f", "\u061f"))


def rows_of_csv(text: str) -> list[Sentence]:
    """Return each row in words if the whole text is a CSV table, or else nothing."""
    lines = list(islice(_LINE.finditer(text), 2))
    delimiter = re.search(r"(?<!\d)[,;\t](?! )", lines[0][0]) if len(lines) > 1 else None
    if not delimiter:
        return []
    lines = list(_LINE.finditer(text))
    if max(len(line[0]) for line in lines) > _MAX_LENGTH:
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
    """Return a table's row with each cell after its column's name, as in "Plan: Pro, Fee: $9."."""
    pairs = ((name.strip(), cell.strip()) for name, cell in zip_longest(names, cells, fillvalue=""))
    return ", ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell) + "."
