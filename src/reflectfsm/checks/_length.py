"""`words` and `characters`."""

import unicodedata
from functools import partial
from typing import Any

from .._support.errors import Misuse
from .._support.keywords import require
from .._text.words import split
from .._user.check import Check
from ._reading import texts_in


def words(*, at_least: int | None = None, at_most: int | None = None) -> Check:
    """The length in words: what white space separates, or in Chinese and Japanese, characters."""
    return _length("words", at_least, at_most)


def characters(*, at_least: int | None = None, at_most: int | None = None) -> Check:
    """The length in characters (Unicode code points, with accents composed), spaces included."""
    return _length("characters", at_least, at_most)


def _length(unit: str, least: int | None, most: int | None) -> Check:
    limits = {name: n for name, n in (("at_least", least), ("at_most", most)) if n is not None}
    for name, limit in limits.items():
        require(name, limit, type(limit) is int and limit >= 0, "a whole number, 0 or more")
    if not limits or (least is not None and most is not None and least > most):
        raise Misuse(f"{unit}() needs at_least=, at_most= or both, with at_least <= at_most.")
    bounds = " and ".join(f"{name.replace('_', ' ')} {n}" for name, n in limits.items())
    name = f"{unit}({', '.join(f'{k}={n}' for k, n in limits.items())})"
    return Check(partial(_fits, unit, least, most), name=name, rule=f"Use {bounds} {unit}.")


def _fits(
    unit: str, least: int | None, most: int | None, text: str, output: Any = None
) -> list[str]:
    units = split if unit == "words" else partial(unicodedata.normalize, "NFC")
    found = sum(len(units(part)) for _, part in texts_in(text, output))
    if most is not None and found > most:
        return [f"Use at most {most} {unit}; {found} is too many."]
    if least is not None and found < least:
        return [f"Use at least {least} {unit}; {found} is too few."]
    return []
