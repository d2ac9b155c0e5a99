"""Reads the numbers inside a record's keys, as in "refund_within_30_days" or "revenue2024"."""

import re
from collections.abc import Iterator

from ...._support.types import Span
from .common import Interpretation
from .units import count_keys, measure_of

_WORD_BOUNDARY = re.compile(r"_|(?<=[a-z]{3})(?=\d)|(?<=[a-z\d])(?=[A-Z])")
_NUMBER = re.compile(r"(?<!\S)\d+(?=[A-Za-z]*(?!\S))")
_YEAR = re.compile(r"(?:19|20)\d\d")


def is_field_name(word: str) -> bool:
    """Return whether a word can be a field's name. One in capitals, like "SAVE20", is a code."""
    return bool(re.fullmatch(r"\w+", word) and re.search(r"[a-z]{3}", word))


def numbers_in_name(name: str) -> Iterator[Interpretation]:
    """Yield the numbers that a field's name states.

    The last digit of "line_2" only tells two keys apart, and "sha256" counts nothing.
    """
    words = _WORD_BOUNDARY.sub(" ", name)
    for number in _NUMBER.finditer(words):
        digits = number[0]
        span: Span = number.span()
        measure = measure_of(words, span, span)
        is_own_word = digits in name.split("_")
        if _YEAR.fullmatch(digits) and not measure.units:
            yield [{digits}], count_keys(digits)
        elif measure.units or (is_own_word and len(digits) > 1):
            yield measure.applied_to(([{digits}], {digits}))
        elif measure.is_count and (is_own_word or re.search(f"[a-z]{digits}[A-Z_]", name)):
            # As in "top_3_products" and "tier2Price".
            yield [], count_keys(digits)
