"""Turns one effect into the event that answers it, as a plan that any runner can carry out."""

import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, assert_never

from .._machine.effects import (
    AskCritic,
    AskPerson,
    CallModel,
    CheckCall,
    Effect,
    Remove,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
)
from .._machine.events import (
    CallEnded,
    Checked,
    Decided,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Keyed,
    Paused,
    Replied,
)
from .._machine.run import Run
from .._machine.values import Fault, ToolCall, Verdict
from .._models.resolve import Models
from .._support.errors import ReflectionError
from .._support.plain import dumps, restore
from .._support.text import clipped, describe_error, without_secrets
from .._trace.failures import FailedAttempt, Raised
from .._trace.result import Result
from .._trace.trace import Step
from .._user import call_check, check, fix, key, tool
from .._user.fingerprint import fingerprint
from .._user.output_type import OutputType
from .._user.parameters import Parameters, advice_on_context
from . import ops
from .model_call import ModelCall, RetryPolicy
from .ops import Apply, Load, Notice, Plan, attempt
from .recorder import Performed
from .stream import Stream


@dataclass(kw_only=True, repr=False)
class Performer:
    """Performs one run's effects with the user's models and functions."""

    models: Models
    judge: Parameters | None
    """The critic, if it is a function."""
    otherwise: Parameters | None
    """The function that supplies a reply when no draft may be shown."""
    keys: tuple[Parameters | None, ...] = ()
    """The key functions, which extract the answer from a draft. `RunKey.index` selects one."""
    fixes: tuple[fix.Fix, ...]
    checks: tuple[check.Check, ...]
    tools: Mapping[str, tool.Tool]
    output_type: OutputType | None
    context: Any
    """The caller's `context=`, which is passed to each function that asks for it."""
    timeout: float
    """The time limit of one attempt at a model call, in seconds."""
    retries: RetryPolicy
    stream: Stream | None = None
    on_retry: Callable[[FailedAttempt], None] | None = None
    decided: Decided | None = None
    """A person's decision on the tool calls for which the run was paused."""
    cause: Exception | None = field(default=None, init=False)
    """The exception from the user's code that failed the run."""
    _causes: dict[Fault, Exception | None] = field(default_factory=dict, init=False)
    """The exception behind each failed model call. Several calls may fail at the same time."""

    def cause_of(self, run: Run) -> Exception | None:
        """Return the exception from the user's code that is behind the run's fault, if any."""
        if not run.fault:
            return None
        return self._causes.get(run.fault, self.cause)

    def load(self) -> Plan[None]:
        """Load the models that checks need, before a deadline starts or a draft is paid for."""
        of_tools = [each.check for one in self.tools.values() for each in one.call_checks]
        for user_check in (*self.checks, *of_tools):
            if user_check.load:
                loading = yield Load(user_check.load, math.inf)
                if loading and loading[0].error:
                    raise loading[0].error

    def perform(self, effect: Effect, until: float, aside: bool = False) -> Plan[Performed]:
        """Perform an effect, and return its event with the time and the attempts that it took.

        Args:
            effect: What the machine asks for.
            until: The run's deadline, on the monotonic clock.
            aside: Whether other model calls are in flight. The call is then not streamed.
        """
        began = time.monotonic()
        if isinstance(effect, AskPerson):  # This takes no time, so the deadline does not matter.
            return Performed(self._ask_person(effect))
        if began >= until:
            return Performed(Expired(begun=False), time.monotonic() - began)
        event: Event
        match effect:
            case CallModel(known=Replied() as known):
                event = known
            case CallModel():
                call = self._model_call(effect, until, aside)
                event = self._without_secrets((yield from call.event(effect.request)))
                if self.stream and call.deltas:
                    event = self.stream.annotate(event)
                if isinstance(event, Failed) and call.cause:
                    self._causes[event.fault] = call.cause
                return call.performed(event, time.monotonic() - began)
            case Remove():
                event = Fixed(effect.text)
            case RunFix():
                event = yield from self._run_fix(effect, until)
            case RunCheck():
                event = yield from self._run_check(effect, until)
            case AskCritic():
                event = yield from self._ask_critic(effect, until)
            case RunKey():
                event = yield from self._run_key(effect, until)
            case CheckCall():
                event = yield from self._check_call(effect, until)
            case RunTools():
                (tool_call,) = effect.calls  # `ToolCalls` splits a round.
                event, error = yield from self._run_tool(tool_call, until)
                raised = Raised.of(error) if error else None
                seconds = time.monotonic() - began
                return Performed(self._without_secrets(event), seconds, raised=raised)
            case _:
                assert_never(effect)
        raised = Raised.of(self.cause) if isinstance(event, Failed) and self.cause else None
        seconds = time.monotonic() - began
        paid_by = self.fingerprint_of(effect) if _reports_usage(event) else ""
        return Performed(self._without_secrets(event), seconds, raised=raised, paid_by=paid_by)

    def function_for(self, effect: Effect) -> check.Check | fix.Fix | Parameters | None:
        """Return what holds the user's function, as `fn`, that judges or fixes for an effect."""
        match effect:
            case RunFix():
                return self.fixes[effect.index]
            case RunCheck() | CheckCall(kind="guard"):
                return self.checks[effect.index]
            case CheckCall(kind="own"):
                return self.tools[effect.call.name].call_checks[effect.index].check
            case AskCritic():
                return self.judge
            case RunKey():
                return self.keys[effect.index]
        return None

    def fingerprint_of(self, effect: Effect) -> str:
        """Return the fingerprint of the function that answers an effect, or "" if it has none."""
        holder = self.function_for(effect)
        return fingerprint(holder.fn, holder) if holder else ""

    def announce(self, step: Step) -> list[Notice]:
        """Return the notices that follow a step.

        They are its transitions, after a correction if its draft differs from what was streamed.
        """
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
        """Return the result with the reply that the user's `otherwise` function gives for it."""
        assert self.otherwise is not None
        reply, error = yield from ops.call(self.otherwise.bind(result, context=self.context))
        if isinstance(reply, str):
            return replace(result, reply=reply)
        problem = f"raised {describe_error(error)}" if error else f"returned {type(reply).__name__}"
        advice = advice_on_context(self.otherwise.fn, self.context) if error else ""
        failure = ReflectionError(
            f"The function for otherwise= {problem}. {advice or 'It must return a string.'}"
        )
        failure.__cause__ = error
        return replace(result, error=result.error or failure)

    def _without_secrets(self, event: Event) -> Event:
        """Remove API keys, which user code may quote in an exception, a reason or a tool result."""
        if isinstance(event, Replied | Fixed):
            return event
        secrets = {secret for model in self.models.all for secret in model.secrets}
        if not secrets:
            return event
        serialized = dumps(event)
        escaped_secrets = (dumps(secret)[1:-1] for secret in secrets)
        clean = without_secrets(serialized, escaped_secrets)
        return event if clean == serialized else restore(type(event), json.loads(clean))

    def _model_call(self, effect: CallModel, until: float, aside: bool) -> ModelCall:
        deltas = None
        if self.stream and effect.role == "drafter" and not (effect.splices or aside):
            deltas = partial(self.stream.deltas, effect)
        models = self.models.asked_by(effect)
        return ModelCall(
            models,
            self.retries,
            self.timeout,
            until,
            deltas,
            self.context,
            self.on_retry,
            self.stream.salvage if self.stream and deltas else None,
        )

    def _run_fix(self, effect: RunFix, until: float) -> Plan[Event]:
        user_fix = self.fixes[effect.index]
        attempts = yield Apply([fix.bind(user_fix, effect.text, self.context)], until)
        if attempts is None:
            return Expired()
        self.cause = attempts[0].error
        return self._with_advice(fix.read(user_fix, *attempts[0]), user_fix.fn)

    def _run_check(self, effect: RunCheck, until: float) -> Plan[Event]:
        user_check = self.checks[effect.index]
        try:
            output = None
            if self.output_type and check.takes_output(user_check):
                output = self.output_type.parse(effect.text)
            offered = {"context": self.context, "output": output, "_reply": effect.reply}
            offered |= effect.given
            attempts = yield Apply([check.bind(user_check, effect.text, **offered)], until)
            if attempts is None:
                return Expired()
            return check.read(user_check, *attempts[0])
        except Exception as error:
            return self._broken_check(user_check, error)

    def _broken_check(self, user_check: check.Check, error: Exception) -> Failed:
        self.cause = error
        advice = advice_on_context(user_check.fn, self.context)
        return Failed(check.fault(user_check, error, advice))

    def _with_advice(self, event: Event, fn: Callable[..., Any]) -> Event:
        """Add to the failure of a function that raised, if it may have lacked its context."""
        if not (isinstance(event, Failed) and self.cause):
            return event
        message = f"{event.fault.message} {advice_on_context(fn, self.context)}".strip()
        return replace(event, fault=replace(event.fault, message=message))

    def _ask_critic(self, effect: AskCritic, until: float) -> Plan[Event]:
        assert self.judge is not None
        bound = self.judge.bind(
            effect.task, effect.text, context=self.context, sources=dict(effect.sources)
        )
        attempts = yield Apply([bound], until)
        if attempts is None:
            return Expired()
        verdict, self.cause = attempts[0]
        if isinstance(verdict, Verdict):
            return Judged(verdict)
        if self.cause:
            problem = describe_error(self.cause)
        else:
            problem = f"it returned {clipped(repr(verdict), 80)}, not Verdict(satisfactory=...)"
        failed = Failed(Fault("critic", f"The critic function failed: {problem}."))
        return self._with_advice(failed, self.judge.fn)

    def _run_key(self, effect: RunKey, until: float) -> Plan[Event]:
        event = yield from self._call_key(self.keys[effect.index], effect.text, until)
        if not isinstance(event, Keyed):
            return event
        distinct_keys = {id(one.fn): one for one in self.keys if one}.values()
        sent_back = []
        for key_function, text in product(distinct_keys, effect.sent_back):
            old = yield from self._call_key(key_function, text, until)
            if isinstance(old, Expired):
                return old
            # A key may fail on a text that a person or another way wrote. It finds no answer then.
            if isinstance(old, Keyed) and old.answer:
                sent_back.append(old.answer)
        self.cause = None
        return Keyed(event.answer, tuple(sent_back))

    def _call_key(self, key_function: Parameters | None, text: str, until: float) -> Plan[Event]:
        if key_function is None:
            return Keyed("")
        output = None
        if self.output_type and "output" in key_function.wanted:
            output, error = ops.attempt(partial(self.output_type.parse, text))
            if error:  # Only a text that was sent back has not passed the check of its type.
                return Keyed("")
        bound = key_function.bind(text, context=self.context, output=output)
        attempts = yield Apply([bound], until)
        if attempts is None:
            return Expired()
        event = key.read(*attempts[0])
        self.cause = attempts[0].error if isinstance(event, Failed) else None
        return self._with_advice(event, key_function.fn)

    def _ask_person(self, effect: AskPerson) -> Event:
        ids = {call.id for call in effect.calls}
        return self.decided if self.decided and self.decided.decisions.keys() == ids else Paused()

    def _check_call(self, effect: CheckCall, until: float) -> Plan[Event]:
        call = effect.call
        if effect.kind == "guard" and not self.tools:  # The caller will run it.
            arguments = call_check.unvalidated_arguments(call.arguments)
        else:
            arguments, invalid = attempt(partial(self._arguments_of, call))
            if invalid:
                return Checked((describe_error(invalid),))
        match effect.kind:
            case "arguments":
                return Checked()
            case "approval":
                return (yield from self._ask_if_approval_is_needed(call, arguments, until))
            case "guard":
                user_check = self.checks[effect.index]
                bound = call_check.bind_as_output(user_check, arguments, self.context, effect.given)
            case "own":
                own = self.tools[call.name].call_checks[effect.index]
                if own.by_name and (fault := own.by_name.fault_without(self.context)):
                    return Failed(fault)
                user_check = own.check
                bound = own.bind(arguments, self.context, effect.given)
        attempts = yield Apply([bound], until)
        if attempts is None:
            return Expired()
        try:
            return check.read(user_check, *attempts[0])
        except Exception as error:
            return self._broken_check(user_check, error)

    def _ask_if_approval_is_needed(
        self, call: ToolCall, arguments: call_check.Arguments, until: float
    ) -> Plan[Event]:
        function = self.tools[call.name].approval_function
        assert function is not None
        if fault := function.fault_without(self.context):
            return Failed(fault)
        attempts = yield Apply([function.bind(arguments, self.context)], until)
        if attempts is None:
            return Expired()
        self.cause = attempts[0].error
        return self._with_advice(call_check.read_approval(call.name, *attempts[0]), function.fn)

    def _run_tool(self, call: ToolCall, until: float) -> Plan[tuple[Event, Exception | None]]:
        """Run one call, unless its name or arguments are bad. Also return what the tool raised."""
        arguments, invalid = attempt(partial(self._arguments_of, call))
        if invalid:
            return CallEnded(call.id, tool.as_text(None, invalid), "refused"), None
        attempts = yield Apply([tool.bind(self.tools[call.name], arguments, self.context)], until)
        if attempts is None:
            return Expired(), None
        value, error = attempts[0]
        return CallEnded(call.id, tool.as_text(value, error), "raised" if error else "ok"), error

    def _arguments_of(self, call: ToolCall) -> call_check.Arguments:
        if call.name not in self.tools:
            raise LookupError(f"there is no tool {call.name!r}, only {', '.join(self.tools)}")
        return tool.parse_arguments(self.tools[call.name], call.arguments, self.context)


def _reports_usage(event: Event) -> bool:
    """Return whether a check or a critic function has reported the usage of a model."""
    if isinstance(event, Checked):
        return event.usage is not None
    return isinstance(event, Judged) and event.verdict.usage is not None
