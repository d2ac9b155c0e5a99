"""Removes the capital letters of an answer where they cannot change its meaning.

Case tells "Co" from "CO", "mW" from "MW" and "US" from "us". So this module lists where case is
only a matter of style, and keeps it everywhere else.
"""

import re

_LETTERS = re.compile(r"[^\W\d_]+")
# A word of prose with any punctuation around it, unlike a path, a formula or an id.
_PROSE = re.compile(r"""[("']*[^\W\d_]+(?:[-'][^\W\d_]+)*[)"',.;:!?]*""")
# Two or more parts with a capital each, as in "PayPal".
_COMPOUND_NAME = re.compile(r"(?:[A-Z][a-z]+)*?[A-Z][a-z]{2,}+(?:[A-Z][a-z]+)*+")
_SHORT_WORDS = frozenset({"yes", "Yes", "YES", "no", "No", "ok", "Ok", "OK"})
# These may begin a phrase. Alone, some of them are chemical symbols.
_SHORT_WORDS_IN_PHRASES = frozenset({"An", "At", "By", "In", "It", "Of", "On", "To"})
_LONGEST_ABBREVIATION = 3
_LONGEST_UNIT_SYMBOL = 4
_LONGEST_WORD = 50


def without_stylistic_case(answer: str, *, follows_number: bool = False) -> str:
    """Return the answer with its ordinary words in lower case: "The US Navy" is "the US navy"."""
    words = answer.split(" ")
    result = []
    for word in words:
        is_unit = follows_number and len(word.rstrip(",.;:)")) <= _LONGEST_UNIT_SYMBOL
        if len(words) > 1 and word in _SHORT_WORDS_IN_PHRASES and not is_unit:
            result.append(word.lower())
        elif _PROSE.fullmatch(word) and not is_unit:
            result.append(_LETTERS.sub(_lowered_if_ordinary, word))
        else:
            result.append(word)
        follows_number = word[-1:].isdigit()
    return " ".join(result)


def _lowered_if_ordinary(letters: re.Match[str]) -> str:
    word = letters[0]
    return word.lower() if _is_ordinary(word) else word


def _is_ordinary(word: str) -> bool:
    """Return whether a word is capitalized as prose is, and too long to be a symbol."""
    if word in _SHORT_WORDS:
        return True
    if word.isupper():
        return len(word) > _LONGEST_ABBREVIATION
    if word.istitle():
        return len(word) >= _LONGEST_ABBREVIATION
    return len(word) <= _LONGEST_WORD and bool(_COMPOUND_NAME.fullmatch(word))
