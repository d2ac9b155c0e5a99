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
            if len(trace.steps) < self._dropped.get(trace.run_id, 0):
                raise TraceError(
                    f"Run {trace.run_id} has been resumed since this result. Use the result of "
                    "that call, or give the agent a trace_dir."
                )
            record = self._recent.pop(trace.run_id, None) or _Record(trace)
            self._recent[trace.run_id] = record
            for run_id in list(self._recent)[:-_MAX_TRACES_IN_MEMORY]:
                if not self._recent[run_id].lock.locked():
                    self._dropped[run_id] = len(self._recent.pop(run_id).trace.steps)
            return record


_RECORDS = _Records()


def resume(
    engine: Engine,
    run: Result[Any] | StrPath,
    approve: Approvals | None,
    context: Any,
    output_type: Any,
    by: str = "",
) -> Plan[Result[Any]]:
    """Return the plan that continues a run. `Calls.resume` describes the arguments."""
    require("run", run, isinstance(run, Result | str | PathLike), "a Result or a trace's path")
    path = _file_of(run, engine) if isinstance(run, Result) else Path(run).absolute()
    with ExitStack() as cleanup:
        record = None
        holds_lock = False
        if path is None:
            assert isinstance(run, Result)
            record = _RECORDS.of(run.trace)
            yield from _wait_for(lambda: record.lock.acquire(blocking=False))
            cleanup.callback(record.lock.release)
            trace = max(record.trace, run.trace, key=lambda trace: len(trace.steps))
        else:
            if engine.tools:
                holds_lock = yield from _lock_file(path, cleanup)
            trace = Trace.load(path)
        decided = _decided(trace, approve, by)
        job = engine.continuation(trace, path, context, output_type, decided)
        try:
            return (yield from replace(job, holds_lock=holds_lock).plan())
        finally:
            if record:
                record.trace = job.recorder.trace


def record_decisions(path: Path, approve: Approvals, by: str) -> Plan[None]:
    """Write decisions into a paused run's trace, and run nothing. `resume` then acts on them."""
    with ExitStack() as cleanup:
        if not (yield from _lock_file(path, cleanup)):
            raise TraceError(f"The decision cannot be saved in {path}. Make its folder writable.")
        trace = Trace.load(path)
        if decided := _decided(trace, approve, by):
            recorder = Recorder.reopen(trace, ends_pause=True)
            advance(recorder, Performed(decided), now())
            recorder.trace.save(path)


def _file_of(result: Result[Any], engine: Engine) -> Path | None:
    if result.path or not engine.trace_dir:
        return result.path
    path = engine.trace_dir / f"{result.run_id}.jsonl"
    return path if path.exists() else None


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


def _decided(trace: Trace, approve: Approvals | None, by: str) -> Decided | None:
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
                "Resume without approve= to get the run's result."
            )
        if call_id not in earlier and call_id not in pending:
            raise Misuse(
                f"approve= names {call_id!r}, which is no pending call of this run. "
                f"The pending ids are: {', '.join(pending) or 'none'}."
            )
    missing = [call_id for call_id in pending if call_id not in approve]
    if not pending or missing == pending:
        return None
    if missing:
        raise Misuse(f"approve= has no decision on {', '.join(missing)}. Give one for each call.")
    return Decided({call_id: approve[call_id] for call_id in pending}, by=by)
