"""What the `key` of an `Agreement` returned or raised, as an event."""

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
    return Parameters(key, "The key", ("text",), ("context", "output"))


def read(answer: object, error: Exception | None) -> Keyed | Failed:
    """As with a check, a `ValueError` is about the draft, and any other error about the code."""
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
    """Any other object's text may leave out what sets it apart."""
    if isinstance(value, Decimal | Fraction | time):
        return value_as_text(value) if isinstance(value, Decimal) else str(value)
    if isinstance(value, Enum):
        return value.value
    is_record = is_dataclass(value) or hasattr(value, "model_dump")
    if is_record or isinstance(value, date | set | frozenset):
        return json_default(value)
    if native(value) is value:
        raise TypeError(f"a {type(value).__name__}, which cannot be compared")
    return native(value)
