"""The exceptions that the library raises, apart from `ValueError` and `TypeError` for misuse."""

from typing import Any


class ReflectionError(Exception):
    """A run failed. `result` is its `Result`, with the drafts so far and the trace."""

    result: Any = None


class ModelError(ReflectionError):
    """A model could not be reached, or gave no usable reply.

    The kinds `rate_limit`, `server`, `network` and `timeout` are retried, after `retry_after`
    seconds if that is given. docs/models.md lists the others.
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
    """A wrong argument to this library. Unlike another `ValueError`, it is no check's reason."""
