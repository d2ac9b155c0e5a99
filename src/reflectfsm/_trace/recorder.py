"""Steps the machine and keeps the record: the one place where a run and its trace advance."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from .._core.outcome import Outcome, outcome
from .._core.run import Run, Spec, Transition
from .._core.signals import CallModel, Effect, Event, Expired, RunCheck
from .._core.step import start, step
from .._core.values import Json
from .._support.errors import TraceError
from .trace import Step, Trace


@dataclass(frozen=True)
class Performed:
    """The event that answers an effect, and what it took."""

    event: Event
    seconds: float = 0.0
    model: str = ""
    attempts: int = 0


class Recorder:
    def __init__(self, run: Run, trace: Trace) -> None:
        self.run = run
        self._head, self._steps = trace, list(trace.steps)

    @classmethod
    def begin(cls, spec: Spec, agent: str, started: datetime, metadata: Json) -> Self:
        run, _ = start(spec)
        return cls(run, Trace(spec, agent, started, metadata, run.moves))

    @classmethod
    def reopen(cls, trace: Trace) -> Self:
        """Go on from a trace's last event. One that was an error or the deadline is set aside."""
        if was_cut_short(trace):
            *steps, last = trace.steps
            trace = replace(trace, steps=(*steps, replace(last, set_aside=True)))
        return cls(fold(trace), trace)

    @property
    def trace(self) -> Trace:
        return replace(self._head, steps=tuple(self._steps))

    def record(self, done: Performed, now: datetime) -> Step:
        effect = self.run.effect
        assert effect is not None
        self.run, following = step(self.run, done.event)
        at = round((now - self._head.started).total_seconds(), 6)
        ended = None if following else outcome(self.run)
        took = round(done.seconds, 6), done.model, done.attempts
        self._steps.append(Step(effect, done.event, self.run.moves, at, *took, ended))
        return self._steps[-1]


def was_cut_short(trace: Trace) -> bool:
    """It ended on an error or at the deadline, so that resuming it would do more."""
    if trace.outcome is None:
        return False
    return trace.outcome.stop_reason == "error" or isinstance(trace.steps[-1].event, Expired)


def fold(trace: Trace) -> Run:
    """The run after the trace's events, if today's machine decides as the recorded one did.

    The wording of requests and feedback may differ. What was asked for, each move, and the
    outcome may not.
    """
    run, _ = start(trace.spec)
    _same(0, "went", _path(trace.opening), _path(run.moves))
    for number, recorded in enumerate(trace.standing, 1):
        _same(number, "asked for", _wish(recorded.effect), _wish(run.effect))
        try:
            run, following = step(run, recorded.event)
        except ValueError as error:
            raise TraceError(f"Step {number} of the trace is damaged. {error}") from None
        _same(number, "went", _path(recorded.transitions), _path(run.moves))
        if following is None:
            _same(number, "ended", _ending(recorded.outcome), _ending(outcome(run)))
    return run


def _same(number: int, verb: str, recorded: str, today: str) -> None:
    if recorded != today:
        raise TraceError(
            f"The machine decides differently at step {number}: the trace {verb} {recorded}, but "
            f"this release {verb} {today}. `reflectfsm trace show` still shows it as recorded."
        )


def _path(moves: tuple[Transition, ...]) -> str:
    return ", ".join(map(str, moves)) or "nowhere"


def _wish(effect: Effect | None) -> str:
    match effect:
        case CallModel(role):
            return f"a call to the {role}"
        case RunCheck(index):
            return f"check {index + 1}"
        case _:
            return effect.type if effect else "nothing"


def _ending(ended: Outcome | None) -> str:
    if ended is None:
        return "without an outcome"
    return ended.status + ("" if ended.kept is None else f" with draft {ended.kept + 1}")
