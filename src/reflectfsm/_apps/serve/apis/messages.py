"""Anthropic's Messages API: `POST /v1/messages`."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, TypeAdapter

from .... import ToolCall
from ...._support.types import Json, Message
from ..errors import ApiError, anthropic_error, invalid_request
from ..protocol import (
    ClientRequest,
    CommonFields,
    DropNulls,
    Name,
    Strict,
    TokenLimit,
    converted_messages,
    picked,
    require_function_tools,
    validated,
)
from ..response import Answer, Writer, stream_event


class _Tool(Strict):
    name: Name
    input_schema: Json
    type: NotRequired[Literal["custom"]]
    description: NotRequired[str]
    input_examples: NotRequired[list[Json]]
    # These are hints. Anthropic's strict mode takes schemas that OpenAI's refuses.
    strict: NotRequired[bool]
    cache_control: NotRequired[Json]
    defer_loading: NotRequired[bool]
    eager_input_streaming: NotRequired[bool]


class _ToolChoice(Strict):
    type: Literal["auto", "any", "tool", "none"]
    name: NotRequired[Name]
    disable_parallel_tool_use: NotRequired[bool]


class _Format(Strict):
    type: Literal["json_schema"]
    schema: Json


class _OutputConfig(Strict, total=False):
    effort: str
    format: _Format


class _Metadata(Strict, total=False):
    user_id: str


class _Request(CommonFields, total=False):
    messages: list[Json]
    system: str | list[Json]
    max_tokens: TokenLimit
    top_k: Annotated[int, Field(ge=0)]
    stop_sequences: list[str]
    output_config: Annotated[_OutputConfig, DropNulls]
    output_format: _Format  # the name that `output_config.format` had in beta
    tools: list[Annotated[_Tool, DropNulls]]
    tool_choice: Annotated[_ToolChoice, DropNulls]
    metadata: Annotated[_Metadata, DropNulls]
    # These are hints. The server's own model decides whether it thinks, and returns no thinking.
    thinking: Json
    cache_control: Json
    context_management: Json
    speed: str


_REQUEST: TypeAdapter[Any] = TypeAdapter(Annotated[_Request, DropNulls])
_TOOL_CHOICES = {"auto": "auto", "any": "required", "none": "none"}
_FIELD_NAMES = {"response_format": "output_config.format", "stop": "stop_sequences"}


def validate(body: Any) -> Json:
    """Return the validated fields of a request's body, or raise `ApiError`."""
    if isinstance(body, dict) and body.get("thread"):
        error = invalid_request("thread", "This server keeps no state. Send all of the messages.")
        # The SDK's tool runner asks for a thread by default. After this code, it sends them all.
        error.details = {"error_code": "thread_unsupported_request"}
        raise error
    require_function_tools(body, (None, "custom"))
    fields: Json = validated(_REQUEST, body)
    return fields


def read(body: Json) -> ClientRequest:
    """Return the request that the validated fields make."""
    output_config = picked(body, format="output_format") | body.get("output_config", {})
    response_format = None
    if "format" in output_config:
        schema = picked(output_config["format"], "schema")
        response_format = {"type": "json_schema", "json_schema": schema}
    sampling = picked(body, "temperature", "top_p", "top_k", "max_tokens", stop="stop_sequences")
    return ClientRequest(
        model=body.get("model"),
        messages=_messages(body),
        stream=body.get("stream", False),
        sampling=sampling | picked(output_config, reasoning_effort="effort"),
        response_format=response_format,
        tools=[_function_tool(tool) for tool in body.get("tools", ())],
        tool_options=_tool_options(body["tool_choice"]) if "tool_choice" in body else {},
        metadata=picked(body.get("metadata", {}), user="user_id"),
        extras=body.get("reflectfsm", {}),
        field_names=_FIELD_NAMES,
    )


def _messages(body: Json) -> list[Message]:
    messages = converted_messages(body.get("messages", []), "messages")
    if messages and messages[-1]["role"] == "assistant":
        # The client would join its own words to ours, and no check would have seen the whole.
        advice = (
            "The last message is the assistant's, but this server cannot continue an answer. End "
            "with the user's message. For JSON, give output_config.format."
        )
        raise invalid_request("messages", advice)
    if messages and body.get("system"):
        messages[:0] = converted_messages([{"role": "system", "content": body["system"]}], "system")
    return messages


def _function_tool(tool: Json) -> Json:
    function = picked(tool, "name", "description", parameters="input_schema")
    if tool.get("input_examples"):
        examples = json.dumps(tool["input_examples"], ensure_ascii=False)
        function["description"] = f"{tool.get('description', '')}\nExamples: {examples}".strip()
    return {"type": "function", "function": function}


def _tool_options(choice: Json) -> Json:
    options: Json = {}
    if choice["type"] in _TOOL_CHOICES:
        options["tool_choice"] = _TOOL_CHOICES[choice["type"]]
    elif "name" in choice:
        options["tool_choice"] = {"type": "function", "function": picked(choice, "name")}
    else:
        raise invalid_request("tool_choice", "tool_choice names no tool. Give its name.")
    if choice.get("disable_parallel_tool_use"):
        options["parallel_tool_calls"] = False
    return options


def describe_model(name: str, created: int) -> Json:
    """Return an agent as one of Anthropic's models."""
    return {
        "id": name,
        "type": "model",
        "display_name": name,
        "created_at": datetime.fromtimestamp(created, UTC).isoformat(),
        "lifecycle": "active",
    }


def list_models(models: list[Json]) -> Json:
    """Return the body that lists these models, as one page."""
    ids = {"first_id": models[0]["id"], "last_id": models[-1]["id"]}
    return {"data": models, "has_more": False, **ids}


class MessagesWriter(Writer):
    """Writes a message, or its events. Its content is one text, and then any calls."""

    keep_alive = stream_event({"type": "ping"})

    def body(self, answer: Answer) -> Json:
        return self._empty_message() | {
            "content": _content(answer),
            "stop_reason": _stop_reason(answer),
            "usage": _usage(answer),
            "reflectfsm": answer.run_summary,
        }

    def start(self) -> bytes:
        return _event("message_start", message=self._empty_message())

    def fail(self, error: ApiError) -> bytes:
        return stream_event(anthropic_error(error))

    def _text_events(self, piece: str) -> bytes:
        opening = b"" if self._sent else _block_start(0, {"type": "text", "text": ""})
        return opening + _block_delta(0, type="text_delta", text=piece)

    def _final_events(self, answer: Answer, rest: str) -> bytes:
        events = []
        for index, block in enumerate(_content(answer)):
            if block["type"] == "text":
                events.append(self.text(rest))
            else:
                arguments = json.dumps(block["input"])
                events.append(_block_start(index, block | {"input": {}}))
                events.append(_block_delta(index, type="input_json_delta", partial_json=arguments))
            events.append(_event("content_block_stop", index=index))
        delta = {"stop_reason": _stop_reason(answer), "stop_sequence": None}
        summary = answer.run_summary
        events.append(
            _event("message_delta", delta=delta, usage=_usage(answer), reflectfsm=summary)
        )
        return b"".join([*events, _event("message_stop")])

    def _empty_message(self) -> Json:
        return {
            "id": f"msg_{self._run_id}",
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }


def _event(kind: str, **fields: Any) -> bytes:
    return stream_event({"type": kind, **fields})


def _block_start(index: int, block: Json) -> bytes:
    return _event("content_block_start", index=index, content_block=block)


def _block_delta(index: int, **delta: str) -> bytes:
    return _event("content_block_delta", index=index, delta=delta)


def _content(answer: Answer) -> list[Json]:
    texts = [{"type": "text", "text": answer.text}] if answer.text else []
    return [*texts, *(_tool_use(call, answer) for call in answer.tool_calls)]


def _tool_use(call: ToolCall, answer: Answer) -> Json:
    """Return the block for a call. This API cannot carry arguments that are not a JSON object."""
    try:
        arguments = json.loads(call.arguments, parse_constant=int)  # `int` refuses NaN.
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        error = ApiError(502, "provider_error", "The model wrote a broken tool call. Try again.")
        error.should_retry = True
        error.run_summary = answer.run_summary
        raise error
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _stop_reason(answer: Answer) -> str:
    if answer.tool_calls:
        return "tool_use"
    return "refusal" if answer.is_refusal else "end_turn"


def _usage(answer: Answer) -> Json:
    return {"input_tokens": answer.usage.input_tokens, "output_tokens": answer.usage.output_tokens}
