"""Makes the jobs for runs that follow up an earlier run.

`_strategies/follow_ups.py` decides what each kind of follow-up inherits. This module adds the
agent's side: its settings, its models and the user's functions.
"""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._machine.values import Verdict
from .._runners.job import Job
from .._runners.ledger import Ledger
from .._runners.perform import Performer
from .._strategies import follow_ups
from .._strategies.follow_ups import Decision, EarlierRun, InheritedTask, Specify
from .._support.errors import Misuse
from .._support.keywords import require, require_text
from .._trace.recall import recall
from .._trace.trace import Trace
from .._user.check import needs_output
from .._user.criteria import combine_criteria, extra_criteria
from ..config import ReflectionConfig
from ..machine import Spec, outcome
from .engine import Engine


class FollowUpJobs:
    """Makes a revision, a review, a recheck or a repair of one earlier run.

    Args:
        engine: The settings that the new run has.
        trace: The trace of the earlier run.
        context: The value for the user's functions that take `context`.
        output_type: The type of the answer. By default it is the engine's.
        run_id: The id of the new run. By default it is random.
        earlier_path: The file of the earlier run's trace, if it has one.
    """

    def __init__(
        self,
        engine: Engine,
        trace: Trace,
        context: Any,
        output_type: Any = None,
        run_id: str = "",
        earlier_path: Path | None = None,
    ) -> None:
        self._engine = engine
        self._trace = trace
        self._context = context
        self._output_type = engine.output_type if output_type is None else output_type
        self._run_id = run_id or os.urandom(16).hex()
        self._earlier_path = earlier_path
        run = recall(trace)
        self._earlier = EarlierRun.of(run, trace.outcome or outcome(run))

    def revision(self, feedback: str) -> Job:
        """Return a job that rewrites the answer, with this agent's limits and judges."""
        require("feedback", feedback, isinstance(feedback, str), "text that says what to change")
        performer = self._engine.performer(self._context, self._output_type)
        if self._trace.spec.output_schema and performer.output_type is None:
            raise Misuse(
                f"Run {self._trace.run_id} gave typed output. Pass its output_type= again."
            )
        specify = self._specifier(self._engine, performer)
        spec = follow_ups.revision_spec(self._with_related_calls(), feedback, specify)
        return self._job(spec, performer)

    def review(self, decision: Decision) -> Job:
        """Return a job that records a person's decision.

        The checks run only on a person's own text, because the answer has been checked before.
        """
        _validate(decision)
        output_type = self._output_type or self._trace.spec.output_schema
        engine = for_review(self._engine, decision, is_typed=bool(output_type))
        performer = replace(engine.performer(self._context, output_type), fixes=())
        specify = self._specifier(engine, performer)
        return self._job(follow_ups.review_spec(self._earlier, decision, specify), performer)

    def recheck(self, approved: Collection[str], *, asks_critic: bool) -> Job:
        """Return a job that runs the current fixes and checks on the answer, and calls no model.

        Args:
            approved: The texts that the critic has approved under the current rules.
            asks_critic: Whether a critic that is a function is called. If not, `approved` decides.
        """
        config = self._engine.config
        has_critic = self._engine.reflection is not None and config.critic is not False

        def recorded_verdict(task: str, draft: str) -> Verdict:
            return follow_ups.recheck_verdict(self._earlier, draft, approved, has_critic=has_critic)

        with_critic = partial(for_one_pass, self._engine, checks=config.checks, fixes=config.fixes)
        if asks_critic and callable(config.critic):
            engine = with_critic(config.critic, threshold=config.threshold)
        else:
            engine = with_critic(recorded_verdict)
        performer = engine.performer(self._context, self._output_type)
        specify = self._specifier(engine, performer)
        return self._job(follow_ups.recheck_spec(self._earlier, specify), performer)

    def repair(self) -> Job:
        """Return a job that judges the answer as a given draft, and rewrites it if it fails."""
        performer = self._engine.performer(self._context, self._output_type)
        if self._engine.reflection is None:
            raise Misuse("An agent without reflection rewrites nothing. Write redo for this row.")
        specify = self._specifier(self._engine, performer)
        return self._job(follow_ups.repair_spec(self._with_related_calls(), specify), performer)

    def _with_related_calls(self) -> EarlierRun:
        """Return the earlier run with the calls that its other follow-ups and its parents made."""
        if not self._engine.tools:
            return self._earlier
        own_path = self._engine.path_of(self._run_id)
        ledger = Ledger(self._trace, self._earlier_path, [own_path])
        return self._earlier._replace(of_others=ledger.of_others())

    def _specifier(self, engine: Engine, performer: Performer) -> Specify:
        """Return the function that applies the engine's settings to an inherited task."""

        def specify(task: InheritedTask) -> Spec:
            # The engine adds its own criteria, so those must not be passed a second time.
            criteria = extra_criteria(engine.config.prompt, task.criteria)
            options = {
                "draft": task.draft,
                "sources": task.sources or None,
                "criteria": combine_criteria(criteria, *task.requests),
                "llm_options": task.llm_options,
            }
            return engine.spec(task.prompt, options, performer, self._run_id)

        return specify

    def _job(self, spec: Spec, performer: Performer) -> Job:
        metadata = dict(self._trace.metadata)
        job = self._engine.new_job(spec, performer, metadata, earlier=self._trace)
        return replace(job, earlier_paths=(self._earlier_path,))


def for_one_pass(engine: Engine, critic: Callable[..., Any], **settings: Any) -> Engine:
    """Return an engine that makes one pass, with a function as its critic and no budget."""
    config = ReflectionConfig(
        min_iterations=1,
        max_iterations=1,
        prompt=engine.config.prompt,
        otherwise=engine.config.otherwise,
        critic=critic,
        **settings,
    )
    return replace(engine, reflection=config, budget=None)


def for_review(engine: Engine, decision: Decision, *, is_typed: bool) -> Engine:
    """Return the engine that records a decision. Its checks run only on a person's own text."""
    checks = []
    if decision.text:
        checks = [check for check in engine.config.checks if is_typed or not needs_output(check)]
        checks = [check for check in checks if check.llm is None]  # a review asks no model
    verdict = follow_ups.review_verdict(decision)
    return for_one_pass(engine, lambda task, draft: verdict, checks=checks)


def _validate(decision: Decision) -> None:
    require("accept", decision.accept, isinstance(decision.accept, bool), "True or False")
    require_text(text=decision.text, note=decision.note, by=decision.by)
    if decision.text is not None and not (decision.accept and decision.text.strip()):
        raise Misuse("text= is your own answer to accept. To reject the answer, leave it out.")
