"""How often the stronger model was needed, and what it saved not to use it throughout."""

from .._machine.values import Usage
from .._support.types import Json
from .._trace.trace import Trace
from ._statistics import share


class Escalation:
    def __init__(self) -> None:
        self._runs = self._needed = 0
        self._strong = Usage()
        self._enough = Usage()  # the agent's model's drafts, in runs that needed no other
        self._wasted = Usage()  # and in those that did

    def add(self, trace: Trace) -> None:
        if trace.spec.escalate_after is None:
            return
        strong = [step.usage for step in trace.steps if step.escalated]
        drafting = (step for step in trace.steps if step.writes or step.is_early)
        own = sum((step.usage for step in drafting if not step.escalated), Usage())
        self._runs += 1
        self._needed += bool(strong)
        self._strong += sum(strong, Usage())
        self._wasted += own if strong else Usage()
        self._enough += Usage() if strong else own

    def to_dict(self) -> Json | None:
        """Used throughout, the stronger model would also have written the drafts that were enough,
        at the mean price of its tokens here. The judges are taken to cost the same either way."""
        if not self._runs:
            return None
        strong, own, saved = self._strong, self._enough + self._wasted, None
        if strong.tokens and strong.cost is not None and own.cost is not None:
            saved = self._enough.tokens * strong.cost / strong.tokens - own.cost
        return {
            "runs": self._runs,
            "escalated": self._needed,
            "share": share(self._needed, self._runs),
            "usage": vars(strong),
            "tokens_spared": self._enough.tokens,
            "cost_saved": saved,
        }
