"""Keeps a run's current state together with the trace of the steps that led to it."""

from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Self

from .._machine.effects import CallModel, RunTools
from .._machine.events import CallEnded, CallStarted, Event, Replied
from .._machine.run import CallResult, Round, Run
from .._machine.spec import Spec
from .._machine.spending import bill
from .._strategies.choice import next_effect, strategy_for
from .._support.text import digest
from .._support.types import Json, evolve
from .._trace.failures import FailedAttempt, Raised
from .._trace.recall import recall
from .._trace.trace import Step, Trace
from ..machine import outcome, start


@dataclass(frozen=True)
class Performed:
    """The event that answers an effect, with the time and the attempts that it took."""

    event: Event
    seconds: float = 0.0
    model: str = ""
    attempts: int = 0
    adapted: tuple[str, ...] = ()
    time: float | None = None
    """The Unix time at which the effect ended, if it was performed on another machine."""
    failed_attempts: tuple[FailedAttempt, ...] = ()
    raised: Raised | None = None
    paid_by: str = ""


class Recorder:
    """Holds the current `Run`, and appends a `Step` to its trace for each event."""

    def __init__(self, run: Run, trace: Trace) -> None:
        self.run = run
        self._head = trace
        self._steps = list(trace.steps)

    @classmethod
    def begin(
        cls, spec: Spec, agent: str, started: datetime, metadata: Json, earlier: Trace | None = None
    ) -> Self:
        """Start a new run. `earlier` is the run that it follows up, if any."""
        run, _ = start(spec)
        trace = Trace(spec, agent, started, metadata, run.moves)
        if earlier:
            trace = evolve(trace, parent=earlier.run_id, root=earlier.family)
        return cls(run, trace)

    @classmethod
    def reopen(cls, trace: Trace, *, ends_pause: bool = False) -> Self:
        """Resume a run from its trace. The current rules choose only the next effect.

        A last step that ended the run with an error or at the deadline is set aside. With
        `ends_pause`, so is a last step that paused it.
        """
        if trace.was_cut_short or (ends_pause and trace.pending):
            *steps, last = trace.steps
            trace = evolve(trace, steps=(*steps, evolve(last, set_aside=True)))
        run = recall(trace)
        return cls(evolve(run, effect=next_effect(run)), trace)

    @property
    def trace(self) -> Trace:
        """The trace up to the latest step."""
        return evolve(self._head, steps=tuple(self._steps))

    def record(self, done: Performed, after: Run, now: datetime) -> Step:
        """Record a step and return it. `after` is the run once the machine has had the event."""
        before = self.run
        effect = before.effect
        if isinstance(done.event, Replied) and done.event.early:
            effect = strategy_for(before.spec).early_call(before, done.event.early)
        elif isinstance(effect, RunTools) and isinstance(done.event, CallStarted | CallEnded):
            effect = effect.only(done.event.id)
        assert effect is not None
        self.run = after
        usage, charged, _ = bill(effect, done.event)
        recorded = Step(
            effect,
            done.event,
            after.moves,
            at=round((now - self._head.started).total_seconds(), 6),
            seconds=round(done.seconds, 6),
            model=done.model,
            attempts=done.attempts,
            adapted=done.adapted,
            outcome=None if after.effect else outcome(after),
            draft=None if after.drafts is before.drafts else after.drafts[-1],
            round=_changed_round(before, after) if isinstance(effect, CallModel) else None,
            results=_new_results(before, after),
            usage=usage,
            charged=charged,
            failed_attempts=done.failed_attempts,
            raised=done.raised,
            number=len(self._steps) + 1,
            paid_by=done.paid_by,
        )
        if recorded.judges:
            recorded = evolve(recorded, about=digest(before.drafts[-1].text))
        self._steps.append(recorded)
        return recorded


def _changed_round(before: Run, after: Run) -> Round | None:
    """Return the latest tool round, if a step has begun or changed it."""
    return after.rounds[-1] if after.rounds and after.rounds is not before.rounds else None


def _new_results(before: Run, after: Run) -> tuple[CallResult, ...]:
    """Return the results that tool calls got in a step."""
    round_ = _changed_round(before, after)
    if round_ is None:
        return ()
    if len(after.rounds) > len(before.rounds):
        return tuple(round_.results)
    # A round only adds results, so the new ones are the last.
    count = len(round_.ended) - len(before.rounds[-1].ended)
    return tuple(islice(reversed(round_.ended.values()), count))[::-1]
