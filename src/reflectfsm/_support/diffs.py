"""The difference between two texts, by lines or by words."""

import difflib
import re
from itertools import groupby
from typing import Any, Literal

Change = tuple[Literal["same", "removed", "added"], str]

_MOST_WORDS = 20_000


def unified(old: str, new: str, name: str = "draft") -> str:
    """As `patch` and `git apply` take it: only a line feed ends a line."""
    from rapidfuzz.distance import Levenshtein

    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    grouper: Any = difflib.SequenceMatcher()  # whose own matching is quadratic
    grouper.opcodes = list(map(tuple, Levenshtein.opcodes(before, after)))
    lines = [f"--- a/{name}\n", f"+++ b/{name}\n"] if old != new else []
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


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def by_words(old: str, new: str) -> list[Change]:
    """Empty when the texts are too long to compare in an instant."""
    from rapidfuzz.distance import Levenshtein

    a, b = re.findall(r"\s*\S+", " " + old.strip()), re.findall(r"\s*\S+", " " + new.strip())
    if max(len(a), len(b)) > _MOST_WORDS:
        return []
    runs: list[tuple[bool, list[str], list[str]]] = []
    for edit in Levenshtein.opcodes(a, b):
        if not runs or runs[-1][0] != (edit.tag == "equal"):
            runs.append((edit.tag == "equal", [], []))
        runs[-1][1].extend(a[edit.src_start : edit.src_end])
        runs[-1][2].extend(b[edit.dest_start : edit.dest_end])
    changes: list[Change] = []
    for same, before, after in runs:
        went, came = "".join(before), "".join(after)
        changes += [("same", came)] if same else [("removed", went), ("added", came)]
    return [change for change in changes if change[1]]
