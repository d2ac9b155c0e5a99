"""OpenAI's Responses API: `POST /v1/responses`."""

import time
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from typing import Annotated, Any, Literal, NotRequired

from pydantic import TypeAdapter

from .... import ToolCall
from ...._support.types import Json
from ..errors import ApiError, invalid_request, openai_error
from ..protocol import (
    ClientRequest,
    DropNulls,
    Name,
    OpenAIFields,
    Strict,
    TokenLimit,
    converted_messages,
    openai_metadata,
    picked,
    require_function_tools,
    validated,
)
from ..response import Answer, Writer, stream_event


class _Tool(Strict):
    type: Literal["function"]
    name: Name
    description: NotRequired[str]
    parameters: NotRequired[Json]
    strict: NotRequired[bool]
    # These are hints.
    defer_loading: NotRequired[bool]
    output_schema: NotRequired[Json]


class _NamedTool(Strict):
    type: Literal["function"]
    name: Name


class _AllowedTools(Strict):
    type: Literal["allowed_tools"]
    mode: Literal["auto", "required"]
    tools: list[_NamedTool]


class _Format(Strict):
    type: Literal["text", "json_object", "json_schema"]
    name: NotRequired[str]
    description: NotRequired[str]
    schema: NotRequired[Json]
    strict: NotRequired[bool]


class _Text(Strict, total=False):
    format: Annotated[_Format, DropNulls]
    verbosity: str


class _Reasoning(Strict, total=False):
    effort: str
    # No reasoning is returned or kept, since no check has seen it. So these change nothing.
    summary: str
    generate_summary: str
    context: str
    mode: Literal["standard"]


class _Request(OpenAIFields, total=False):
    input: str | list[Any]
    instructions: str
    max_output_tokens: TokenLimit
    text: Annotated[_Text, DropNulls]
    reasoning: Annotated[_Reasoning, DropNulls]
    tools: list[Annotated[_Tool, DropNulls]]
    tool_choice: Literal["none", "auto", "required"] | _NamedTool | _AllowedTools
    background: Literal[False]
    # These are hints, or concern only hosted tools. A prompt that is too long is never shortened.
    include: list[str]
    max_tool_calls: int
    stream_options: Json
    truncation: Literal["auto", "disabled"]
    context_management: list[Json]


_REQUEST: TypeAdapter[Any] = TypeAdapter(Annotated[_Request, DropNulls])
_SEND_HISTORY = "This server keeps no state. Send the whole conversation as input."
_ADVICE = {
    "previous_response_id": _SEND_HISTORY,
    "conversation": _SEND_HISTORY,
    "prompt": "This server has no stored prompts. Send the text as instructions.",
}
_FIELD_NAMES = {
    "messages": "input",
    "max_tokens": "max_output_tokens",
    "response_format": "text.format",
    "reasoning_effort": "reasoning.effort",
    "verbosity": "text.verbosity",
}
# Vercel's AI SDK sends an earlier answer back as a mere reference to its id, unless the app sets
# `store` to false. The server keeps no state, so for that client the id holds the text itself.
_REFERRING_CLIENT = "ai-sdk"
_ID_WITH_TEXT = "msg_text_"


def validate(body: Any) -> Json:
    """Return the validated fields of a request's body, or raise `ApiError`."""
    require_function_tools(body, ("function",))
    fields: Json = validated(_REQUEST, body, _ADVICE)
    if "message.output_text.logprobs" in fields.get("include", ()):
        raise invalid_request("include", "Log probabilities are not supported. Leave them out.")
    return fields


def read(body: Json) -> ClientRequest:
    """Return the request that the validated fields make."""
    items = body.get("input", [])
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    messages = converted_messages([_resolved(item) for item in items], "input")
    if body.get("instructions"):
        messages.insert(0, {"role": "system", "content": body["instructions"]})
    text = body.get("text", {})
    sampling = picked(body, "temperature", "top_p", "prompt_cache_key")
    sampling |= picked(body, max_tokens="max_output_tokens") | picked(text, "verbosity")
    sampling |= picked(body.get("reasoning", {}), reasoning_effort="effort")
    tools, tool_options = _tools_and_options(body)
    return ClientRequest(
        model=body.get("model"),
        messages=messages,
        stream=body.get("stream", False),
        sampling=sampling,
        response_format=_response_format(text.get("format", {"type": "text"})),
        tools=tools,
        tool_options=tool_options,
        metadata=openai_metadata(body),
        extras=body.get("reflectfsm", {}),
        field_names=_FIELD_NAMES,
    )


def _resolved(item: Any) -> Any:
    """Return the message that a reference stands for, if its id holds it, or else the item."""
    if isinstance(item, dict) and item.get("type") == "item_reference":
        reference = str(item.get("id"))
        if reference.startswith(_ID_WITH_TEXT):
            with suppress(ValueError):
                encoded = reference.removeprefix(_ID_WITH_TEXT)
                return {"role": "assistant", "content": urlsafe_b64decode(encoded).decode()}
    return item


def _response_format(given: Json) -> Json:
    if given["type"] != "json_schema":
        return picked(given, "type")
    if "schema" not in given:
        raise invalid_request("text.format", "text.format has no schema. Give one.")
    return {"type": "json_schema", "json_schema": picked(given, "description", "schema")}


def _tools_and_options(body: Json) -> tuple[list[Json], Json]:
    tools = body.get("tools", [])
    options = picked(body, "tool_choice", "parallel_tool_calls")
    choice = options.get("tool_choice")
    if isinstance(choice, dict) and choice["type"] == "allowed_tools":
        allowed = {tool["name"] for tool in choice["tools"]}
        tools = [tool for tool in tools if tool["name"] in allowed]
        options["tool_choice"] = choice["mode"]
    elif isinstance(choice, dict):
        options["tool_choice"] = {"type": "function", "function": picked(choice, "name")}
    functions = [picked(tool, "name", "description", "parameters", "strict") for tool in tools]
    return [{"type": "function", "function": function} for function in functions], options


class ResponsesWriter(Writer):
    """Writes a response, or its events. Its output is one message, and then any calls."""

    _sequence_number = -1
    _message_id = ""

    def body(self, answer: Answer) -> Json:
        usage = {
            "input_tokens": answer.usage.input_tokens,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": answer.usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": answer.usage.tokens,
        }
        return self._response("completed") | {
            "completed_at": int(time.time()),
            "output": self._output(answer),
            "usage": usage,
            "reflectfsm": answer.run_summary,
        }

    def start(self) -> bytes:
        response = self._response("in_progress")
        created = self._event("response.created", response=response)
        return created + self._event("response.in_progress", response=response)

    def fail(self, error: ApiError) -> bytes:
        body = openai_error(error)
        # The specification has the fields at the top of the event, and the SDKs read `error`.
        event = self._event("error", **picked(body["error"], "code", "message", "param"), **body)
        if error.status == 429:
            code = "rate_limit_exceeded"
        else:  # A response's error can have only one of a few codes.
            code = "server_error" if error.status >= 500 else "invalid_prompt"
        response = self._response("failed") | picked(body, "reflectfsm")
        response["error"] = {"code": code, "message": str(error)}
        if self._sent:
            response["output"] = [self._message([_part("".join(self._sent))], "incomplete")]
        return event + self._event("response.failed", response=response)

    def _text_events(self, piece: str) -> bytes:
        opening = b"" if self._sent else self._open_message(_part(""))
        return opening + self._part_event("response.output_text.delta", delta=piece, logprobs=[])

    def _final_events(self, answer: Answer, rest: str) -> bytes:
        response = self.body(answer)
        events = []
        for index, item in enumerate(response["output"]):
            if item["type"] == "message":
                events += self._rest_of_message(answer, rest)
            else:
                events += self._call_events(item, index)
            events.append(self._event("response.output_item.done", output_index=index, item=item))
        events.append(self._event("response.completed", response=response))
        return b"".join(events)

    def _rest_of_message(self, answer: Answer, rest: str) -> list[bytes]:
        text = answer.text
        events = [] if self._sent else [self._open_message(_part("", answer.is_refusal))]
        if answer.is_refusal:
            events.append(self._part_event("response.refusal.delta", delta=rest))
            events.append(self._part_event("response.refusal.done", refusal=text))
        else:
            if rest:
                delta = self._part_event("response.output_text.delta", delta=rest, logprobs=[])
                events.append(delta)
            events.append(self._part_event("response.output_text.done", text=text, logprobs=[]))
        part = _part(text, answer.is_refusal)
        return [*events, self._part_event("response.content_part.done", part=part)]

    def _open_message(self, empty_part: Json) -> bytes:
        item = self._message([], "in_progress")
        added = self._event("response.output_item.added", output_index=0, item=item)
        return added + self._part_event("response.content_part.added", part=empty_part)

    def _call_events(self, item: Json, index: int) -> list[bytes]:
        empty = item | {"arguments": "", "status": "in_progress"}
        place = {"item_id": item["id"], "output_index": index}
        complete = picked(item, "name", "arguments")
        return [
            self._event("response.output_item.added", output_index=index, item=empty),
            self._event("response.function_call_arguments.delta", **place, delta=item["arguments"]),
            self._event("response.function_call_arguments.done", **place, **complete),
        ]

    def _output(self, answer: Answer) -> list[Json]:
        calls = [self._call(call, index) for index, call in enumerate(answer.tool_calls)]
        if calls and not answer.text:
            return calls
        is_referred_to = _REFERRING_CLIENT in self._user_agent and self._request.get("store", True)
        if is_referred_to and not self._message_id:
            encoded = urlsafe_b64encode(answer.text.encode(errors="replace")).decode()
            self._message_id = _ID_WITH_TEXT + encoded
        return [self._message([_part(answer.text, answer.is_refusal)], "completed"), *calls]

    def _message(self, content: list[Json], status: str) -> Json:
        self._message_id = self._message_id or f"msg_{self._run_id}"
        return {
            "id": self._message_id,
            "type": "message",
            "role": "assistant",
            "status": status,
            "content": content,
        }

    def _call(self, call: ToolCall, index: int) -> Json:
        return {
            "id": f"fc_{self._run_id}_{index}",
            "type": "function_call",
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }

    def _response(self, status: str) -> Json:
        """Return a response without output. It repeats the settings of the request."""
        request = self._request
        unset_fields = {"parameters": None, "strict": None}
        return {
            "id": f"resp_{self._run_id}",
            "object": "response",
            "created_at": self._created,
            "model": self._model,
            "status": status,
            "error": None,
            "incomplete_details": None,
            "output": [],
            "store": False,
            "instructions": request.get("instructions"),
            "max_output_tokens": request.get("max_output_tokens"),
            "metadata": request.get("metadata", {}),
            "parallel_tool_calls": request.get("parallel_tool_calls", True),
            "temperature": request.get("temperature"),
            "top_p": request.get("top_p"),
            "text": {"format": {"type": "text"}} | request.get("text", {}),
            "tool_choice": request.get("tool_choice", "auto"),
            "tools": [unset_fields | tool for tool in request.get("tools", ())],
        }

    def _part_event(self, kind: str, **fields: Any) -> bytes:
        place = {"item_id": self._message_id, "output_index": 0, "content_index": 0}
        return self._event(kind, **place, **fields)

    def _event(self, kind: str, **fields: Any) -> bytes:
        self._sequence_number += 1
        return stream_event({"type": kind, "sequence_number": self._sequence_number, **fields})


def _part(text: str, is_refusal: bool = False) -> Json:
    if is_refusal:
        return {"type": "refusal", "refusal": text}
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}
