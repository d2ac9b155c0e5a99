"""From one effect to the event that answers it, as a plan that either runner can carry out."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, assert_never

from .._core.reading.reasoning import visible
from .._core.signals import (
    AskCritic,
    CallModel,
    Effect,
    Event,
    Expired,
    Failed,
    Judged,
    Replied,
    RunCheck,
    RunTools,
    ToolsRan,
)
from .._core.values import Fault, Reply, ToolCall, Verdict
from .._models import faults
from .._models.base import Adapter
from .._models.retry import Retries
from .._support.errors import ModelError
from .._support.text import clipped, described
from .._trace.recorder import Performed
from .._user import check as _check
from .._user import tool as _tool
from .._user.check import Check, Parameters
from .._user.output_type import OutputType
from .._user.tool import Tool
from .ops import Apply, Attempt, Delta, Load, Plan, Send, Sleep, attempt

_CLOCK_SLACK = 0.005  # a timer may fire this much early


@dataclass(kw_only=True, repr=False)
class Performer:
    """The models and functions behind one run's effects."""

    drafter: Adapter
    critic: Adapter
    judge: Parameters | None
    checks: tuple[Check, ...]
    tools: Mapping[str, Tool]
    output_type: OutputType | None
    context: Any
    timeout: float
    retries: Retries
    streaming: bool = False
    cause: Exception | None = field(default=None, init=False)
    """The exception from the user's code that failed the run."""
    _attempts: int = field(default=0, init=False)
    _streamed: int = field(default=0, init=False)

    def perform(self, effect: Effect, until: float) -> Plan[Performed]:
        began, model, self._attempts = time.monotonic(), "", 0
        event: Event = Expired(begun=False)
        if began < until:
            match effect:
                case CallModel():
                    adapter = self.drafter if effect.role == "drafter" else self.critic
                    model, event = adapter.name, (yield from self._call(adapter, effect, until))
                case RunCheck():
                    event = yield from self._check(effect, until)
                case AskCritic():
                    event = yield from self._judge(effect, until)
                case RunTools():
                    event = yield from self._use_tools(effect, until)
                case _:
                    assert_never(effect)
        return Performed(event, time.monotonic() - began, model, self._attempts)

    # Models

    def _call(self, adapter: Adapter, effect: CallModel, until: float) -> Plan[Event]:
        try:
            if not adapter.loaded:
                loading: Attempt | None = yield Load(adapter.load, until)
                if loading is None:
                    return Expired(begun=False)
                if loading.error:
                    raise faults.as_model_error(loading.error, self.timeout)
            reply = yield from self._with_fallback(adapter, effect, until)
        except ModelError as error:
            if error.kind == "filtered":  # the same as when it comes as a finish reason
                return Replied(Reply(finish="filtered", cost=0.0))
            fault = faults.explained(error, adapter.name, adapter.secrets, self._attempts)
            return Failed(fault, begun=self._attempts > 0)
        self.cause = None
        return Expired(begun=self._attempts > 0) if reply is None else Replied(reply)

    def _with_fallback(self, adapter: Adapter, call: CallModel, until: float) -> Plan[Reply | None]:
        if not call.request.schema:
            return (yield from self._with_retries(adapter, call, until))
        if adapter.takes_schema:
            try:
                return (yield from self._with_retries(adapter, call, until))
            except ModelError as error:
                if error.kind != "bad_request":
                    raise
        plainer = replace(call, request=replace(call.request, schema=None))
        reply = yield from self._with_retries(adapter, plainer, until)
        if reply is not None:  # only now is it sure that the schema was the trouble
            adapter.takes_schema = False
        return reply

    def _with_retries(self, adapter: Adapter, call: CallModel, until: float) -> Plan[Reply | None]:
        """The reply, or `None` if the run's time is up."""
        failures, wait = 0, 0.0
        while True:
            if wait := max(wait, self.retries.turn()):
                yield Sleep(max(min(wait, until - time.monotonic()), 0))
            sent, wait = time.monotonic(), 0.0
            if until - sent < _CLOCK_SLACK:
                return None
            if self.retries.paused():
                continue
            self._attempts += 1
            timeout = min(self.timeout, until - sent)
            reply, raised = yield Send(adapter, call.request, timeout, self._deltas(call))
            if not (error := self._fault_in(reply, raised)):
                self.retries.succeeded()
                assert isinstance(reply, Reply)
                return reply
            if error.kind == "timeout" and until - time.monotonic() < _CLOCK_SLACK:
                return None
            if not self.retries.shared_wait(error, sent):
                failures += 1
                if (backoff := self.retries.wait(error, failures)) is None:
                    raise error
                wait = backoff

    def _fault_in(self, reply: object, raised: Exception | None) -> ModelError | None:
        if raised is not None:
            self.cause = None if isinstance(raised, ModelError | TimeoutError) else raised
            return faults.as_model_error(raised, self.timeout)
        if not isinstance(reply, Reply):
            return ModelError("its stream did not end with a Reply", kind="bad_return")
        size = len(reply.text) + sum(len(call.arguments) for call in reply.tool_calls)
        return faults.too_long() if size > faults.MOST_REPLY_CHARACTERS else None

    def _deltas(self, call: CallModel) -> Callable[[str], list[Delta]] | None:
        if not self.streaming or call.role != "drafter":
            return None
        held: str | None = ""

        def deltas(piece: str) -> list[Delta]:
            nonlocal held
            restart = held is not None and self._streamed == call.draft
            if held is not None:
                held, piece = visible(held, piece)
            if not piece:
                return []
            self._streamed = call.draft
            return [Delta(piece, call.draft, restart)]

        return deltas

    # The user's functions

    def _check(self, effect: RunCheck, until: float) -> Plan[Event]:
        check = self.checks[effect.index]
        try:
            typed = self.output_type if effect.index else None  # the first check is what parses
            output = typed.parse(effect.text) if typed else None
            bound = _check.bind(check, effect.text, context=self.context, output=output)
            attempts = yield Apply([bound], until)
            return Expired() if attempts is None else _check.read(check, *attempts[0])
        except Exception as error:
            self.cause = error
            return Failed(_check.fault(check, error))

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
        problem = described(self.cause) if self.cause else wrong
        return Failed(Fault("critic", f"The critic function failed: {problem}."))

    def _use_tools(self, effect: RunTools, until: float) -> Plan[Event]:
        bound = [attempt(partial(self._bound, call)) for call in effect.calls]
        attempts = yield Apply([call.value for call in bound if not call.error], until)
        if attempts is None:
            return Expired()
        made = iter(attempts)
        return ToolsRan(tuple(_tool.as_text(*(b if b.error else next(made))) for b in bound))

    def _bound(self, call: ToolCall) -> Callable[[], Any]:
        if call.name not in self.tools:
            raise LookupError(f"there is no tool {call.name!r}, only {', '.join(self.tools)}")
        return self.tools[call.name].bind(call.arguments, self.context)
