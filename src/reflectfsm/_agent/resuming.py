"""Resumes a run so that callers who resume it at the same time take turns.

A run is continued from its latest record, and never from the `Result` that a caller holds. That
record is the trace file, or else is kept in this process. So whoever comes second finds the tool
calls already made, and gets the same result.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from .._machine.events import Decided
from .._runners.job import Job
from .._runners.loop import advance
from .._runners.observe.trace_file import locked
from .._runners.ops import Plan, Sleep
from .._runners.recorder import Performed, Recorder
from .._support.errors import Misuse, TraceError
from .._support.files import StrPath
from .._support.keywords import require
from .._trace.outputs import now
from .._trace.result import Result
from .._trace.trace import Trace
from .engine import Engine
from .reopening import continuation

Approvals = Mapping[str, bool | str]

_POLL_SECONDS = 0.02
_MAX_TRACES_IN_MEMORY = 256


@dataclass
class _Record:
    """The latest state of a resumed run that has no trace file."""

    trace: Trace
    lock: threading.Lock = field(default_factory=threading.Lock)


class _Records:
    """The runs without a trace file that this process has resumed. Of old ones, it keeps the id."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: dict[str, _Record] = {}
        self._dropped: dict[str, int] = {}  # How many steps each had.

    def of(self, trace: Trace) -> _Record:
        with self._lock:
            self._refuse_outdated(trace)
            record = self._recent.pop(trace.run_id, None) or _Record(trace)
            self._recent[trace.run_id] = record
            for run_id in list(self._recent)[:-_MAX_TRACES_IN_MEMORY]:
                if not self._recent[run_id].lock.locked():
                    self._dropped[run_id] = len(self._recent.pop(run_id).trace.steps)
            return record

    def latest(self, trace: Trace) -> Trace:
        """Return the run as far as this process has taken it, and keep no new record."""
        with self._lock:
            self._refuse_outdated(trace)
            record = self._recent.get(trace.run_id)
            if record and record.lock.locked():
                raise TraceError(f"Run {trace.run_id} is being resumed. Wait for that result.")
            return _furthest(trace, record.trace) if record else trace

    def _refuse_outdated(self, trace: Trace) -> None:
        if len(trace.steps) < self._dropped.get(trace.run_id, 0):
            raise TraceError(
                f"Run {trace.run_id} has been resumed since this result. Use the result of "
                "that call, or give the agent a trace_dir."
            )


_RECORDS = _Records()


def resume(
    engine: Engine,
    run: Result[Any] | StrPath,
    approve: Approvals | None,
    context: Any,
    output_type: Any,
    by: str = "",
    *,
    option: str = "approve=",
    plan_of: Callable[[Job], Plan[Result[Any]]] = Job.plan,
) -> Plan[Result[Any]]:
    """Return the plan that continues a run. `Calls.resume` describes the first arguments.

    `option` is what errors call `approve`, and `plan_of` makes the plan of the reopened job.
    """
    require("run", run, isinstance(run, Result | str | PathLike), "a Result or a trace's path")
    path = file_of(run, engine)
    with ExitStack() as cleanup:
        record = None
        holds_lock = False
        if path is None:
            assert isinstance(run, Result)
            record = _RECORDS.of(run.trace)
            yield from _wait_for(lambda: record.lock.acquire(blocking=False))
            cleanup.callback(record.lock.release)
            trace = _furthest(record.trace, run.trace)
        else:
            if engine.tools:
                holds_lock = yield from _lock_file(path, cleanup)
            trace = Trace.load(path)
        decided = _decided(trace, approve, by, option)
        job = continuation(engine, trace, path, context, output_type, decided)
        try:
            return (yield from plan_of(replace(job, holds_lock=holds_lock)))
        finally:
            if record:
                record.trace = job.recorder.trace


def record_decisions(path: Path, approve: Approvals, by: str, option: str) -> Plan[None]:
    """Write decisions into a paused run's trace, and run nothing. `resume` then acts on them."""
    with ExitStack() as cleanup:
        if not (yield from _lock_file(path, cleanup)):
            raise TraceError(f"The decision cannot be saved in {path}. Make its folder writable.")
        trace = Trace.load(path)
        if decided := _decided(trace, approve, by, option):
            recorder = Recorder.reopen(trace, ends_pause=True)
            advance(recorder, Performed(decided), now())
            recorder.trace.save(path)


def latest_trace(engine: Engine, run: Result[Any] | Trace) -> Trace:
    """Return a run's stored trace if that has gone further, as it has after a `resume`."""
    trace = run.trace if isinstance(run, Result) else run
    path = file_of(run, engine)
    if path and path.exists():
        try:
            stored = Trace.load(path)
        except TraceError:
            if trace.spec.tools:  # The file may record a call that must not be repeated.
                raise
        else:
            if stored.run_id == trace.run_id:
                trace = _furthest(trace, stored)
    return _RECORDS.latest(trace)


def _furthest(*traces: Trace) -> Trace:
    return max(traces, key=lambda trace: len(trace.steps))


def file_of(run: Result[Any] | Trace | StrPath, engine: Engine) -> Path | None:
    """Return the file that holds a run's trace, if there is one."""
    if not isinstance(run, Result | Trace):
        return Path(run).absolute()
    if isinstance(run, Result) and run.path:
        return run.path
    path = engine.path_of(run.run_id)
    return path if path and path.exists() else None


def _wait_for(acquire: Callable[[], bool]) -> Plan[None]:
    """Wait for a lock without blocking an event loop, on which its holder may be running."""
    while not acquire():
        yield Sleep(_POLL_SECONDS)


def _lock_file(path: Path, cleanup: ExitStack) -> Plan[bool]:
    """Hold a trace file's lock until `cleanup` closes, and return whether that is possible.

    If it is not, as in a read-only folder, the run can still be read. No tool will run,
    because its start cannot be recorded either.
    """
    if not path.is_file():
        return False

    def acquire() -> bool:
        try:
            cleanup.enter_context(locked(path))
        except TimeoutError:
            return False
        return True

    try:
        yield from _wait_for(acquire)
    except OSError:
        return False
    return True


def _decided(trace: Trace, approve: Approvals | None, by: str, option: str) -> Decided | None:
    """Return the decision on the pending calls, or `None` if `approve` holds no new one."""
    if approve is None:
        return None
    require("approve", approve, isinstance(approve, Mapping), "a dict, such as {call.id: True}")
    earlier: dict[str, bool | str] = {}
    for step in trace.standing:
        if isinstance(step.event, Decided):
            earlier |= step.event.decisions
    pending = [call.id for call in trace.pending]
    for call_id, decision in approve.items():
        is_valid = isinstance(decision, bool | str)
        require(f"approve[{call_id!r}]", decision, is_valid, "True, False or a reason to refuse")
        if call_id in earlier and (earlier[call_id] is True) != (decision is True):
            verb = "approved" if earlier[call_id] is True else "refused"
            raise TraceError(
                f"The call {call_id} has already been {verb}, and that cannot be changed. "
                "Call resume without a decision to get the run's result."
            )
        if call_id not in earlier and call_id not in pending:
            raise Misuse(
                f"{option} names {call_id!r}, which is no pending call of this run. "
                f"The pending ids are: {', '.join(pending) or 'none'}."
            )
    missing = [call_id for call_id in pending if call_id not in approve]
    if not pending or missing == pending:
        return None
    if missing:
        raise Misuse(f"{option} has no decision on {', '.join(missing)}. Give one for each call.")
    return Decided({call_id: approve[call_id] for call_id in pending}, by=by)
