"""One model call, from its request to its event: loading, adapting, fallbacks and retries."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from .._machine.events import Event, Expired, Failed, PassedOver, Replied
from .._machine.values import Fault, Reply, Request, Usage
from .._models import adaptations, faults, preferences
from .._models.base import Adapter
from .._models.failures import ProviderError
from .._strategies.replies import lacks_answer
from .._support.deadline import Deadline
from .._support.errors import ModelError
from .._trace.failures import FailedAttempt, Raised
from .ops import Load, Plan, Send, Sleep, ToDeltas
from .recorder import Performed

CLOCK_SLACK = 0.005  # A timer may fire this many seconds early.


class RetryPolicy(Protocol):
    """Decides whether a failed model call is retried, and how long it waits first."""

    def succeeded(self) -> None:
        """Note that an attempt was answered."""

    def free_wait(self, error: ModelError, refusals: int) -> float | None:
        """Return the seconds to wait if this failure uses up no retry, and otherwise `None`."""

    def wait(self, error: ModelError, failures: int) -> float | None:
        """Return the seconds to wait after the call's latest failure, or `None` to give up."""


def most_requests(models: Sequence[Adapter], max_retries: int) -> int:
    """Return the most requests that one call to a model and its fallbacks can send.

    Each model gets the first attempt and every retry, and one more request for each adaptation.
    """
    return len(models) * (1 + max_retries + adaptations.MAX_RESENDS)


@dataclass(repr=False)
class ModelCall:
    """The state of one model call across all of its attempts."""

    models: Sequence[Adapter]
    """The model and its fallbacks. Each try asks them in order, until one answers."""
    retries: RetryPolicy
    timeout: float
    """The time limit of one attempt, in seconds."""
    until: float
    """The run's deadline, on the monotonic clock."""
    deltas: Callable[[], ToDeltas] | None
    """Makes a new converter for each attempt. It is `None` if the call is not streamed."""
    context: Any = None
    on_retry: Callable[[FailedAttempt], None] | None = None
    """Is told of each retry, before its wait."""
    salvage: Callable[[], Reply | None] | None = None
    """Returns what has arrived of a reply that broke off, if some of it cannot be taken back."""
    model: str = field(default="", init=False)
    """The name of the model that answered, or else of the one that was asked last."""
    cause: Exception | None = field(default=None, init=False)
    """The exception from the user's own model, if that failed the call."""
    adapted: tuple[str, ...] = field(default=(), init=False)
    """The adaptations that this call found to be needed."""
    _failed_attempts: list[FailedAttempt] = field(default_factory=list, init=False)
    _senders: dict[Adapter, Adapter] = field(default_factory=dict, init=False)
    _attempts: Counter[Adapter] = field(default_factory=Counter, init=False)
    _errors: dict[Adapter, ModelError] = field(default_factory=dict, init=False)
    _non_answers: dict[Adapter, Reply] = field(default_factory=dict, init=False)
    """The replies that were empty or refusals. Their models are not asked again."""
    _failures: int = field(default=0, init=False)
    _free_failures: int = field(default=0, init=False)

    @property
    def attempts(self) -> int:
        """The number of requests that were sent, to all models together."""
        return self._attempts.total()

    def event(self, request: Request) -> Plan[Event]:
        """Make the call, with its fallbacks and retries, and return the event that answers it."""
        self.model = self.models[0].name
        began = time.monotonic()
        while True:
            errors = {}
            candidates = [model for model in self.models if model not in self._non_answers]
            for model in candidates:
                asked = time.monotonic()
                try:
                    reply = yield from self._ask(model, request)
                except ModelError as error:
                    errors[model] = error
                    self._errors[model] = error
                    self._record_failure(model, error, began, asked)
                    continue
                self.cause = None
                if reply is None:
                    return self._give_up(Expired(begun=self.attempts > 0), request)
                self.retries.succeeded()
                if len(self.models) == 1 or not lacks_answer(reply, request):
                    return self._replied(model, reply, request)
                self._non_answers[model] = reply
            if not errors:  # Every model replied, but none of them with an answer.
                return self._replied(*self._non_answers.popitem(), request)
            best_error = faults.most_retryable(errors.values())
            wait = self._count_failure(best_error)
            if wait is None:
                return self._give_up(self._failed(errors, best_error), request)
            self._record_retry(list(errors.values()), best_error, wait)
            time_left = self.until - time.monotonic()
            yield Sleep(max(min(wait, time_left), 0))

    def performed(self, event: Event, seconds: float) -> Performed:
        """Return the call's event, together with what its attempts have shown."""
        failed = isinstance(event, Failed)
        return Performed(
            event,
            seconds,
            self.model,
            self.attempts,
            self.adapted,
            failed_attempts=tuple(self._failed_attempts),
            raised=Raised.of(self.cause) if failed and self.cause else None,
        )

    def _record_failure(
        self, model: Adapter, error: ModelError, began: float, asked: float
    ) -> None:
        """Record a model's error. The call started at `began`, and asked this model at `asked`."""
        now = time.monotonic()
        status = error.status if isinstance(error, ProviderError) else None
        seconds = round(now - asked, 6)
        at = round(now - began, 6)
        self._failed_attempts.append(FailedAttempt(model.name, error.kind, status, seconds, at))

    def _record_retry(self, errors: list[ModelError], cause: ModelError, wait: float) -> None:
        """Add the wait to the attempt that causes a retry. `errors` are those of the last try."""
        index = errors.index(cause) - len(errors)
        attempt = replace(self._failed_attempts[index], wait=round(wait, 6))
        self._failed_attempts[index] = attempt
        if self.on_retry:
            self.on_retry(attempt)

    def _count_failure(self, error: ModelError) -> float | None:
        """Count a failed try. Return the seconds to wait before the next, or `None` to give up."""
        wait = self.retries.free_wait(error, self._free_failures + 1)
        if wait is not None:
            self._free_failures += 1
            return wait
        self._failures += 1
        return self.retries.wait(error, self._failures)

    def _failed(self, models: Iterable[Adapter], error: ModelError) -> Failed:
        message = " ".join(map(self._explain_error, models))
        fault = Fault("model", message, error.kind, error.retry_after)
        return Failed(fault, begun=self.attempts > 0)

    def _give_up(self, event: Event, request: Request) -> Event:
        """Return an earlier empty or refused reply if there was one, and otherwise `event`.

        Such a reply has been paid for, and it explains more than a fallback model's error does.
        """
        if self._non_answers:
            return self._replied(*self._non_answers.popitem(), request)
        return event

    def _replied(self, model: Adapter, reply: Reply, request: Request) -> Replied:
        """Return the event for a reply. It also says why each other model was passed over."""
        self.model = model.name
        passed_over = []
        for other in self.models:
            if other is model:
                continue
            if non_answer := self._non_answers.get(other):
                usage = replace(Usage.of(non_answer), calls=0)
                message = f"The model {other.name!r} gave no answer."
                kind = lacks_answer(non_answer, request) or ""
                passed_over.append(PassedOver(other.name, kind, message, usage))
            elif error := self._errors.get(other):
                passed_over.append(PassedOver(other.name, error.kind, self._explain_error(other)))
        return Replied(reply, passed_over=tuple(passed_over))

    def _is_out_of_time(self) -> bool:
        return self.until - time.monotonic() < CLOCK_SLACK

    def _ask(self, model: Adapter, request: Request) -> Plan[Reply | None]:
        """Return one model's reply, or `None` if the run's time is up.

        If the provider rejects the form of the request, it is adapted and sent again.
        """
        self.model = model.name
        if not model.loaded:
            loading = yield Load(model.load, self.until)
            if loading is None:
                return None
            if failure := loading[0].error:
                raise faults.as_model_error(failure, self.timeout)
        sender = self._senders.get(model) or model.for_one_call(self.context)
        self._senders[model] = sender
        known = model.needs(request)
        sender.adaptations |= known  # A retry keeps what the earlier attempts have found.
        while True:
            drops_schema = adaptations.SCHEMA in sender.adaptations
            sent = replace(request, schema=None) if drops_schema else request
            sent = preferences.without_refused(sent, sender.adaptations)
            try:
                reply = yield from self._send(model, sender, sent)
                break
            except ModelError as error:
                body = sender.body(sent, bool(self.deltas))
                adaptation = adaptations.find_adaptation(error, body, sender.adaptations)
                refused = preferences.refused_by(error, request, sender.adaptations)
                # Dropping the schema is tried after any error, so a named cause comes before it.
                if refused and adaptation in (None, adaptations.SCHEMA):
                    sender.adaptations |= refused
                elif adaptation:
                    sender.adaptations |= {adaptation}
                else:
                    raise
        new = sender.adaptations - known
        if reply is not None and new:
            model.learn(new, request)  # Only a reply proves that these adaptations were right.
            self.adapted = tuple(sorted(new))
        return reply

    def _send(self, model: Adapter, sender: Adapter, request: Request) -> Plan[Reply | None]:
        """Make one attempt. Return its reply, or `None` if the run's time is up."""
        if self._is_out_of_time():
            return None
        self._attempts[model] += 1
        deadline = Deadline(self.timeout, self.until)
        to_deltas = self.deltas() if self.deltas else None
        attempts = yield Send(sender, request, deadline, to_deltas)
        assert attempts is not None
        reply, raised = attempts[0]
        error = self._error_in(reply, raised)
        if not error:
            assert isinstance(reply, Reply)
            return reply
        if self.salvage and (partial := self.salvage()):
            return partial
        if error.kind == "timeout" and self._is_out_of_time():
            return None
        raise error

    def _explain_error(self, model: Adapter) -> str:
        """Describe a model's latest error, without the API key of any of the call's models."""
        secrets = [secret for any_model in self.models for secret in any_model.secrets]
        return faults.explain_error(self._errors[model], model.name, secrets, self._attempts[model])

    def _error_in(self, reply: object, raised: Exception | None) -> ModelError | None:
        """Return what is wrong with an attempt, or `None` if it produced a valid reply."""
        if raised is not None:
            self.cause = None if isinstance(raised, ModelError | TimeoutError) else raised
            return faults.as_model_error(raised, self.timeout)
        if not isinstance(reply, Reply):
            return ModelError("its stream did not end with a Reply", kind="bad_return")
        size = len(reply.text) + sum(len(call.arguments) for call in reply.tool_calls)
        return faults.too_long() if size > faults.MAX_REPLY_CHARACTERS else None
