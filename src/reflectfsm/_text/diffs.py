"""The difference between two texts, by lines or by words."""

import difflib
import re
from itertools import groupby
from typing import Any, Literal

from .edits import Edits

Change = tuple[Literal["same", "removed", "added"], str]

_MOST_WORDS = 20_000


def unified_diff(old: str, new: str, name: str = "draft") -> str:
    """As `patch` and `git apply` take it: only a line feed ends a line."""
    from rapidfuzz.distance import Levenshtein

    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    grouper: Any = difflib.SequenceMatcher()  # whose own matching is quadratic
    grouper.opcodes = list(map(tuple, Levenshtein.opcodes(before, after)))
    lines = [f"--- {_quoted(f'a/{name}')}\n", f"+++ {_quoted(f'b/{name}')}\n"] if old != new else []
    for group in grouper.get_grouped_opcodes() if lines else ():
        (_, a, _, b, _), (_, _, a_end, _, b_end) = group[0], group[-1]
        lines.append(f"@@ -{_range(a, a_end)} +{_range(b, b_end)} @@\n")
        for same, steps in groupby(group, lambda step: step[0] == "equal"):
            (_, a, _, b, _), *_ = listed = list(steps)
            lines += [(" " if same else "-") + line for line in before[a : listed[-1][2]]]
            lines += [] if same else [f"+{line}" for line in after[b : listed[-1][4]]]
    return "".join(
        ln if ln.endswith("\n") else f"{ln}\n\\ No newline at end of file\n" for ln in lines
    )


def _quoted(name: str) -> str:
    """As git writes a name that would break its line."""
    escaped = re.sub(r'[\x00-\x1f\x7f"\\]', lambda odd: f"\\{ord(odd[0]):03o}", name)
    return name if escaped == name else f'"{escaped}"'


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def word_diff(old: str, new: str) -> list[Change]:
    """Empty when the texts are too long to compare in an instant."""
    old, new = " " + old.strip(), " " + new.strip()
    if max(len(old.split()), len(new.split())) > _MOST_WORDS:
        return []
    changes: list[Change] = []
    at = 0
    for start, end, wording in Edits.between(old, new, re.compile(r"\s*\S+")).all:
        changes += [("same", old[at:start]), ("removed", old[start:end]), ("added", wording)]
        at = end
    changes.append(("same", old[at:]))
    return [change for change in changes if change[1]]
