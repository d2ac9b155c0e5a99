"""Preparing a run: a new one, a resumed one, or a follow-up to an earlier one."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, assert_never

from .._agent.agent import Agent, engine_of
from .._agent.calls import StreamItem
from .._agent.follow_ups import FollowUpJobs
from .._agent.options import ClientTools, Prompt, validate_options
from .._agent.reopening import reopen
from .._agent.replaying import by_request, replay_onto, still_holds
from .._agent.rerun import Rerun, run_again
from .._agent.resuming import Approvals, record_decisions, resume
from .._machine.effects import CallModel, Effect
from .._machine.run import Run
from .._machine.spec import Spec
from .._runners import aio, sync
from .._runners.job import Job, Remote
from .._runners.loop import advance
from .._runners.model_call import RetryPolicy
from .._runners.ops import Delta, Plan
from .._runners.recorder import Performed, Recorder
from .._runners.stream import Stream
from .._strategies.follow_ups import Decision
from .._strategies.prompts import drafter_messages
from .._support.errors import TraceError
from .._support.types import Message, evolve
from .._trace.outputs import now
from .._trace.result import Result
from .._trace.trace import LaterFormat, Step, Trace
from ..machine import start


class CannotResume(TraceError):
    """The file at `path` is damaged, or belongs to an agent with other settings."""


@dataclass(frozen=True, repr=False)
class PendingRun:
    """A run that is ready to start or to continue. `prepare` and `follow_up` make one.

    Nothing is called or written until it is executed: by `execute`, `aexecute`, `watch`, `plan`
    or a `Pool`. Execute it once. `state` and `trace` follow its progress, so they can also be read
    after it was cancelled. A method that returns another `PendingRun` uses this one up.
    """

    _agent: Agent
    _job: Job
    is_resumed: bool = False
    """Whether it was read from the file at `path`. Such a run may already have ended."""

    @property
    def spec(self) -> Spec:
        """The task and the settings of the run."""
        return self.state.spec

    @property
    def state(self) -> Run:
        """The machine's current state. Its `effect` is `None` once the run has ended."""
        return self._job.recorder.run

    @property
    def trace(self) -> Trace:
        """The steps that have been recorded so far."""
        return self._job.recorder.trace

    @property
    def path(self) -> Path | None:
        """The file that the trace is written to, if there is one."""
        return self._job.path

    @property
    def first_effect(self) -> Effect | None:
        """The effect that the run starts with, however far it has come since."""
        return start(self.spec)[1]

    @property
    def next_messages(self) -> Sequence[Message]:
        """The messages of the next model call, or else those that would ask for a first draft."""
        effect = self.state.effect
        if isinstance(effect, CallModel):
            return effect.request.messages
        return drafter_messages(self.state, None)

    def plan(self) -> Plan[Result[Any]]:
        """Return the run as a plan, for `yield from` inside another plan.

        Unlike `Pool.attempt`, it is not paced and does not count toward a total budget. Like every
        way to execute a run here, it returns a failure as a `Result` and does not raise it.
        """
        return self._job.plan()

    def execute(self) -> Result[Any]:
        """Execute the run and return its result. It starts an event loop if the agent needs one."""
        if engine_of(self._agent).async_parts():
            return asyncio.run(self.aexecute())
        return sync.finish(self.plan())

    async def aexecute(self, retries: RetryPolicy | None = None) -> Result[Any]:
        """Execute the run on asyncio. `retries` replaces the agent's own retry policy."""
        return await aio.finish(self._job.plan(retries=retries))

    async def aexecute_by_sentence(
        self, show: Callable[[str], Awaitable[object]], retries: RetryPolicy | None = None
    ) -> Result[Any]:
        """Execute a run whose spec has `by_sentence`, and pass each checked piece to `show`."""
        async with aclosing(aio.drive(self._job.plan_by_sentence(retries=retries))) as items:
            async for item in items:
                if isinstance(item, Delta):
                    await show(item.text)
        assert isinstance(item, Result)
        return item

    def watch(self, show: Callable[[StreamItem], object]) -> None:
        """Execute the run, and pass each transition, each delta and last the result to `show`."""
        plan = self._job.plan(stream=Stream())

        async def watch_on_asyncio() -> None:
            async with aclosing(aio.drive(plan)) as items:
                async for item in items:
                    show(item)

        if engine_of(self._agent).async_parts():
            asyncio.run(watch_on_asyncio())
            return
        with closing(sync.drive(plan)) as items:
            for item in items:
                show(item)

    def writing_to(self, path: Path | None) -> "PendingRun":
        """Return the run with another file for its trace. That file is not resumed."""
        return self._with(path=path)

    def quietly(self) -> "PendingRun":
        """Return the run without a trace file, `verbose` output or the `on_event` hook."""
        return self._with(path=None, verbose=False, on_event=None)

    def on_workers(self, workers: Remote | None) -> "PendingRun":
        """Return the run with its effects performed by Temporal workers, or here for `None`."""
        return self._with(remote=workers)

    def continuing(self, trace: Trace) -> "PendingRun":
        """Return the run continued from the trace of an attempt at it that an outage cut short."""
        return self._with(recorder=Recorder.reopen(trace))

    def with_first_reply(self, steps: Iterable[Step]) -> "PendingRun":
        """Return this new run with the reply that another run got to the same `first_effect`.

        It takes the first of the steps that would have ended within its own time budget, and is
        charged that time. If there is none, the run is returned as it is.
        """
        seconds = self.spec.budget.seconds or math.inf
        for step in steps:
            if step.seconds < seconds:
                reply = Performed(step.event, step.seconds, step.model, step.attempts)
                advance(self._job.recorder, reply, now())
                return self._with(seconds_spent=step.seconds)
        return self

    def matches_current_code(self) -> Plan[bool]:
        """Return whether the user's fixes, checks, critic and keys still answer as recorded."""
        return still_holds(self._job)

    def replay(self, traces: Iterable[Trace]) -> Plan[None]:
        """Advance this new run with the user's current code and the replies in the traces.

        It stops when the run ends, or needs a model call or a tool call that no trace has made.
        """
        return replay_onto(self._job, traces)

    def recount_votes(self, vote: Trace) -> Plan[Run]:
        """Return the state that a stored vote reaches with this run's fixes, checks and keys.

        No model is called, nothing is written, and this run does not advance.
        """
        spec = evolve(vote.spec, checks=self.spec.checks, fixes=self.spec.fixes)
        recorder = Recorder.begin(spec, vote.agent, vote.started, {})
        yield from replay_onto(replace(self._job, recorder=recorder), [vote], _by_draft_number)
        return recorder.run

    def _with(self, **changes: Any) -> "PendingRun":
        return replace(self, _job=replace(self._job, **changes))


def _by_draft_number(effect: Effect) -> str:
    """Identify a call by its draft, which still votes if a new check has changed the prompt."""
    if isinstance(effect, CallModel) and effect.role == "drafter":
        return f"draft {effect.draft}"
    return by_request(effect)


def prepare(
    agent: Agent,
    prompt: Prompt,
    options: dict[str, Any] | None = None,
    *,
    run_id: str = "",
    path: Path | None = None,
    made_from: str | None = None,
    client_tools: ClientTools | None = None,
    by_sentence: bool = False,
) -> PendingRun:
    """Return a new run on the prompt, or the run that is stored at `path`.

    Args:
        agent: The agent that answers.
        prompt: A text, or a list of messages.
        options: The options of `Agent.invoke`. They are a dict because they may come from a user,
            who must not reach the arguments below.
        run_id: The id of a new run. By default it is random.
        path: The file for the trace, in place of one in the agent's `trace_dir`. If it exists, its
            run is resumed and `is_resumed` is true.
        made_from: The user's own text that the option `draft` was made from.
        client_tools: Tools whose calls are returned to the caller, and not executed.
        by_sentence: Whether the checks judge the answer sentence by sentence, as it is written.

    Raises:
        CannotResume: `path` exists, and this agent cannot continue it. Choose another path. A file
            from a later release raises a plain `TraceError` instead, which should stop the work.
        TypeError, ValueError: The prompt or an option is wrong.
    """
    given = options or {}

    def begin() -> Job:
        return engine_of(agent).begin(
            prompt,
            given,
            run_id,
            made_from=made_from,
            client_tools=client_tools,
            by_sentence=by_sentence,
        )

    output_type = validate_options(given)["output_type"] if path else None
    return _resume_or_begin(agent, path, given.get("context"), output_type, begin)


def decide_on_calls(path: Path, approve: Approvals, by: str, option: str) -> None:
    """Record a person's decision on the pending calls of a paused run. Nothing is run.

    `option` is the name under which the person gave the calls' ids, for error messages.
    """
    sync.finish(record_decisions(path, approve, by, option))


def resumed(agent: Agent, path: Path, approve: Approvals, by: str, option: str) -> Result[Any]:
    """Record the same, continue the run, and return its result, also if that is a failure."""
    engine = engine_of(agent)
    plan = resume(engine, path, approve, None, None, by, option=option)
    return asyncio.run(aio.finish(plan)) if engine.async_parts() else sync.finish(plan)


def rerun(agent: Agent, trace: Trace, context: Any, output_type: Any) -> Rerun:
    """Return what becomes of a stored run under the agent's current rules, as `testing.rerun`."""
    return run_again(engine_of(agent), trace, context, output_type)


class Revision(NamedTuple):
    """Rewrite the answer according to a person's feedback."""

    feedback: str


class Recheck(NamedTuple):
    """Run the current fixes and checks on the answer, and call no model."""

    approved: Collection[str]
    """The texts that the critic has approved under the current rules."""
    asks_critic: bool
    """Whether a critic that is a function is called. If not, `approved` gives the verdict."""


@dataclass(frozen=True)
class Repair:
    """Judge the answer as a given draft, and rewrite it only if it fails."""


FollowUp = Revision | Decision | Recheck | Repair


def follow_up(
    agent: Agent,
    earlier: Trace,
    request: FollowUp,
    *,
    context: Any = None,
    run_id: str = "",
    path: Path | None = None,
    earlier_path: Path | None = None,
) -> PendingRun:
    """Return a run that takes up the task and the answer of an earlier run, and links to it.

    Args:
        agent: The agent whose limits and judges apply.
        earlier: The trace of the earlier run.
        request: A `Revision`, a person's `Decision`, a `Recheck` or a `Repair`.
        context: The value for the user's functions that take `context`.
        run_id: The id of the new run. By default it is random.
        path: As for `prepare`: if this file exists, its run is resumed.
        earlier_path: The file of the earlier trace. By default it is taken to lie beside `path`.
    """

    def begin() -> Job:
        jobs = FollowUpJobs(
            engine_of(agent), earlier, context, run_id=run_id, earlier_path=earlier_path or path
        )
        match request:
            case Revision():
                return jobs.revision(request.feedback)
            case Decision():
                return jobs.review(request)
            case Recheck():
                return jobs.recheck(request.approved, asks_critic=request.asks_critic)
            case Repair():
                return jobs.repair()
            case _:
                assert_never(request)

    return _resume_or_begin(agent, path, context, None, begin)


def _resume_or_begin(
    agent: Agent, path: Path | None, context: Any, output_type: Any, begin: Callable[[], Job]
) -> PendingRun:
    if path is None:
        return PendingRun(agent, begin())
    if not path.exists():
        return PendingRun(agent, begin()).writing_to(path)
    try:
        job = reopen(engine_of(agent), path, context, output_type)
    except LaterFormat:
        raise
    except TraceError as error:
        raise CannotResume(str(error)) from error
    return PendingRun(agent, job, is_resumed=True)
