"""Looks up the words that a model has quoted from the evidence, so that it cannot invent any."""

import re
import unicodedata
from array import array
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

# A copy may differ in quotation marks, emphasis, escapes and invisible characters.
_IGNORED = frozenset("'\"`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u300c\u300d*\\")
_DASHES = str.maketrans(dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-"))
_ELLIPSIS = re.compile(r"\[(?:\.{3}|\u2026)\]|\.{3,}|\u2026|\n")
# A Markdown link, as its opening bracket, its visible text, and the rest: "[", "FAQ", "](/faq)".
_LINK = re.compile(r"(\[)([^\[\]\n]{1,500})(\]\((?:[^()\n]|\([^()\n]{0,100}\)){0,1000}\))")
_CLOSING_PUNCTUATION = ".,;:!\u3002"
# Chinese, Japanese and Thai have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]*[^\W_{_UNSPACED}]")
_TWO_OF_ONE_WORD = re.compile(rf"[^\W_{_UNSPACED}]{{2}}")
_NUMBER = re.compile(r"\d+")
_MIN_BYTES = 12
"""The least size of a quote's letters and digits. Bytes allow for scripts that need few letters."""


class Quotation(NamedTuple):
    """Words that are really in the evidence."""

    source: str
    """The name of the text that has them."""
    words: str
    """The words as that text has them."""
    is_whole_line: bool


def look_up(quote: str, texts: Mapping[str, str]) -> list[Quotation] | None:
    """Return where the texts have each part of a quote, or `None` if any part is in none of them.

    Parts are separated by an ellipsis or a line break. Whitespace, letter case, quotation marks and
    the punctuation at the end of a part do not matter.
    """
    whole = _find(quote, texts)
    if whole:
        return [whole]
    quotations = []
    for part in _ELLIPSIS.split(quote):
        if not any(map(str.isalnum, part)):
            continue
        quotation = _find(part, texts)
        if quotation is None:
            return None
        quotations.append(quotation)
    return quotations


def is_substantial(quotation: Quotation, claim: str) -> bool:
    """Return whether a quotation could show anything. "the" is in every text, and shows nothing.

    A short one counts if it is a whole line, or has the whole claim or a number from it, as
    `"total": 42` does for "The total is 42."
    """
    words = quotation.words
    if quotation.is_whole_line or _find(claim, {"": words}):
        return True
    if len(_WORD.findall(words)) < 2:
        return False
    size = len("".join(filter(str.isalnum, words)).encode())
    return size >= _MIN_BYTES or bool(set(_NUMBER.findall(words)) & set(_NUMBER.findall(claim)))


def _find(quote: str, texts: Mapping[str, str]) -> Quotation | None:
    """Return the first place that has the quote, with its links written out or as they are seen."""
    as_written = _find_as_written(quote, texts)
    if as_written:
        return as_written
    visible = {name: _without_link_targets(text) for name, text in texts.items() if "](" in text}
    return _find_as_written(quote, visible)


@lru_cache(maxsize=32)
def _without_link_targets(text: str) -> str:
    """Return the text with only the visible words of its Markdown links."""
    return _LINK.sub(r"\2", text)


def _find_as_written(quote: str, texts: Mapping[str, str]) -> Quotation | None:
    """Return the first place that has the quote, from the start of a word to the end of one."""
    wanted = "".join(map(_simplified, quote)).rstrip(_CLOSING_PUNCTUATION)
    if not wanted:
        return None
    closing = quote.rstrip()[-1]
    for name, text in texts.items():
        simplified = _simplified_text(text)
        position = simplified.find(wanted)
        while position >= 0:
            offsets = _offsets(text)
            start = offsets[position]
            end = offsets[position + len(wanted) - 1] + 1
            if not (_is_inside_word(text, start) or _is_inside_word(text, end)):
                if closing in _CLOSING_PUNCTUATION and text.startswith(closing, end):
                    end += 1
                return Quotation(name, text[start:end], _is_whole_line(text, start, end))
            position = simplified.find(wanted, position + 1)
    return None


def _is_inside_word(text: str, offset: int) -> bool:
    """Return whether an offset splits a word, as the "30 days" in "130 days" would."""
    return offset > 0 and bool(_TWO_OF_ONE_WORD.match(text, offset - 1))


def _is_whole_line(text: str, start: int, end: int) -> bool:
    before = text[:start].rpartition("\n")[2]
    after = text[end:].partition("\n")[0]
    return any(map(str.isalnum, text[start:end])) and not any(map(str.isalnum, before + after))


@lru_cache(maxsize=4096)
def _simplified(character: str) -> str:
    """Return what a character counts as when texts are compared, which may be nothing."""
    if character.isspace() or character in _IGNORED or unicodedata.category(character) == "Cf":
        return ""
    return unicodedata.normalize("NFKD", character).casefold().translate(_DASHES)


@lru_cache(maxsize=128)
def _simplified_text(text: str) -> str:
    return "".join(map(_simplified, text))


@lru_cache(maxsize=32)
def _offsets(text: str) -> Sequence[int]:
    """Return the offset in the text of each character of the simplified text."""
    pieces = enumerate(map(_simplified, text))
    return array("I", (offset for offset, piece in pieces for _ in piece))
