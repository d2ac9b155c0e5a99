"""The one retry layer: whether to try again, and after how long."""

import random

from ..._models.faults import TRANSIENT
from ..._support.errors import ModelError
from .pace import LONGEST_SINGLE_WAIT

_FIRST_WAIT, _LONGEST_BACKOFF = 0.5, 8.0
_jitter = random.SystemRandom().uniform


def jittered(seconds: float) -> float:
    return seconds * _jitter(0.5, 1)


class Retries:
    """Each call on its own: exponential back-off with jitter, or the wait that was asked for."""

    def __init__(self, max_retries: int) -> None:
        self.max_retries = max_retries

    def succeeded(self) -> None:
        pass

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        return None

    def wait(self, error: ModelError, failures: int) -> float | None:
        too_long = (error.retry_after or 0) > LONGEST_SINGLE_WAIT
        if error.kind not in TRANSIENT or too_long or failures > self.max_retries:
            return None
        if error.retry_after is not None:
            return error.retry_after + _jitter(0, 0.1)
        return jittered(min(_FIRST_WAIT * 2.0 ** min(failures - 1, 10), _LONGEST_BACKOFF))
