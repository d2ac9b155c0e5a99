"""A text as sentences, each with the heading, lead-in or table header that it stands under."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import Literal, NamedTuple

from .._core.asking.passages import sentences_in
from .._core.values import Span

Kind = Literal["prose", "item", "row", "heading", "lead_in", "code"]

_LONGEST = 600
"""Characters. What runs on for longer, such as JSON, is taken in pieces."""
_PIECE = re.compile(
    rf"(?s)\S(?:.{{0,{_LONGEST}}}\Z|.{{200,{_LONGEST}}}[,;](?=\s)|.{{0,{_LONGEST}}}\S(?=\s)|.{{0,{_LONGEST}}})"
)
_FENCED = re.compile(r"(?ms)^[ \t]*+(`{3,}|~{3,})[^`\n]*\n.*?^[ \t]*\1")
_RULER = re.compile(r"[ \t]*\r?\n[ \t]*(?:={3,}|-{3,}|[-: ]*\|[|: ]*-[-|: ]*)[ \t]*\r?(?:\n|\Z)")
_IN_BOLD = re.compile(r"(\*\*|__)[^*_.!]+\1")
_BULLET = re.compile(r"[-*+\u2022\d)]")


class Sentence(NamedTuple):
    span: Span
    text: str
    kind: Kind
    lead: "Sentence | None"
    begins_line: bool


def sentences(text: str) -> Iterator[Sentence]:
    fences = [fence.span() for fence in _FENCED.finditer(text)]
    heading: Sentence | None = None
    lead_in: Sentence | None = None
    kind: Kind = "prose"
    last_end, last_kind = 0, kind
    for start, end in sentences_in(text):
        *lines_before, marks = text[last_end:start].replace("\r", "\n").split("\n")
        begins_line, last_end = bool(lines_before) or not last_end, end
        if not any(map(str.isalnum, words := text[start:end])):
            continue
        if begins_line:
            kind = "row" if "|" in marks else "item" if _BULLET.search(marks) else "prose"
            if "#" in marks or (_IN_BOLD.fullmatch(words) and text[end : end + 1] in "\r\n"):
                kind = "heading" if kind == "prose" else kind
            if kind in ("prose", "heading") and last_kind != "lead_in":
                lead_in = None
        last_kind = kind
        while fences and fences[0][1] <= start:
            del fences[0]
        if fences and fences[0][0] <= start:
            last_kind = "code"
        elif _RULER.match(text, end) and begins_line:
            last_kind = "lead_in" if "|" in words else "heading"
        elif words.rstrip("*_").endswith((":", "\uff1a")):
            last_kind = "lead_in"
        for piece in _PIECE.finditer(text, start, end):
            sentence = Sentence(piece.span(), piece[0], last_kind, lead_in or heading, begins_line)
            yield sentence
        if last_kind == "heading":
            heading, lead_in = sentence._replace(lead=None), None
        elif last_kind == "lead_in":
            lead_in = sentence._replace(lead=None)


def row_in_words(header: str, row: str) -> str:
    """A table's row, with each cell after the name of its column."""
    names, cells = (line.strip("| ").split("|") for line in (header, row))
    pairs = zip_longest(names[: len(cells)], cells, fillvalue="")
    return ", ".join(f"{name.strip()}: {cell.strip()}".strip(": ") for name, cell in pairs) + "."
