"""The check `characters`."""

import unicodedata

from .._user.check import Check
from ._length import length_check


def characters(*, at_least: int | None = None, at_most: int | None = None) -> Check:
    """Return a check that limits the number of characters, including spaces.

    It counts Unicode code points, after joining each accent to its letter.

    Args:
        at_least: The minimum number of characters, or None for no minimum.
        at_most: The maximum number of characters, or None for no maximum.

    Raises:
        ValueError: If neither limit is given, or `at_least` is above `at_most`.
    """
    return length_check("characters", _count_characters, at_least, at_most)


def _count_characters(text: str) -> int:
    return len(unicodedata.normalize("NFC", text))
