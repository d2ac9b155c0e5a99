"""Turns a run's result into a chat completion, as one JSON body or as a stream of events."""

import json
import time
from collections.abc import Iterator
from typing import Any

from ... import Result, ToolCall
from ..._support.types import Json
from ...machine import Expired, Fault
from .errors import ApiError, no_reply_error

KEEP_ALIVE = b": working\n\n"
"""A comment in an event stream. Clients ignore it, and it keeps the connection open."""


class CompletionWriter:
    """Writes the response to one request.

    Args:
        run_id: The id of the request's run.
        model: The name of the agent, which clients see as the model.
        request: The validated body of the request.
    """

    def __init__(self, run_id: str, model: str, request: Json) -> None:
        self._identity = {"id": f"chatcmpl-{run_id}", "created": int(time.time()), "model": model}
        self._includes_usage = bool(request.get("stream_options", {}).get("include_usage"))

    def body(self, result: Result[Any]) -> Json:
        """Return the body of a response that is not streamed."""
        message, finish_reason = _message_and_finish_reason(result)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish_reason}
        return {
            **self._identity,
            "object": "chat.completion",
            "choices": [choice],
            "usage": _usage(result),
            "reflectfsm": _run_summary(result),
        }

    def first_event(self) -> bytes:
        """Return the event that opens a stream, before the run has a result."""
        return self._chunk(_choices({"role": "assistant", "content": ""}))

    def final_events(self, result: Result[Any]) -> Iterator[bytes]:
        """Yield the events that carry the result and end the stream."""
        message, finish_reason = _message_and_finish_reason(result)
        for index, call in enumerate(message.get("tool_calls", ())):
            call["index"] = index
        delta = {key: value for key, value in message.items() if value and key != "role"}
        yield self._chunk(_choices(delta))
        yield self._chunk(_choices({}, finish_reason), reflectfsm=_run_summary(result))
        if self._includes_usage:
            yield self._chunk([], usage=_usage(result))
        yield b"data: [DONE]\n\n"

    def _chunk(self, choices: list[Json], **fields: Any) -> bytes:
        chunk: Json = {**self._identity, "object": "chat.completion.chunk", "choices": choices}
        if self._includes_usage:
            chunk["usage"] = None
        return stream_event(chunk | fields)


def stream_event(data: Json) -> bytes:
    """Return the data as one server-sent event."""
    return f"data: {json.dumps(data)}\n\n".encode()


def _run_summary(result: Result[Any]) -> Json:
    names = ("status", "approved", "stop_reason", "iterations", "run_id")
    return {name: getattr(result, name) for name in names}


def _choices(delta: Json, finish_reason: str | None = None) -> list[Json]:
    return [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}]


def _message_and_finish_reason(result: Result[Any]) -> tuple[Json, str]:
    """Return the assistant's message and why it ended. Raise `ApiError` if there is no reply."""
    outcome = result.trace.outcome
    assert outcome is not None
    message: Json = {"role": "assistant", "content": result.reply, "refusal": None}
    if outcome.handed_over:
        message["content"] = outcome.handed_over.text or None
        message["tool_calls"] = [_tool_call(call) for call in outcome.handed_over.tool_calls]
        return message, "tool_calls"
    if result.reply is None:
        raise _error_for(result, outcome.fault)
    if result.trace.spec.output_schema and outcome.shown == "otherwise":
        # The fallback text is marked as a refusal, so that no client parses it as its JSON.
        message["refusal"] = result.reply
    return message, "stop"


def _error_for(result: Result[Any], fault: Fault | None) -> ApiError:
    if isinstance(result.trace.steps[-1].event, Expired) and not result.drafts:
        fault = Fault("model", "", "timeout")
    error = no_reply_error(fault, result.trace.spec.llm_options)
    error.run_summary = _run_summary(result)
    return error


def _tool_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **call.echo}


def _usage(result: Result[Any]) -> Json:
    return {
        "prompt_tokens": result.usage.input_tokens,
        "completion_tokens": result.usage.output_tokens,
        "total_tokens": result.usage.tokens,
    }
