"""Calls a key function, which extracts the answer from a draft so that drafts can be compared."""

from collections.abc import Callable
from dataclasses import is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from typing import Any

from .._machine.events import Failed, Keyed
from .._machine.values import Fault
from .._support.errors import Misuse
from .._support.plain import json_default, plain
from .._support.text import describe_error
from .._support.types import native
from .._text.ballot import value_as_text
from .parameters import Parameters


def key_parameters(key: Callable[..., Any]) -> Parameters:
    """Return how to call a key function, or raise `TypeError` if its signature does not fit."""
    return Parameters(key, "The key", ("text",), ("context", "output"))


def read(answer: object, error: Exception | None) -> Keyed | Failed:
    """Turn what a key function returned or raised into an event.

    As with a check, a `ValueError` is the draft's fault, and any other error is the code's.
    """
    if error is None:
        try:
            return Keyed("" if answer is None else value_as_text(plain(answer, _as_data)).strip())
        except TypeError as unfit:
            return Failed(Fault("key", f"The key returned {unfit}. Return the answer, or None."))
    if isinstance(error, ValueError) and not isinstance(error, Misuse):
        return Keyed("")
    return Failed(
        Fault("key", f"The key raised {describe_error(error)}. For no vote, return None.")
    )


def _as_data(value: Any) -> Any:
    """Return a value as plain data. Unknown objects are refused, since `str()` may omit details."""
    if isinstance(value, Decimal):
        return value_as_text(value)
    if isinstance(value, Fraction | time):
        return str(value)
    if isinstance(value, Enum):
        return value.value
    is_record = is_dataclass(value) or hasattr(value, "model_dump")
    if is_record or isinstance(value, date | set | frozenset):
        return json_default(value)
    if native(value) is value:
        raise TypeError(f"a {type(value).__name__}, which cannot be compared")
    return native(value)
