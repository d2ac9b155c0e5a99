"""The library's own exceptions. A wrong argument raises `ValueError` or `TypeError`."""

from typing import Any


class ReflectionError(Exception):
    """A run failed. This is the base class of the library's errors.

    Attributes:
        result: The run's `Result`, with the drafts so far and the trace. It is `None` if the error
            did not come from a run.
    """

    result: Any = None


class ModelError(ReflectionError):
    """A model could not be reached, or gave no usable reply.

    Args:
        message: What went wrong, in the provider's words if there are any.
        kind: The kind of failure. The kinds `rate_limit`, `server`, `network` and `timeout` are
            retried. docs/models.md lists the others.
        retry_after: The seconds to wait before a retry, if the provider asked for a wait.
    """

    def __init__(
        self, message: str, *, kind: str = "other", retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


class TraceError(ReflectionError, ValueError):
    """A trace cannot be read, replayed or resumed."""


class Misuse(ValueError):
    """This library was called with a wrong argument.

    When a check raises any other `ValueError`, its message becomes the reason why the draft failed.
    This one is never treated that way, because it is not about the draft.
    """
