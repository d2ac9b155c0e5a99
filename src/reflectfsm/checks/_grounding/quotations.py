"""Looks up the words that a model has quoted from the evidence, so that it cannot invent any."""

import re
import unicodedata
from array import array
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from ..._support.types import Span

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
# The sign of a number. A list marker has a space after it, and a range has a figure before it.
_SIGN = re.compile(r"(?<![\w%)-])[-+\u2013\u2212](?=[$\u00a3\u20ac]?\d)")
# An offset inside a number: after its sign, or next to its decimal point or thousands separator.
_INSIDE_NUMBER = re.compile(
    rf"(?<={_SIGN.pattern})"
    r"|(?<=\d)(?=\.\d|,\d{3}\b)|(?<=\d\.)(?=\d)|(?<=\d,)(?=\d{3}\b)"
)
# What lies between two items of a list: any closing punctuation, a line break and a marker.
_ITEM_BREAK = re.compile(
    r"(?:[.,;:\u3002\uff1a]\**+)?(?<!\s)[ \t\r]*+\n\s*+(?:[-*+\u2022]|\d{1,3}[.)])[ \t]"
)
_BREAK = "\x00"
"""Stands for an `_ITEM_BREAK` when texts are compared."""
# What a quote may have in its place: a space, with or without punctuation. "1,500" has none.
_JOINT = re.compile(r"([.,;:]?\s+|[\u3001\u3002\uff0c\uff1a\uff1b]\s*)")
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
    the punctuation at the end of a part do not matter. A list may be quoted on one line.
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

    It needs two words, with twelve letters or digits in all. A shorter one counts if it is a whole
    line, or has the whole claim or a number from it, as `"total": 42` does for "The total is 42."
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
        for start, end in chain(_spans_of(re.escape(wanted), text), _spans_in_lists(quote, text)):
            if _is_inside_word(text, start) or _is_inside_word(text, end):
                continue
            if len(_SIGN.findall(quote)) != len(_SIGN.findall(text[start:end])):
                continue  # "-5" is not the list item "- 5", although only whitespace differs.
            if closing in _CLOSING_PUNCTUATION and text.startswith(closing, end):
                end += 1
            return Quotation(name, text[start:end], _is_whole_line(text, start, end))
    return None


def _spans_of(pattern: str, text: str) -> Iterator[Span]:
    """Yield each span of the text whose simplified form matches the pattern."""
    search = re.compile(pattern).search
    simplified = _simplified_text(text)
    match = search(simplified)
    while match:
        offsets = _offsets(text)
        yield offsets[match.start()], offsets[match.end() - 1] + 1
        match = search(simplified, match.start() + 1)


def _spans_in_lists(quote: str, text: str) -> Iterator[Span]:
    """Yield each span that has the quote if list items are read as one line, as in "a, b; c"."""
    marked = _with_item_breaks(text)
    if marked == text:
        return
    parts = _JOINT.split(quote.strip().rstrip(_CLOSING_PUNCTUATION + "".join(_IGNORED)))
    pattern = ""
    for index, part in enumerate(parts):
        literal = re.escape("".join(map(_simplified, part)))
        is_joint = index % 2 == 1
        pattern += f"(?:{_BREAK}|{literal})" if is_joint else literal
    if not re.fullmatch(pattern, ""):
        yield from _spans_of(pattern, marked)


@lru_cache(maxsize=32)
def _with_item_breaks(text: str) -> str:
    """Return the text with a `_BREAK` before each list item, and every word at its own offset."""
    return _ITEM_BREAK.sub(lambda match: _BREAK.ljust(len(match[0])), text)


def _is_inside_word(text: str, offset: int) -> bool:
    """Return whether an offset splits a word or a number, as the "5" in "15" or "-5" would."""
    if _INSIDE_NUMBER.match(text, offset):
        return True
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
