"""Decides which log events a run emits. docs/logs.md lists them."""

from ..._machine.run import Run, Transition
from ..._trace.failures import FailedAttempt
from ..._trace.trace import Step, Trace
from . import fields, log
from .watchers import Watcher


class LogWatcher(Watcher):
    """Logs a run's transitions, calls and failures. With INFO off, it builds no info event."""

    def __init__(self, *, is_remote: bool = False) -> None:
        """With `is_remote`, retries happen elsewhere, and are logged when their step arrives."""
        self._is_remote = is_remote
        self._timer: fields.StateTimer | None = None  # There is none while INFO is off.

    def begin(self, trace: Trace, run: Run) -> None:
        if log.wants_info():
            self._timer = fields.StateTimer(is_resumed=bool(trace.steps))
        super().begin(trace, run)

    def retry(self, attempt: FailedAttempt) -> None:
        """Log that a model call will be tried again. This is called before the wait."""
        log.warning("reflection.retry", self.trace, **fields.of_retry(attempt))

    def step(self, step: Step, run: Run) -> None:
        if step.model:
            self._warn_about_model(step)
        if self._timer:
            self._timer.add(step)
            call = fields.of_call(step, run.spec)
            if call:
                log.info("reflection.call", self.trace, **call)
        if step.results or step.outcome:
            self._log_tool_calls(step, run)
        if step.draft and step.draft.points is not None and not step.draft.repeat:
            log.warning(
                "reflection.score_out_of_range",
                self.trace,
                score=step.draft.points,
                outcome="the score is used only for ranking; ask for one from 0 to 1",
            )
        if self._timer or step.outcome:  # Only the last transition can cause a warning.
            super().step(step, run)
        if step.outcome and step.outcome.fault:
            failure = fields.of_failure(step, run)
            if failure:
                log.warning("reflection.failed", self.trace, **failure)

    def transition(self, move: Transition, run: Run) -> None:
        if self._timer:
            log.info("reflection.transition", self.trace, **self._timer.leave(move, run))
        if move.stop_reason == "parse_error":
            outcome = "the draft is un-reflected"
            why = fields.why_unreadable(run.unreadable, run.spec)
            log.warning("reflection.parse_error", self.trace, outcome=outcome, why=why)

    def late_failure(self, error: Exception, trace: Trace) -> None:
        log.warning("reflection.failed", trace, **fields.of_late_failure(error, trace))

    def _log_tool_calls(self, step: Step, run: Run) -> None:
        for tool_call in fields.of_tool_calls(step, run):
            if not fields.has_succeeded(tool_call):
                log.warning("reflection.tool", self.trace, **tool_call)
            elif self._timer:
                log.info("reflection.tool", self.trace, **tool_call)

    def _warn_about_model(self, step: Step) -> None:
        if self._is_remote:
            for attempt in step.failed_attempts:
                if attempt.wait is not None:
                    self.retry(attempt)
        for name in step.adapted:
            log.warning("reflection.adapted", self.trace, model=step.model, adaptation=name)
        if step.passed_over:
            for fallback in fields.of_fallbacks(step):
                log.warning("reflection.fallback", self.trace, **fallback)
