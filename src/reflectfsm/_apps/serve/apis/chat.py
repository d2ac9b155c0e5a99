"""OpenAI's chat completions API: `POST /v1/chat/completions`."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, TypeAdapter

from .... import ToolCall
from ...._support.types import Json
from ..errors import ApiError, openai_error
from ..protocol import (
    ClientRequest,
    DropNulls,
    Messages,
    Name,
    OpenAIFields,
    Strict,
    TokenLimit,
    openai_metadata,
    picked,
    require_function_tools,
    validated,
)
from ..response import Answer, Writer, stream_event


class _Function(Strict):
    name: Name
    description: NotRequired[str]
    parameters: NotRequired[Json]
    strict: NotRequired[bool]


class _Tool(Strict):
    type: Literal["function"]
    function: Annotated[_Function, DropNulls]
    cache_control: NotRequired[Json]  # a hint


class _Schema(Strict):
    name: NotRequired[str]
    description: NotRequired[str]
    schema: Json
    strict: NotRequired[bool]


class _ResponseFormat(Strict):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NotRequired[Annotated[_Schema, DropNulls]]


class _StreamOptions(Strict, total=False):
    include_usage: bool
    include_obfuscation: bool  # a hint


class _Sampling(Strict, total=False):
    frequency_penalty: Annotated[float, Field(ge=-2, le=2)]
    presence_penalty: Annotated[float, Field(ge=-2, le=2)]
    max_tokens: TokenLimit
    max_completion_tokens: TokenLimit
    seed: int
    stop: str | list[str]
    logit_bias: dict[str, int | float]
    reasoning_effort: str
    verbosity: str


class _Request(OpenAIFields, _Sampling, total=False):
    messages: Messages
    stream_options: Annotated[_StreamOptions, DropNulls]
    response_format: Annotated[_ResponseFormat, DropNulls]
    tools: list[_Tool]
    tool_choice: Literal["none", "auto", "required"] | _Tool
    prediction: Json  # a hint
    # These fields are accepted only with the values that describe what the server does anyway.
    n: Literal[1]
    logprobs: Literal[False]
    modalities: list[Literal["text"]]


_REQUEST: TypeAdapter[Any] = TypeAdapter(Annotated[_Request, DropNulls])
_SAMPLING = ("temperature", "top_p", "prompt_cache_key", *_Sampling.__annotations__)


def validate(body: Any) -> Json:
    """Return the validated fields of a request's body, or raise `ApiError`."""
    require_function_tools(body, ("function",))
    fields: Json = validated(_REQUEST, body)
    return fields


def read(body: Json) -> ClientRequest:
    """Return the request that the validated fields make."""
    return ClientRequest(
        model=body.get("model"),
        messages=body.get("messages", []),
        stream=body.get("stream", False),
        sampling=picked(body, *_SAMPLING),
        response_format=body.get("response_format"),
        tools=[picked(tool, "type", "function") for tool in body.get("tools", ())],
        tool_options=picked(body, "tool_choice", "parallel_tool_calls"),
        metadata=openai_metadata(body),
        extras=body.get("reflectfsm", {}),
    )


def describe_model(name: str, created: int) -> Json:
    """Return an agent as one of OpenAI's models."""
    return {"id": name, "object": "model", "created": created, "owned_by": "reflectfsm"}


def list_models(models: list[Json]) -> Json:
    """Return the body that lists these models."""
    return {"object": "list", "data": models}


class ChatWriter(Writer):
    """Writes a chat completion, or its chunks."""

    def body(self, answer: Answer) -> Json:
        choice = {
            "index": 0,
            "message": _message(answer),
            "logprobs": None,
            "finish_reason": _finish_reason(answer),
        }
        return {
            **self._identity("chat.completion"),
            "choices": [choice],
            "usage": _usage(answer),
            "reflectfsm": answer.run_summary,
        }

    def start(self) -> bytes:
        return self._chunk(_choices({"role": "assistant", "content": ""}))

    def fail(self, error: ApiError) -> bytes:
        return stream_event(openai_error(error))

    def _text_events(self, piece: str) -> bytes:
        return self._chunk(_choices({"content": piece}))

    def _final_events(self, answer: Answer, rest: str) -> bytes:
        message = _message(answer)
        message["content"] = rest
        for index, call in enumerate(message.get("tool_calls", ())):
            call["index"] = index
        delta = {key: value for key, value in message.items() if value and key != "role"}
        events = [self._chunk(_choices(delta))] if delta else []
        ending = _choices({}, _finish_reason(answer))
        events.append(self._chunk(ending, reflectfsm=answer.run_summary))
        if self._includes_usage:
            events.append(self._chunk([], usage=_usage(answer)))
        return b"".join([*events, b"data: [DONE]\n\n"])

    @property
    def _includes_usage(self) -> bool:
        return bool(self._request.get("stream_options", {}).get("include_usage"))

    def _identity(self, kind: str) -> Json:
        return {
            "id": f"chatcmpl-{self._run_id}",
            "object": kind,
            "created": self._created,
            "model": self._model,
        }

    def _chunk(self, choices: list[Json], **fields: Any) -> bytes:
        chunk = self._identity("chat.completion.chunk") | {"choices": choices}
        if self._includes_usage:
            chunk["usage"] = None
        return stream_event(chunk | fields)


def _choices(delta: Json, finish_reason: str | None = None) -> list[Json]:
    return [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}]


def _message(answer: Answer) -> Json:
    message: Json = {"role": "assistant", "content": answer.text, "refusal": None}
    if answer.tool_calls:
        message["content"] = answer.text or None
        message["tool_calls"] = [_tool_call(call) for call in answer.tool_calls]
    if answer.is_refusal:
        message["refusal"] = answer.text
    return message


def _finish_reason(answer: Answer) -> str:
    return "tool_calls" if answer.tool_calls else "stop"


def _tool_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.arguments}
    return {"id": call.id, "type": "function", "function": function, **call.echo}


def _usage(answer: Answer) -> Json:
    return {
        "prompt_tokens": answer.usage.input_tokens,
        "completion_tokens": answer.usage.output_tokens,
        "total_tokens": answer.usage.tokens,
    }
