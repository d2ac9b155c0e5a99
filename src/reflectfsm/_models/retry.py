"""The one retry layer: whether to try again, and after how long."""

import random
import threading
import time

from .._support.errors import ModelError
from .faults import TRANSIENT

LONGEST_WAIT = 60.0
_FIRST_WAIT, _LONGEST_BACKOFF = 0.5, 8.0
_jitter = random.SystemRandom().uniform


def _backoff(failures: int) -> float:
    return min(_FIRST_WAIT * 2.0 ** min(failures - 1, 10), _LONGEST_BACKOFF) * _jitter(0.5, 1)


def _worth_retrying(error: ModelError) -> bool:
    return error.kind in TRANSIENT and (error.retry_after or 0) <= LONGEST_WAIT


class Retries:
    """Each call on its own: exponential back-off with jitter, or the wait that was asked for."""

    def __init__(self, max_retries: int) -> None:
        self.max_retries = max_retries

    def turn(self) -> float:
        """Take a turn for one attempt, and return the seconds until it comes."""
        return 0.0

    def paused(self) -> bool:
        """Whether a pause has begun meanwhile, so that the turn must be taken again."""
        return False

    def succeeded(self) -> None:
        """An attempt was answered."""

    def shared_wait(self, error: ModelError, sent: float) -> bool:
        """Whether `turn` takes care of this failure, so that it costs the call no retry."""
        return False

    def wait(self, error: ModelError, failures: int) -> float | None:
        """Seconds to wait after the call's latest failure, or `None` to give up."""
        if not _worth_retrying(error) or failures > self.max_retries:
            return None
        if error.retry_after is not None:
            return error.retry_after + _jitter(0, 0.1)
        return _backoff(failures)


class SharedPace(Retries):
    """For a batch: a 429 pauses every call and spaces them out, and each success closes the gap."""

    PATIENCE = 8
    """Pauses in a row, with no success between them, before calls start to fail."""

    def __init__(self, max_retries: int) -> None:
        super().__init__(max_retries)
        self._lock = threading.Lock()
        self._gap = self._next = self._paused_until = 0.0
        self._pauses = 0

    def turn(self) -> float:
        with self._lock:
            now = time.monotonic()
            at = max(now, self._next)
            self._next = at + self._gap
            return at - now

    def paused(self) -> bool:
        return time.monotonic() < self._paused_until

    def succeeded(self) -> None:
        with self._lock:
            self._pauses = 0
            self._gap *= 0.97

    def shared_wait(self, error: ModelError, sent: float) -> bool:
        if error.kind != "rate_limit" or not _worth_retrying(error):
            return False
        with self._lock:
            now = time.monotonic()
            if sent >= self._paused_until:  # else it was on its way already, and is no news
                self._pauses += 1
                self._gap = min(max(self._gap * 1.5, 0.01), _LONGEST_BACKOFF)
                asked = error.retry_after
                self._paused_until = now + (_backoff(self._pauses) if asked is None else asked)
            self._paused_until = max(self._paused_until, now + (error.retry_after or 0))
            self._next = max(self._next, self._paused_until)
            return self._pauses <= self.PATIENCE
