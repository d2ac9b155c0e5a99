"""Removes sentences from a text, along with the headings and list marks left without content."""

import re
from collections.abc import Iterable, Iterator, Sequence

from .._support.types import Span
from .edits import Edit, Edits, merged
from .outline import RULER, heading_level, inline_lists, is_lead_in, joined_on_a_line
from .passages import MARKS, sentences_in

# Marks where a sentence was. Unicode reserves this character for internal use, so no text has it.
_CUT = "\ufdd0"
# The indentation and the number of a list item.
_NUMBER = re.compile(r"([ \t]*)(\d+)(?=[.)]\s)")
# A label in bold, such as "**Price:** ".
_LABEL = re.compile(r"\*\*[^*\n]{1,60}(?::\*\*|\*\*:) +(?=\S)")
POINTS_BACK = re.compile(r"(?i)\b(?:he|she|it|they|his|her|its|their|this|these|that|those|both)\b")
_ELSE = re.compile(r"(?i)(?:otherwise|instead|if (?:so|not)|in (?:that|this) case)\b")


def leaning(text: str, removed: Span, sentences: Iterable[Span]) -> Iterator[Span]:
    """Yield the sentences that directly follow a removed one and depend on it.

    Such a sentence begins with a word that refers back, such as "It" or "Otherwise".
    """
    previous_end = removed[1]
    for start, end in sentences:
        if start < removed[1]:
            continue
        # If the removed sentence itself begins with a pronoun, both refer to something earlier.
        refers_to_it = POINTS_BACK.match(text, start) and not POINTS_BACK.match(text, removed[0])
        is_adjacent = re.fullmatch(r"[ \t]*\r?\n?", text[previous_end:start])
        if not (is_adjacent and (refers_to_it or _ELSE.match(text, start))):
            return
        yield start, end
        previous_end = end


def without(text: str, sentences: Sequence[Span]) -> str:
    """Return the text without these sentences, with its lists, headings and tables repaired.

    What stands under a removed heading or item stays, unless it is passed too: see `content_under`.
    """
    emptied, renumberings = _inline_list_repairs(text, sentences)
    cuts = [_cut(text, *span) for span in merged([*sentences, *emptied])]
    untouched = [e for e in renumberings if not any(c.start <= e.start < c.end for c in cuts)]
    marked = Edits(sorted([*cuts, *untouched])).applied(text)
    before = re.findall(r".*\n|.+", marked)
    # From here on, `None` stands for a line that has been removed.
    lines = [_close_gaps(line) for line in before]
    for index in reversed(range(len(lines))):
        line = lines[index]
        if line and _has_lost_its_content(line, lines[index + 1 :]):
            lines[index] = _without_lead_in(line)
            if index > 0 and RULER.fullmatch(line):
                lines[index - 1] = None  # This is the table's header.
    kept = _remaining_lines(_renumbered(before, lines))
    trailing_space = text[len(text.rstrip()) :]
    return "".join(kept).rstrip() + trailing_space


def _inline_list_repairs(text: str, removed: Sequence[Span]) -> tuple[list[Span], list[Edit]]:
    """Return the items of inline lists that lose all their words, and the others' new numbers."""
    gone = joined_on_a_line(text, removed)
    emptied = []
    renumberings = []
    for items in inline_lists(text):
        count = 0
        for number, item_end in items:
            end = len(text[:item_end].rstrip())
            if any(a <= number.end() and end <= b for a, b in gone):
                emptied.append((number.start(), end))
                continue
            count += 1
            if count != int(number[1]):
                renumberings.append(Edit(*number.span(1), str(count)))
        if count == 0:  # The lead-in, such as "Steps:", goes with the last item.
            start = items[0][0].start()
            line_start = text.rfind("\n", 0, start) + 1
            before = text[line_start:start]
            if is_lead_in(before):
                emptied.append((line_start + _last_sentence_start(before), start))
    return emptied, renumberings


def _without_lead_in(line: str) -> str | None:
    """Return the sentences before a line's lead-in, or `None` if the whole line has to go."""
    before = line[: _last_sentence_start(line)]
    if heading_level(line) or MARKS.fullmatch(before):
        return None
    if before.count("**") % 2:
        before = f"{before.rstrip()}**"
    return before.rstrip() + line[len(line.rstrip("\r\n")) :]


def _last_sentence_start(line: str) -> int:
    return max((start for start, _ in sentences_in(line)), default=0)


def _remaining_lines(lines: Iterable[str | None]) -> list[str]:
    """Return the lines that were not removed, without the extra blank lines after a removal."""
    kept: list[str] = []
    follows_removal = False
    for line in lines:
        if line is None:
            follows_removal = True
            continue
        follows_blank = not kept or not kept[-1].strip()
        if follows_removal and follows_blank and not line.strip():
            continue
        kept.append(line)
        follows_removal = False
    return kept


def _cut(text: str, start: int, end: int) -> Edit:
    """Return the edit that removes a sentence.

    A label, emphasis, bracket or quotation mark stays if it also covers a neighbouring sentence.
    """
    label = _LABEL.match(text, start, end)
    if label and re.match(r" +\S", text[end : end + 9]):
        start = label.end()
    words = text[start:end]
    for opener, closer in (("**", "**"), ("*", "*"), ("(", ")"), ('"', '"'), ("\u201c", "\u201d")):
        is_unbalanced = len(re.findall(f"{re.escape(opener)}|{re.escape(closer)}", words)) % 2
        if is_unbalanced and words.endswith(closer) and text[start - 1 : start] == " ":
            return Edit(start - 1, end, closer)
        if is_unbalanced and words.startswith(opener):
            return Edit(start, end, opener + _CUT)
    return Edit(start, end, _CUT)


def _close_gaps(line: str) -> str | None:
    """Return the line without its `_CUT` markers, or `None` if only list marks are left."""
    if _CUT not in line:
        return line
    line = re.sub(rf"[ \t]*(?:{_CUT}[ \t]*)+(?=\r?\n|\Z)|(?:{_CUT}[ \t]*)+", "", line)
    return None if MARKS.fullmatch(line.rstrip() + " ") else line


def _has_lost_its_content(line: str, following: Sequence[str | None]) -> bool:
    """Return whether everything under this heading, lead-in or table ruler has been removed."""
    if not (heading_level(line) or is_lead_in(line) or RULER.fullmatch(line)):
        return False
    has_removal = False
    for later in following:
        if later is None:
            has_removal = True
        elif later.strip():
            return has_removal and not _belongs_under(line, later)
    return has_removal


def _belongs_under(line: str, later: str) -> bool:
    """Return whether a later line is content of this heading, lead-in or table ruler."""
    if RULER.fullmatch(line):
        return "|" in later
    level = heading_level(line)
    if level:
        return not 0 < heading_level(later) <= level
    return not heading_level(later) and _marks_width(later) > _marks_width(line)


def _marks_width(line: str) -> int:
    marks = MARKS.match(line)
    return len(marks[0]) if marks else 0


def _renumbered(before: Sequence[str], after: Sequence[str | None]) -> list[str | None]:
    """Return the lines with each numbered list renumbered to close the gaps in it."""
    # For each indentation: the last number seen, and how many items its list has lost so far.
    lists: dict[str, tuple[int, int]] = {}
    lines = list(after)
    for index, (old, new) in enumerate(zip(before, after, strict=True)):
        item = _NUMBER.match(old)
        if not item:
            continue
        indent = item[1]
        number = int(item[2])
        last_number, removed = lists.get(indent, (0, 0))
        if number != last_number + 1:  # A new list starts here.
            removed = 0
        if new is None:
            removed += 1
        elif removed:
            lines[index] = f"{indent}{number - removed}{new[item.end() :]}"
        lists[indent] = (number, removed)
    return lines
