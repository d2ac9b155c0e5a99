"""From one effect to the event that answers it, as a plan that either runner can carry out."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, assert_never

from .._machine.effects import (
    AskCritic,
    CallModel,
    Effect,
    Remove,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
)
from .._machine.events import Event, Expired, Failed, Fixed, Judged, Keyed, Replied, ToolsRan
from .._machine.run import Run
from .._machine.values import Fault, ToolCall, Verdict
from .._models.resolve import Models
from .._support.errors import ReflectionError
from .._support.plain import dumps, restore
from .._support.text import clipped, describe_error, without_secrets
from .._trace.result import Result
from .._trace.trace import Step
from .._user import check, fix, key, tool
from .._user.output_type import OutputType
from .._user.parameters import Parameters
from . import ops
from .model_call import ModelCall, RetryPolicy
from .ops import Apply, Load, Notice, Plan, attempt
from .recorder import Performed
from .stream import Stream


@dataclass(kw_only=True, repr=False)
class Performer:
    """The models and functions behind one run's effects."""

    models: Models
    judge: Parameters | None
    otherwise: Parameters | None
    keys: tuple[Parameters | None, ...] = ()
    """For each way of an `Agreement`."""
    fixes: tuple[fix.Fix, ...]
    checks: tuple[check.Check, ...]
    tools: Mapping[str, tool.Tool]
    output_type: OutputType | None
    context: Any
    timeout: float
    retries: RetryPolicy
    stream: Stream | None = None
    cause: Exception | None = field(default=None, init=False)
    """The exception from the user's code that failed the run."""
    _causes: dict[Fault, Exception | None] = field(default_factory=dict, init=False)
    """Of model calls, several of which may fail at once."""

    def cause_of(self, run: Run) -> Exception | None:
        return self._causes.get(run.fault, self.cause) if run.fault else None

    def load(self) -> Plan[None]:
        """The checks' models, before any deadline runs and before a draft is paid for."""
        for loader in (one.load for one in self.checks if one.load):
            loading = yield Load(loader, math.inf)
            if loading and loading[0].error:
                raise loading[0].error

    def perform(self, effect: Effect, until: float, aside: bool = False) -> Plan[Performed]:
        """A call that is made `aside`, while others are under way, is not streamed."""
        began, model, attempts, adapted = time.monotonic(), "", 0, tuple[str, ...]()
        event: Event = Expired(begun=False)
        cause: Exception | None = None
        if began < until:
            match effect:
                case CallModel(known=Replied() as known):
                    event = known
                case CallModel():
                    call = self._model_call(effect, until, aside)
                    event = yield from call.event(effect.request)
                    model, attempts, adapted = call.model, call.attempts, call.adapted
                    cause = call.cause
                case Remove():
                    event = Fixed(effect.text)
                case RunFix():
                    event = yield from self._fix(effect, until)
                case RunCheck():
                    event = yield from self._check(effect, until)
                case AskCritic():
                    event = yield from self._judge(effect, until)
                case RunKey():
                    event = yield from self._key(effect, until)
                case RunTools():
                    event = yield from self._use_tools(effect, until)
                case _:
                    assert_never(effect)
        event = self._without_keys(event)
        if isinstance(event, Failed) and cause:
            self._causes[event.fault] = cause
        return Performed(event, time.monotonic() - began, model, attempts, adapted)

    def _without_keys(self, event: Event) -> Event:
        """The user's code may quote a model's key in an exception, a reason or a tool's result."""
        if isinstance(event, Replied | Fixed):
            return event
        keys = {key for model in self.models.all for key in model.secrets}
        said = dumps(event) if keys else ""
        clean = without_secrets(said, (dumps(key)[1:-1] for key in keys))
        return event if clean == said else restore(type(event), json.loads(clean))

    def announce(self, step: Step) -> list[Notice]:
        """What a stream gets after a step. A draft may not be what was streamed of its reply."""
        effect = step.effect
        if (
            self.stream
            and step.writes
            and isinstance(effect, CallModel | Remove)
            and not step.round
        ):
            text = step.draft.raw if step.draft else ""
            return [*self.stream.settle(effect.draft, text), *step.transitions]
        return [*step.transitions]

    def replacement(self, result: Result[Any]) -> Plan[Result[Any]]:
        """The result, with the reply that the user's `otherwise` function gives for it."""
        assert self.otherwise is not None
        bound = self.otherwise.bind(result, context=self.context)
        reply, error = yield from ops.call(bound)
        if isinstance(reply, str):
            return replace(result, reply=reply)
        did = f"raised {describe_error(error)}" if error else f"returned {type(reply).__name__}"
        failure = ReflectionError(f"The function for otherwise= {did}. It must return a text.")
        failure.__cause__ = error
        return replace(result, error=result.error or failure)

    def _model_call(self, effect: CallModel, until: float, aside: bool) -> ModelCall:
        is_shown = effect.role == "drafter" and not (effect.splices or aside)
        asked, stream = self.models.asked_by(effect), self.stream if is_shown else None
        deltas = partial(stream.deltas, effect) if stream else None
        return ModelCall(asked, self.retries, self.timeout, until, deltas, self.context)

    def _fix(self, effect: RunFix, until: float) -> Plan[Event]:
        mend = self.fixes[effect.index]
        attempts = yield Apply([fix.bind(mend, effect.text, self.context)], until)
        if attempts is None:
            return Expired()
        self.cause = attempts[0].error
        return fix.read(mend, *attempts[0])

    def _check(self, effect: RunCheck, until: float) -> Plan[Event]:
        asked, typed = self.checks[effect.index], self.output_type
        try:
            output = typed.parse(effect.text) if typed and check.takes_output(asked) else None
            offered = {"context": self.context, "output": output, **effect.given}
            attempts = yield Apply([check.bind(asked, effect.text, **offered)], until)
            return Expired() if attempts is None else check.read(asked, *attempts[0])
        except Exception as error:
            self.cause = error
            return Failed(check.fault(asked, error))

    def _judge(self, effect: AskCritic, until: float) -> Plan[Event]:
        assert self.judge is not None
        bound = self.judge.bind(effect.task, effect.text, context=self.context)
        attempts = yield Apply([bound], until)
        if attempts is None:
            return Expired()
        verdict, self.cause = attempts[0]
        if isinstance(verdict, Verdict):
            return Judged(verdict)
        wrong = f"it returned {clipped(repr(verdict), 80)}, not Verdict(satisfactory=...)"
        problem = describe_error(self.cause) if self.cause else wrong
        return Failed(Fault("critic", f"The critic function failed: {problem}."))

    def _key(self, effect: RunKey, until: float) -> Plan[Event]:
        asked, typed = self.keys[effect.index], self.output_type
        if asked is None:
            return Keyed("")
        output = typed.parse(effect.text) if typed and "output" in asked.wanted else None
        attempts = yield Apply(
            [asked.bind(effect.text, context=self.context, output=output)], until
        )
        if attempts is None:
            return Expired()
        event = key.read(*attempts[0])
        self.cause = attempts[0].error if isinstance(event, Failed) else None
        return event

    def _use_tools(self, effect: RunTools, until: float) -> Plan[Event]:
        bound = [attempt(partial(self._bound, call)) for call in effect.calls]
        attempts = yield Apply([call.value for call in bound if not call.error], until)
        if attempts is None:
            return Expired()
        made = iter(attempts)
        ended = [call if call.error else next(made) for call in bound]
        failed = tuple(index for index, call in enumerate(ended) if call.error)
        return ToolsRan(tuple(tool.as_text(*call) for call in ended), failed=failed)

    def _bound(self, call: ToolCall) -> Callable[[], Any]:
        if call.name not in self.tools:
            raise LookupError(f"there is no tool {call.name!r}, only {', '.join(self.tools)}")
        return self.tools[call.name].bind(call.arguments, self.context)
