"""The run loop: perform an effect, step the machine, record the step, and notify the watchers."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import NamedTuple

from .._trace.trace import Step
from ..machine import step
from .flights import Perform
from .observe.watchers import Watcher
from .ops import Notice, Plan
from .recorder import Performed, Recorder


class Clock(NamedTuple):
    """A runner's sources of time: `seconds` for deadlines, and `now` for the trace's timestamps."""

    seconds: Callable[[], float]
    now: Callable[[], datetime]


def deadline(recorder: Recorder, clock: Clock, until: float = math.inf) -> float:
    """Return when a run must end if it starts or resumes now. That is never later than `until`."""
    budget = recorder.run.spec.budget.seconds or math.inf
    return min(until, clock.seconds() + budget)


def run_to_end(
    recorder: Recorder,
    perform: Perform,
    clock: Clock,
    watchers: Sequence[Watcher] = (),
    announce: Callable[[Step], Sequence[Notice]] = lambda step: (),
    unrecorded: Iterable[Performed] = (),
) -> Plan[None]:
    """Perform effects until the machine asks for no more.

    Args:
        recorder: The run and its trace. Both are advanced by each step.
        perform: Turns an effect into the event that answers it.
        clock: Gives each step its timestamp.
        watchers: Are notified of each step.
        announce: Returns the notices to yield after a step.
        unrecorded: Replies that have arrived but are not in the trace yet. They were paid for,
            so they are recorded if the run is cancelled. Otherwise this is never read.
    """

    def record(performed: Performed) -> Step:
        recorded = advance(recorder, performed, clock.now())
        for watcher in watchers:
            watcher.step(recorded, recorder.run)
        return recorded

    with ExitStack() as cleanup:
        for watcher in watchers:
            cleanup.callback(watcher.close)
            watcher.begin(recorder.trace, recorder.run)
        try:
            while effect := recorder.run.effect:
                performed = yield from perform(effect)
                recorded = record(performed)
                # `yield from` would pass a runner's `send` on to the list, which has none.
                for notice in announce(recorded):  # noqa: UP028
                    yield notice
        finally:
            if recorder.run.effect:
                for performed in unrecorded:
                    record(performed)


def advance(recorder: Recorder, performed: Performed, now: datetime) -> Step:
    """Step the machine with an event, and return the step as it was recorded."""
    run, _ = step(recorder.run, performed.event)
    ended = now if performed.time is None else datetime.fromtimestamp(performed.time, UTC)
    return recorder.record(performed, run, ended)
