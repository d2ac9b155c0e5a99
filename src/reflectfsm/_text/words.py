"""Finds and counts words as people read them, whichever Unicode characters spell them."""

import html
import json
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

from .._support.types import Span

_IDEOGRAPHS = "\u2e80-\u2fdf\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff"
_IDEOGRAPHS += "\uff66-\uff9d\U00020000-\U0003ffff"
_RUN_TOGETHER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_LETTERS_PER_WORD = 4  # An estimate for those scripts, where only a dictionary could find words.
# Scripts in which a word may touch the next. Korean has spaces, but attaches particles to words.
_UNSPACED = re.compile(f"[{_IDEOGRAPHS}{_RUN_TOGETHER}\u1100-\u11ff\uac00-\ud7af]")
_COUNTED = re.compile(f"[{_IDEOGRAPHS}]|[{_RUN_TOGETHER}]+")

# Typographic apostrophes, quotation marks and hyphens, with their ASCII equivalents.
_ASCII_PUNCTUATION = {
    **dict.fromkeys("\u2018\u2019\u201b\u02bc\u02b9\u2032\u00b4\uff07", "'"),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\ufe63", "-"),
}
# What may need normalizing: a character outside ASCII, or an HTML entity.
_SPECIAL = r"[^\x00-\x7f]|&#?\w{2,8};"
_SPECIAL_IN_TEXT = re.compile(_SPECIAL)
_SPECIAL_IN_JSON = re.compile(rf"{_SPECIAL}|\\u[dD][89abAB]\w\w\\u\w{{4}}|\\u\w{{4}}|\\.")
_TAG = r"</?(?:b|i|u|em|strong)>"
# Markup that may come between the letters of a word, and between the words of a phrase.
_WITHIN_WORD = rf"(?:\*|{_TAG}){{0,4}}?"
_AROUND_WORD = rf"(?:[*_~`\\]|{_TAG}){{0,8}}?"

# A word may begin or end at a space, a dash, a table cell, or a script that has no spaces.
_EDGE = rf"[\s|\u2013\u2014\u2026\u3000-\u303f\uff00-\ufffc]|{_UNSPACED.pattern}"
# An edge, a tag, a JSON string or a French elision ("l'"), and then any opening punctuation.
_BEFORE_A_WORD = re.compile(
    rf"(?:\A|{_EDGE}|\w--|>|[{{\[:,]\"|\\n|\b(?:[cdjlmnst]|qu)['\u2019])"
    r"[(\[*_~!\\`\"'\u2018\u201c\u201e\u00ab\u00bf\u00a1]*\Z"
)
# Any "'s" and closing punctuation, and then an edge, a tag, a link or the end of a JSON string.
_AFTER_A_WORD = re.compile(
    r"(?:['\u2019]s)?[)\]*_~.,;:!?\\`\"'\u2019\u201d\u201c\u00bb]*"
    rf"(?:\Z|{_EDGE}|<|--\w|(?<=\])[(\[]|(?<=\")[}}\]]|(?<=\",)\"|(?<=\\)n)"
)


@lru_cache(maxsize=16384)
def _normalize(written: str, keep_case: bool) -> str:
    """Return the normal form of one character, HTML entity or JSON escape."""
    if len(written) > 1:
        decoded = html.unescape(written) if written[0] == "&" else json.loads(f'"{written}"')
        return "".join(_normalize(character, keep_case) for character in decoded)
    kind = unicodedata.category(written)
    if kind == "Cf" or "\ufe00" <= written <= "\ufe0f" or written == "\u034f":
        return ""  # These characters are invisible.
    if written in _ASCII_PUNCTUATION:
        return _ASCII_PUNCTUATION[written]
    # Symbols are not expanded, because "Acme" would not be found in "AcmeTM".
    plain = unicodedata.normalize("NFD" if kind in ("So", "No") else "NFKD", written)
    if keep_case:
        return plain
    return "i" if written in "\u0130\u0131" else unicodedata.normalize("NFD", plain.casefold())


def is_json(text: str) -> bool:
    """Return whether the whole text is a JSON object, array or string."""
    try:
        return text.lstrip().startswith(("{", "[", '"')) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False


class NormalizedText:
    """A text in a normal form without invisible characters, which maps back to its source.

    `text` is in lower case unless `keep_case` is set. With `escapes`, JSON escapes are decoded.
    """

    def __init__(self, source: str, *, keep_case: bool = False, escapes: bool = False) -> None:
        self.source = source
        # For each change of length: its start and length in `text`, and its span in `source`.
        self._shifts: list[tuple[int, int, Span]] = []
        shift = 0

        def normalize_match(match: re.Match[str]) -> str:
            nonlocal shift
            plain = _normalize(match[0], keep_case)
            if len(plain) != len(match[0]):
                self._shifts.append((match.start() + shift, len(plain), match.span()))
                shift += len(plain) - len(match[0])
            return plain

        text = (_SPECIAL_IN_JSON if escapes else _SPECIAL_IN_TEXT).sub(normalize_match, source)
        self.text = text if keep_case else text.lower()

    def place(self, start: int, end: int) -> Span:
        """Return the span in the source that corresponds to a span of the normalized text."""
        first = self._origin(start)[0]
        return first, self._origin(end - 1)[1] if end > start else first

    def _origin(self, at: int) -> Span:
        """Return the span in the source that the character at this offset came from."""
        index = bisect_right(self._shifts, at, key=lambda shift: shift[0])
        if index == 0:
            return at, at + 1
        start, length, origin = self._shifts[index - 1]
        past = at - start - length
        return origin if past < 0 else (origin[1] + past, origin[1] + past + 1)


class Term:
    """A word or phrase to search for. It matches only whole words.

    A term without letters or digits, such as a dash, matches literally anywhere. With
    `through_markup`, the term is also found where markup such as emphasis interrupts it.
    """

    def __init__(self, term: str, *, keep_case: bool = False, through_markup: bool = True) -> None:
        self._is_mark = not any(map(str.isalnum, term))
        if self._is_mark:
            self._plain = term
        else:
            self._plain = " ".join(NormalizedText(term, keep_case=keep_case).text.split())
        allows_markup = through_markup and not self._is_mark
        spaces = r"(?:\n[ \t]*+>|\s)++" if through_markup else r"\s++"
        pattern = ""
        for previous, character in zip(" " + self._plain, self._plain, strict=False):
            pair = previous + character
            if pattern and allows_markup and not pair.isdigit():
                pattern += _WITHIN_WORD if pair.isalnum() else _AROUND_WORD
            pattern += spaces if character == " " else re.escape(character)
        self._pattern = re.compile(pattern)

    def places(self, plain: NormalizedText) -> Iterator[Span]:
        """Yield the span of each occurrence, as offsets into the source text."""
        if self._is_mark:
            yield from (match.span() for match in self._pattern.finditer(plain.source))
            return
        text = plain.text
        at = 0
        while match := self._pattern.search(text, at):
            start, end = match.span()
            before = text[max(start - 1, 0) : start]
            after = text[end : end + 1]
            whole = not (_joins(self._plain[0], before) or _joins(self._plain[-1], after))
            if whole and not _modifies(after):
                yield plain.place(start, end)
            at = end if whole else start + 1


def stands_alone(text: str, start: int, end: int) -> bool:
    """Return whether only ordinary punctuation surrounds a word, unlike in a path or in code."""
    before = text[max(start - 20, 0) : start]
    return bool(_BEFORE_A_WORD.search(before) and _AFTER_A_WORD.match(text, end))


def _joins(edge: str, neighbour: str) -> bool:
    """Return whether two adjacent characters belong to the same word."""
    return all(_is_spaced_letter(character) for character in (edge, neighbour))


def _is_spaced_letter(character: str) -> bool:
    kind = unicodedata.category(character) if character else ""
    return kind.startswith(("L", "M", "Nd")) and not _UNSPACED.match(character)


def _modifies(following: str) -> bool:
    """Return whether this accent, vowel sign or Korean final changes the letter before it."""
    return bool(following) and (
        unicodedata.category(following)[0] == "M" or "\u1160" <= following <= "\u11ff"
    )


def split(text: str) -> list[str]:
    """Split a text into words at white space.

    Each Chinese or Japanese character counts as a word, as it does in word processors.
    """
    if not _COUNTED.search(text):
        return text.split()
    words: list[str] = []
    for token in unicodedata.normalize("NFC", text).split():
        runs = _COUNTED.findall(token)
        words += [rest for rest in _COUNTED.split(token) if not runs or re.search(r"\w", rest)]
        for run in runs:
            letters = "".join(filter(str.isalnum, run)) or run
            for start in range(0, len(letters), _LETTERS_PER_WORD):
                words.append(letters[start : start + _LETTERS_PER_WORD])
    return words
