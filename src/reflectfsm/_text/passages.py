"""Splits text into sentences, and finds the passage around a span.

A passage is the sentence or line that contains a span, without the list marks or speaker's label
before it. It is the unit that a model is asked to rewrite.
"""

import re
from collections.abc import Iterable, Iterator

from .._support.types import Span

# A passage extends at most this many characters to each side, if no sentence ends sooner.
_REACH = 500

# What starts a line without being part of its sentence: indentation, the marks of quotations,
# tables, lists ("-", "1.", "a)"), headings and checkboxes, and a timestamp such as "[12:30]".
MARKS = re.compile(
    r"[ \t\ufeff]*+(?:(?:>|\|)[ \t]*+|(?:[-*+\u2022]|\#{1,6}|\(?(?:\d{1,4}|[A-Za-z])\)|\d{1,4}\."
    r"|\[[ xX]\]|[\[(]?\d\d?:\d\d(?::\d\d)?[\])]?)[ \t]++)*+"
)
# Those marks, and then a speaker's label of up to three capitalized words: "**Dr. Lee (host):** ".
_PREFIX = re.compile(
    rf"{MARKS.pattern}(?:[*_]{{0,2}}[^\W\d_a-z][\w.'-]{{0,20}}(?: [^\W_a-z][\w.'-]{{0,20}}){{0,2}}"
    r"(?: \([^()\n]{1,20}\))?[*_]{0,2}(?::[*_]{0,2}[ \t]++|\uff1a))?"
)
_SHORTENED = (
    r"(?<!\b[A-Z])(?<!\b[a-z]\.[a-z])(?<!\b(?:Mr|Ms|Dr|St|Lt|Mt|vs|cf))(?<!\bapprox)"
    r"(?<!\b(?:Mrs|Fig|Gen|Gov|Sen|Rep|Rev|Sgt|Col))(?<!\b(?:Prof|Capt))"
    # These end a sentence only before a capital: "Inc. pays", "Jan. 5", "2 lbs. of".
    r"(?!(?:(?<=\b[A-Z][a-z])|(?<=\b[A-Z][a-z]{2})|(?<=\b(?:Sept|Corp)))\. [a-z\d(])"
    r"(?!(?:(?<=\b(?:oz|lb|ft))|(?<=\b(?:etc|lbs|min|tsp)))\. [a-z(])"
    r"(?!(?<=\d)\. (?:(?:Jan|Febr)uar|M\u00e4rz|April|Mai|Ju[nl]i|August|\w+(?:em|to)ber)\b)"
)
_CLOSERS = "\"'\u2019\u201d\u00bb\u300d)\\]*_"
# Where a sentence may end: at its closing punctuation (the group "stop"), at a line break, or at
# the end of a table cell.
_BORDER = re.compile(
    rf"(?P<stop>(?:{_SHORTENED}\.|[!?\u2026\u061f\u0964](?![\"\u201d)] [a-z]))"
    rf"[{_CLOSERS}]{{0,4}}(?=\s|$)"
    rf"|[\u3002\uff01\uff1f][{_CLOSERS}]{{0,4}})|\r\n?|\n|[ \t]\|(?=\s|$)"
)
_MIN_WRAPPED_LINE_LENGTH = 40
# A line break between a word and lower-case words, which continue the sentence.
_RUNS_ON = re.compile(r"(?<=[\w,])\r?\n[ \t]*[a-z]+ [\w$]")
# The end of a line whose sentence may continue on the next.
_GOES_ON = re.compile(r"[\w,;)\]`*\"'\u2019\u201d\u2013\u2014-] ?\Z")


def passages_at(text: str, places: Iterable[Span]) -> tuple[Span, ...]:
    """Return the passages that contain these spans, in order, with overlapping ones joined."""
    passages: list[Span] = []
    for span_start, span_end in sorted(set(places)):
        if passages and span_start < passages[-1][1] and span_end <= passages[-1][1]:
            continue
        start, end = _passage_around(text, span_start, span_end)
        while passages and start < passages[-1][1]:
            earlier_start, earlier_end = passages.pop()
            start = min(start, earlier_start)
            end = max(end, earlier_end)
        if start < end:
            passages.append((start, end))
    return tuple(passages)


def sentences_in(text: str) -> Iterator[Span]:
    """Yield the span of each sentence, without the marks that start its line.

    A line that has no closing punctuation counts as a sentence, and so does a whole table row.
    """
    start = 0  # The current sentence starts here.
    position = 0  # The search for its end continues here.
    is_row = False
    while start < len(text):
        if start == position and (start == 0 or text[start - 1] in "\r\n"):
            marks = MARKS.match(text, start)
            assert marks is not None
            is_row = "|" in marks[0]
            start = marks.end()
        border = _BORDER.search(text, max(start, position))
        position = border.end() if border else len(text)
        if border and _is_inside_sentence(text, border, is_row):
            continue
        sentence = text[start:position].strip()
        if sentence:
            first = text.index(sentence[0], start)
            yield first, first + len(sentence)
        start = position


def _is_inside_sentence(text: str, border: re.Match[str], is_row: bool) -> bool:
    if border[0][0] in "\r\n":
        return bool(_RUNS_ON.match(text, border.start())) or _is_wrap(text, border)
    return is_row or not border["stop"]


def prefix_of(text: str, start: int) -> str:
    """Return the marks or label before a passage, if nothing else precedes it on its line."""
    before = text[_line_start(text, start) : start]
    return before if _PREFIX.fullmatch(before) else ""


def _passage_around(text: str, start: int, end: int) -> Span:
    inside = text[start:end]
    if inside.strip():  # The span of a quoted line may include its line break.
        start += len(inside) - len(inside.lstrip())
        end = start + len(inside.strip())
    first = max(start - _REACH, 0)
    last = min(end + _REACH, len(text))
    left, right = _whole_words(text, first, start, end, last)
    for border in _BORDER.finditer(text, first, last + 1):
        if not border["stop"] and _is_wrap(text, border):
            continue
        # Closing punctuation belongs to the passage, but a line break or a cell's edge does not.
        passage_end = border.end() if border["stop"] else border.start()
        if border.end() <= start:
            left = border.end()
        elif passage_end >= end:
            right = passage_end
            break
    line_start = _line_start(text, left)
    prefix = _PREFIX.match(text, line_start)
    if prefix and line_start <= left <= prefix.end() <= start:
        left = prefix.end()
    return start - len(text[left:start].lstrip()), end + len(text[end:right].rstrip())


def _whole_words(text: str, first: int, start: int, end: int, last: int) -> Span:
    """Shrink the range from `first` to `last` to whole words, keeping `start` to `end` in it."""
    if first > 0:
        first = max(text.find(" ", first, start), first)
    if last < len(text):
        last = max(text.rfind(" ", end, last), end)
    return first, last


def _line_start(text: str, at: int) -> int:
    """Return the start of the line that contains offset `at`, at most `_REACH` back."""
    floor = max(at - _REACH, 0)
    return max(text.rfind("\n", floor, at) + 1, text.rfind("\r", floor, at) + 1, floor)


def _is_wrap(text: str, border: re.Match[str]) -> bool:
    """Return whether a line break only wraps a sentence, because the next word did not fit."""
    line = text[_line_start(text, border.start()) : border.start()]
    if "|" in border[0] or line.lstrip().startswith(("#", "|")) or not _GOES_ON.search(line):
        return False
    rest = re.split(r"\n\s*\n", text[border.end() : border.end() + _REACH])[0].lstrip(" \t>")
    word = re.findall(r"\[[^\]]*\]\S*|\S*", rest)[0]
    if not word or len(line) + len(word) < _MIN_WRAPPED_LINE_LENGTH or _begins_line(rest):
        return False
    if any(later["stop"] for later in _BORDER.finditer(rest)) or rest.rstrip().endswith(":"):
        return True
    looks_like_code = re.search(r"[=(){};]", line + rest)
    return word[0].islower() and not looks_like_code


def _begins_line(text: str) -> bool:
    """Return whether the text starts with something that can only start a line."""
    marks = _PREFIX.match(text)
    return bool(marks and marks[0]) or text.startswith(("```", "~~~", "<", "\r", "\n"))
