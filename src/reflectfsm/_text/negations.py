"""Avoiding a forbidden word must not turn a sentence round: "not just us" is not "not us"."""

import re
from collections.abc import Sequence
from itertools import pairwise

from .._support.types import Span

_NEGATION = r"(?:not|no|never|none|nothing|nobody|nowhere|neither|nor|cannot|unable|without|\w+n't)"
_NEGATED = re.compile(rf"(?i)\b{_NEGATION}[\s*_]+(?:(?:be|been|really|always)\s+)?\Z")
_IN_ITS_CLAUSE = rf"\b{_NEGATION}(?:[\s*_]+(?!(?:and|but|so|then)\b)[\w'-]+){{0,6}}[\s*_]+"
_LIMIT = r"(?:just|only|merely|simply|solely|purely|exclusively|alone|always|necessarily)\b"


def is_reversal(text: str, passage: Span, faults: Sequence[Span], new: str) -> bool:
    """Return whether replacing a passage, to avoid the words at fault, changes what it denies."""
    start, end = passage
    old = text[start:end]
    if count_negations(old) != count_negations(new) or _loses_its_limit(old, new):
        return True
    return any(_closes_up(text[start:a], text[b:end], new) for a, b in faults)


def drops_what_is_denied(old: str, new: str) -> bool:
    """For a wording whose fault is not known: "not just us" has become "not us"."""
    before, after = _words(old), _words(new)
    pairs = set(pairwise(after)) - set(pairwise(before))
    skips = zip(before, before[2:], strict=False)
    return _loses_its_limit(old, new) or any(a == "not" and (a, c) in pairs for a, c in skips)


def is_denied(before: str, word: str) -> bool:
    """A negation reaches the next word, and one such as "just" anywhere in its clause."""
    before = _plain(before[-120:])
    is_limit = re.fullmatch(_LIMIT, word.lower()) and re.search(rf"{_IN_ITS_CLAUSE}\Z", before)
    return bool(is_limit or _NEGATED.search(before))


def count_negations(text: str) -> int:
    return len(re.findall(rf"\b{_NEGATION}\b", _plain(text)))


def _loses_its_limit(old: str, new: str) -> bool:
    """What was "not just for tests" is now denied outright."""
    had, has = (re.search(_IN_ITS_CLAUSE + _LIMIT, _plain(text)) for text in (old, new))
    return bool(had and not has and count_negations(new))


def _closes_up(before: str, after: str, new: str) -> bool:
    """The word before the forbidden one now stands right before the word that came after it."""
    if not is_denied(before, ""):
        return False
    around = [*_words(before)[-1:], *(_words(after) or [""])[:1]]
    words = [*_words(new), ""]
    return any(words[at : at + 2] == around for at in range(len(words)))


def _words(text: str) -> list[str]:
    """With every negation as "not", so that "isn't" and "is not" end alike."""
    return re.findall(r"[^\W_]+", re.sub(rf"\b{_NEGATION}\b", "not", _plain(text)))


def _plain(text: str) -> str:
    return text.lower().replace("\u2019", "'")
