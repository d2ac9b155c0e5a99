"""The time that one attempt at a model call may take."""

import math
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

current_deadline: "ContextVar[Deadline | None]" = ContextVar("reflectfsm_deadline", default=None)
"""For socket reads, which lie too deep in other libraries to be handed one."""


class Deadline:
    """`seconds` of the model's own time, and never past `until` on the monotonic clock."""

    def __init__(self, seconds: float, until: float = math.inf) -> None:
        now = time.monotonic()
        self.seconds, self._ends, self._until = min(seconds, until - now), now + seconds, until
        self._reading: socket.socket | None = None

    def left(self) -> float:
        return min(self._ends, self._until) - time.monotonic()

    def left_or_raise(self) -> float:
        if (left := self.left()) <= 0:
            raise TimeoutError
        return left

    @contextmanager
    def reading(self, connection: socket.socket) -> Iterator[float]:
        """Gives the time that is left for one read, which `abort` can end."""
        self._reading = connection
        try:
            yield self.left_or_raise()
        finally:
            self._reading = None

    def abort(self) -> None:
        """From another thread."""
        self._until = -math.inf
        if connection := self._reading:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """While the caller reads a piece of the stream, which is not the model's time."""
        began = time.monotonic()
        yield
        self._ends += time.monotonic() - began

    @contextmanager
    def enforced(self) -> Iterator[None]:
        token = current_deadline.set(self)
        try:
            yield
        finally:
            current_deadline.reset(token)
