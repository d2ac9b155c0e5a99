"""Type aliases and small functions on values, which every part of the library uses."""

import math
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
Message = dict[str, Any]
Span = tuple[int, int]

MAX_PROMPT_CHARACTERS = 32_000_000


def evolve(value: T, **changes: Any) -> T:
    """Return a copy of an object with some attributes changed.

    This is `dataclasses.replace` without its checks, which would cost more than all the rest of a
    step of the machine.
    """
    changed = object.__new__(type(value))
    vars(changed).update(vars(value), **changes)
    return changed


def native(value: Any) -> Any:
    """Return a numpy scalar as the matching Python value, and any other value unchanged."""
    return value.item() if getattr(value, "shape", None) == () else value


def is_number(value: object) -> bool:
    """Return whether the value is an int or a finite float. A bool is neither."""
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def is_fraction(value: Any) -> bool:
    """Return whether the value is a number from 0 to 1."""
    return is_number(value) and bool(0 <= value <= 1)
