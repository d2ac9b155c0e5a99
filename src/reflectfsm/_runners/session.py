"""One run from start to result: perform the effect, feed the event back, tell the watchers."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from .._observe.watchers import Watcher
from .._trace.outputs import now
from .._trace.recorder import Recorder
from .._trace.result import Result, result_of
from .ops import Plan
from .perform import Performer


def conduct(
    recorder: Recorder, performer: Performer, watchers: Sequence[Watcher], until: float = math.inf
) -> Plan[Result[Any]]:
    """Yields each `Transition` and `Delta` among its ops, and returns the `Result`."""
    until = min(until, time.monotonic() + (recorder.run.spec.budget.seconds or math.inf))
    trace = recorder.trace
    with ExitStack() as stack:
        for watcher in watchers:
            stack.callback(watcher.close)
            watcher.begin(trace, recorder.run)
        yield from () if trace.steps else trace.opening
        while effect := recorder.run.effect:
            performed = yield from performer.perform(effect, until)
            step = recorder.record(performed, now())
            for watcher in watchers:
                watcher.step(step, recorder.run)
            yield from step.transitions
    return result_of(recorder.run, recorder.trace, performer.output_type, performer.cause)
