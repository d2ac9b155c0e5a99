"""Detects edits that reverse the meaning of a sentence.

For example, removing the forbidden word "just" must not turn "not just us" into "not us".
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from .._support.types import Span

_NEGATION = r"(?:not|no|never|none|nothing|nobody|nowhere|neither|nor|cannot|unable|without|\w+n't)"
# A negation at the end of a text, which therefore applies to the next word.
_NEGATED = re.compile(rf"(?i)\b{_NEGATION}[\s*_]+(?:(?:be|been|really|always)\s+)?\Z")
# A negation and up to six more words of the same clause.
_IN_ITS_CLAUSE = rf"\b{_NEGATION}(?:[\s*_]+(?!(?:and|but|so|then)\b)[\w'-]+){{0,6}}[\s*_]+"
# Words that limit a negation: "not only A" still affirms A.
_LIMIT = r"(?:just|only|merely|simply|solely|purely|exclusively|alone|always|necessarily)\b"


def is_reversal(text: str, passage: Span, faults: Sequence[Span], new: str) -> bool:
    """Return whether replacing a passage with `new` changes what it denies.

    `faults` are the spans of the words that the replacement is meant to avoid.
    """
    start, end = passage
    old = text[start:end]
    if count_negations(old) != count_negations(new) or _loses_its_limit(old, new):
        return True
    return any(
        _negation_moves_on(text[start:fault_start], text[fault_end:end], new)
        for fault_start, fault_end in faults
    )


def drops_what_is_denied(old: str, new: str) -> bool:
    """Return whether an edit drops the word that a negation applied to.

    Unlike `is_reversal`, this does not need to know which words the edit was meant to avoid.
    """
    if _loses_its_limit(old, new):
        return True
    before = _words(old)
    new_pairs = set(pairwise(_words(new))) - set(pairwise(before))
    return any(
        word == "not" and (word, next_but_one) in new_pairs
        for word, next_but_one in zip(before, before[2:], strict=False)
    )


def is_denied(before: str, word: str) -> bool:
    """Return whether a negation in the text `before` applies to `word`.

    A negation applies to the next word, and to a word such as "just" anywhere in its clause.
    """
    before = _normalize(before[-120:])
    is_limit = re.fullmatch(_LIMIT, word.lower()) and re.search(rf"{_IN_ITS_CLAUSE}\Z", before)
    return bool(is_limit or _NEGATED.search(before))


def count_negations(text: str) -> int:
    """Return the number of negating words in the text."""
    return len(re.findall(rf"\b{_NEGATION}\b", _normalize(text)))


def _loses_its_limit(old: str, new: str) -> bool:
    """Return whether a limited denial, such as "not just for tests", became an outright one."""
    was_limited = re.search(_IN_ITS_CLAUSE + _LIMIT, _normalize(old))
    is_limited = re.search(_IN_ITS_CLAUSE + _LIMIT, _normalize(new))
    return bool(was_limited and not is_limited and count_negations(new))


def _negation_moves_on(before: str, after: str, new: str) -> bool:
    """Return whether a negation of the avoided word now applies to the word that followed it."""
    if not is_denied(before, ""):
        return False
    # An empty string stands for the end of the text.
    next_word = next(iter(_words(after)), "")
    neighbours = [*_words(before)[-1:], next_word]
    words = [*_words(new), ""]
    return any(words[index : index + 2] == neighbours for index in range(len(words)))


def _words(text: str) -> list[str]:
    """Return the words with every negation as "not", so that "isn't" and "is not" end alike."""
    return re.findall(r"[^\W_]+", re.sub(rf"\b{_NEGATION}\b", "not", _normalize(text)))


def _normalize(text: str) -> str:
    return text.lower().replace("\u2019", "'")
