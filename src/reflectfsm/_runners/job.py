"""A run that is ready to start, and the plan that takes it to its `Result`."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from .._machine.events import Event
from .._machine.run import Transition
from .._machine.values import Fault
from .._strategies.choice import strategy_for
from .._support.types import evolve
from .._trace.outputs import ReflectionOutput, now
from .._trace.result import Result, result_of
from .._trace.trace import Call
from .checked_stream import CheckedStream
from .flights import Flights, Perform
from .ledger import Ledger
from .loop import Clock, advance, deadline, run_to_end
from .model_call import RetryPolicy
from .observe import otel
from .observe.events import LogWatcher
from .observe.trace_file import FileWatcher
from .observe.watchers import HookWatcher, VerboseWatcher, Watcher
from .ops import Plan
from .perform import Performer
from .recorder import Performed, Recorder
from .stream import Stream
from .tool_calls import ToolCalls

_CLOCK = Clock(time.monotonic, now)

Remote = Callable[["Job", float], Perform]
"""Takes a job and its deadline, and returns a function that performs its effects remotely."""


@dataclass(frozen=True, repr=False)
class Job:
    """A run, with everything that is needed to perform and report it."""

    recorder: Recorder
    performer: Performer
    path: Path | None
    """The file that the trace is written to."""
    verbose: bool
    on_event: Callable[[Transition | Call], object] | None
    history: deque[ReflectionOutput]
    """The agent's reflection history, which this run's verdicts are added to."""
    seconds_spent: float = 0.0
    """The part of the time budget that a step copied from another run has already used."""
    remote: Remote | None = None
    holds_lock: bool = False
    """Whether the caller holds the lock of the trace file, as `resume` does."""
    earlier_paths: tuple[Path | None, ...] = ()
    """For a follow-up, the trace file of the earlier run, or `None` if that has no file."""

    def plan(
        self,
        until: float = math.inf,
        *,
        retries: RetryPolicy | None = None,
        stream: Stream | None = None,
    ) -> Plan[Result[Any]]:
        """Return the plan that finishes the run. Either runner can carry it out.

        Args:
            until: A deadline on the monotonic clock, in addition to the run's own budget.
            retries: A retry policy to use in place of the performer's own.
            stream: Receives each draft as it is written.
        """
        recorder = self.recorder
        performer = self.performer
        earlier_passes = recorder.run.passes
        logs = LogWatcher(is_remote=self.remote is not None)
        performer = evolve(
            performer, retries=retries or performer.retries, stream=stream, on_retry=logs.retry
        )
        if recorder.run.effect and not self.remote:
            yield from performer.load()
        ends = min(until, deadline(recorder, _CLOCK) - self.seconds_spent)
        perform: Perform = partial(performer.perform, until=ends)
        unrecorded: Iterable[Performed] = ()
        are_independent = strategy_for(recorder.run.spec).drafts_are_independent
        file = FileWatcher(self.path, self.holds_lock) if self.path else None
        ledger = self.ledger() if recorder.run.spec.tools else None
        if self.remote:
            perform = self.remote(self, until)
        elif ledger:

            def commit(has_side_effects: bool) -> Fault | None:
                return file.commit(has_side_effects) if file else None

            tool_calls = ToolCalls(perform, lambda: ends - time.monotonic(), commit, ledger.claim)
            perform = tool_calls.perform
            unrecorded = tool_calls.unrecorded()
        elif are_independent and not performer.models.one_by_one:
            flights = Flights(recorder, perform, partial(performer.perform, until=ends, aside=True))
            perform = flights.perform
            unrecorded = flights.unrecorded()
        if not recorder.trace.steps:
            # `yield from` would pass a runner's `send` on to the tuple, which has none.
            for move in recorder.trace.opening:  # noqa: UP028
                yield move
        watchers = self._watchers(file, logs)
        if ledger:
            watchers.append(ledger)
        yield from run_to_end(recorder, perform, _CLOCK, watchers, performer.announce, unrecorded)
        result = yield from self.result(performer.cause_of(recorder.run), watchers)
        for reflection in result.reflections:
            if reflection.metadata["iteration"] > earlier_passes:
                self.history.append(reflection)
        return result

    def ledger(self) -> Ledger:
        """Return the record of side effects that this run shares with related runs."""
        return Ledger(self.recorder.trace, self.path, self.earlier_paths)

    def plan_by_sentence(
        self, until: float = math.inf, *, retries: RetryPolicy | None = None
    ) -> Plan[Result[Any]]:
        """Return the plan of a run whose spec has `by_sentence`. Its deltas add up to the text."""
        stream = CheckedStream(self.recorder, self.performer.perform)
        result = yield from self.plan(until, retries=retries, stream=stream)
        for delta in stream.finish(result.text):  # noqa: UP028 (a list cannot be sent to)
            yield delta
        return result

    def refused(self, why: Event) -> Plan[Result[Any]]:
        """End the run with the event `why`, without a model call, a hook or a trace file."""
        watchers = [LogWatcher(), *self._span_watchers()]
        for watcher in watchers:
            watcher.begin(self.recorder.trace, self.recorder.run)
        step = advance(self.recorder, Performed(why), now())
        for watcher in watchers:
            watcher.step(step, self.recorder.run)
            watcher.close()
        return self.result(None, watchers)

    def result(self, cause: Exception | None, watchers: list[Watcher]) -> Plan[Result[Any]]:
        """Return the result of the run, which has ended. `cause` is the exception that ended it."""
        trace = self.recorder.trace
        performer = self.performer
        result = result_of(self.recorder.run, trace, performer.output_type, cause, self.path)
        if performer.otherwise and trace.outcome and trace.outcome.shown == "otherwise":
            result = yield from performer.replacement(result)
        if result.error and trace.outcome and not trace.outcome.fault:
            for watcher in watchers:
                watcher.late_failure(result.error, trace)
        return result

    def _watchers(self, file: FileWatcher | None, logs: LogWatcher) -> list[Watcher]:
        watchers: list[Watcher] = [file, logs] if file else [logs]
        if self.verbose:
            watchers.append(VerboseWatcher())
        if self.on_event:
            watchers.append(HookWatcher(self.on_event))
        return watchers + self._span_watchers()

    def _span_watchers(self) -> list[Watcher]:
        return [otel.SpanWatcher(self.performer.models.all)] if otel.is_set_up() else []
