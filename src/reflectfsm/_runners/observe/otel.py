"""Emits OpenTelemetry spans for a run, its states and their calls, under the GenAI conventions."""

import os
import sys
import time
from collections.abc import Sequence
from typing import Any

from ..._machine.effects import CallModel, Remove, RunTools
from ..._machine.run import Run, Transition
from ..._machine.states import State
from ..._models.base import Adapter
from ..._support.plain import dumps
from ..._text.messages import text_of
from ..._trace.trace import Call, Step, Trace
from . import fields
from .fields import Fields
from .watchers import Watcher

# The fields of the last transition that describe the whole run.
_RUN_FIELDS = ("stop_reason", "run_seconds", "limit", "allowed", "spent")


def is_set_up() -> bool:
    """Return whether the application has installed a tracer provider. This imports nothing."""
    api = sys.modules.get("opentelemetry.trace")
    return api is not None and not isinstance(
        api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider
    )


class SpanWatcher(Watcher):
    """Opens a span for the run, a child for each state, and a grandchild for each call.

    A field of a log event becomes the attribute `reflectfsm.<field>`. Spans take their times from
    the steps, so that they are also right for steps that arrive late from Temporal.
    """

    def __init__(self, models: Sequence[Adapter]) -> None:
        """`models` are all of the run's models, with the drafter first."""
        self._api = sys.modules["opentelemetry.trace"]
        self._tracer = self._api.get_tracer("reflectfsm")
        self._models = models

    def begin(self, trace: Trace, run: Run) -> None:
        self._timer = fields.StateTimer(is_resumed=bool(trace.steps))
        self._started = int(trace.started.timestamp() * 1e6) * 1000
        self._now = time.time_ns() if trace.steps else self._started
        self._failure: Fields | None = None
        self._had_ended = run.effect is None  # A finished run may be opened again.
        metadata = {f"metadata.{key}": value for key, value in trace.metadata.items()}
        self._shared = _attributes(metadata | {"run_id": trace.run_id})
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": self._models[0].provider,
            "gen_ai.agent.name": trace.agent,
        }
        self._run_span = self._start(None, f"invoke_agent {trace.agent}", attributes, self._now)
        state = run.state if trace.steps else State.DRAFT
        self._state_span = self._start(self._run_span, state.value, {}, self._now)
        super().begin(trace, run)

    def step(self, step: Step, run: Run) -> None:
        self._timer.add(step)
        ended = self._started + _nanoseconds(step.at)
        began = ended - _nanoseconds(step.seconds)
        self._now = max(self._now, ended)
        self._failure = fields.of_failure(step, run)
        if isinstance(step.effect, CallModel):
            self._add_chat_span(step, run, began, ended)
        elif not isinstance(step.effect, Remove | RunTools):
            span = self._start(self._state_span, fields.activity(step, run.spec), {}, began)
            self._end_step(span, step, ended)
        for tool_call in fields.of_tool_calls(step, run):
            self._add_tool_span(tool_call, ended)
        super().step(step, run)

    def transition(self, move: Transition, run: Run) -> None:
        described = self._timer.leave(move, run)
        described.pop("usage", None)
        of_run = {name: described.pop(name) for name in _RUN_FIELDS if name in described}
        # A state's span has the trigger that entered the state, and the one that left it.
        described["exit_trigger"] = described.pop("trigger")
        self._state_span.set_attributes(_attributes(described))
        if move.trigger == "unreadable":
            self._set_error(self._state_span, "unreadable")
        elif move.stop_reason and self._failure:
            self._set_error(self._state_span, self._failure["kind"])
        self._state_span.end(self._now)
        attributes = {"reflectfsm.trigger": move.trigger}
        self._state_span = self._start(self._run_span, move.dest.value, attributes, self._now)
        if move.stop_reason:
            self._state_span.end(self._now)
            self._end_run(of_run, run)

    def close(self) -> None:
        for span in (self._state_span, self._run_span):
            if span.is_recording():
                if not self._had_ended:
                    span.set_attribute("reflectfsm.interrupted", True)
                span.end()

    def late_failure(self, error: Exception, trace: Trace) -> None:
        failure = fields.of_late_failure(error, trace)
        span = self._start(self._run_span, failure["origin"], _attributes(failure), self._now)
        self._set_error(span, failure["kind"])
        span.end()

    def _end_run(self, described: Fields, run: Run) -> None:
        span = self._run_span
        span.set_attributes(_attributes(described | {"iterations": run.passes}))
        span.set_attribute("gen_ai.usage.input_tokens", run.usage.input_tokens)
        span.set_attribute("gen_ai.usage.output_tokens", run.usage.output_tokens)
        if self._failure:
            span.set_attributes(_attributes(self._failure))
            self._set_error(span, self._failure["kind"])
        elif described["stop_reason"] == "parse_error":
            self._set_error(span, "unreadable")
        span.end(self._now)

    def _add_chat_span(self, step: Step, run: Run, began: int, ended: int) -> None:
        call = step.call(self.trace.run_id)
        described = fields.of_call(step, run.spec)
        if call is None or described is None:
            return
        attributes = _attributes(described) | self._chat_attributes(call)
        name = fields.activity(step, run.spec)
        span = self._start(self._state_span, name, attributes, began, self._api.SpanKind.CLIENT)
        for attempt in step.failed_attempts:
            if attempt.wait is not None:
                retry = _attributes(fields.of_retry(attempt))
                span.add_event("reflection.retry", retry, began + _nanoseconds(attempt.at))
        for adaptation in step.adapted:
            span.add_event("reflection.adapted", _attributes({"adaptation": adaptation}), ended)
        for fallback in fields.of_fallbacks(step):
            span.add_event("reflection.fallback", _attributes(fallback), ended)
        self._end_step(span, step, ended)

    def _add_tool_span(self, described: Fields, ended: int) -> None:
        name = described["tool"]
        attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        attributes |= _attributes(described)
        began = ended - _nanoseconds(described["seconds"])
        span = self._start(self._state_span, f"execute_tool {name}", attributes, began)
        if not fields.has_succeeded(described):
            self._set_error(span, described["outcome"])
        span.end(ended)

    def _chat_attributes(self, call: Call) -> Fields:
        providers = {model.name: model.provider for model in self._models}
        attributes: Fields = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": providers.get(call.model, self._models[0].provider),
            "gen_ai.request.model": call.model,
            "gen_ai.usage.input_tokens": call.usage.input_tokens,
            "gen_ai.usage.output_tokens": call.usage.output_tokens,
        }
        if call.reply:
            attributes["gen_ai.response.finish_reasons"] = [call.reply.finish]
        if os.getenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "").lower() == "true":
            sent = [_message(m["role"], text_of(m)) for m in call.request.messages]
            attributes["gen_ai.input.messages"] = dumps(sent)
            if call.reply:
                received = _message("assistant", call.reply.text)
                received["finish_reason"] = call.reply.finish
                attributes["gen_ai.output.messages"] = dumps([received])
        return attributes

    def _start(
        self, parent: Any, name: str, attributes: Fields, began: int, kind: Any = None
    ) -> Any:
        """Start a span with the run's id and metadata. Without `parent`, it joins the caller's."""
        context = None if parent is None else self._api.set_span_in_context(parent)
        return self._tracer.start_span(
            name,
            context,
            kind or self._api.SpanKind.INTERNAL,
            self._shared | attributes,
            start_time=began,
        )

    def _end_step(self, span: Any, step: Step, ended: int) -> None:
        kind = fields.error_kind(step)
        if kind:
            self._set_error(span, kind)
        if kind != "bad_return":
            span.set_attributes(_attributes(fields.of_exception(step.raised)))
        span.end(ended)

    def _set_error(self, span: Any, kind: str) -> None:
        """Mark a span as failed. It gets no description, because a message may quote a prompt."""
        span.set_attribute("error.type", kind)
        span.set_status(self._api.StatusCode.ERROR)


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)


def _attributes(described: Fields) -> Fields:
    """Return fields as attributes. A value that OpenTelemetry has no type for becomes JSON."""
    return {f"reflectfsm.{name}": _attribute_value(value) for name, value in described.items()}


def _attribute_value(value: Any) -> Any:
    is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    is_int64 = isinstance(value, int) and abs(value) < 2**63
    return value if is_texts or is_int64 or isinstance(value, str | float) else dumps(value)


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}
