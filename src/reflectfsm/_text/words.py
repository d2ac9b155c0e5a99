"""Finds and counts words as people read them, whichever characters spell them."""

import html
import json
import math
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache

from .._support.types import Span

_IDEOGRAPHS = "\u2e80-\u2fdf\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff"
_IDEOGRAPHS += "\uff66-\uff9d\U00020000-\U0003ffff"
_RUN_TOGETHER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_LETTERS_A_WORD = 4  # in those, where only a dictionary could tell
# Korean has spaces, but joins its particles to the word.
_UNSPACED = re.compile(f"[{_IDEOGRAPHS}{_RUN_TOGETHER}\u1100-\u11ff\uac00-\ud7af]")
_COUNTED = re.compile(f"[{_IDEOGRAPHS}]|[{_RUN_TOGETHER}]+")

_SAME = {
    **dict.fromkeys("\u2018\u2019\u201b\u02bc\u02b9\u2032\u00b4\uff07", "'"),
    **dict.fromkeys("\u201c\u201d\u201e", '"'),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2212\ufe63", "-"),
}
_ODD = r"[^\x00-\x7f]|&#?\w{2,8};"
_ODD_IN_TEXT = re.compile(_ODD)
_ODD_IN_JSON = re.compile(rf"{_ODD}|\\u[dD][89abAB]\w\w\\u\w{{4}}|\\u\w{{4}}|\\.")
_TAG = r"</?(?:b|i|u|em|strong)>"
_WITHIN_WORD = rf"(?:\*|{_TAG}){{0,4}}?"
_AROUND_WORD = rf"(?:[*_~`\\]|{_TAG}){{0,8}}?"

# Where a word may begin or end: at a space, a dash, a cell, a tag, or a script that has no spaces.
_EDGE = rf"[\s|\u2013\u2014\u2026\u3000-\u303f\uff00-\ufffc]|{_UNSPACED.pattern}"
_BEFORE_A_WORD = re.compile(
    rf"(?:\A|{_EDGE}|\w--|>|[{{\[:,]\"|\\n|\b(?:[cdjlmnst]|qu)['\u2019])"
    r"[(\[*_~!\\`\"'\u2018\u201c\u201e\u00ab\u00bf\u00a1]*\Z"
)
_AFTER_A_WORD = re.compile(
    r"(?:['\u2019]s)?[)\]*_~.,;:!?\\`\"'\u2019\u201d\u201c\u00bb]*"
    rf"(?:\Z|{_EDGE}|<|--\w|(?<=\])[(\[]|(?<=\")[}}\]]|(?<=\",)\"|(?<=\\)n)"
)


@lru_cache(maxsize=16384)
def _plainly(written: str, keep_case: bool) -> str:
    if len(written) > 1:
        meant = html.unescape(written) if written[0] == "&" else json.loads(f'"{written}"')
        return "".join(_plainly(character, keep_case) for character in meant)
    kind = unicodedata.category(written)
    if kind == "Cf" or "\ufe00" <= written <= "\ufe0f" or written == "\u034f":  # nobody sees them
        return ""
    if written in _SAME:
        return _SAME[written]
    # Not symbols: "Acme™" is no longer "Acme" once it is "AcmeTM".
    plain = unicodedata.normalize("NFD" if kind in ("So", "No") else "NFKD", written)
    if keep_case:
        return plain
    return "i" if written in "\u0130\u0131" else unicodedata.normalize("NFD", plain.casefold())


def is_json(text: str) -> bool:
    try:
        return text.lstrip().startswith(("{", "[", '"')) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False


class NormalizedText:
    """A text in one spelling, with no invisible characters, and the way back to its places."""

    def __init__(self, source: str, *, keep_case: bool = False, escapes: bool = False) -> None:
        self.source = source
        self._shifts: list[tuple[int, int, Span]] = []
        shift = 0

        def respelled(odd: re.Match[str]) -> str:
            nonlocal shift
            plain = _plainly(odd[0], keep_case)
            if len(plain) != len(odd[0]):
                self._shifts.append((odd.start() + shift, len(plain), odd.span()))
                shift += len(plain) - len(odd[0])
            return plain

        text = (_ODD_IN_JSON if escapes else _ODD_IN_TEXT).sub(respelled, source)
        self.text = text if keep_case else text.lower()

    def place(self, start: int, end: int) -> Span:
        """Where a part of the plain text stands in the source."""
        first = self._origin(start)[0]
        return first, self._origin(end - 1)[1] if end > start else first

    def _origin(self, at: int) -> Span:
        if not (index := bisect_right(self._shifts, at, key=lambda shift: shift[0])):
            return at, at + 1
        start, length, origin = self._shifts[index - 1]
        past = at - start - length
        return origin if past < 0 else (origin[1] + past, origin[1] + past + 1)


class Term:
    """A word or phrase, found only whole. One without letters, like a dash, is found as it is."""

    def __init__(self, term: str, *, keep_case: bool = False, through_markup: bool = True) -> None:
        self._is_mark = not any(map(str.isalnum, term))
        self._plain = (
            term
            if self._is_mark
            else " ".join(NormalizedText(term, keep_case=keep_case).text.split())
        )
        pattern = ""
        for before, character in zip(" " + self._plain, self._plain, strict=False):
            if (
                pattern
                and through_markup
                and not self._is_mark
                and not (before + character).isdigit()
            ):
                pattern += _WITHIN_WORD if (before + character).isalnum() else _AROUND_WORD
            spaces = r"(?:\n[ \t]*+>|\s)++" if through_markup else r"\s++"
            pattern += spaces if character == " " else re.escape(character)
        self._pattern = re.compile(pattern)

    def places(self, plain: NormalizedText) -> Iterator[Span]:
        if self._is_mark:
            yield from (match.span() for match in self._pattern.finditer(plain.source))
            return
        text, at = plain.text, 0
        while match := self._pattern.search(text, at):
            start, end = match.span()
            before, after = text[max(start - 1, 0) : start], text[end : end + 1]
            whole = not (_joins(self._plain[0], before) or _joins(self._plain[-1], after))
            if whole and not _modifies(after):
                yield plain.place(start, end)
            at = end if whole else start + 1


def stands_alone(text: str, start: int, end: int) -> bool:
    """Only a sentence's own punctuation is around it, so it is no part of a name or of a syntax."""
    return bool(_BEFORE_A_WORD.search(text[max(start - 20, 0) : start])) and bool(
        _AFTER_A_WORD.match(text, end)
    )


def _joins(edge: str, neighbour: str) -> bool:
    return all(_is_spaced_letter(character) for character in (edge, neighbour))


def _is_spaced_letter(character: str) -> bool:
    kind = unicodedata.category(character) if character else ""
    return kind.startswith(("L", "M", "Nd")) and not _UNSPACED.match(character)


def _modifies(following: str) -> bool:
    """An accent, a vowel sign or a Korean final makes the letter before it another one."""
    return bool(following) and (
        unicodedata.category(following)[0] == "M" or "\u1160" <= following <= "\u11ff"
    )


def split(text: str) -> list[str]:
    """What white space separates. In Chinese and Japanese each character, as in word processors."""
    if not _COUNTED.search(text):
        return text.split()
    words: list[str] = []
    for token in unicodedata.normalize("NFC", text).split():
        runs = _COUNTED.findall(token)
        words += [rest for rest in _COUNTED.split(token) if not runs or re.search(r"\w", rest)]
        for run in runs:
            letters = "".join(filter(str.isalnum, run)) or run
            for index in range(math.ceil(len(letters) / _LETTERS_A_WORD)):
                words.append(letters[index * _LETTERS_A_WORD :][:_LETTERS_A_WORD])
    return words
