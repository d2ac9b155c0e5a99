"""The only retry layer: whether a failed model call is tried again, and after how long."""

import random

from ..._models.faults import TRANSIENT
from ..._support.errors import ModelError
from .pace import MAX_SINGLE_WAIT

_FIRST_WAIT = 0.5  # seconds
_MAX_BACKOFF = 8.0  # seconds
_jitter = random.SystemRandom().uniform


def jittered(seconds: float) -> float:
    """Return between half and all of a wait, so that calls do not all return at once."""
    return seconds * _jitter(0.5, 1)


class Retries:
    """A `RetryPolicy` that treats each call on its own.

    It waits as long as the provider asks, or else backs off exponentially with jitter.
    """

    def __init__(self, max_retries: int) -> None:
        self.max_retries = max_retries

    def succeeded(self) -> None:
        """Do nothing, since this policy keeps no state between calls."""

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        """Return `None`, since every failure counts as one of the call's retries."""
        return None

    def wait(self, error: ModelError, failures: int) -> float | None:
        """Return the seconds to wait before the next attempt, or `None` to give up."""
        is_too_long = (error.retry_after or 0) > MAX_SINGLE_WAIT
        if error.kind not in TRANSIENT or is_too_long or failures > self.max_retries:
            return None
        if error.retry_after is not None:
            return error.retry_after + _jitter(0, 0.1)
        return jittered(min(_FIRST_WAIT * 2.0 ** min(failures - 1, 10), _MAX_BACKOFF))
