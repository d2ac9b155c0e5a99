"""The one run loop: perform the effect, step the machine, record that, and tell the watchers."""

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
    """`seconds` is what deadlines are measured on, and `now` is for the record."""

    seconds: Callable[[], float]
    now: Callable[[], datetime]


def deadline(recorder: Recorder, clock: Clock, until: float = math.inf) -> float:
    """When a run that begins, or is resumed, now has to end."""
    return min(until, clock.seconds() + (recorder.run.spec.budget.seconds or math.inf))


def run_to_end(
    recorder: Recorder,
    perform: Perform,
    clock: Clock,
    watchers: Sequence[Watcher] = (),
    announce: Callable[[Step], Sequence[Notice]] = lambda step: (),
    unrecorded: Iterable[Performed] = (),
) -> Plan[None]:
    """`unrecorded` is read only if the run is cancelled."""

    def record(performed: Performed) -> Step:
        recorded = advance(recorder, performed, clock.now())
        for watcher in watchers:
            watcher.step(recorded, recorder.run)
        return recorded

    with ExitStack() as stack:
        for watcher in watchers:
            stack.callback(watcher.close)
            watcher.begin(recorder.trace, recorder.run)
        try:
            while effect := recorder.run.effect:
                for notice in announce(record((yield from perform(effect)))):  # noqa: UP028
                    yield notice  # a list cannot be sent to
        finally:
            for performed in unrecorded if recorder.run.effect else ():
                record(performed)


def advance(recorder: Recorder, performed: Performed, now: datetime) -> Step:
    run, _ = step(recorder.run, performed.event)
    ended = now if performed.time is None else datetime.fromtimestamp(performed.time, UTC)
    return recorder.record(performed, run, ended)
