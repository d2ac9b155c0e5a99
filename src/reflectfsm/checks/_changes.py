"""The check `changes`."""

import math
from functools import partial

from .._support.errors import Misuse
from .._support.keywords import require
from .._support.types import is_fraction
from .._text.words import NormalizedText, split
from .._user.check import Check

_PUNCTUATION = "!\"'()*,.:;?[]_`~"


def changes(*, at_most: int | float) -> Check:
    """Return a check that limits how much of the text given as `draft=` is changed.

    It counts the words that are replaced, added or removed, and ignores punctuation.

    Args:
        at_most: A number of words, such as 20, or a share of the original's words, such as 0.1.

    Raises:
        ValueError: If `at_most` is negative, or is a float above 1.
    """
    is_count = type(at_most) is int and at_most >= 0
    expected = "a number of words, such as 20, or a share within 0 to 1, such as 0.1"
    require("at_most", at_most, is_count or is_fraction(at_most), expected)
    limit = f"{at_most}" if is_count else f"{at_most * 100:g}%"
    rule = f"Change at most {limit} of the words of the text, and leave the rest as it is."
    return Check(partial(_check_changes, at_most), name=f"changes(at_most={at_most})", rule=rule)


def _check_changes(at_most: float, text: str, original: str | None) -> list[str]:
    from rapidfuzz.distance import Levenshtein

    if original is None:
        raise Misuse(
            "changes() needs an original text to compare with. Pass it as draft= or --draft. "
            "For calibrate, give each case an original."
        )
    before = _words_of(original)
    after = _words_of(text)
    allowed = at_most if type(at_most) is int else math.floor(at_most * len(before) + 1e-9)
    changed = Levenshtein.distance(before, after)
    if changed <= allowed:
        return []
    edits = (edit for edit in Levenshtein.opcodes(before, after) if edit.tag != "equal")
    largest = max(
        edits, key=lambda edit: max(edit.src_end - edit.src_start, edit.dest_end - edit.dest_start)
    )
    removed = " ".join(before[largest.src_start : largest.src_end][:12])
    added = " ".join(after[largest.dest_start : largest.dest_end][:12])
    advice = f'Put back "{removed}"' if removed else f'Take out "{added}"'
    return [f"Change at most {allowed} words of the original; {changed} is too many. {advice}."]


def _words_of(text: str) -> list[str]:
    stripped = (
        word.strip(_PUNCTUATION) for word in split(NormalizedText(text, keep_case=True).text)
    )
    return [word for word in stripped if word]
