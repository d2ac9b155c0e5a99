"""Applies a batch's `Pace`, with a clock, a lock, and a message to the user when it waits."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from ..._models.faults import AFFECTS_EVERY_RUN, TRANSIENT, advice
from ..._support.errors import ModelError
from ...machine import Fault
from .pace import MAX_SINGLE_WAIT, Pace, Trouble
from .retries import Retries, jittered

_MIN_REPORTED_WAIT = 10  # seconds
_log_warning = logging.getLogger("reflectfsm").warning

TROUBLES: dict[str, Trouble] = {
    **dict.fromkeys(AFFECTS_EVERY_RUN, "permanent"),
    **dict.fromkeys(TRANSIENT, "transient"),
    **dict.fromkeys(("unknown_model", "format"), "misrouted"),
    "forbidden": "refused",
}
"""The kinds of fault that may affect other runs too, and how."""


class OutagePolicy(Retries):
    """A `RetryPolicy` that many runs share. It waits out rate limits, and detects outages.

    Args:
        max_retries: How often a call is tried again, not counting rate limits.
        max_wait: How many seconds to wait for the end of an outage or a rate limit.
        clock: The source of the time, in seconds.
    """

    def __init__(
        self, max_retries: int, max_wait: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        super().__init__(max_retries)
        self.pace = Pace(max_wait)
        self.report: Callable[[str], object] = _log_warning
        """Receives the messages about waiting."""
        self.fatal: Fault | None = None
        """The fault that stopped the batch, once one has."""
        self._clock = clock
        self._lock = threading.Lock()
        self._quiet_until = 0.0  # so that many waiting calls make one message
        self._answered_at_first_failure: dict[str, float | None] = {}  # by run id
        self._failed_before: set[str] = set()
        self._failed_since_answer: set[str] = set()
        self._to_retry: set[str] = set()

    def succeeded(self) -> None:
        """Record that an attempt was answered."""
        with self._lock:
            self.pace = self.pace.after_attempt(limited=False)

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        """Return the wait after a rate limit or a long `Retry-After`, which uses up no retry."""
        asks_for_long_wait = error.kind in TRANSIENT and (error.retry_after or 0) > MAX_SINGLE_WAIT
        if error.kind != "rate_limit" and not asks_for_long_wait:
            return None
        with self._lock:
            self.pace = self.pace.after_attempt(limited=True)
            wait = self.pace.rate_wait(refusals, error.retry_after)
            now = self._clock()
            if wait and wait >= _MIN_REPORTED_WAIT and now >= self._quiet_until:
                self._quiet_until = now + wait
                self.report(f"The model is busy. Waiting {wait:.0f} s, as it asks.")
        if wait is None or error.retry_after is not None:
            return wait
        return jittered(wait)

    def run_wait(self) -> float:
        """Return the seconds to wait before a run starts."""
        return self.pace.run_wait(self._clock())

    def claim_probe(self) -> bool:
        """Return whether a probe is due. If so, the caller must make it, since no other will."""
        with self._lock:
            now = self._clock()
            is_due = self.pace.wants_probe(now)
            if is_due:
                self.pace = replace(self.pace, probed_at=now)
        return is_due

    def record_earlier_failure(self, run_id: str) -> None:
        """Record that a run failed the last time the command ran, so that it stops no batch."""
        self._failed_before.add(run_id)

    def record_run(self, run_id: str, fault: Fault | None, began: float) -> None:
        """Record how a run ended, and report the start or the end of an outage."""
        trouble = TROUBLES.get(fault.kind) if fault else None
        with self._lock:
            before = self.pace
            amid_answers = False
            if trouble:
                first = self._answered_at_first_failure.setdefault(run_id, before.answered_at)
                amid_answers = first != before.answered_at
            failed_before = run_id in self._failed_before
            if before.ignores(trouble, amid_answers=amid_answers, failed_before=failed_before):
                return
            after = before.after_run(trouble, began, self._clock())
            self.pace = after
            if trouble:
                self._failed_since_answer.add(run_id)
            else:
                self._failed_since_answer.clear()
            if after.must_stop:
                self.fatal = self.fatal or fault
            elif after.outage_since is not None or trouble == "misrouted":
                self._to_retry |= self._failed_since_answer
                self._failed_since_answer.clear()
        if fault and before.outage_since is None and after.outage_since is not None:
            # The provider's words may quote a prompt, so they are kept out of the log.
            is_logged = self.report is _log_warning
            cause = advice(fault.kind, fault.message) if is_logged else fault.message
            self.report(f"{cause} Waiting for it, for up to {after.max_wait:g} s.")
        elif before.outage_since is not None and after.outage_since is None:
            self.report("The model answers again.")

    def take_retries(self) -> set[str]:
        """Return the ids of the runs that an outage has cut short since the last call."""
        with self._lock:
            run_ids = self._to_retry
            self._to_retry = set()
        return run_ids


class ImpatientRetries(OutagePolicy):
    """A policy for a client that is waiting. If the waits add up to `max_wait`, the call fails."""

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        """Return the wait after a rate limit, unless the call would wait too long in all."""
        wait = super().free_wait(error, refusals)
        return wait if wait is not None and wait * refusals < self.pace.max_wait else None

    def wait(self, error: ModelError, failures: int) -> float | None:
        """Return the wait before an ordinary retry, which a rate limit does not get."""
        is_long = error.kind == "rate_limit" or (error.retry_after or 0) > self.pace.max_wait
        return None if is_long else super().wait(error, failures)
