"""Finds the words that a model has quoted, in the text that they come from."""

import re

from .._support.types import Span

_QUOTATION_MARKS = "'\"`\u2018\u2019\u201c\u201d"
_BETWEEN_WORDS = r"(?:\]\([^()\s]{0,500}\)|[\s*_>\[\]\x60])+"  # a quote leaves Markdown out
_MAX_LOOSE_QUOTE = 2000


def find_quote(quote: str, text: str) -> list[Span]:
    """Return each location of the quote in the text.

    If it is nowhere exactly, it may stand in quotation marks, be on one line, lack Markdown, or be
    in another letter case.
    """
    if quote and quote in text:
        return [match.span() for match in re.finditer(re.escape(quote), text)]
    words = quote.strip().strip(_QUOTATION_MARKS).strip(".\u2026").split()
    if not words or len(quote) > _MAX_LOOSE_QUOTE:
        return []
    any_mark = f"[{_QUOTATION_MARKS}]"
    pattern = re.sub(any_mark, any_mark, _BETWEEN_WORDS.join(map(re.escape, words)))
    return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]
