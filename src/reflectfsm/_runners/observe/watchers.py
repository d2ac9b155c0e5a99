"""Watchers are notified of each step of a run. They cannot change the run and must not break it."""

import sys
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy

from ..._machine.run import Run, Transition
from ..._support.text import printable
from ..._trace.failures import Raised
from ..._trace.trace import Call, Step, Trace
from . import log


class Watcher:
    """The base class of watchers. Subclasses override the notifications that they need."""

    trace: Trace
    """The trace as it was when the run started or resumed."""

    def begin(self, trace: Trace, run: Run) -> None:
        """Handle the start of a run, or its resumption."""
        self.trace = trace
        if not trace.steps:
            for move in trace.opening:
                self.transition(move, run)

    def step(self, step: Step, run: Run) -> None:
        """Handle a step that has just been recorded."""
        for move in step.transitions:
            self.transition(move, run)

    def transition(self, move: Transition, run: Run) -> None:
        """Handle a change of state."""

    def close(self) -> None:
        """Clean up after the run, whether it finished or was interrupted."""

    def late_failure(self, error: Exception, trace: Trace) -> None:
        """Handle an error after `close`, from the user's `otherwise` function or output type."""


class VerboseWatcher(Watcher):
    """Prints each transition to stderr, for `verbose=True`."""

    def transition(self, move: Transition, run: Run) -> None:
        with suppress(OSError, ValueError):  # stderr may be closed.
            print(printable(f"[{self.trace.agent}] {move}"), file=sys.stderr)


class HookWatcher(Watcher):
    """Passes each model call and each transition to the user's `on_event` hook."""

    def __init__(self, hook: Callable[[Transition | Call], object]) -> None:
        self._hook = hook

    def step(self, step: Step, run: Run) -> None:
        if call := step.call(self.trace.run_id):
            self._notify(deepcopy(call))  # Its messages are mutable, and the run still uses them.
        super().step(step, run)

    def transition(self, move: Transition, run: Run) -> None:
        self._notify(move)

    def _notify(self, record: Transition | Call) -> None:
        try:
            self._hook(record)
        except Exception as error:
            raised = Raised.of(error)  # The message may quote the record that the hook was given.
            fields = {"error": raised.exception, "where": raised.where}
            log.warning("reflection.hook_failed", self.trace, **fields)
