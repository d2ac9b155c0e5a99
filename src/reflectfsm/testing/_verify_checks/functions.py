"""Calls one of the user's fixes or checks on a text, with the arguments that a run would give."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass

from ..._agent.replaying import finish_now
from ..._machine.effects import CallModel, CheckCall, RunCheck, RunFix
from ..._machine.events import Asked, Checked, Event, Failed, NotUnderstood, Replied
from ..._machine.run import Draft
from ..._machine.states import State
from ..._runners.job import Job
from ..._runners.ops import Plan
from ..._runners.perform import Performer
from ..._strategies.choice import next_effect
from ..._support.errors import ReflectionError
from ..._support.threads import is_async
from ..._support.types import evolve
from ..._user.check import Check
from ..._user.fix import Fix
from ..._user.parameters import is_built_in
from ...checks._command import _Command
from .monitor import external_calls, processor_limit

MAX_SECONDS = 3
"""The processor time that one call may take on a generated draft."""
_EXPENSIVE_SECONDS = 0.1
"""A function that needs this long for each of its first two calls probably waits for a model."""


@dataclass(eq=False)
class Function:
    """A fix or a check of the agent.

    Attributes:
        rule: The fix or the check itself.
        effect: The effect that calls it, apart from the draft's text or the call's arguments.
        performer: Performs that effect.
        is_expensive: It runs a program or a model, so it is given only the examples.
    """

    rule: Fix | Check
    effect: RunFix | RunCheck | CheckCall
    performer: Performer
    is_expensive: bool = False
    _calls: int = 0
    _shortest_call: float = math.inf

    def __str__(self) -> str:
        return f"the {'fix' if isinstance(self.rule, Fix) else 'check'} {self.rule.name}"

    @property
    def is_built_in(self) -> bool:
        """Whether the function is one of this library's."""
        return is_built_in(self.rule.fn)

    def call(self, text: str, *, is_example: bool) -> Event:
        """Return the function's answer, and note whether it turns out to be expensive."""
        is_limited = self._calls >= 2 and not is_example  # The first calls may load a model.
        limit = processor_limit(MAX_SECONDS) if is_limited else nullcontext()
        began = time.monotonic()
        with external_calls() as external, limit:
            event = finish_now(self._plan(text), is_async=self._is_async)
        self._shortest_call = min(self._shortest_call, time.monotonic() - began)
        is_slow = self._calls == 1 and self._shortest_call > _EXPENSIVE_SECONDS
        has_paid = isinstance(event, Checked) and event.usage is not None
        if not self.is_built_in and (external or is_slow or has_paid):
            self.is_expensive = True
        self._calls += 1
        return event

    @property
    def _is_async(self) -> bool:
        asks_model = isinstance(self.rule, Check) and self.rule.llm is not None
        if asks_model:
            return any(model.async_only for model in self.performer.models.all)
        return is_async(self.rule.fn)

    def _plan(self, text: str) -> Plan[Event]:
        if isinstance(self.effect, CheckCall):
            of_call = evolve(self.effect, call=evolve(self.effect.call, arguments=text))
            return (yield from self.performer.perform(of_call, math.inf)).event
        effect = evolve(self.effect, text=text)
        if isinstance(effect, RunCheck) and effect.given.get("original", "") is None:
            effect = evolve(effect, given=effect.given | {"original": text})
        event = (yield from self.performer.perform(effect, math.inf)).event
        if not isinstance(event, Asked):
            return event
        call = CallModel("check", 1, evolve(event.request, role="check"), check=effect.index)
        event = (yield from self.performer.perform(call, math.inf)).event
        if isinstance(event, Replied):
            answered = evolve(effect, reply=event.reply)
            event = (yield from self.performer.perform(answered, math.inf)).event
        if isinstance(event, Failed | NotUnderstood):
            problem = event.fault.message if isinstance(event, Failed) else event.problem
            raise ReflectionError(f"The model of {self} could not judge an example: {problem}")
        return event


def fixes_of(job: Job) -> list[Function]:
    """Return the job's fixes, in order."""
    performer = job.performer
    return [Function(fix, RunFix(at, ""), performer) for at, fix in enumerate(performer.fixes)]


def checks_of(job: Job) -> list[Function]:
    """Return the job's checks, in order. The machine says which arguments each one gets."""
    performer = job.performer
    functions = []
    for index, check in enumerate(performer.checks):
        draft = Draft("A draft.", fixes_run=len(performer.fixes), checks=(Checked(),) * index)
        effect = next_effect(evolve(job.recorder.run, state=State.EVALUATE, drafts=(draft,)))
        assert isinstance(effect, RunCheck)
        runs_model = check.llm is not None or check.load is not None
        is_expensive = runs_model or isinstance(check.fn, _Command)
        functions.append(Function(check, effect, performer, is_expensive))
    return functions
