"""One model call, from its request to an event: loading, attempts, waits and the stream."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .._core.reading.reasoning import visible
from .._core.signals import CallModel, Event, Expired, Failed, Replied
from .._core.values import Reply, Request
from .._models import faults
from .._models.base import Adapter
from .._models.retry import Retries
from .._support.deadline import Deadline
from .._support.errors import ModelError
from .ops import Attempt, Delta, Load, Plan, Send, Sleep

_CLOCK_SLACK = 0.005  # a timer may fire this much early


@dataclass(repr=False)
class ModelCall:
    adapter: Adapter
    retries: Retries
    timeout: float
    until: float
    deltas: Callable[[], Callable[[str], list[Delta]]] | None
    """Makes, for each attempt, what turns its pieces into deltas."""
    attempts: int = field(default=0, init=False)
    cause: Exception | None = field(default=None, init=False)
    """The exception from the user's own model, if that failed the call."""

    def event(self, request: Request) -> Plan[Event]:
        adapter = self.adapter
        try:
            if not adapter.loaded:
                loading: Attempt | None = yield Load(adapter.load, self.until)
                if loading is None:
                    return Expired(begun=False)
                if loading.error:
                    raise faults.as_model_error(loading.error, self.timeout)
            reply = yield from self._with_or_without_schema(request)
        except ModelError as error:
            fault = faults.explained(error, adapter.name, adapter.secrets, self.attempts)
            return Failed(fault, begun=self.attempts > 0)
        self.cause = None
        return Expired(begun=self.attempts > 0) if reply is None else Replied(reply)

    def _with_or_without_schema(self, request: Request) -> Plan[Reply | None]:
        if not request.schema:
            return (yield from self._with_retries(request))
        known = request.schema in self.adapter.refused_schemas
        if not known:
            try:
                return (yield from self._with_retries(request))
            except ModelError as error:
                if error.kind != "bad_request":
                    raise
        reply = yield from self._with_retries(replace(request, schema=None))
        if reply is not None and not known:  # only now is it sure that the schema was the trouble
            self.adapter.note_refusal(request.schema)
        return reply

    def _with_retries(self, request: Request) -> Plan[Reply | None]:
        """The reply, or `None` if the run's time is up."""
        adapter, failures, wait = self.adapter.for_one_call(), 0, 0.0
        while True:
            if wait := max(wait, self.retries.turn()):
                yield Sleep(max(min(wait, self.until - time.monotonic()), 0))
            sent, wait = time.monotonic(), 0.0
            if self.until - sent < _CLOCK_SLACK:
                return None
            if self.retries.paused():
                continue
            self.attempts += 1
            deadline = Deadline(self.timeout, self.until)
            reply, raised = yield Send(adapter, request, deadline, self.deltas and self.deltas())
            if not (error := self._fault_in(reply, raised)):
                self.retries.succeeded()
                assert isinstance(reply, Reply)
                return reply
            if error.kind == "timeout" and self.until - time.monotonic() < _CLOCK_SLACK:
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
