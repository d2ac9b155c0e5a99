"""The one run loop: perform the effect, record the event, tell the watchers."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import datetime
from typing import NamedTuple

from .._core.signals import Effect
from .._observe.watchers import Watcher
from .._trace.recorder import Performed, Recorder
from .._trace.trace import Step
from .ops import Plan


class Clock(NamedTuple):
    """`seconds` is what deadlines are measured on, and `now` is for the record."""

    seconds: Callable[[], float]
    now: Callable[[], datetime]


def deadline(recorder: Recorder, clock: Clock, until: float = math.inf) -> float:
    """When a run that begins, or is resumed, now has to end."""
    return min(until, clock.seconds() + (recorder.run.spec.budget.seconds or math.inf))


def conduct(
    recorder: Recorder,
    perform: Callable[[Effect], Plan[Performed]],
    clock: Clock,
    watchers: Sequence[Watcher] = (),
    announce: Callable[[Step], Sequence[object]] | None = None,
) -> Plan[None]:
    """Yields the ops of `perform`, and among them what `announce` makes of each step."""
    trace = recorder.trace
    with ExitStack() as stack:
        for watcher in watchers:
            stack.callback(watcher.close)
            watcher.begin(trace, recorder.run)
        yield from trace.opening if announce and not trace.steps else ()
        while effect := recorder.run.effect:
            performed = yield from perform(effect)
            step = recorder.record(performed, clock.now())
            for watcher in watchers:
                watcher.step(step, recorder.run)
            yield from announce(step) if announce else ()
