"""Applies a batch's `Pace`: with the clock, a lock, and a word to the user when it waits."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from ..._machine.values import Fault
from ..._models.faults import AFFECTS_EVERY_RUN, TRANSIENT
from ..._support.errors import ModelError
from .pace import LONGEST_SINGLE_WAIT, Pace, Trouble
from .retries import Retries, jittered

_WORTH_A_WORD = 10  # seconds
TROUBLES: dict[str, Trouble] = {
    **dict.fromkeys(AFFECTS_EVERY_RUN, "lasting"),
    **dict.fromkeys(TRANSIENT, "passing"),
    **dict.fromkeys(("unknown_model", "format"), "misrouted"),
    "forbidden": "refused",
}


class OutagePolicy(Retries):
    def __init__(
        self, max_retries: int, max_wait: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(max_retries)
        self.pace, self._clock, self._lock = Pace(max_wait), clock, threading.Lock()
        self.tell: Callable[[str], object] = logging.getLogger("reflectfsm").warning
        self.fatal: Fault | None = None
        self._quiet_until = 0.0
        self._failed: dict[str, float | None] = {}  # by run: `answered_at` when it first failed
        self._doubtful: set[str] = set()
        self._suspects: set[str] = set()
        self._again: set[str] = set()

    def succeeded(self) -> None:
        with self._lock:
            self.pace = self.pace.after_attempt(limited=False)

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        asks_for_long = error.kind in TRANSIENT and (error.retry_after or 0) > LONGEST_SINGLE_WAIT
        if error.kind != "rate_limit" and not asks_for_long:
            return None
        with self._lock:
            self.pace = self.pace.after_attempt(limited=True)
            wait, now = self.pace.rate_wait(refusals, error.retry_after), self._clock()
            if wait and wait >= _WORTH_A_WORD and now >= self._quiet_until:
                self._quiet_until = now + wait
                self.tell(f"The model is busy. Waiting {wait:.0f} s, as it asks.")
        return wait if wait is None or error.retry_after is not None else jittered(wait)

    def run_wait(self) -> float:
        return self.pace.run_wait(self._clock())

    def takes_probe(self) -> bool:
        """Whether a probe is due. If so, it is the caller's to make."""
        with self._lock:
            if is_due := self.pace.wants_probe(now := self._clock()):
                self.pace = replace(self.pace, probed_at=now)
        return is_due

    def failed_before(self, run_id: str) -> None:
        """In an earlier go. Such a row may fail for reasons of its own, and must stop no batch."""
        self._doubtful.add(run_id)

    def ended(self, run_id: str, fault: Fault | None, began: float) -> None:
        trouble = TROUBLES.get(fault.kind) if fault else None
        with self._lock:
            before, answered_at = self.pace, self.pace.answered_at
            again = bool(trouble) and self._failed.setdefault(run_id, answered_at) != answered_at
            if before.passes_over(trouble, amid_answers=again, doubtful=run_id in self._doubtful):
                return
            self.pace = pace = before.after_run(trouble, began, self._clock())
            self._suspects = self._suspects | {run_id} if trouble else set()
            if pace.is_hopeless:
                self.fatal = self.fatal or fault
            elif pace.silent_since is not None or trouble == "misrouted":
                self._again |= self._suspects
                self._suspects = set()
        if fault and before.silent_since is None and pace.silent_since is not None:
            self.tell(f"{fault.message} Waiting for it, for up to {pace.max_wait:g} s.")
        elif before.silent_since is not None and pace.silent_since is None:
            self.tell("The model answers again.")

    def again(self) -> set[str]:
        """The runs that an outage cut short since this was last asked, and that get another go."""
        with self._lock:
            runs, self._again = self._again, set()
        return runs


class Impatient(OutagePolicy):
    """For a caller who is waiting. A wait of over `max_wait` in all is passed on, not sat out."""

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        wait = super().free_wait(error, refusals)
        return wait if wait is not None and wait * refusals < self.pace.max_wait else None

    def wait(self, error: ModelError, failures: int) -> float | None:
        is_long = error.kind == "rate_limit" or (error.retry_after or 0) > self.pace.max_wait
        return None if is_long else super().wait(error, failures)
