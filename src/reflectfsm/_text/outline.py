"""Finds what stands under a heading, a lead-in or a list item, and the items of an inline list."""

import re
from collections.abc import Iterable, Iterator, Sequence

from .._support.types import Span
from .fences import closed_blocks
from .passages import MARKS

RULER = re.compile(r"\|[ :]*-[-|: ]*\s*")
"""The line under a table's header, such as "|---|---|"."""

_HEADING = re.compile(r"#+(?=\s)")
_BOLD_LINE = re.compile(r"\*\*[^*.!:\n]+\*\*\s*")
_BOLD_LINE_LEVEL = 7  # A line in bold counts as a heading below Markdown's six levels.
_LINE = re.compile(r".*\n|.+")
# A number that starts a line or follows punctuation, as in "Steps: 1. Pack it. 2) Send it."
_INLINE_NUMBER = re.compile(r"(?:^|(?<=[.:;!?] ))(\d{1,2})[.)] +", re.MULTILINE)


def heading_level(line: str) -> int:
    """Return the level of a heading, or 0 for any other line."""
    heading = _HEADING.match(line)
    if heading:
        return len(heading[0])
    return _BOLD_LINE_LEVEL if _BOLD_LINE.fullmatch(line) else 0


def is_lead_in(line: str) -> bool:
    """Return whether a line ends with a colon."""
    return line.rstrip("*_ \r\n").endswith((":", "\uff1a"))


def content_under(text: str, removed: Iterable[Span]) -> list[Span]:
    """Return the lines that would lose their heading, lead-in or parent item with these sentences.

    Left in place, they would seem to belong to the one before, which may say the opposite.
    """
    lines: list[Span] = []
    inline = [(items[0][0].start(), items[-1][1]) for items in inline_lists(text)]
    for start, end in joined_on_a_line(text, removed):
        for list_start, list_end in inline:
            if start < list_start <= end + 1 and is_lead_in(text[start:list_start]):
                lines.append((list_start, len(text[:list_end].rstrip())))
        line_start = text.rfind("\n", 0, start) + 1
        rest = _LINE.match(text, end)
        line_end = rest.end() if rest else end
        line = text[line_start:line_end]
        if line_start == 0 and _is_title_over_prose(line, text[line_end:]):
            continue
        reaches_end = not any(map(str.isalnum, text[end:line_end]))
        is_whole_line = reaches_end and MARKS.fullmatch(text, line_start, start)
        if is_whole_line or heading_level(line) or (reaches_end and is_lead_in(line)):
            lines += _lines_under(text, line, line_end)
    return lines


def _is_title_over_prose(line: str, rest: str) -> bool:
    """Return whether a text's first line is a heading above sentences that stand by themselves."""
    first = rest.lstrip().partition("\n")[0].rstrip()
    is_prose = not _list_mark(first) and first.endswith((".", "!", "\u3002"))
    return bool(heading_level(line)) and is_prose


def joined_on_a_line(text: str, spans: Iterable[Span]) -> list[Span]:
    """Return the spans in order, with those joined that have only spaces between them."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and not text[joined[-1][1] : start].strip(" \t"):
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    return joined


def _lines_under(text: str, head: str, position: int) -> Iterator[Span]:
    """Yield each line from `position` on that belongs to the line `head`, without its line end."""
    blocks = [block.span for block in closed_blocks(text)]
    first = ""
    follows_blank = False
    for match in _LINE.finditer(text, position):
        line = match[0]
        if not line.strip():
            follows_blank = bool(first)  # A blank line before the content does not end it.
            continue
        first = first or line
        continues_code = any(start < match.start() < end for start, end in blocks)
        if not (continues_code or _is_under(head, first, line, follows_blank)):
            return
        yield match.start(), match.start() + len(line.rstrip())
        follows_blank = False


def _is_under(head: str, first: str, line: str, follows_blank: bool) -> bool:
    """Return whether a line belongs to `head`, whose content would begin with the line `first`."""
    level = heading_level(head)
    if level:
        return not 0 < heading_level(line) <= level
    if RULER.fullmatch(first):
        return "|" in line
    if _indentation(line) > _indentation(head):
        return True
    if _HEADING.match(line) or _indentation(line) < _indentation(head):
        return False
    if _list_mark(head):  # "1. Not these:" may be followed by bullets that are not indented.
        return is_lead_in(head) and _list_mark(line) not in ("", _list_mark(head))
    if _list_mark(first):
        is_wrapped_item = not (follows_blank or is_lead_in(line) or heading_level(line))
        return bool(_list_mark(line)) or is_wrapped_item
    return is_lead_in(head) and not follows_blank


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _list_mark(line: str) -> str:
    """Return the marks that start a line, with every number or letter as 0."""
    marks = MARKS.match(line)
    return re.sub(r"\w+", "0", marks[0].strip()) if marks else ""


def inline_lists(text: str) -> Iterator[Sequence[tuple[re.Match[str], int]]]:
    """Yield each list that is numbered from 1 within one line, as its items' numbers and ends."""
    for line in _LINE.finditer(text):
        numbers: list[re.Match[str]] = []
        for number in _INLINE_NUMBER.finditer(text, *line.span()):
            if int(number[1]) == len(numbers) + 1:
                numbers.append(number)
        if len(numbers) > 1:
            ends = [number.start() for number in numbers[1:]] + [line.end()]
            yield list(zip(numbers, ends, strict=True))
