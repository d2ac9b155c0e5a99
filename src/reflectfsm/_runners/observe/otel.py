"""OpenTelemetry spans under the GenAI conventions: a run, its states, and their calls."""

import os
import sys
import time
from collections.abc import Sequence
from typing import Any

from ..._machine.effects import RunCheck, RunFix, RunTools
from ..._machine.run import Run, Transition
from ..._machine.states import State
from ..._models.base import Adapter
from ..._support.plain import dumps
from ..._text.messages import text_of
from ..._trace.trace import Call, Step, Trace
from .watchers import Watcher


def is_set_up() -> bool:
    """Whether the application has installed a tracer provider. Imports nothing."""
    api = sys.modules.get("opentelemetry.trace")
    return api is not None and not isinstance(
        api.get_tracer_provider(), api.ProxyTracerProvider | api.NoOpTracerProvider
    )


class Spans(Watcher):
    def __init__(self, models: Sequence[Adapter]) -> None:
        """The drafter comes first."""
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
        self._run = self._tracer.start_span(f"invoke_agent {trace.agent}", attributes=attributes)
        self._state = self._child(self._run, (run.state if trace.steps else State.DRAFT).value, {})
        super().begin(trace, run)

    def step(self, step: Step, run: Run) -> None:
        since = time.time_ns() - int(step.seconds * 1e9)
        spans = []
        if call := step.call(self.trace.run_id):
            spans.append((f"chat {call.model}", self._chat(call), self._api.SpanKind.CLIENT))
        elif isinstance(step.effect, RunTools):
            for tool in step.effect.calls:
                about = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool.name}
                spans.append((f"execute_tool {tool.name}", about, self._api.SpanKind.INTERNAL))
        elif isinstance(step.effect, RunCheck):
            name = f"check {run.spec.checks[step.effect.index].name}"
            spans.append((name, {}, self._api.SpanKind.INTERNAL))
        elif isinstance(step.effect, RunFix):
            spans.append(
                (f"fix {run.spec.fixes[step.effect.index]}", {}, self._api.SpanKind.INTERNAL)
            )
        for name, attributes, kind in spans:
            self._end(self._child(self._state, name, attributes, kind=kind, start_time=since), run)
        super().step(step, run)

    def moved(self, move: Transition, run: Run) -> None:
        self._state.end()
        self._state = self._child(self._run, move.dest.value, {"reflectfsm.trigger": move.trigger})
        if move.stop_reason:
            self._run.set_attributes(
                {
                    "reflectfsm.stop_reason": move.stop_reason,
                    "reflectfsm.iterations": run.passes,
                    "gen_ai.usage.input_tokens": run.usage.input_tokens,
                    "gen_ai.usage.output_tokens": run.usage.output_tokens,
                }
            )
            self._state.end()
            self._end(self._run, run)

    def close(self) -> None:
        for span in (self._state, self._run):
            if span.is_recording():
                span.end()

    def _chat(self, call: Call) -> dict[str, Any]:
        attributes: dict[str, Any] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": {m.name: m.provider for m in self._models}[call.model],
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
                said = _message("assistant", call.reply.text) | {"finish_reason": call.reply.finish}
                attributes["gen_ai.output.messages"] = dumps([said])
        return attributes

    def _child(self, parent: Any, name: str, attributes: dict[str, Any], **options: Any) -> Any:
        context = self._api.set_span_in_context(parent)
        return self._tracer.start_span(name, context, attributes=attributes, **options)

    def _end(self, span: Any, run: Run) -> None:
        if run.fault:  # its kind only: the message may quote a prompt
            span.set_attribute("error.type", run.fault.kind)
            span.set_status(self._api.StatusCode.ERROR)
        span.end()


def _message(role: str, text: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}]}
