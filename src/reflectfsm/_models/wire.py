"""The OpenAI chat format, which the direct and the litellm adapters both speak."""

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

# Only a reason that is known to be good means a whole reply. Any that is not here is a fault.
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
# Providers that reason between tool calls refuse the next request without these.
_MESSAGE_ECHO = ("reasoning_content", "reasoning_details", "thinking_blocks", "extra_content")
_WORDS = ("text", "thinking", "summary")
_CALL_ECHO = ("extra_content", "provider_specific_fields")


def body(request: Request, stream: bool) -> Json:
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
    """OpenAI's strict mode takes only closed objects with every field required, and a bare $ref."""
    parts: list[Json] = []

    def noted(part: Json) -> Json:
        parts.append(part)
        return part

    json.loads(schema, object_hook=noted)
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
    try:
        yield
    except (AttributeError, LookupError, TypeError):
        raise ModelError("its reply is not in the OpenAI chat format", kind="format") from None


def reply(data: Json, request: Request) -> Reply:
    """A whole chat completion as a `Reply`."""
    with _expecting_chat_format():
        _raise_embedded_error(data)
        if not data["choices"]:
            raise ModelError("its reply had no choices", kind="server")
        choice, usage = data["choices"][0], data.get("usage") or {}
        message = choice.get("message") or {}
        if aside := _own(message):
            message = {**message, **_picked(aside, (*_MESSAGE_ECHO, "refusal"))}
        ended = finish(choice.get("finish_reason"), _own(choice).get("native_finish_reason"))
        calls = tuple(map(_tool_call, message.get("tool_calls") or ()))
        refusal = message.get("refusal")
        read, written = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
        total = _count(usage.get("total_tokens"))
        text = refusal or _text(message.get("content"))
        return Reply(
            text=text or (_misplaced(message) if request.schema and not calls else ""),
            finish="refusal" if refusal else ended,
            tool_calls=calls,
            input_tokens=read if read or written else None,
            # Gemini counts its reasoning in the total alone.
            output_tokens=max(written, total - read) if read or written else None,
            cost=_cost(usage),
            echo=_picked(message, _MESSAGE_ECHO) if calls else {},
        )


def _cost(usage: Json) -> float | None:
    """With a provider's key of one's own, OpenRouter's `cost` is only its fee."""
    cost = usage.get("cost")
    parts = [cost.get("total_cost") if isinstance(cost, dict) else cost]
    if usage.get("is_byok"):
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    return sum(parts) if all(map(is_number, parts)) else None  # type: ignore[arg-type]


def _own(part: Json) -> Json:
    """What litellm has put aside as particular to the provider."""
    return part.get("provider_specific_fields") or {}


def finish(reason: object, native: object = None) -> Finish:
    """litellm calls a reason that it does not know "stop", and keeps the `native` one beside it."""
    reason = native if native and reason == "stop" else reason
    if known := _FINISHES.get(str(reason or "").lower()):
        return known
    raise ModelError(f"it stopped in mid-reply, with the reason {reason!r:.80}", kind="server")


def _misplaced(message: Json) -> str:
    """A server that enforces a schema from the first token may file the answer as reasoning."""
    thought = message.get("reasoning_content") or message.get("reasoning")
    with suppress(ValueError, TypeError, RecursionError):
        return str(thought) if isinstance(json.loads(thought or ""), dict) else ""
    return ""


def _raise_embedded_error(data: Json) -> None:
    """Gateways, and streams that have begun, report an error under status 200."""
    if error := data.get("error"):
        code = error.get("status_code") or error.get("code") if isinstance(error, dict) else None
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
        self.native_reason: object = None
        self.usage: Json | None = None
        self.fingerprint: object = None
        self._size = 0

    def add(self, chunk: Json) -> str:
        """Take in one chunk, and return the answer's text in it."""
        with _expecting_chat_format():
            _raise_embedded_error(chunk)
            self.usage = (
                chunk.get("usage") or (chunk.get("x_groq") or {}).get("usage") or self.usage
            )
            self.fingerprint = chunk.get("system_fingerprint") or self.fingerprint
            choice = (chunk.get("choices") or [{}])[0]
            if choice.get("finish_reason"):
                self._finish, self.ended = choice["finish_reason"], True
            delta = choice.get("delta") or {}
            for name, pieces in self._texts.items():
                pieces.append(self._counted(_text(delta.get(name))))
            for name, value in (
                _picked(_own(delta), _MESSAGE_ECHO) | _picked(delta, _MESSAGE_ECHO)
            ).items():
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
        if self._size > MAX_REPLY_CHARACTERS:
            raise too_long()
        return text

    def reply(self, request: Request) -> Reply:
        if not self.ended:
            raise ModelError("its stream broke off before the end", kind="network")
        texts = {name: "".join(pieces) for name, pieces in self._texts.items()}
        for call in self._calls.values():
            call["function"]["arguments"] = "".join(call["function"]["pieces"])
        echo = {n: _joined(v) if isinstance(v, list) else v for n, v in self._echo.items()}
        message = {**echo, **texts, "tool_calls": list(self._calls.values())}
        choice = {"message": message, "finish_reason": self._finish}
        choice["provider_specific_fields"] = {"native_finish_reason": self.native_reason}
        return reply({"choices": [choice], "usage": self.usage}, request)


def _joined(pieces: list[Json]) -> list[Json]:
    """Blocks of reasoning, whole again. A signature is for its block's whole text, and ends it."""
    blocks: list[tuple[Json, list[str]]] = []
    for piece in pieces:
        words = next((piece[name] for name in _WORDS if piece.get(name)), "")
        block, texts = blocks[-1] if blocks else ({}, [])
        same = all(piece.get(name) == block.get(name) for name in ("type", "index"))
        if not (blocks and same) or block.get("signature") or "data" in block:
            blocks.append((block := {}, texts := []))
        block |= {name: value for name, value in piece.items() if value or name not in block}
        if piece.get("signature") and words == "".join(texts):  # litellm says it all again here
            texts.clear()
        texts.append(words)
    return [
        block | {name: "".join(texts) for name in _WORDS if isinstance(block.get(name), str)}
        for block, texts in blocks
    ]
