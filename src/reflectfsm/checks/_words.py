"""The check `words`."""

from .._text.words import split
from .._user.check import Check
from ._length import length_check


def words(*, at_least: int | None = None, at_most: int | None = None) -> Check:
    """Return a check that limits the number of words.

    White space separates words. In Chinese and Japanese, each character counts as one.

    Args:
        at_least: The minimum number of words, or None for no minimum.
        at_most: The maximum number of words, or None for no maximum.

    Raises:
        ValueError: If neither limit is given, or `at_least` is above `at_most`.
    """
    return length_check("words", _count_words, at_least, at_most)


def _count_words(text: str) -> int:
    return len(split(text))
