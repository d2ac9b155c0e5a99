"""The one run loop: perform the effect, step the machine, record that, and tell the watchers."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import NamedTuple, TypeVar

from .._core.signals import Effect
from .._core.step import step
from .._observe.watchers import Watcher
from .._trace.trace import Step
from .recorder import Performed, Recorder

Asked = TypeVar("Asked")
Answered = TypeVar("Answered")


class Clock(NamedTuple):
    """`seconds` is what deadlines are measured on, and `now` is for the record."""

    seconds: Callable[[], float]
    now: Callable[[], datetime]


def deadline(recorder: Recorder, clock: Clock, until: float = math.inf) -> float:
    """When a run that begins, or is resumed, now has to end."""
    return min(until, clock.seconds() + (recorder.run.spec.budget.seconds or math.inf))


def run_to_end(
    recorder: Recorder,
    perform: Callable[[Effect], Generator[Asked, Answered, Performed]],
    clock: Clock,
    watchers: Sequence[Watcher] = (),
    announce: Callable[[Step], Sequence[Asked]] = lambda step: (),
) -> Generator[Asked, Answered, None]:
    """Its driver gets what `perform` asks for, and what `announce` makes of each step."""
    with ExitStack() as stack:
        for watcher in watchers:
            stack.callback(watcher.close)
            watcher.begin(recorder.trace, recorder.run)
        while effect := recorder.run.effect:
            performed = yield from perform(effect)
            recorded = advance(recorder, performed, clock.now())
            for watcher in watchers:
                watcher.step(recorded, recorder.run)
            for notice in announce(recorded):  # noqa: UP028 (a list cannot be sent to)
                yield notice


def advance(recorder: Recorder, performed: Performed, now: datetime) -> Step:
    run, _ = step(recorder.run, performed.event)
    ended = now if performed.time is None else datetime.fromtimestamp(performed.time, UTC)
    return recorder.record(performed, run, ended)
