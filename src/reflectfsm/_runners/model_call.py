"""One model call, from its request to an event: loading, attempts, waits and the stream."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._core.reading.reasoning import visible
from .._core.signals import CallModel, Event, Expired, Failed, Replied
from .._core.values import Fault, Reply, Request
from .._models import adaptations, faults
from .._models.base import Adapter
from .._models.retry import Retries
from .._support.deadline import Deadline
from .._support.errors import ModelError
from .ops import Attempt, Delta, Load, Plan, Send, Sleep

_CLOCK_SLACK = 0.005  # a timer may fire this much early


@dataclass(repr=False)
class ModelCall:
    models: Sequence[Adapter]
    """Each try goes through them in turn, until one answers."""
    retries: Retries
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

    @property
    def attempts(self) -> int:
        return self._attempts.total()

    def event(self, request: Request) -> Plan[Event]:
        self.model, failures, free = self.models[0].name, 0, 0
        while True:
            errors = {}
            for model in self.models:
                try:
                    reply = yield from self._ask(model, request)
                except ModelError as error:
                    errors[model] = error
                    continue
                self.cause = None
                if reply is None:
                    return Expired(begun=self.attempts > 0)
                self.retries.succeeded()
                return Replied(reply)
            hope = faults.most_hopeful(errors.values())
            wait = self.retries.free_wait(hope, free + 1)
            failures, free = failures + (wait is None), free + (wait is not None)
            if wait is None and (wait := self.retries.wait(hope, failures)) is None:
                return Failed(self._fault(errors, hope.kind), begun=self.attempts > 0)
            yield Sleep(max(min(wait, self.until - time.monotonic()), 0))

    def _is_late(self) -> bool:
        return self.until - time.monotonic() < _CLOCK_SLACK

    def _ask(self, model: Adapter, request: Request) -> Plan[Reply | None]:
        """One model's reply, or `None` if the run's time is up."""
        self.model = model.name
        if not model.loaded:
            loading: Attempt | None = yield Load(model.load, self.until)
            if loading is None:
                return None
            if loading.error:
                raise faults.as_model_error(loading.error, self.timeout)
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
                if not (name := adaptations.answer_to(error, body, sender.adaptations)):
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
        reply, raised = yield Send(sender, request, deadline, self.deltas and self.deltas())
        if not (error := self._fault_in(reply, raised)):
            assert isinstance(reply, Reply)
            return reply
        if error.kind == "timeout" and self._is_late():
            return None
        raise error

    def _fault(self, errors: Mapping[Adapter, ModelError], kind: str) -> Fault:
        secrets = [secret for model in self.models for secret in model.secrets]
        said = (faults.explained(e, m.name, secrets, self._attempts[m]) for m, e in errors.items())
        return Fault("model", " ".join(said), kind)

    def _fault_in(self, reply: object, raised: Exception | None) -> ModelError | None:
        if raised is not None:
            self.cause = None if isinstance(raised, ModelError | TimeoutError) else raised
            return faults.as_model_error(raised, self.timeout)
        if not isinstance(reply, Reply):
            return ModelError("its stream did not end with a Reply", kind="bad_return")
        size = len(reply.text) + sum(len(call.arguments) for call in reply.tool_calls)
        return faults.too_long() if size > faults.MOST_REPLY_CHARACTERS else None


class Stream:
    """One run's deltas. It remembers which draft it has begun, so as to say when that restarts."""

    def __init__(self) -> None:
        self._begun = 0

    def deltas(self, call: CallModel) -> Callable[[str], list[Delta]]:
        held: str | None = ""

        def deltas(piece: str) -> list[Delta]:
            nonlocal held
            restart = held is not None and self._begun == call.draft
            if held is not None:
                held, piece = visible(held, piece, call.request.messages)
            if not piece:
                return []
            self._begun = call.draft
            return [Delta(piece, call.draft, restart)]

        return deltas
