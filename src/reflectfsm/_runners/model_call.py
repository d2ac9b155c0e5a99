"""One model call, from its request to an event: loading, attempts, fallbacks and waits."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from .._machine.events import Event, Expired, Failed, PassedOver, Replied
from .._machine.values import Fault, Reply, Request, Usage
from .._models import adaptations, faults
from .._models.base import Adapter
from .._strategies.replies import lacks_answer
from .._support.deadline import Deadline
from .._support.errors import ModelError
from .ops import Delta, Load, Plan, Send, Sleep

CLOCK_SLACK = 0.005  # a timer may fire this much early


class RetryPolicy(Protocol):
    def succeeded(self) -> None:
        """An attempt was answered."""

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        """Seconds to wait after a failure that costs the call no retry, if this is one."""

    def wait(self, error: ModelError, failures: int) -> float | None:
        """Seconds to wait after the call's latest failure, or `None` to give up."""


@dataclass(repr=False)
class ModelCall:
    models: Sequence[Adapter]
    """Each try goes through them in turn, until one answers."""
    retries: RetryPolicy
    timeout: float
    until: float
    deltas: Callable[[], Callable[[str], list[Delta]]] | None
    """Makes, for each attempt, what turns its pieces into deltas."""
    context: Any = None
    model: str = field(default="", init=False)
    """The name of the one that was asked last."""
    cause: Exception | None = field(default=None, init=False)
    """The exception from the user's own model, if that failed the call."""
    adapted: tuple[str, ...] = field(default=(), init=False)
    """The adaptations that this call found to be needed."""
    _senders: dict[Adapter, Adapter] = field(default_factory=dict, init=False)
    _attempts: Counter[Adapter] = field(default_factory=Counter, init=False)
    _errors: dict[Adapter, ModelError] = field(default_factory=dict, init=False)
    _useless: dict[Adapter, Reply] = field(default_factory=dict, init=False)

    @property
    def attempts(self) -> int:
        return self._attempts.total()

    def event(self, request: Request) -> Plan[Event]:
        self.model, failures, free = self.models[0].name, 0, 0
        while True:
            errors = {}
            for model in [model for model in self.models if model not in self._useless]:
                try:
                    reply = yield from self._ask(model, request)
                except ModelError as error:
                    errors[model] = self._errors[model] = error
                    continue
                self.cause = None
                if reply is None:
                    return self._given_up(Expired(begun=self.attempts > 0), request)
                self.retries.succeeded()
                if len(self.models) == 1 or not lacks_answer(reply, request):
                    return self._replied(model, reply, request)
                self._useless[model] = reply
            wait, kind, asked = None, "", None
            if errors:
                hope = faults.most_retryable(errors.values())
                kind, asked = hope.kind, hope.retry_after
                wait = self.retries.free_wait(hope, free + 1)
                failures, free = failures + (wait is None), free + (wait is not None)
                wait = self.retries.wait(hope, failures) if wait is None else wait
            if wait is None:
                fault = Fault("model", " ".join(map(self._explained, errors)), kind, asked)
                return self._given_up(Failed(fault, begun=self.attempts > 0), request)
            yield Sleep(max(min(wait, self.until - time.monotonic()), 0))

    def _given_up(self, event: Event, request: Request) -> Event:
        """An empty or refused reply has been paid for, and tells more than a spare's fault."""
        return self._replied(*self._useless.popitem(), request) if self._useless else event

    def _replied(self, model: Adapter, reply: Reply, request: Request) -> Replied:
        self.model, passed_over = model.name, []
        for other in (other for other in self.models if other is not model):
            if useless := self._useless.get(other):
                usage = replace(Usage.of(useless), calls=0)
                said = f"The model {other.name!r} gave no answer."
                kind = lacks_answer(useless, request) or ""
                passed_over.append(PassedOver(other.name, kind, said, usage))
            elif error := self._errors.get(other):
                passed_over.append(PassedOver(other.name, error.kind, self._explained(other)))
        return Replied(reply, passed_over=tuple(passed_over))

    def _is_late(self) -> bool:
        return self.until - time.monotonic() < CLOCK_SLACK

    def _ask(self, model: Adapter, request: Request) -> Plan[Reply | None]:
        """One model's reply, or `None` if the run's time is up."""
        self.model = model.name
        if not model.loaded:
            loading = yield Load(model.load, self.until)
            if loading is None:
                return None
            if failure := loading[0].error:
                raise faults.as_model_error(failure, self.timeout)
        sender = self._senders.get(model) or model.for_one_call(self.context)
        self._senders[model], sender.adaptations = sender, (known := model.needs(request))
        while True:
            in_words = adaptations.SCHEMA in sender.adaptations
            sent = replace(request, schema=None) if in_words else request
            try:
                reply = yield from self._send(model, sender, sent)
                break
            except ModelError as error:
                body = sender.body(sent, bool(self.deltas))
                if not (name := adaptations.find_adaptation(error, body, sender.adaptations)):
                    raise
                sender.adaptations |= {name}
        if reply is not None and (new := sender.adaptations - known):
            model.learn(new, request)  # only now is it sure that they were what it took
            self.adapted = tuple(sorted(new))
        return reply

    def _send(self, model: Adapter, sender: Adapter, request: Request) -> Plan[Reply | None]:
        if self._is_late():
            return None
        self._attempts[model] += 1
        deadline = Deadline(self.timeout, self.until)
        attempts = yield Send(sender, request, deadline, self.deltas and self.deltas())
        assert attempts is not None
        reply, raised = attempts[0]
        if not (error := self._fault_in(reply, raised)):
            assert isinstance(reply, Reply)
            return reply
        if error.kind == "timeout" and self._is_late():
            return None
        raise error

    def _explained(self, model: Adapter) -> str:
        secrets = [secret for any_model in self.models for secret in any_model.secrets]
        return faults.explain_error(self._errors[model], model.name, secrets, self._attempts[model])

    def _fault_in(self, reply: object, raised: Exception | None) -> ModelError | None:
        if raised is not None:
            self.cause = None if isinstance(raised, ModelError | TimeoutError) else raised
            return faults.as_model_error(raised, self.timeout)
        if not isinstance(reply, Reply):
            return ModelError("its stream did not end with a Reply", kind="bad_return")
        size = len(reply.text) + sum(len(call.arguments) for call in reply.tool_calls)
        return faults.too_long() if size > faults.MAX_REPLY_CHARACTERS else None
