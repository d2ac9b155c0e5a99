"""Computes the difference between two texts, by lines or by words."""

import difflib
import re
from itertools import groupby
from typing import Any, Literal

from .._support.types import Span
from .edits import Edits

Change = tuple[Literal["same", "removed", "added"], str]

_Opcode = tuple[str, int, int, int, int]

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_MAX_WORDS = 20_000


def unified_diff(old: str, new: str, name: str = "draft") -> str:
    """Return a diff that `patch` and `git apply` accept. Only a line feed ends a line."""
    if old == new:
        return ""
    from rapidfuzz.distance import Levenshtein

    before = _LINE.findall(old)
    after = _LINE.findall(new)
    # difflib only groups the changes into hunks, because its own matching takes quadratic time.
    grouper: Any = difflib.SequenceMatcher()
    grouper.opcodes = list(map(tuple, Levenshtein.opcodes(before, after)))
    lines = [f"--- {_quoted(f'a/{name}')}\n", f"+++ {_quoted(f'b/{name}')}\n"]
    for hunk in grouper.get_grouped_opcodes():
        lines += _hunk_lines(hunk, before, after)
    return "".join(
        line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines
    )


def _hunk_lines(hunk: list[_Opcode], before: list[str], after: list[str]) -> list[str]:
    old_span, new_span = _extent(hunk)
    lines = [f"@@ -{_range(*old_span)} +{_range(*new_span)} @@\n"]
    for is_same, opcodes in groupby(hunk, lambda opcode: opcode[0] == "equal"):
        old_span, new_span = _extent(list(opcodes))
        if is_same:
            lines += [f" {line}" for line in before[slice(*old_span)]]
        else:
            lines += [f"-{line}" for line in before[slice(*old_span)]]
            lines += [f"+{line}" for line in after[slice(*new_span)]]
    return lines


def _extent(opcodes: list[_Opcode]) -> tuple[Span, Span]:
    """Return the ranges of old lines and of new lines that consecutive opcodes cover."""
    _, old_start, _, new_start, _ = opcodes[0]
    _, _, old_end, _, new_end = opcodes[-1]
    return (old_start, old_end), (new_start, new_end)


def _quoted(name: str) -> str:
    """Return the file name, quoted as git does if it has characters that would break the line."""
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda odd: f"\\{ord(odd[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _range(start: int, end: int) -> str:
    """Format a range of lines for a hunk's header. An empty range names the line before it."""
    if end == start:
        return f"{start},0"
    if end == start + 1:
        return str(end)
    return f"{start + 1},{end - start}"


def word_diff(old: str, new: str) -> list[Change]:
    """Return the changes word by word, or nothing if the texts are too long to compare quickly."""
    old = " " + old.strip()
    new = " " + new.strip()
    if max(len(old.split()), len(new.split())) > _MAX_WORDS:
        return []
    changes: list[Change] = []
    position = 0
    for start, end, replacement in Edits.between(old, new, re.compile(r"\s*\S+")).all:
        changes += [
            ("same", old[position:start]),
            ("removed", old[start:end]),
            ("added", replacement),
        ]
        position = end
    changes.append(("same", old[position:]))
    return [change for change in changes if change[1]]
