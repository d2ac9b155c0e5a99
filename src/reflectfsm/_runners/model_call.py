"""One model call, from its request to an event: loading, attempts, waits and the stream."""

import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._core.reading.reasoning import visible
from .._core.signals import CallModel, Event, Expired, Failed, Replied
from .._core.values import Fault, Reply, Request
from .._models import faults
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
    _attempts: Counter[Adapter] = field(default_factory=Counter, init=False)

    @property
    def attempts(self) -> int:
        return self._attempts.total()

    def event(self, request: Request) -> Plan[Event]:
        senders = {model: model.for_one_call(self.context) for model in self.models}
        self.model, failures, wait = self.models[0].name, 0, 0.0
        while (yield from self._turn(wait)):
            sent, wait, errors = time.monotonic(), 0.0, {}
            for model, sender in senders.items():
                try:
                    reply = yield from self._ask(model, sender, request)
                except ModelError as error:
                    errors[model] = error
                    continue
                self.cause = None
                if reply is None:
                    return Expired(begun=self.attempts > 0)
                self.retries.succeeded()
                return Replied(reply)
            hope = faults.most_hopeful(errors.values())
            if not self.retries.shared_wait(hope, sent):
                failures += 1
                if (backoff := self.retries.wait(hope, failures)) is None:
                    return Failed(self._fault(errors, hope.kind), begun=self.attempts > 0)
                wait = backoff
        self.cause = None
        return Expired(begun=self.attempts > 0)

    def _turn(self, wait: float) -> Plan[bool]:
        """Wait for it. It does not come if the run's time is up."""
        while True:
            if wait := max(wait, self.retries.turn()):
                yield Sleep(max(min(wait, self.until - time.monotonic()), 0))
            if self._is_late() or not self.retries.paused():
                return not self._is_late()
            wait = 0.0

    def _is_late(self) -> bool:
        return self.until - time.monotonic() < _CLOCK_SLACK

    def _ask(self, model: Adapter, sender: Adapter, request: Request) -> Plan[Reply | None]:
        """One model's reply, or `None` if the run's time is up."""
        self.model = model.name
        if not model.loaded:
            loading: Attempt | None = yield Load(model.load, self.until)
            if loading is None:
                return None
            if loading.error:
                raise faults.as_model_error(loading.error, self.timeout)
        known = request.schema in model.refused_schemas
        if not known:
            try:
                return (yield from self._send(model, sender, request))
            except ModelError as error:
                if error.kind != "bad_request" or not request.schema:
                    raise
        reply = yield from self._send(model, sender, replace(request, schema=None))
        if reply is not None and request.schema and not known:
            model.note_refusal(request.schema)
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
