"""Calls a fix: a function from text to text that repairs a draft without a model call."""

from collections.abc import Callable
from typing import Any

from .._machine.events import Failed, Fixed
from .._machine.values import Fault
from .._support.text import clipped, describe_error, redacted
from .parameters import Parameters, name_of


class Fix:
    """A fix function, with the name that traces show for it."""

    def __init__(self, fn: Callable[..., Any], name: str | None = None) -> None:
        if not callable(fn):
            raise TypeError(
                f"A fix is a function from text to text, not {fn!r:.80}. "
                'For words to swap, use fixes.replace({"old": "new"}).'
            )
        self.fn = fn
        self.name = name or name_of(fn)
        self._parameters = Parameters(fn, f"The fix {self.name}", ("text",), ("context",))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fix) and self.fn == other.fn

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Fix({self.name})"


def bind(fix: Fix, text: str, context: Any) -> Callable[[], Any]:
    """Return the fix's call, ready to make."""
    return fix._parameters.bind(text, context=context)


def read(fix: Fix, value: object, error: Exception | None) -> Fixed | Failed:
    """Turn what a fix returned or raised into an event."""
    if isinstance(value, str):
        return Fixed(str(value))
    if error:
        problem = f"raised {describe_error(error)}"
    else:
        problem = f"returned {clipped(redacted(repr(value)), 80)}"
    message = f"The fix {fix.name} {problem}. It must return the draft's new text."
    return Failed(Fault("fix", message))
