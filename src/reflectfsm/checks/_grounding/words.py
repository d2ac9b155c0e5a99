"""Reduces a text to the stems of the words that carry its meaning."""

import re
from functools import lru_cache

from ..._text.numbers import NUMBER

# One Chinese, Japanese or Korean character, a number, or a run of other letters.
_WORD = re.compile(rf"[\u2e80-\ud7af]|{NUMBER}|[^\W\d_\u2e80-\ud7af]+")
_FUNCTION_WORD = re.compile(
    "a|about|after|all|also|an|and|any|are|as|at|be|been|being|but|by|can|could|did|do|does|for"
    "|from|had|has|have|he|her|him|his|how|i|if|in|include|includes|including|into|is|it|its|may"
    "|might|more|of|on|or|other|our|s|she|should|so|some|such|t|than|that|the|their|them|then"
    "|there|these|they|this|those|to|was|we|were|what|when|where|which|while|who|will|with|would"
    "|you|your"
)
_CONNECTING_WORD = re.compile(
    "since|until|before|during|because|each|per|only|now|today|plus|versus|vs|out|over|under|not|must"
    "|am|pm|uhr|uur|und|oder|ist|sind|bis|von|et|ou|est|sont|y|o|es|e|en|is|zijn"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|e?s|e|ly)$")
_MAX_STEM_LENGTH = 6


@lru_cache(maxsize=4096)
def is_function_word(word: str) -> bool:
    """Return whether it is a word such as "of" or "and", which a number cannot be counting."""
    return any(words.fullmatch(word.casefold()) for words in (_FUNCTION_WORD, _CONNECTING_WORD))


def stems(text: str) -> frozenset[str]:
    """Return the stems of a text's words, so that "return" and "returned" are the same."""
    words = _WORD.findall(text.casefold())
    return frozenset(_stem(word) for word in words if not _FUNCTION_WORD.fullmatch(word))


def _stem(word: str) -> str:
    if word[0].isdigit():
        return word.replace(",", "")
    return _ENDING.sub("", word)[:_MAX_STEM_LENGTH]
