"""Runs a case in every variant of a comparison. The traces in a folder are its stored progress."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .. import Agent, Result
from .._kit import (
    AgentSettings,
    CannotResume,
    PendingRun,
    Plan,
    Pool,
    Step,
    fill_placeholders,
    fingerprint,
    prepare,
    refuse_pauses,
    without_records,
)
from .._support.plain import dumps
from .._support.text import digest
from .._support.types import evolve
from ..machine import CallEnded, CallModel, Replied, RunTools
from ._cases import Case

ResultsByVariant = dict[str, Result[Any]]


class _FirstReply(NamedTuple):
    """The step in which a variant got its first draft. Others that ask the same may share it."""

    request: object
    """What was asked, and of which model."""
    step: Step


class VariantRunner:
    """Runs cases in each variant.

    Args:
        agents: The agent of each variant, by the variant's name.
        pool: The pool that holds the total budget.
        folder: Where the runs are kept, if anywhere.

    Attributes:
        not_called_again: By the identity of a case, the names of the user's model functions and
            tools whose stored answers were reused. Their code or data may have changed since.
    """

    def __init__(self, agents: Mapping[str, Agent], pool: Pool, folder: Path | None) -> None:
        for agent in agents.values():
            refuse_pauses(agent, "An evaluation")
        # These runs are not an agent's own, so they stay out of its history and its traces.
        self.agents = {name: without_records(agent) for name, agent in agents.items()}
        self.not_called_again: dict[str, set[str]] = {}
        self._folder = folder
        self._settings = {name: AgentSettings(agent) for name, agent in agents.items()}
        self._fingerprints = {
            name: (fingerprint(agent), self._settings[name].tool_and_model_sources)
            for name, agent in agents.items()
        }
        self._custom_models = {name: s.custom_model_names for name, s in self._settings.items()}
        self._pools: dict[str, Pool] = {}
        for name in agents:
            self._pools[name] = self._pool_for(name, pool)

    def _pool_for(self, variant: str, total: Pool) -> Pool:
        """Return a pool for the variant. Variants with the same providers share their pacing."""
        settings = self._settings[variant]
        for other, pool in self._pools.items():
            if self._settings[other].providers == settings.providers:
                return pool
        return total.for_other_models(settings.max_retries)

    @property
    def needs_asyncio(self) -> bool:
        """Return whether any variant has an async function or model."""
        return any(settings.needs_asyncio for settings in self._settings.values())

    def run(self, case: Case, results: ResultsByVariant) -> Plan[str | None]:
        """Run the case in each variant, until one of them is interrupted.

        Args:
            case: The case.
            results: The results of an earlier attempt, if there was one. It is updated in place.

        Returns:
            The name of the variant that was interrupted, or `None` if all got to answer.
        """
        first_replies: list[_FirstReply] = []
        for variant, pool in self._pools.items():
            run = yield from self._prepare(variant, case, results.get(variant))
            first_effect = run.first_effect
            request = first_effect, self._settings[variant].first_writer
            if not run.trace.steps and not pool.is_stopped:
                run = run.with_first_reply(r.step for r in first_replies if r.request == request)
            result = yield from pool.attempt(run)
            results[variant] = result
            if pool.was_interrupted(result):
                return variant
            step = next(step for step in result.trace.standing if not step.is_early)
            is_first_draft = step.writes and isinstance(step.event, Replied)
            if isinstance(first_effect, CallModel) and is_first_draft:
                first_replies.append(_FirstReply(request, step))
        return None

    def latest_run(self, variant: str, case: Case) -> PendingRun:
        """Return the newest stored run, or else a new one, without running the user's code."""
        stored, new = self._stored_and_new_runs(variant, case)
        return stored[-1] if stored else new

    def _prepare(self, variant: str, case: Case, earlier: Result[Any] | None) -> Plan[PendingRun]:
        """Continue `earlier`, or else as much of the stored runs as the current code leads to."""
        if earlier:
            run = prepare(self.agents[variant], case.prompt, case.options)
            path = _trace_path(self._folder, variant, earlier.run_id) if self._folder else None
            return run.continuing(earlier.trace).writing_to(path)
        run = yield from self._reuse_stored(variant, case)
        functions = self._functions_recorded_in(variant, run)
        if functions:
            self.not_called_again.setdefault(case.identity, set()).update(functions)
        return run

    def _functions_recorded_in(self, variant: str, run: PendingRun) -> set[str]:
        """Return the names of the model functions and tools that have answered in the run."""
        names: set[str] = set()
        for step in run.trace.standing:
            if isinstance(step.effect, RunTools) and isinstance(step.event, CallEnded):
                names.update(call.name for call in step.effect.calls)
            elif isinstance(step.event, Replied) and step.model in self._custom_models[variant]:
                names.add(step.model)
        return names

    def _reuse_stored(self, variant: str, case: Case) -> Plan[PendingRun]:
        stored, new = self._stored_and_new_runs(variant, case)
        for run in reversed(stored):
            if (yield from run.matches_current_code()):
                return run
        if stored:
            yield from new.replay([run.trace for run in reversed(stored)])
        return new

    def _stored_and_new_runs(self, variant: str, case: Case) -> tuple[list[PendingRun], PendingRun]:
        """Return the folder's runs of a case, oldest first, and a new one to go beside them.

        There are several if the code of a check has changed, so that undoing that costs nothing.
        """
        agent = self.agents[variant]
        if self._folder is None:
            return [], prepare(agent, case.prompt, case.options)
        key = self._run_key(variant, case)
        stored: list[PendingRun] = []
        while True:
            run_id = f"{key}-{len(stored) + 1}" if stored else key
            path = _trace_path(self._folder, variant, run_id)
            try:
                run = prepare(agent, case.prompt, case.options, run_id=run_id, path=path)
            except CannotResume:  # The file is damaged, so the new run takes its place.
                run = prepare(agent, case.prompt, case.options, run_id=run_id).writing_to(path)
            if not run.is_resumed:
                return stored, run
            stored.append(run)

    def _run_key(self, variant: str, case: Case) -> str:
        """Return a digest of all that must be the same for a stored run to be reused."""
        settings = self._settings[variant]
        spec = evolve(prepare(self.agents[variant], case.prompt, case.options).spec, run_id="")
        context = case.options.get("context")
        if not settings.takes_context:  # Then only the columns that the rules name can matter.
            context = [fill_placeholders(rule, context) for rule in settings.rule_templates]
        return digest(dumps([variant, self._fingerprints[variant], spec, context, case.repeat]))


def _trace_path(folder: Path, variant: str, run_id: str) -> Path:
    subfolder = variant if variant.isidentifier() else digest(variant)
    return folder / subfolder / f"{run_id}.jsonl"
