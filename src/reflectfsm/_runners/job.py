"""One run that is ready to go, and its plan: from the first effect to the `Result`."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from .._machine.events import Event
from .._machine.run import Transition
from .._strategies.choice import strategy_for
from .._trace.outputs import ReflectionOutput, now
from .._trace.result import Result, result_of
from .._trace.trace import Call
from .flights import Flights, Perform
from .loop import Clock, advance, deadline, run_to_end
from .model_call import RetryPolicy
from .observe import otel
from .observe.watchers import FileWatcher, HookWatcher, LogWatcher, VerboseWatcher, Watcher
from .ops import Plan
from .perform import Performer
from .recorder import Performed, Recorder
from .stream import Stream

_CLOCK = Clock(time.monotonic, now)

Remote = Callable[["Job", float], Perform]
"""Has a job's effects performed on other machines, by a deadline."""


@dataclass(frozen=True, repr=False)
class Job:
    recorder: Recorder
    performer: Performer
    path: Path | None
    """The file for its trace."""
    verbose: bool
    on_event: Callable[[Transition | Call], object] | None
    history: deque[ReflectionOutput]
    """The agent's, which gets this run's verdicts."""
    seconds_spent: float = 0.0
    """Of its budget, on a step that it took over from another run."""
    remote: Remote | None = None

    def plan(
        self,
        until: float = math.inf,
        *,
        retries: RetryPolicy | None = None,
        stream: Stream | None = None,
    ) -> Plan[Result[Any]]:
        """For either runner. `stream` gets each draft as it is written."""
        recorder, performer, passes = self.recorder, self.performer, self.recorder.run.passes
        if retries or stream:
            performer = replace(performer, retries=retries or performer.retries, stream=stream)
        if recorder.run.effect and not self.remote:
            yield from performer.load()
        ends = min(until, deadline(recorder, _CLOCK) - self.seconds_spent)
        perform: Perform = partial(performer.perform, until=ends)
        unrecorded: Iterable[Performed] = ()
        are_independent = strategy_for(recorder.run.spec).drafts_are_independent
        if self.remote:
            perform = self.remote(self, until)
        elif are_independent and not performer.models.one_by_one:
            flights = Flights(recorder, perform, partial(performer.perform, until=ends, aside=True))
            perform, unrecorded = flights.perform, flights.unrecorded()
        for move in () if recorder.trace.steps else recorder.trace.opening:  # noqa: UP028
            yield move
        watchers = self._watchers()
        yield from run_to_end(recorder, perform, _CLOCK, watchers, performer.announce, unrecorded)
        result = yield from self._result(performer.cause_of(recorder.run))
        self.history.extend(r for r in result.reflections if r.metadata["iteration"] > passes)
        return result

    def refused(self, why: Event) -> Plan[Result[Any]]:
        """Ends it where it stands, with no call, no log and no trace file."""
        advance(self.recorder, Performed(why), now())
        return self._result(None)

    def _result(self, cause: Exception | None) -> Plan[Result[Any]]:
        trace, performer = self.recorder.trace, self.performer
        result = result_of(self.recorder.run, trace, performer.output_type, cause)
        if performer.otherwise and trace.outcome and trace.outcome.shown == "otherwise":
            return (yield from performer.replacement(result))
        return result

    def _watchers(self) -> list[Watcher]:
        watchers: list[Watcher] = [FileWatcher(self.path)] if self.path else []
        watchers.append(LogWatcher())
        if self.verbose:
            watchers.append(VerboseWatcher())
        if self.on_event:
            watchers.append(HookWatcher(self.on_event))
        if otel.is_set_up():
            watchers.append(otel.SpanWatcher(self.performer.models.all))
        return watchers
