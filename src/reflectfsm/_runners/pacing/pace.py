"""A batch's pace: how long to wait after a rate limit or in an outage, and when to stop.

It is told the time, and keeps none.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

Trouble = Literal["passing", "misrouted", "refused", "lasting"]
"""`misrouted` is a 404 or a page of HTML: a wrong address, unless that address has been answering.
`refused` may be about one row. `lasting` would hit every row, and no wait mends it."""

MAX_WAIT = 600.0
LONGEST_SINGLE_WAIT = 60.0
_LONGEST_PAUSE = 15.0
_FEW_REFUSALS = 8
_OUTAGE = 3  # runs that failed, with no answer to any that began after them
_HOPELESS = 20
_PROBE_AFTER = 5.0  # seconds of silence


@dataclass(frozen=True)
class Pace:
    max_wait: float = MAX_WAIT
    refused: float = 0.0
    """The share of recent attempts that a rate limit refused."""
    has_answered: bool = False
    answered_at: float | None = None
    """When the latest run to end without trouble began."""
    failures: int = 0
    """Runs that began no earlier, and have failed since."""
    silent_since: float | None = None
    probed_at: float = 0.0
    is_hopeless: bool = False

    def after_attempt(self, *, limited: bool) -> Self:
        refused = self.refused + (limited - self.refused) / 20
        return replace(self, refused=refused, has_answered=self.has_answered or not limited)

    def rate_wait(self, refusals: int, asked: float | None) -> float | None:
        """For one call, so that a stray refusal holds up no other. `None` is to give up.

        It is next to nothing while refusals are rare, and seconds when most attempts meet one.
        """
        outages = max(self.max_wait if self.has_answered else 0, LONGEST_SINGLE_WAIT)
        own = min((0.01 + 30 * self.refused**5) * 2.0 ** min(refusals - 1, 12), _LONGEST_PAUSE)
        wait = own if asked is None else asked
        is_early = refusals <= _FEW_REFUSALS and wait <= outages
        return wait if is_early or max(wait, _LONGEST_PAUSE) * refusals <= outages else None

    def after_run(self, trouble: Trouble | None, began: float, now: float) -> Self:
        if trouble is None:
            latest = max(began, self.answered_at or began)
            return replace(self, answered_at=latest, failures=0, silent_since=None)
        if trouble == "lasting" or (trouble == "misrouted" and not self.is_patient):
            return replace(self, is_hopeless=True)
        failures = self.failures + (self.answered_at is None or began >= self.answered_at)
        if not self.is_patient or trouble == "refused":
            return replace(
                self, failures=failures, is_hopeless=self.is_hopeless or failures >= _HOPELESS
            )
        since = now if self.silent_since is None and failures >= _OUTAGE else self.silent_since
        too_long = since is not None and now - since >= self.max_wait
        return replace(
            self, failures=failures, silent_since=since, is_hopeless=self.is_hopeless or too_long
        )

    def passes_over(self, trouble: Trouble | None, *, amid_answers: bool, doubtful: bool) -> bool:
        """Whether a run's failure says nothing of the model.

        So it is if the run has failed twice with answers in between. One that failed in an earlier
        go may be waited for, but does not count toward stopping.
        """
        would_stop = trouble == "refused" or (trouble == "passing" and not self.is_patient)
        return trouble not in (None, "lasting") and (amid_answers or (doubtful and would_stop))

    @property
    def is_patient(self) -> bool:
        return self.answered_at is not None and self.max_wait > 0

    def run_wait(self, now: float) -> float:
        """Before a run begins. In an outage they begin ever more rarely."""
        if self.silent_since is None:
            return 0.0
        return min(max((now - self.silent_since) / 4, 1.0), _LONGEST_PAUSE)

    def wants_probe(self, now: float) -> bool:
        """Only a request that cannot be at fault tells a few bad rows from an outage."""
        since = self.silent_since
        return since is not None and now - max(since, self.probed_at) >= _PROBE_AFTER
