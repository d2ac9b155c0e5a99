"""Those who are told of a run as it goes. None can change it, and none may break it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from pathlib import Path

from ..._machine.run import Run, Transition
from ..._support.files import write_private
from ..._support.plain import plain
from ..._support.text import describe_error, printable
from ..._trace.lines import Writer
from ..._trace.trace import Call, Step, Trace, as_data, written
from . import log


class Watcher:
    trace: Trace

    def begin(self, trace: Trace, run: Run) -> None:
        """The run starts, or is resumed."""
        self.trace = trace
        for move in () if trace.steps else trace.opening:
            self.moved(move, run)

    def step(self, step: Step, run: Run) -> None:
        for move in step.transitions:
            self.moved(move, run)

    def moved(self, move: Transition, run: Run) -> None:
        pass

    def close(self) -> None:
        """The run is over, finished or not."""


class Logged(Watcher):
    def step(self, step: Step, run: Run) -> None:
        for name in step.adapted:
            log.warning("reflection.adapted", self.trace, model=step.model, adaptation=name)
        for other in step.passed_over:
            about = {"model": other.model, "kind": other.kind, "answered_by": step.model}
            log.warning("reflection.fallback", self.trace, **about)
        if step.draft and step.draft.points is not None and not step.draft.repeat:
            fields = {"score": step.draft.points, "outcome": "it only ranks; ask for 0 to 1"}
            log.warning("reflection.score_out_of_range", self.trace, **fields)
        super().step(step, run)

    def moved(self, move: Transition, run: Run) -> None:
        if log.wants_info():
            fields: dict[str, object] = {"source": move.source.value, "dest": move.dest.value}
            fields |= {"trigger": move.trigger, "iteration": move.iteration}
            if move.trigger == "judged" and (names := _objectors(run, move.iteration)):
                fields["failed"] = names
            if move.stop_reason:
                fields |= {"stop_reason": move.stop_reason, "usage": plain(run.usage)}
            log.info("reflection.transition", self.trace, **fields)
        if move.stop_reason == "parse_error":
            outcome = "the draft is un-reflected"
            log.warning("reflection.parse_error", self.trace, outcome=outcome, why=run.unreadable)


def _objectors(run: Run, iteration: int) -> list[str]:
    """The checks and criteria that found a fault in that pass. Not why: that may be a quote."""
    judged = (draft for draft in run.drafts if draft.iteration == iteration)
    return list(dict.fromkeys(finding.name for draft in judged for finding in draft.findings))


class Verbose(Watcher):
    def moved(self, move: Transition, run: Run) -> None:
        with suppress(OSError, ValueError):  # stderr is closed
            print(printable(f"[{self.trace.agent}] {move}"), file=sys.stderr)


class Hooked(Watcher):
    """`on_event`."""

    def __init__(self, hook: Callable[[Transition | Call], object]) -> None:
        self._hook = hook

    def step(self, step: Step, run: Run) -> None:
        if call := step.call(self.trace.run_id):
            self._tell(deepcopy(call))  # its messages are dicts, which the run still uses
        super().step(step, run)

    def moved(self, move: Transition, run: Run) -> None:
        self._tell(move)

    def _tell(self, record: Transition | Call) -> None:
        try:
            self._hook(record)
        except Exception as error:
            log.warning("reflection.hook_failed", self.trace, error=describe_error(error))


class Filed(Watcher):
    """Appends each step to the trace's file, which is open only for the write."""

    def __init__(self, path: Path) -> None:
        self._path, self._writer, self._failed = path, Writer(), False

    def begin(self, trace: Trace, run: Run) -> None:
        self.trace, text = trace, "".join(written(trace, self._writer))
        with self._reporting():
            try:
                self._write(text, os.O_CREAT | os.O_EXCL)
            except (FileNotFoundError, FileExistsError):  # a new folder, or a resumed run
                self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_private(self._path, text)  # whole, which also drops a torn last line

    def step(self, step: Step, run: Run) -> None:
        if not self._failed:  # a trace with a gap would be worse than a short one
            with self._reporting():
                self._write(self._writer.line(as_data(step)), os.O_APPEND)

    def _write(self, text: str, flags: int) -> None:
        with open(os.open(self._path, os.O_WRONLY | flags, 0o600), "wb") as file:
            file.write(text.encode())

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failed = True
            fields = {"path": str(self._path), "error": error.strerror}
            log.warning("reflection.trace_not_saved", self.trace, **fields)
