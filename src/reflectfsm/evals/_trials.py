"""Each case in every arm, on the batches' scheduler, with a run's trace as its progress."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from .._agent.engine import Engine
from .._agent.replaying import replay_onto, still_holds
from .._agreement import ways_of
from .._machine.effects import CallModel
from .._machine.events import Expired, Failed, Replied, as_taken
from .._models.fallback import members
from .._runners.job import Job
from .._runners.loop import advance
from .._runners.ops import Plan
from .._runners.pacing.outages import TROUBLES
from .._runners.pacing.scheduler import Scheduler
from .._runners.recorder import Performed, Recorder
from .._support.errors import TraceError
from .._support.plain import dumps
from .._support.text import digest
from .._support.types import evolve
from .._trace.outputs import now
from .._trace.result import Result
from .._trace.trace import LaterFormat
from .._user.cells import fill_placeholders
from .._user.parameters import source_of
from ._cases import Case

Results = dict[str, Result[Any]]


class _FirstReply(NamedTuple):
    asked: object
    done: Performed


class Trials:
    def __init__(
        self, engines: Mapping[str, Engine], scheduler: Scheduler, folder: Path | None
    ) -> None:
        # These runs are no agent's own, so they stay out of its history and its traces.
        self.engines = {
            name: replace(engine, trace_dir=None, history=deque(maxlen=0))
            for name, engine in engines.items()
        }
        self._folder, self._schedulers = folder, dict[str, Scheduler]()
        self._signatures = {name: _signature(engine) for name, engine in engines.items()}
        for name, engine in engines.items():
            alike = (s for n, s in self._schedulers.items() if _reach(engines[n]) == _reach(engine))
            self._schedulers[name] = next(alike, scheduler.for_other_models(engine.max_retries))

    @property
    def stopped(self) -> str:
        """Why no further run may begin, if none may."""
        refusal = next(filter(None, map(Scheduler.refusal, self._schedulers.values())), None)
        if isinstance(refusal, Failed):
            return refusal.fault.message
        return "The total budget is spent." if refusal else ""

    def retries(self) -> Iterator[set[str]]:
        """After each go: the ids of the runs that an outage cut short, while there are any."""
        paces = [scheduler.outages for scheduler in self._schedulers.values()]
        while not self.stopped and (runs := {run for pace in paces for run in pace.again()}):
            yield runs

    def last_known(self, arm: str, case: Case) -> Job:
        """Return the newest stored run, or else a new one, without running the user's code."""
        stored, fresh = self._versions(arm, case)
        return stored[-1] if stored else fresh

    def _versions(self, arm: str, case: Case) -> tuple[list[Job], Job]:
        """Return the folder's runs of a case, oldest first, and a new one to go beside them.

        There are several if the code of a check has changed, so that undoing that costs nothing.
        """
        engine, context = self.engines[arm], case.options.get("context")
        job = engine.begin(case.prompt, case.options)
        if self._folder is None:
            return [], job
        read = (
            context
            if engine.takes_context()
            else [fill_placeholders(r, context) for r in engine.rules()]
        )
        spec = evolve(job.recorder.run.spec, run_id="")
        name = digest(dumps([arm, self._signatures[arm], spec, read, case.twins]))
        stored = []
        for version in count(1):
            run_id = name if version == 1 else f"{name}-{version}"
            path = self._path(arm, run_id)
            assert path is not None
            try:
                stored.append(engine.reopen(path, context, case.options.get("output_type")))
            except LaterFormat:
                raise
            except TraceError:
                break
        return stored, replace(engine.begin(case.prompt, case.options, run_id), path=path)

    def _path(self, arm: str, run_id: str) -> Path | None:
        name = arm if arm.isidentifier() else digest(arm)
        return self._folder / name / f"{run_id}.jsonl" if self._folder else None

    def _job(self, arm: str, case: Case, earlier: Result[Any] | None) -> Plan[Job]:
        """Go on from `earlier`, or from as much of the stored runs as today's code leads to."""
        if earlier:
            job = self.engines[arm].begin(case.prompt, case.options)
            path = self._path(arm, earlier.run_id)
            return replace(job, recorder=Recorder.reopen(earlier.trace), path=path)
        stored, fresh = self._versions(arm, case)
        for job in reversed(stored):
            if (yield from still_holds(job)):
                return job
        if stored:
            yield from replay_onto(fresh, [job.recorder.trace for job in reversed(stored)])
        return fresh

    def run(self, case: Case, results: Results) -> Plan[bool]:
        """Adds to `results`. Whether every arm got to answer. It stops at one that has not."""
        first_replies: list[_FirstReply] = []
        for arm, engine in self.engines.items():
            job = yield from self._job(arm, case, results.get(arm))
            scheduler = self._schedulers[arm]
            own = [way.llm for way in ways_of(engine.agreement)[:1] if way.llm is not None]
            opening = Recorder.begin(job.recorder.run.spec, "", now(), {}).run.effect
            asked = opening, members(own[0] if own else engine.llm), engine.endpoint
            if not job.recorder.trace.steps and not scheduler.refusal():
                job = _with_shared(job, [r.done for r in first_replies if r.asked == asked])
            result = results[arm] = yield from scheduler.attempt(job)
            if not _got_to_answer(result, scheduler):
                return False
            first = next(step for step in result.trace.standing if not step.is_early)
            if isinstance(opening, CallModel) and first.writes and isinstance(first.event, Replied):
                done = Performed(first.event, first.seconds, first.model, first.attempts)
                first_replies.append(_FirstReply(asked, done))
        return True


def _signature(engine: Engine) -> object:
    """A tool, or a function as the model, is not called again, so its source is compared."""
    functions = [tool.fn for tool in engine.tools.values()] + engine.model_members()
    return engine.signature(), list(map(source_of, functions))


def _reach(engine: Engine) -> object:
    config = engine.reflection
    others = (config.llm, config.improve_llm) if config else (None, None)
    return members(engine.llm), others, engine.endpoint, engine.max_retries


def _with_shared(job: Job, replies: list[Performed]) -> Job:
    """With another arm's first reply, if it would have had that in time."""
    seconds = job.recorder.run.spec.budget.seconds or math.inf
    for shared in (done for done in replies if done.seconds < seconds):
        advance(job.recorder, shared, now())
        return replace(job, seconds_spent=shared.seconds)
    return job


def _got_to_answer(result: Result[Any], scheduler: Scheduler) -> bool:
    """An empty reply, a broken check and its own deadline are the agent's. An outage is not."""
    last = as_taken(result.trace.steps[-1].event)
    if isinstance(last, Expired):
        return not scheduler.is_late and (last.begun or not scheduler.refusal())
    if not isinstance(last, Failed) or (last.begun and last.fault.source != "model"):
        return True
    return last.begun and bool(result.drafts) and last.fault.kind not in TROUBLES
