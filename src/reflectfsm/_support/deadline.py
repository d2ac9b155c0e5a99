"""Limits the time that one attempt at a model call may take."""

import math
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

# The deadline for socket reads, which happen too deep inside other libraries to be passed one.
current_deadline: "ContextVar[Deadline | None]" = ContextVar("reflectfsm_deadline", default=None)


class Deadline:
    """A limit of `seconds` of the model's own time, and never later than `until`.

    `until` is a time on the monotonic clock.
    """

    def __init__(self, seconds: float, until: float = math.inf) -> None:
        now = time.monotonic()
        self.seconds = min(seconds, until - now)
        self._ends = now + seconds
        self._until = until
        self._reading: socket.socket | None = None

    def left(self) -> float:
        """Return the seconds that are left, which are negative once the deadline has passed."""
        return min(self._ends, self._until) - time.monotonic()

    def left_or_raise(self) -> float:
        """Return the seconds that are left, or raise `TimeoutError` if there are none."""
        left = self.left()
        if left <= 0:
            raise TimeoutError
        return left

    @contextmanager
    def reading(self, connection: socket.socket) -> Iterator[float]:
        """Yield the seconds left for one read from the socket, which `abort` can interrupt."""
        self._reading = connection
        try:
            yield self.left_or_raise()
        finally:
            self._reading = None

    def abort(self) -> None:
        """Expire the deadline now and interrupt any read. Another thread calls this."""
        self._until = -math.inf
        if connection := self._reading:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the clock while the caller handles a piece of a stream."""
        began = time.monotonic()
        yield
        self._ends += time.monotonic() - began

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Make this the `current_deadline` inside the block."""
        token = current_deadline.set(self)
        try:
            yield
        finally:
            current_deadline.reset(token)
