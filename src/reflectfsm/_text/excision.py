"""Takes sentences out of a text, and with them what would be left dangling."""

import re
from collections.abc import Iterable, Iterator, Sequence

from .._support.types import Span
from .edits import Edit, Edits, merged
from .passages import MARKS

_CUT = "\ufdd0"
"""Unicode keeps it for a program's own use, so no text holds it."""
_NUMBER = re.compile(r"([ \t]*)(\d+)(?=[.)]\s)")
_RULER = re.compile(r"\|[ :]*-[-|: ]*\s*")
_LABEL = re.compile(r"\*\*[^*\n]{1,60}(?::\*\*|\*\*:) +(?=\S)")
_HEADING = re.compile(r"#+(?=\s)")
_BOLD_LINE = re.compile(r"\*\*[^*.!:\n]+\*\*\s*")
POINTS_BACK = re.compile(r"(?i)\b(?:he|she|it|they|his|her|its|their|this|these|that|those|both)\b")
_ELSE = re.compile(r"(?i)(?:otherwise|instead|if (?:so|not)|in (?:that|this) case)\b")


def leaning(text: str, gone: Span, later: Iterable[Span]) -> Iterator[Span]:
    """The sentences right after it that begin with a word which stands for something in it."""
    end = gone[1]
    for start, stop in (span for span in later if span[0] >= gone[1]):
        points_at_it = POINTS_BACK.match(text, start) and not POINTS_BACK.match(text, gone[0])
        is_next = re.fullmatch(r"[ \t]*\r?\n?", text[end:start])
        if not (is_next and (points_at_it or _ELSE.match(text, start))):
            return
        yield start, (end := stop)


def without(text: str, sentences: Sequence[Span]) -> str:
    cut = Edits(_cut(text, *span) for span in merged(sentences)).applied(text)
    before = re.findall(r".*\n|.+", cut)
    lines = [_closed_up(line) for line in before]
    for index in reversed(range(len(lines))):
        if (line := lines[index]) and _governs_nothing(line, lines[index + 1 :]):
            lines[index] = None
            if index and _RULER.fullmatch(line):  # and the table's header above it
                lines[index - 1] = None
    kept = list[str]()
    is_after_a_cut = False
    for line in _outdented(before, _renumbered(before, lines)):
        is_spare = line is not None and not line.strip() and not "".join(kept[-1:]).strip()
        if line is None or (is_after_a_cut and is_spare):
            is_after_a_cut = True
        else:
            kept.append(line)
            is_after_a_cut = False
    return "".join(kept).rstrip() + text[len(text.rstrip()) :]


def _cut(text: str, start: int, end: int) -> Edit:
    """A label, emphasis or a bracket that reaches beyond the sentence stays."""
    if (label := _LABEL.match(text, start, end)) and re.match(r" +\S", text[end : end + 9]):
        start = label.end()
    words = text[start:end]
    for opener, closer in (("**", "**"), ("*", "*"), ("(", ")"), ('"', '"'), ("\u201c", "\u201d")):
        is_odd = len(re.findall(f"{re.escape(opener)}|{re.escape(closer)}", words)) % 2
        if is_odd and words.endswith(closer) and text[start - 1 : start] == " ":
            return Edit(start - 1, end, closer)
        if is_odd and words.startswith(opener):
            return Edit(start, end, opener + _CUT)
    return Edit(start, end, _CUT)


def _closed_up(line: str) -> str | None:
    """`None` if only its marks are left."""
    if _CUT not in line:
        return line
    line = re.sub(rf"[ \t]*(?:{_CUT}[ \t]*)+(?=\r?\n|\Z)|(?:{_CUT}[ \t]*)+", "", line)
    return None if MARKS.fullmatch(line.rstrip() + " ") else line


def _governs_nothing(line: str, following: Sequence[str | None]) -> bool:
    """It is a lead-in, a heading or a table's ruler, and all that stood under it is gone."""
    heading = _level(line)
    is_lead_in = line.rstrip("*_ \r\n").endswith(":") and not re.search(r"\w\w[.!?] ", line)
    if not (heading or is_lead_in or _RULER.fullmatch(line)):
        return False
    has_lost = False
    for later in following:
        if later is None:
            has_lost = True
        elif later.strip():
            if _RULER.fullmatch(line):
                return has_lost and "|" not in later
            if heading:
                return has_lost and 0 < _level(later) <= heading
            own, its = (
                len(marks[0]) if (marks := MARKS.match(one)) else 0 for one in (line, later)
            )
            return has_lost and (its == 0 or (own > 0 and its <= own))
    return has_lost


def _level(line: str) -> int:
    """Of a heading, or else 0. A line in bold is the lowest."""
    heading = _HEADING.match(line)
    return len(heading[0]) if heading else 7 * bool(_BOLD_LINE.fullmatch(line))


def _renumbered(before: Sequence[str], after: Sequence[str | None]) -> list[str | None]:
    """The items of a numbered list move up into the places of those that are gone."""
    gone: dict[str, tuple[int, int]] = {}
    lines = list(after)
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        if item := _NUMBER.match(old):
            indent, number = item[1], int(item[2])
            last, count = gone.get(indent, (0, 0))
            count = count if number == last + 1 else 0
            gone[indent] = number, count + (new is None)
            if new is not None and count:
                lines[index] = f"{indent}{number - count}{new[item.end() :]}"
    return lines


def _outdented(before: Sequence[str], after: Sequence[str | None]) -> Iterator[str | None]:
    """What stood under an item that is gone must not seem to belong to the item before it."""
    lost: int | None = None
    shift = 0
    for old, new in zip(before, after, strict=True):
        depth = len(old) - len(old.lstrip(" \t"))
        if old.strip() and (lost is None or depth <= lost):
            lost, shift = depth if new is None else None, 0
        elif old.strip() and lost is not None:
            shift = shift or depth - lost
            new = new and new[min(shift, depth) :]
        yield new
