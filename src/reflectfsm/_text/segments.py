"""Splits Markdown at the points where one writer can stop and another can go on.

Such a point is the end of a sentence at which no emphasis, link, formula or code is open. The text
between two of them is a segment. A segment is usually one sentence, and a code block is always one.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from .fences import fenced_blocks
from .passages import sentences_in

_LIST_MARKER = r"[ \t]*+(?:[-*+]|\d{1,4}[.)])[ \t]"
_MARKER_BEFORE_FENCE = re.compile(rf"^{_LIST_MARKER}(?= *+(?:```|~~~))", re.MULTILINE)
# Inline markup cannot reach past a blank line, or into the next list item, heading or table row.
_PARAGRAPH_START = re.compile(rf"(?<=\n)(?=[ \t\r]*+\n|{_LIST_MARKER}|#{{1,6}} |\|)")
_MARKUP = re.compile(
    r"\\."
    r"|(?P<ticks>`++).*?(?<!`)(?P=ticks)(?!`)|\$\$.*?\$\$"
    r"|(?P<unclosed>(?:`|\$\$).*)"
    r"|(?P<link_start>\[)"
    r"|(?P<link_end>\](?:\((?:[^()]|\([^()]*+\)?)*+\)?)?)"
    r"|(?P<emphasis>\*++|_++|~{2,}+)",
    re.DOTALL,
)


class Segment(NamedTuple):
    """A part of a text that can be shown, or left out, without breaking the Markdown around it."""

    gap: str
    """The whitespace since the previous segment, and any marks that start the line, as in "- "."""
    text: str
    sentences: tuple[str, ...]
    """The sentences of the text. A code block has none."""


def segments_in(text: str) -> list[Segment]:
    """Return the segments of a text, in order. The last one may still have open markup."""
    segments = []
    previous_end = 0
    for start, end, sentences in _spans(text):
        segments.append(Segment(text[previous_end:start], text[start:end], sentences))
        previous_end = end
    return segments


def has_open_markup(line: str) -> bool:
    """Return whether any markup is still open at the end of a line."""
    return any(end > len(line) for _, end in _marked_spans(line))


def _spans(text: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    """Yield the start, the end and the sentences of each segment."""
    position = 0
    unmarked = _MARKER_BEFORE_FENCE.sub(lambda marker: " " * len(marker[0]), text)
    for block in fenced_blocks(unmarked):
        start, end = block.span
        yield from _prose_spans(text[position:start], position)
        yield end - len(unmarked[start:end].lstrip()), end, ()
        position = end
    yield from _prose_spans(text[position:], position)


def _prose_spans(prose: str, offset: int) -> Iterator[tuple[int, int, tuple[str, ...]]]:
    for paragraph in _PARAGRAPH_START.split(prose):
        for start, end, sentences in _paragraph_spans(paragraph):
            yield offset + start, offset + end, sentences
        offset += len(paragraph)


@lru_cache(maxsize=1024)  # A text is split again each time it grows.
def _paragraph_spans(paragraph: str) -> tuple[tuple[int, int, tuple[str, ...]], ...]:
    marked = list(_marked_spans(paragraph))
    spans: list[tuple[int, int, tuple[str, ...]]] = []
    for start, end in sentences_in(paragraph):
        sentence = paragraph[start:end]
        if spans and any(first < spans[-1][1] < last for first, last in marked):
            earlier_start, _, earlier_sentences = spans.pop()
            spans.append((earlier_start, end, (*earlier_sentences, sentence)))
        else:
            spans.append((start, end, (sentence,)))
    return tuple(spans)


def _marked_spans(paragraph: str) -> Iterator[tuple[int, int]]:
    """Yield each stretch in which markup is open. What is not closed runs past the end.

    A Markdown parser cannot tell this, because it reads a mark as plain text until it is closed.
    """
    open_marks: Counter[str] = Counter()
    start = 0
    for markup in _MARKUP.finditer(paragraph):
        if not open_marks.total():
            start = markup.start()
        mark = "[" if markup["link_start"] or markup["link_end"] else markup[0][0]
        open_marks[mark] = max(open_marks[mark] + _change(markup, open_marks[mark] > 0), 0)
        if not open_marks.total():
            yield start, markup.end()
    if open_marks.total():
        yield start, len(paragraph) + 1


def _change(markup: re.Match[str], is_open: bool) -> int:
    """Return how many marks this markup opens, or as a negative number, how many it closes."""
    if markup["link_start"] or markup["unclosed"]:
        return 1
    if markup["link_end"]:
        return -1
    marks = markup["emphasis"]
    if not marks:
        return 0
    before = markup.string[markup.start() - 1 : markup.start()] or " "
    after = markup.string[markup.end() : markup.end() + 1] or " "
    if marks[0] == "_" and before.isalnum() and after.isalnum():  # as in snake_case
        return 0
    # These are CommonMark's rules for a right-flanking and a left-flanking run of marks.
    if is_open and not before.isspace() and (before.isalnum() or not after.isalnum()):
        return -len(marks)
    if not after.isspace() and (after.isalnum() or not before.isalnum()):
        return len(marks)
    return 0
