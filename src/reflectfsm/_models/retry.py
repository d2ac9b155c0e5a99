"""The one retry layer: whether to try again, and after how long."""

import random

from .._core.pace import LONGEST_SINGLE_WAIT
from .._support.errors import ModelError
from .faults import TRANSIENT

_FIRST_WAIT, _LONGEST_BACKOFF = 0.5, 8.0
_jitter = random.SystemRandom().uniform


def jittered(seconds: float) -> float:
    return seconds * _jitter(0.5, 1)


class Retries:
    """Each call on its own: exponential back-off with jitter, or the wait that was asked for."""

    def __init__(self, max_retries: int) -> None:
        self.max_retries = max_retries

    def succeeded(self) -> None:
        """An attempt was answered."""

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        """Seconds to wait after a failure that costs the call no retry, if this is one."""
        return None

    def wait(self, error: ModelError, failures: int) -> float | None:
        """Seconds to wait after the call's latest failure, or `None` to give up."""
        too_long = (error.retry_after or 0) > LONGEST_SINGLE_WAIT
        if error.kind not in TRANSIENT or too_long or failures > self.max_retries:
            return None
        if error.retry_after is not None:
            return error.retry_after + _jitter(0, 0.1)
        return jittered(min(_FIRST_WAIT * 2.0 ** min(failures - 1, 10), _LONGEST_BACKOFF))
