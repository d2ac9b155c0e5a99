"""The pace of a batch: how long to wait after a rate limit or in an outage, and when to stop.

An outage starts when a model that has answered before fails several runs in a row. During it, runs
start ever more rarely, and it ends with the first run that succeeds. These rules are pure: the
caller passes in the time.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

Trouble = Literal["transient", "misrouted", "refused", "permanent"]
"""What the failure of one run says about the others.

- "transient" may pass with time.
- "misrouted" is a 404 or an HTML page. The address is wrong, unless it has answered before.
- "refused" may concern only this run.
- "permanent" would affect every run, and waiting does not help.
"""

MAX_WAIT = 600.0
"""The default number of seconds to wait for the end of an outage."""
MAX_SINGLE_WAIT = 60.0
"""The longest `Retry-After` that an ordinary retry waits for."""

_MAX_PAUSE = 15.0  # seconds
_FEW_REFUSALS = 8  # that one call may always wait out
_RATE_WINDOW = 20  # attempts, over which the share of refusals is averaged
_FAILURES_FOR_OUTAGE = 3
_FAILURES_TO_STOP = 20  # where waiting is no option
_PROBE_AFTER = 5.0  # seconds without an answer


@dataclass(frozen=True)
class Pace:
    """What a batch has learned about a provider from its attempts and runs so far."""

    max_wait: float = MAX_WAIT
    refused_share: float = 0.0
    """The share of recent attempts that a rate limit refused."""
    has_answered: bool = False
    """Whether any attempt has been answered."""
    answered_at: float | None = None
    """The latest start of a run that ended without trouble."""
    failures: int = 0
    """How many runs started no earlier than that, and have failed since."""
    outage_since: float | None = None
    probed_at: float = 0.0
    must_stop: bool = False
    """Whether further runs would fail too, so that none should start."""

    @property
    def waits_for_outages(self) -> bool:
        """Whether waiting is allowed, and a run has shown that the settings can work."""
        return self.answered_at is not None and self.max_wait > 0

    def after_attempt(self, *, limited: bool) -> Self:
        """Return the pace after an attempt that was answered, or that a rate limit refused."""
        latest = 1.0 if limited else 0.0
        share = self.refused_share + (latest - self.refused_share) / _RATE_WINDOW
        return replace(self, refused_share=share, has_answered=self.has_answered or not limited)

    def rate_wait(self, refusals: int, retry_after: float | None) -> float | None:
        """Return how long one call waits after a rate limit, or `None` if it should give up.

        Each call waits on its own, so that a stray refusal holds up no other. The wait is next to
        nothing while refusals are rare, and seconds when most attempts are refused.

        Args:
            refusals: How often this call has been refused.
            retry_after: The wait that the provider asks for, if it does.
        """
        patience = max(self.max_wait if self.has_answered else 0, MAX_SINGLE_WAIT)
        wait = retry_after
        if wait is None:
            first_wait = 0.01 + 30 * self.refused_share**5
            wait = min(first_wait * 2.0 ** min(refusals - 1, 12), _MAX_PAUSE)
        if refusals <= _FEW_REFUSALS and wait <= patience:
            return wait
        estimated_total = max(wait, _MAX_PAUSE) * refusals
        return wait if estimated_total <= patience else None

    def after_run(self, trouble: Trouble | None, began: float, now: float) -> Self:
        """Return the pace after a run that started at `began` has ended."""
        if trouble is None:
            latest = max(began, self.answered_at or began)
            return replace(self, answered_at=latest, failures=0, outage_since=None)
        if trouble == "permanent" or (trouble == "misrouted" and not self.waits_for_outages):
            return replace(self, must_stop=True)
        failures = self.failures
        if self.answered_at is None or began >= self.answered_at:
            failures += 1
        if trouble == "refused" or not self.waits_for_outages:
            must_stop = self.must_stop or failures >= _FAILURES_TO_STOP
            return replace(self, failures=failures, must_stop=must_stop)
        since = self.outage_since
        if since is None and failures >= _FAILURES_FOR_OUTAGE:
            since = now
        is_too_long = since is not None and now - since >= self.max_wait
        must_stop = self.must_stop or is_too_long
        return replace(self, failures=failures, outage_since=since, must_stop=must_stop)

    def ignores(self, trouble: Trouble | None, *, amid_answers: bool, failed_before: bool) -> bool:
        """Return whether a run's failure says nothing about the model.

        Args:
            trouble: How the run failed.
            amid_answers: Whether it has now failed twice, while others were answered in between.
            failed_before: Whether it failed the last time the command ran. Such a run may be
                waited for, but does not count toward stopping.
        """
        if trouble is None or trouble == "permanent":
            return False
        if amid_answers:
            return True
        is_final = trouble == "transient" and not self.waits_for_outages
        return failed_before and (trouble == "refused" or is_final)

    def run_wait(self, now: float) -> float:
        """Return the seconds to wait before a run starts, which grow as an outage goes on."""
        if self.outage_since is None:
            return 0.0
        return min(max((now - self.outage_since) / 4, 1.0), _MAX_PAUSE)

    def wants_probe(self, now: float) -> bool:
        """Return whether it is time for a probe, a tiny request that cannot itself be at fault.

        Only such a request can tell a few bad rows from an outage.
        """
        since = self.outage_since
        return since is not None and now - max(since, self.probed_at) >= _PROBE_AFTER
