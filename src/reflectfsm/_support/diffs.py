"""The difference between two texts, by lines or by words."""

import difflib
import re
from typing import Literal

Change = tuple[Literal["same", "removed", "added"], str]

_MOST_WORDS = 20_000


def unified(old: str, new: str, name: str = "draft") -> str:
    """As `patch` and `git apply` take it: only a line feed ends a line."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old, new))
    lines = difflib.unified_diff(before, after, f"a/{name}", f"b/{name}")
    return "".join(
        ln if ln.endswith("\n") else f"{ln}\n\\ No newline at end of file\n" for ln in lines
    )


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
