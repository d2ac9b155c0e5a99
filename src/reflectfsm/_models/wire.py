"""The OpenAI chat format, which the direct and the litellm adapters both speak."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .._core.values import Finish, Json, Reply, Request, ToolCall, is_number
from .._support.errors import ModelError
from .faults import MOST_REPLY_CHARACTERS, from_response, too_long

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "content_filter": "filtered",
    "refusal": "refusal",
}
# Providers that reason between tool calls refuse the next request without these.
_MESSAGE_ECHO = ("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")
_CALL_ECHO = ("extra_content", "provider_specific_fields")


def body(request: Request, stream: bool) -> Json:
    fields: Json = {"messages": list(request.messages)}
    if request.schema:
        schema = {"name": "answer", "schema": request.schema, "strict": _is_strict(request.schema)}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.tools:
        fields["tools"] = list(request.tools)
    if request.forbid_tools:
        fields["tool_choice"] = "none"
    if stream:
        fields |= {"stream": True, "stream_options": {"include_usage": True}}
    return fields


def _is_strict(schema: Any) -> bool:
    """OpenAI's strict mode takes only closed objects with every field required."""
    if isinstance(schema, list):
        return all(map(_is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object":
        closed = schema.get("additionalProperties") is False
        if not closed or set(schema.get("required", ())) != set(schema.get("properties", ())):
            return False
    return "default" not in schema and all(map(_is_strict, schema.values()))


@contextmanager
def _expecting_chat_format() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError):
        raise ModelError("its reply is not in the OpenAI chat format", kind="format") from None


def reply(data: Json) -> Reply:
    """A whole chat completion as a `Reply`."""
    with _expecting_chat_format():
        _raise_embedded_error(data)
        if not data["choices"]:
            raise ModelError("its reply had no choices", kind="server")
        choice, usage = data["choices"][0], data.get("usage") or {}
        message = choice.get("message") or {}
        if choice.get("finish_reason") == "error":
            raise ModelError("it stopped with an error in mid-reply", kind="server")
        calls = tuple(map(_tool_call, message.get("tool_calls") or ()))
        refusal = message.get("refusal")
        counted = usage.get("prompt_tokens") or usage.get("completion_tokens")
        return Reply(
            text=refusal or _text(message.get("content")),
            finish="refusal" if refusal else _FINISHES.get(choice.get("finish_reason"), "stop"),
            tool_calls=calls,
            input_tokens=_count(usage.get("prompt_tokens")) if counted else None,
            output_tokens=_count(usage.get("completion_tokens")) if counted else None,
            cost=usage["cost"] if is_number(usage.get("cost")) else None,
            echo=_picked(message, _MESSAGE_ECHO) if calls else {},
        )


def _raise_embedded_error(data: Json) -> None:
    """Gateways, and streams that have begun, report an error under status 200."""
    if error := data.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise from_response(code if isinstance(code, int) else 500, json.dumps({"error": error}))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return "" if content is None else "" + content


def _count(value: Any) -> int:
    return max(int(value), 0) if is_number(value) else 0


def _tool_call(call: Json) -> ToolCall:
    name, arguments = call["function"]["name"], call["function"].get("arguments") or "{}"
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    return ToolCall(str(name), arguments, str(call.get("id") or ""), _picked(call, _CALL_ECHO))


def _picked(fields: Json, names: tuple[str, ...]) -> Json:
    return {name: fields[name] for name in names if fields.get(name)}


class Chunks:
    """Adds a stream's chunks up to the completion that they are the pieces of."""

    def __init__(self) -> None:
        self.ended = False
        self._texts: dict[str, list[str]] = {"content": [], "refusal": [], "reasoning_content": []}
        self._echo: Json = {}
        self._calls: dict[object, Json] = {}
        self._finish: str | None = None
        self._usage: Json | None = None
        self._size = 0

    def add(self, chunk: Json) -> str:
        """Take in one chunk, and return the answer's text in it."""
        with _expecting_chat_format():
            _raise_embedded_error(chunk)
            self._usage = chunk.get("usage") or self._usage
            choice = (chunk.get("choices") or [{}])[0]
            if choice.get("finish_reason"):
                self._finish, self.ended = choice["finish_reason"], True
            delta = choice.get("delta") or {}
            for name, pieces in self._texts.items():
                pieces.append(self._counted(_text(delta.get(name))))
            for name, value in _picked(delta, _MESSAGE_ECHO).items():
                if isinstance(value, list):
                    self._echo.setdefault(name, []).extend(value)
                else:
                    self._echo[name] = value
            for part in delta.get("tool_calls") or ():
                self._add_call(part)
            return self._texts["content"][-1]

    def _add_call(self, part: Json) -> None:
        index, function = part.get("index"), part.get("function") or {}
        known = self._calls.get(index)
        if known and function.get("name") and part.get("id") != known.get("id"):
            # Some providers give every call the same index, or none.
            self._calls = {object() if k == index else k: call for k, call in self._calls.items()}
        call = self._calls.setdefault(index, {"function": {"name": "", "pieces": []}})
        call |= _picked(part, ("id", *_CALL_ECHO))
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["pieces"].append(self._counted("" + (function.get("arguments") or "")))

    def _counted(self, text: str) -> str:
        self._size += len(text)
        if self._size > MOST_REPLY_CHARACTERS:
            raise too_long()
        return text

    def reply(self) -> Reply:
        if not self.ended:
            raise ModelError("its stream broke off before the end", kind="network")
        texts = {name: "".join(pieces) for name, pieces in self._texts.items()}
        for call in self._calls.values():
            call["function"]["arguments"] = "".join(call["function"]["pieces"])
        message = {**self._echo, **texts, "tool_calls": list(self._calls.values())}
        choice = {"message": message, "finish_reason": self._finish}
        return reply({"choices": [choice], "usage": self._usage})
