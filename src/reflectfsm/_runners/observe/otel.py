"""Emits OpenTelemetry spans for a run, its states and their calls, under the GenAI conventions."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

from ..._machine.effects import RunCheck, RunFix, RunTools
from ..._machine.run import Run, Transition
from ..._machine.states import State
from ..._models.base import Adapter
from ..._support.plain import dumps
from ..._text.messages import text_of
from ..._trace.trace import Call, Step, Trace
from .watchers import Watcher

_Attributes = dict[str, Any]


def is_set_up() -> bool:
    """Return whether the application has installed a tracer provider. This imports nothing."""
    api = sys.modules.get("opentelemetry.trace")
    return api is not None and not isinstance(
        api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider
    )


class SpanWatcher(Watcher):
    """Opens a span for the run, a child for each state, and a grandchild for each call."""

    def __init__(self, models: Sequence[Adapter]) -> None:
        """`models` are all of the run's models, with the drafter first."""
        self._api = sys.modules["opentelemetry.trace"]
        self._tracer = self._api.get_tracer("reflectfsm")
        self._models = models

    def begin(self, trace: Trace, run: Run) -> None:
        attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.provider.name": self._models[0].provider,
            "gen_ai.agent.name": trace.agent,
            "reflectfsm.run_id": trace.run_id,
        }
        name = f"invoke_agent {trace.agent}"
        self._run_span = self._tracer.start_span(name, attributes=attributes)
        state = run.state if trace.steps else State.DRAFT
        self._state_span = self._start(self._run_span, state.value, {})
        super().begin(trace, run)

    def step(self, step: Step, run: Run) -> None:
        start_time = time.time_ns() - int(step.seconds * 1e9)
        for name, attributes, kind in self._spans_of(step, run):
            span = self._start(self._state_span, name, attributes, kind=kind, start_time=start_time)
            self._end(span, run)
        super().step(step, run)

    def transition(self, move: Transition, run: Run) -> None:
        self._state_span.end()
        attributes = {"reflectfsm.trigger": move.trigger}
        self._state_span = self._start(self._run_span, move.dest.value, attributes)
        if move.stop_reason:
            self._run_span.set_attributes(
                {
                    "reflectfsm.stop_reason": move.stop_reason,
                    "reflectfsm.iterations": run.passes,
                    "gen_ai.usage.input_tokens": run.usage.input_tokens,
                    "gen_ai.usage.output_tokens": run.usage.output_tokens,
                }
            )
            self._state_span.end()
            self._end(self._run_span, run)

    def close(self) -> None:
        for span in (self._state_span, self._run_span):
            if span.is_recording():
                span.end()

    def _spans_of(self, step: Step, run: Run) -> Iterator[tuple[str, _Attributes, Any]]:
        """Yield the name, the attributes and the kind of a span for each call that a step made."""
        kinds = self._api.SpanKind
        if call := step.call(self.trace.run_id):
            yield f"chat {call.model}", self._chat_attributes(call), kinds.CLIENT
        elif isinstance(step.effect, RunTools):
            for tool in step.effect.calls:
                attributes = {
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.name": tool.name,
                }
                yield f"execute_tool {tool.name}", attributes, kinds.INTERNAL
        elif isinstance(step.effect, RunCheck):
            yield f"check {run.spec.checks[step.effect.index].name}", {}, kinds.INTERNAL
        elif isinstance(step.effect, RunFix):
            yield f"fix {run.spec.fixes[step.effect.index]}", {}, kinds.INTERNAL

    def _chat_attributes(self, call: Call) -> _Attributes:
        providers = {model.name: model.provider for model in self._models}
        attributes: _Attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": providers[call.model],
            "gen_ai.request.model": call.model,
            "gen_ai.usage.input_tokens": call.usage.input_tokens,
            "gen_ai.usage.output_tokens": call.usage.output_tokens,
            "reflectfsm.role": call.role,
            "reflectfsm.attempts": call.attempts,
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

    def _start(self, parent: Any, name: str, attributes: _Attributes, **options: Any) -> Any:
        context = self._api.set_span_in_context(parent)
        return self._tracer.start_span(name, context, attributes=attributes, **options)

    def _end(self, span: Any, run: Run) -> None:
        if run.fault:
            # Record only the kind of fault, because its message may quote a prompt.
            span.set_attribute("error.type", run.fault.kind)
            span.set_status(self._api.StatusCode.ERROR)
        span.end()


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}
