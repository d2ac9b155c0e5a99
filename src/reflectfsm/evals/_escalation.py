"""Counts how often the stronger model was needed, and what it saved not to use it throughout."""

from .. import Trace, Usage
from .._support.types import Json
from ._statistics import share


class EscalationStats:
    """The part of a report that is about the runs that could escalate to a stronger model."""

    def __init__(self) -> None:
        self._runs = 0
        self._escalated_runs = 0
        self._stronger = Usage()
        # These are the drafts of the agent's own model, in runs that did not and did escalate.
        self._sufficient = Usage()
        self._wasted = Usage()

    def add(self, trace: Trace) -> None:
        """Count a run, if it could escalate."""
        if trace.spec.escalate_after is None:
            return
        escalated = [step.usage for step in trace.steps if step.escalated]
        drafting = (step for step in trace.steps if step.writes or step.is_early)
        own_drafts = sum((step.usage for step in drafting if not step.escalated), Usage())
        self._runs += 1
        if escalated:
            self._escalated_runs += 1
            self._stronger += sum(escalated, Usage())
            self._wasted += own_drafts
        else:
            self._sufficient += own_drafts

    def to_dict(self) -> Json | None:
        """Return the figures, or `None` if no run could escalate."""
        if not self._runs:
            return None
        return {
            "runs": self._runs,
            "escalated": self._escalated_runs,
            "share": share(self._escalated_runs, self._runs),
            "usage": vars(self._stronger),
            "tokens_spared": self._sufficient.tokens,
            "cost_saved": self._cost_saved(),
        }

    def _cost_saved(self) -> float | None:
        """Estimate the saving against using the stronger model throughout, if prices are known.

        That model would also have written the drafts that were sufficient, at the mean price of
        its tokens in these runs. The judges are taken to cost the same either way.
        """
        stronger = self._stronger
        own = self._sufficient + self._wasted
        if not stronger.tokens or stronger.cost is None or own.cost is None:
            return None
        return self._sufficient.tokens * stronger.cost / stronger.tokens - own.cost
