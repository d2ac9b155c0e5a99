"""A run's result as a chat completion, whole or in chunks."""

import json
import time
from collections.abc import Iterator
from typing import Any

from ..._machine.events import Expired
from ..._machine.values import Fault, ToolCall
from ..._support.types import Json
from ..._trace.result import Result
from .errors import without_reply

KEEP_OPEN = b": working\n\n"


class Completion:
    def __init__(self, run_id: str, model: str, asked: Json) -> None:
        self._head = {"id": f"chatcmpl-{run_id}", "created": int(time.time()), "model": model}
        self._wants_usage = bool(asked.get("stream_options", {}).get("include_usage"))

    def whole(self, result: Result[Any]) -> Json:
        message, finish = _message(result)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish}
        rest = {"choices": [choice], "usage": _usage(result), "reflectfsm": about(result)}
        return {**self._head, "object": "chat.completion", **rest}

    def opening(self) -> bytes:
        return self._chunk(_choices({"role": "assistant", "content": ""}))

    def ending(self, result: Result[Any]) -> Iterator[bytes]:
        message, finish = _message(result)
        for index, call in enumerate(message.get("tool_calls", ())):
            call["index"] = index
        yield self._chunk(_choices({k: v for k, v in message.items() if v and k != "role"}))
        yield self._chunk(_choices({}, finish), reflectfsm=about(result))
        if self._wants_usage:
            yield self._chunk([], usage=_usage(result))
        yield b"data: [DONE]\n\n"

    def _chunk(self, choices: list[Json], **more: Any) -> bytes:
        more = {"usage": None, **more} if self._wants_usage else more
        return event({**self._head, "object": "chat.completion.chunk", "choices": choices, **more})


def event(data: Json) -> bytes:
    return f"data: {json.dumps(data)}\n\n".encode()


def about(result: Result[Any]) -> Json:
    names = "status", "approved", "stop_reason", "iterations", "run_id"
    return {name: getattr(result, name) for name in names}


def _choices(delta: Json, finish: str | None = None) -> list[Json]:
    return [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]


def _message(result: Result[Any]) -> tuple[Json, str]:
    """And its finish reason. Raises where there is nothing to show."""
    trace, message = result.trace, {"role": "assistant", "content": result.reply, "refusal": None}
    assert trace.outcome is not None
    if handed := trace.outcome.handed_over:
        calls = list(map(_call, handed.tool_calls))
        return {**message, "content": handed.text or None, "tool_calls": calls}, "tool_calls"
    if result.reply is None:
        is_late = isinstance(trace.steps[-1].event, Expired) and not result.drafts
        fault = Fault("model", "", "timeout") if is_late else trace.outcome.fault
        refusal = without_reply(fault, trace.spec.llm_options)
        refusal.about = about(result)
        raise refusal
    if trace.spec.output_schema and trace.outcome.shown == "otherwise":
        message["refusal"] = result.reply  # so that no client parses it as its JSON
    return message, "stop"


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **call.echo}


def _usage(result: Result[Any]) -> Json:
    usage = result.usage
    counts = {"prompt_tokens": usage.input_tokens, "completion_tokens": usage.output_tokens}
    return counts | {"total_tokens": usage.tokens}
