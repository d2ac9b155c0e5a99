"""The words that carry a text's meaning, each cut to a stem that its other forms share."""

import re

_WORD = re.compile(r"[\u2e80-\ud7af]|\d+(?:[.,]\d+)*|[^\W\d_\u2e80-\ud7af]+")
_FUNCTION_WORD = re.compile(
    "a|about|after|all|also|an|and|any|are|as|at|be|been|being|but|by|can|could|did|do|does|for"
    "|from|had|has|have|he|her|him|his|how|i|if|in|include|includes|including|into|is|it|its|may"
    "|might|more|of|on|or|other|our|s|she|should|so|some|such|t|than|that|the|their|them|then"
    "|there|these|they|this|those|to|was|we|were|what|when|where|which|while|who|will|with|would"
    "|you|your"
)
_CONNECTING_WORD = re.compile(
    "since|until|before|during|because|each|per|only|now|today|plus|versus|vs|out|over|under|not"
    "|am|pm|uhr|uur|und|oder|ist|sind|bis|von|et|ou|est|sont|y|o|es|e|en|is|zijn"
)
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|e?s|e|ly)$")
_LETTERS = 6


def is_function_word(word: str) -> bool:
    """Whether it is a word such as "of" or "and", which a number cannot be counting."""
    return any(words.fullmatch(word.casefold()) for words in (_FUNCTION_WORD, _CONNECTING_WORD))


def stems(text: str) -> frozenset[str]:
    words = (word for word in _WORD.findall(text.casefold()) if not _FUNCTION_WORD.fullmatch(word))
    return frozenset(
        word.replace(",", "") if word[0].isdigit() else _ENDING.sub("", word)[:_LETTERS]
        for word in words
    )
