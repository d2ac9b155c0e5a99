"""Type aliases and small functions on values, which every part of the library uses."""

import math
from typing import Any, TypeVar

T = TypeVar("T")
Json = dict[str, Any]
Message = dict[str, Any]
Span = tuple[int, int]

MAX_PROMPT_CHARACTERS = 32_000_000


def evolve(value: T, **changes: Any) -> T:
    """`dataclasses.replace` without its checks, which cost more than all the rest of a step."""
    changed = object.__new__(type(value))
    vars(changed).update(vars(value), **changes)
    return changed


def native(value: Any) -> Any:
    """numpy's `True` or 0.5 as Python's own. Any other value stays as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


def is_number(value: object) -> bool:
    """A finite int or float, and not a bool."""
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def is_fraction(value: Any) -> bool:
    return is_number(value) and bool(0 <= value <= 1)
