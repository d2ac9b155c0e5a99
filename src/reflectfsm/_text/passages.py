"""From the places of findings to passages: the sentences or lines that hold them."""

import re
from collections.abc import Iterable, Iterator

from .._support.types import Span

_REACH = 500
"""How far a passage goes to each side of a fault, where no sentence ends sooner."""

# What begins a line and is no part of its sentence: indentation, quotation, list and heading marks
# and a time. A passage also leaves out a speaker's label of up to three words with capitals.
MARKS = re.compile(
    r"[ \t\ufeff]*+(?:(?:>|\|)[ \t]*+|(?:[-*+\u2022]|\#{1,6}|\(?(?:\d{1,4}|[A-Za-z])\)|\d{1,4}\."
    r"|\[[ xX]\]|[\[(]?\d\d?:\d\d(?::\d\d)?[\])]?)[ \t]++)*+"
)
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
_BORDER = re.compile(
    rf"(?P<stop>(?:{_SHORTENED}\.|[!?\u2026\u061f\u0964](?![\"\u201d)] [a-z]))"
    rf"[{_CLOSERS}]{{0,4}}(?=\s|$)"
    rf"|[\u3002\uff01\uff1f][{_CLOSERS}]{{0,4}})|\r\n?|\n|[ \t]\|(?=\s|$)"
)
_SHORTEST_WRAPPED_LINE = 40
_RUNS_ON = re.compile(r"(?<=[\w,])\r?\n[ \t]*[a-z]+ [\w$]")
_GOES_ON = re.compile(r"[\w,;)\]`*\"'\u2019\u201d\u2013\u2014-] ?\Z")


def passages_at(text: str, places: Iterable[Span]) -> tuple[Span, ...]:
    """In the text's order, and apart from each other."""
    passages: list[Span] = []
    for place in sorted(set(places)):
        if passages and place[0] < passages[-1][1] >= place[1]:
            continue
        start, end = _around(text, *place)
        while passages and start < passages[-1][1]:
            start, end = min(start, passages[-1][0]), max(end, passages.pop()[1])
        passages += [(start, end)] * (start < end)
    return tuple(passages)


def sentences_in(text: str) -> Iterator[Span]:
    """Each sentence, or line that holds none, without its marks. A table's row is one."""
    start = at = 0
    while start < len(text):
        if start == at and (not start or text[start - 1] in "\r\n"):
            marks = MARKS.match(text, start)
            assert marks is not None
            is_row, start = "|" in marks[0], marks.end()
        border = _BORDER.search(text, max(start, at))
        at = border.end() if border else len(text)
        if border and _is_within(text, border, is_row):
            continue
        if found := text[start:at].strip():
            first = text.index(found[0], start)
            yield first, first + len(found)
        start = at


def _is_within(text: str, border: re.Match[str], is_row: bool) -> bool:
    if border[0][0] in "\r\n":
        return bool(_RUNS_ON.match(text, border.start())) or _is_wrap(text, border)
    return is_row or not border["stop"]


def prefix_of(text: str, start: int) -> str:
    """The marker or label right before a passage, if it is the first of its line."""
    before = text[_line_start(text, start) : start]
    return before if _PREFIX.fullmatch(before) else ""


def _around(text: str, start: int, end: int) -> Span:
    inside = text[start:end]
    if inside.strip():  # a quoted line may bring its line end along
        start, end = end - len(inside.lstrip()), start + len(inside.rstrip())
    first, last = max(start - _REACH, 0), min(end + _REACH, len(text))
    left, right = _whole_words(text, first, start, end, last)
    for border in _BORDER.finditer(text, first, last + 1):
        if not border["stop"] and _is_wrap(text, border):
            continue
        if border.end() <= start:
            left = border.end()
        elif (reach := border.end() if border["stop"] else border.start()) >= end:
            right = reach
            break
    line = _line_start(text, left)
    marks = _PREFIX.match(text, line)
    if marks and line <= left <= marks.end() <= start:
        left = marks.end()
    before, after = text[left:start], text[end:right]
    return start - len(before.lstrip()), end + len(after.rstrip())


def _whole_words(text: str, first: int, start: int, end: int, last: int) -> Span:
    left = first and max(text.find(" ", first, start), first)
    return left, last if last == len(text) else max(text.rfind(" ", end, last), end)


def _line_start(text: str, at: int) -> int:
    floor = max(at - _REACH, 0)
    return max(text.rfind("\n", floor, at) + 1, text.rfind("\r", floor, at) + 1, floor)


def _is_wrap(text: str, border: re.Match[str]) -> bool:
    """A line end within a sentence: the next word had no room on the line, and goes on with it."""
    line = text[_line_start(text, border.start()) : border.start()]
    if "|" in border[0] or line.lstrip().startswith(("#", "|")) or not _GOES_ON.search(line):
        return False
    rest = re.split(r"\n\s*\n", text[border.end() : border.end() + _REACH])[0].lstrip(" \t>")
    word = re.findall(r"\[[^\]]*\]\S*|\S*", rest)[0]
    if not word or len(line) + len(word) < _SHORTEST_WRAPPED_LINE or _begins_line(rest):
        return False
    stops = any(later["stop"] for later in _BORDER.finditer(rest)) or rest.rstrip().endswith(":")
    return stops or (word[0].islower() and not re.search(r"[=(){};]", f"{line}{rest}"))


def _begins_line(text: str) -> bool:
    marks = _PREFIX.match(text)
    return bool(marks and marks[0]) or text.startswith(("```", "~~~", "<", "\r", "\n"))
