"""Writes and reads the OpenAI chat format, which the direct and litellm adapters both use."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from .._machine.values import Finish, Reply, Request, ToolCall
from .._support.errors import ModelError
from .._support.types import Json, is_number
from .failures import from_response
from .faults import MAX_REPLY_CHARACTERS, too_long

# A reply is complete only if its finish reason is known to mean that. An unlisted one is an error.
_FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("", "stop", "end_turn", "stop_sequence", "eos", "eos_token"), "stop"),
    **dict.fromkeys(("complete", "completed", "finished", "end", "normal", "word"), "stop"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "stop"),
    **dict.fromkeys(
        ("length", "max_tokens", "max_output_tokens", "model_length", "limit"), "length"
    ),
    "model_context_window_exceeded": "length",
    **dict.fromkeys(("content_filter", "content_filtered", "sensitive", "safety"), "filtered"),
    **dict.fromkeys(("guardrail_intervened", "recitation", "prohibited_content"), "filtered"),
    "refusal": "refusal",
}
# Fields to send back with a tool call. Providers that reason between tool calls reject the next
# request without them.
_MESSAGE_ECHO = ("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")
# The fields that may hold the text of a reasoning block.
_REASONING_TEXT_FIELDS = ("text", "thinking", "summary")
_CALL_ECHO = ("extra_content", "provider_specific_fields")


def body(request: Request, stream: bool) -> Json:
    """Return the fields of a request's body, apart from the model and its options."""
    fields: Json = {"messages": list(request.messages)}
    if request.schema:
        strict = _is_strict(json.dumps(request.schema))
        schema = {"name": "answer", "schema": request.schema, "strict": strict}
        fields["response_format"] = {"type": "json_schema", "json_schema": schema}
    if request.tools:
        fields["tools"] = list(request.tools)
    if request.forbid_tools:
        fields["tool_choice"] = "none"
    if stream:
        fields |= {"stream": True, "stream_options": {"include_usage": True}}
    return fields


@lru_cache(maxsize=64)
def _is_strict(schema: str) -> bool:
    """Return whether OpenAI's strict mode accepts this schema, which is given as JSON text.

    It accepts only closed objects whose fields are all required, no defaults, and no `$ref` with
    other keys beside it.
    """
    parts: list[Json] = []

    def collect(part: Json) -> Json:
        parts.append(part)
        return part

    json.loads(schema, object_hook=collect)
    return not any(map(_is_loose, parts))


def _is_loose(part: Json) -> bool:
    if "default" in part or ("$ref" in part and len(part) > 1):
        return True
    return part.get("type") == "object" and (
        part.get("additionalProperties") is not False
        or set(part.get("required", ())) != set(part.get("properties", ()))
    )


@contextmanager
def _expecting_chat_format() -> Iterator[None]:
    """Turn the errors from reading data of the wrong shape into a `ModelError`."""
    try:
        yield
    except (AttributeError, LookupError, TypeError):
        raise ModelError("its reply is not in the OpenAI chat format", kind="format") from None


def reply(data: Json, request: Request) -> Reply:
    """Convert a chat completion to a `Reply`, or raise the `ModelError` that it reports."""
    with _expecting_chat_format():
        _raise_embedded_error(data)
        if not data["choices"]:
            raise ModelError("its reply had no choices", kind="server")
        choice = data["choices"][0]
        usage = data.get("usage") or {}
        message = choice.get("message") or {}
        if provider_fields := _provider_fields(message):
            message = {**message, **_picked(provider_fields, (*_MESSAGE_ECHO, "refusal"))}
        ended = finish(
            choice.get("finish_reason"), _provider_fields(choice).get("native_finish_reason")
        )
        calls = tuple(map(_tool_call, message.get("tool_calls") or ()))
        refusal = message.get("refusal")
        text = refusal or _text(message.get("content"))
        if not text and request.schema and not calls:
            text = _answer_in_reasoning(message)
        input_tokens, output_tokens = _token_counts(usage)
        return Reply(
            text=text,
            finish="refusal" if refusal else ended,
            tool_calls=calls,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cost=_cost(usage),
            echo=_picked(message, _MESSAGE_ECHO) if calls else {},
        )


def _token_counts(usage: Json) -> tuple[int | None, int | None]:
    """Return the numbers of input and output tokens, or `None` twice if neither was reported."""
    input_tokens = _count(usage.get("prompt_tokens"))
    output_tokens = _count(usage.get("completion_tokens"))
    if not input_tokens and not output_tokens:
        return None, None
    # Gemini counts its reasoning only in the total.
    return input_tokens, max(output_tokens, _count(usage.get("total_tokens")) - input_tokens)


def _cost(usage: Json) -> float | None:
    """Return the cost that the provider reports, if any.

    When users bring their own key, OpenRouter's `cost` is only its fee, so the upstream cost is
    added.
    """
    cost = usage.get("cost")
    parts = [cost.get("total_cost") if isinstance(cost, dict) else cost]
    if usage.get("is_byok"):
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    return sum(parts) if all(map(is_number, parts)) else None  # type: ignore[arg-type]


def _provider_fields(part: Json) -> Json:
    """Return the fields that litellm has set aside as specific to the provider."""
    return part.get("provider_specific_fields") or {}


def finish(reason: object, native: object = None) -> Finish:
    """Return what a finish reason means, or raise `ModelError` if it is unknown.

    litellm reports a reason that it does not know as "stop", and keeps the `native` one beside it.
    """
    reason = native if native and reason == "stop" else reason
    if known := _FINISHES.get(str(reason or "").lower()):
        return known
    raise ModelError(f"it stopped in mid-reply, with the reason {reason!r:.80}", kind="server")


def _answer_in_reasoning(message: Json) -> str:
    """Return the reasoning if it is a JSON object, or else "".

    A server that enforces a schema from the first token may report the answer as reasoning.
    """
    thought = message.get("reasoning_content") or message.get("reasoning")
    with suppress(ValueError, TypeError, RecursionError):
        return str(thought) if isinstance(json.loads(thought or ""), dict) else ""
    return ""


def _raise_embedded_error(data: Json) -> None:
    """Raise an error that a gateway, or a stream in progress, reports under status 200."""
    if error := data.get("error"):
        code = error.get("status_code") or error.get("code") if isinstance(error, dict) else None
        raise from_response(code if isinstance(code, int) else 500, json.dumps({"error": error}))


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    if content is None:
        return ""
    return _require_string(content)


def _require_string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value


def _count(value: Any) -> int:
    return max(int(value), 0) if is_number(value) else 0


def _tool_call(call: Json) -> ToolCall:
    name = call["function"]["name"]
    arguments = call["function"].get("arguments") or "{}"
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments)
    return ToolCall(str(name), arguments, str(call.get("id") or ""), _picked(call, _CALL_ECHO))


def _picked(fields: Json, names: tuple[str, ...]) -> Json:
    """Return the named fields that are present and not empty."""
    return {name: fields[name] for name in names if fields.get(name)}


class Chunks:
    """Assembles the chunks of a stream into one completion."""

    def __init__(self) -> None:
        self.ended = False
        self._texts: dict[str, list[str]] = {"content": [], "refusal": [], "reasoning_content": []}
        self._echo: Json = {}
        self._calls: dict[object, Json] = {}
        self._finish: str | None = None
        self.native_reason: object = None
        self.usage: Json | None = None
        self.fingerprint: object = None
        self.service_tier: object = None
        self._size = 0

    def add(self, chunk: Json) -> str:
        """Add one chunk, and return the text of the answer that it holds."""
        with _expecting_chat_format():
            _raise_embedded_error(chunk)
            self.usage = (
                chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or self.usage
            )
            self.fingerprint = chunk.get("system_fingerprint") or self.fingerprint
            self.service_tier = chunk.get("service_tier") or self.service_tier
            choice = (chunk.get("choices") or [{}])[0]
            if choice.get("finish_reason"):
                self._finish = choice["finish_reason"]
                self.ended = True
            delta = choice.get("delta") or {}
            for name, pieces in self._texts.items():
                pieces.append(self._counted(_text(delta.get(name))))
            echo = _picked(_provider_fields(delta), _MESSAGE_ECHO) | _picked(delta, _MESSAGE_ECHO)
            for name, value in echo.items():
                if isinstance(value, list):
                    self._echo.setdefault(name, []).extend(value)
                else:
                    self._echo[name] = value
            for part in delta.get("tool_calls") or ():
                self._add_call(part)
            return self._texts["content"][-1]

    def _add_call(self, part: Json) -> None:
        index = part.get("index")
        function = part.get("function") or {}
        known = self._calls.get(index)
        if known and function.get("name") and part.get("id") != known.get("id"):
            # Some providers give every call the same index, or none. Move the finished call to a
            # unique key, in its place, so that the new one can have the index.
            self._calls = {object() if k == index else k: call for k, call in self._calls.items()}
        call = self._calls.setdefault(index, {"function": {"name": "", "pieces": []}})
        call |= _picked(part, ("id", *_CALL_ECHO))
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        arguments = _require_string(function.get("arguments") or "")
        call["function"]["pieces"].append(self._counted(arguments))

    def _counted(self, text: str) -> str:
        """Count the text towards the limit on a reply's size, and return it."""
        self._size += len(text)
        if self._size > MAX_REPLY_CHARACTERS:
            raise too_long()
        return text

    def reply(self, request: Request) -> Reply:
        """Return the assembled reply, or raise `ModelError` if the stream did not finish."""
        if not self.ended:
            raise ModelError("its stream broke off before the end", kind="network")
        texts = {name: "".join(pieces) for name, pieces in self._texts.items()}
        for call in self._calls.values():
            call["function"]["arguments"] = "".join(call["function"]["pieces"])
        echo = {
            n: _join_reasoning_blocks(v) if isinstance(v, list) else v
            for n, v in self._echo.items()
        }
        message = {**echo, **texts, "tool_calls": list(self._calls.values())}
        choice = {"message": message, "finish_reason": self._finish}
        choice["provider_specific_fields"] = {"native_finish_reason": self.native_reason}
        return reply({"choices": [choice], "usage": self.usage}, request)


def _join_reasoning_blocks(pieces: list[Json]) -> list[Json]:
    """Reassemble streamed reasoning blocks. A signature covers a block's whole text and ends it."""
    blocks: list[tuple[Json, list[str]]] = []
    for piece in pieces:
        if not blocks or not _continues(blocks[-1][0], piece):
            blocks.append(({}, []))
        block, texts = blocks[-1]
        block |= {name: value for name, value in piece.items() if value or name not in block}
        text = next((piece[name] for name in _REASONING_TEXT_FIELDS if piece.get(name)), "")
        if piece.get("signature") and text == "".join(texts):
            texts.clear()  # litellm repeats the whole text with the signature.
        texts.append(text)
    return [
        block
        | {
            name: "".join(texts)
            for name in _REASONING_TEXT_FIELDS
            if isinstance(block.get(name), str)
        }
        for block, texts in blocks
    ]


def _continues(block: Json, piece: Json) -> bool:
    if block.get("signature") or "data" in block:
        return False
    return all(piece.get(name) == block.get(name) for name in ("type", "index"))
