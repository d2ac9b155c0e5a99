"""`changes`."""

import math
from functools import partial

from .._support.errors import Misuse
from .._support.keywords import require
from .._support.types import is_fraction
from .._text.words import NormalizedText, split
from .._user.check import Check

_PUNCTUATION = "!\"'()*,.:;?[]_`~"


def changes(*, at_most: int | float) -> Check:
    """Few of the words of `draft=` are changed, added or removed: a share (float), or a number."""
    is_count = type(at_most) is int and at_most >= 0
    wanted = "a number of words, such as 20, or a share within 0 to 1, such as 0.1"
    require("at_most", at_most, is_count or is_fraction(at_most), wanted)
    limit = f"{at_most}" if is_count else f"{at_most * 100:g}%"
    rule = f"Change at most {limit} of the words of the text, and leave the rest as it is."
    return Check(partial(_few_enough, at_most), name=f"changes(at_most={at_most})", rule=rule)


def _few_enough(at_most: float, text: str, original: str | None) -> list[str]:
    from rapidfuzz.distance import Levenshtein

    if original is None:
        raise Misuse(
            "changes() compares with a text of yours. Pass it as draft=, or --draft. "
            "For calibrate, give each case an original."
        )
    before, after = _words(original), _words(text)
    allowed = at_most if type(at_most) is int else math.floor(at_most * len(before) + 1e-9)
    if (changed := Levenshtein.distance(before, after)) <= allowed:
        return []
    edits = (edit for edit in Levenshtein.opcodes(before, after) if edit.tag != "equal")
    largest = max(edits, key=lambda e: max(e.src_end - e.src_start, e.dest_end - e.dest_start))
    lost = " ".join(before[largest.src_start : largest.src_end][:12])
    added = " ".join(after[largest.dest_start : largest.dest_end][:12])
    where = f'Put back "{lost}"' if lost else f'Take out "{added}"'
    return [f"Change at most {allowed} words of the original; {changed} is too many. {where}."]


def _words(text: str) -> list[str]:
    stripped = (
        word.strip(_PUNCTUATION) for word in split(NormalizedText(text, keep_case=True).text)
    )
    return [word for word in stripped if word]
