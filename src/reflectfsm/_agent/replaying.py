"""Runs the user's current code against a stored run, without asking a model.

A trace holds the models' replies, which cost money, and the answers of the user's fixes, checks,
critic function and keys, which may have changed since. No fingerprint of that code could cover its
imports and the files that it reads, so the code is run again and its answers are compared.
"""

import asyncio
import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeVar

from .._machine.effects import (
    AskCritic,
    CallModel,
    CheckCall,
    Effect,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
)
from .._machine.events import CallEnded, CallStarted, Checked, Event, Judged, Replied
from .._machine.run import Run
from .._runners import aio, sync
from .._runners.job import Job
from .._runners.loop import advance
from .._runners.ops import Plan
from .._runners.perform import Performer
from .._runners.recorder import Performed
from .._support.plain import dumps
from .._support.threads import spawn
from .._support.types import evolve
from .._trace.outputs import now
from .._trace.trace import Step, Trace

# Decimals ("0.42"), durations ("12 ms", "3s") and memory addresses ("0x7f3a").
_VARIES_BETWEEN_RUNS = re.compile(r"\d+\.\d+|\d+ ?m?s\b|0x[0-9a-f]+")
_SCORE_TOLERANCE = 1e-3
_ANSWERS = Replied, CallStarted, CallEnded

T = TypeVar("T")


def finish_now(plan: Plan[T], *, is_async: bool) -> T:
    """Carry out a plan from sync code. `is_async` says whether it calls an async function."""
    if not is_async:
        return sync.finish(plan)
    if _has_running_loop():  # as in an async test, whose loop cannot be entered again
        return spawn(lambda: asyncio.run(aio.finish(plan))).result()
    return asyncio.run(aio.finish(plan))


def _has_running_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def code_steps(trace: Trace) -> list[Step]:
    """Return the steps that a fix, a check, a critic function or a key answered."""
    kinds = RunFix, RunCheck, AskCritic, RunKey, CheckCall
    return [step for step in trace.standing if isinstance(step.effect, kinds)]


def perform_again(performer: Performer, effect: Effect, seconds: float | None) -> Plan[Performed]:
    """Perform one effect within the `seconds` of a run's budget, if it has any."""
    return performer.perform(effect, time.monotonic() + (seconds or math.inf))


def is_same_answer(stored: Event, current: Event) -> bool:
    """Return whether the code gave the same answer, apart from timings and cost."""
    if stored == current:
        return True
    if isinstance(stored, Checked) and isinstance(current, Checked):
        return (
            bool(stored.reasons) == bool(current.reasons)
            and _is_same_score(stored.score, current.score)
            and is_same_feedback(" ".join(stored.reasons), " ".join(current.reasons))
            and is_same_feedback(stored.evidence, current.evidence)
            and _locations(stored) == _locations(current)
        )
    if isinstance(stored, Judged) and isinstance(current, Judged):
        return dumps(evolve(stored.verdict, usage=None)) == dumps(
            evolve(current.verdict, usage=None)
        )
    return False


def is_same_feedback(one: str, other: str) -> bool:
    """Return whether two texts have the same words, apart from timings and memory addresses.

    A test runner prints such values, and a set prints its items in any order.
    """

    def words(text: str) -> list[str]:
        return sorted(re.findall(r"\w+", _VARIES_BETWEEN_RUNS.sub("", text)))

    return one == other or words(one) == words(other)


def _is_same_score(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return abs(one - other) <= _SCORE_TOLERANCE


def _locations(answer: Checked) -> set[str]:
    return {dumps([found.quote, found.span, found.path]) for found in answer.findings}


def still_holds(job: Job) -> Plan[bool]:
    """Return whether the current code gives every answer that the job's trace has recorded."""
    trace = job.recorder.trace
    yield from job.performer.load()
    for step in code_steps(trace):
        current = yield from perform_again(job.performer, step.effect, trace.spec.budget.seconds)
        if not is_same_answer(step.event, current.event):
            return False
    return True


def by_request(effect: Effect) -> str:
    """Identify an effect, so that a stored reply is reused only for the very same request."""
    if isinstance(effect, CallModel):
        return dumps([effect.role, effect.draft, effect.request])
    return dumps(effect)


class Answer(NamedTuple):
    """A stored answer, and the effect that it answers if that is not exactly the one asked for."""

    performed: Performed
    effect: Effect | None = None


class NotRecorded(Exception):
    """A replay needs something that no trace has. The message names it, as in "a verdict"."""


class Recording(Protocol):
    """Decides which stored answers still apply."""

    def answer(self, run: Run) -> Answer | None:
        """Return the stored answer to the run's effect, or `None` to call the user's code.

        Raises:
            NotRecorded: Only a model or a tool could give the answer.
        """

    def settle(self, effect: Effect, current: Performed) -> Performed:
        """Return the answer to go on with, now that the user's code has given `current`."""


def replay_from(job: Job, recording: Recording) -> Plan[str | None]:
    """Advance the job with the current code and a recording. No model or tool is ever called.

    Return `None` if the run is done, and otherwise what it needs that the recording lacks.
    """
    recorder = job.recorder
    yield from job.performer.load()
    while effect := recorder.run.effect:
        try:
            answer = recording.answer(recorder.run)
        except NotRecorded as missing:
            return str(missing)
        if answer is None:
            assert not isinstance(effect, CallModel | RunTools)
            seconds = recorder.run.spec.budget.seconds
            current = yield from perform_again(job.performer, effect, seconds)
            answer = Answer(recording.settle(effect, current))
        if answer.effect:
            recorder.run = evolve(recorder.run, effect=answer.effect)
        advance(recorder, answer.performed, now())
    return None


def replay_onto(
    job: Job, traces: Iterable[Trace], identify: Callable[[Effect], str] = by_request
) -> Plan[None]:
    """Advance the job for as long as the traces have made the calls that it needs."""
    yield from replay_from(job, _SameCalls(traces, identify))


class _SameCalls:
    """A recording for a run that will go on with real models, so only equal calls are reused."""

    def __init__(self, traces: Iterable[Trace], identify: Callable[[Effect], str]) -> None:
        self._identify = identify
        self._stored: defaultdict[str, list[Step]] = defaultdict(list)
        for trace in traces:
            for step in trace.standing:
                # A call with a `known` reply only repeats what another step has recorded.
                is_repeat = isinstance(step.effect, CallModel) and step.effect.known
                if not is_repeat:
                    self._stored[identify(step.effect)].append(step)

    def answer(self, run: Run) -> Answer | None:
        effect = run.effect
        if isinstance(effect, RunTools):  # Each call has its own steps.
            calls = (effect.only(call.id) for call in (*effect.started, *effect.calls))
            effect = next((one for one in calls if self._stored[self._identify(one)]), effect)
        if not isinstance(effect, CallModel | RunTools):
            return None
        earlier = self._stored[self._identify(effect)]
        usable = [step for step in earlier if isinstance(step.event, _ANSWERS)]
        if not usable:
            raise NotRecorded("a call")
        earlier.remove(usable[0])
        return Answer(as_performed(usable[0]))

    def settle(self, effect: Effect, current: Performed) -> Performed:
        # The stored feedback leads to the stored request, and so to its reply.
        earlier = self._stored[self._identify(effect)]
        same = (step for step in earlier if is_same_answer(step.event, current.event))
        return next(map(as_performed, same), current)


def as_performed(step: Step) -> Performed:
    """Return a stored step's answer, as if it had just arrived in its turn."""
    event = evolve(step.event, early=0) if isinstance(step.event, Replied) else step.event
    return Performed(event, step.seconds, step.model, step.attempts, paid_by=step.paid_by)
