"""Rewrites a request that a provider rejected into a form that it accepts.

An adaptation changes only the form of a request, never what the user asked for. Where only that
would help, the table in `failures` names the option for the user to set.
"""

import re
from collections.abc import Callable, Collection, Container
from typing import Any, NamedTuple

from .._support.errors import ModelError
from .._support.types import Json, Message
from .._text.messages import text_of
from .caching import without_cache_marks

SCHEMA = "schema"
CUT = "cut_prompt"


class Adaptation(NamedTuple):
    """One change to the body of a request, and when to make it."""

    name: str
    error_pattern: str | None
    """Matches the errors that call for it. An empty pattern matches any `bad_request`."""
    change: Callable[[Json], Json]
    description: str
    providers: Container[str] = ()
    """The providers that always get it, because they misbehave without reporting an error."""


def _without(body: Json, *names: str) -> Json:
    return {name: value for name, value in body.items() if name not in names}


def _renamed(old: str, new: str) -> Callable[[Json], Json]:
    """Return a change that renames one field of the body."""
    return lambda body: _without(body, old) | {new: body[old]} if old in body else body


def _for_assistant_messages(change: Callable[[Message], Message]) -> Callable[[Json], Json]:
    """Return a change that applies `change` to each of the assistant's messages."""

    def changed(body: Json) -> Json:
        turns = [change(m) if m["role"] == "assistant" else m for m in body["messages"]]
        return body | {"messages": turns}

    return changed


def _merge_system_messages(role: str) -> Callable[[Json], Json]:
    """Return a change that merges all system messages into one first message with this role."""

    def changed(body: Json) -> Json:
        instructions = [
            text_of(m) for m in body["messages"] if m["role"] in ("system", "developer")
        ]
        rest = [m for m in body["messages"] if m["role"] not in ("system", "developer")]
        first = {"role": role, "content": "\n\n".join(instructions)}
        return body | {"messages": _merge_user_messages([first, *rest])} if instructions else body

    return changed


def _merge_user_messages(messages: list[Message]) -> list[Message]:
    """Return the messages with consecutive user messages merged into one."""
    merged: list[Message] = []
    for message in messages:
        if merged and merged[-1]["role"] == message["role"] == "user":
            first = merged.pop()["content"]
            second = message["content"]
            if isinstance(first, str) and isinstance(second, str):
                message = message | {"content": f"{first}\n\n{second}"}
            else:
                message = message | {"content": _as_parts(first) + _as_parts(second)}
        merged.append(message)
    return merged


def _as_parts(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _tools_as_text(body: Json) -> Json:
    """If the request forbids tools, drop them and describe earlier tool calls as text."""

    def as_text(message: Message) -> Message:
        calls = (call["function"] for call in message.get("tool_calls") or ())
        call_text = "\n".join(f"I called {call['name']}({call['arguments']})." for call in calls)
        if message["role"] == "tool":
            return {"role": "user", "content": f"The tool gave:\n{text_of(message)}"}
        return {"role": "assistant", "content": call_text} if call_text else message

    if body.get("tool_choice") != "none":
        return body
    messages = _merge_user_messages(list(map(as_text, body["messages"])))
    return _without(body, "tools", "tool_choice") | {"messages": messages}


def _reply_after_tools(body: Json) -> Json:
    """Put a short turn of the assistant between a tool's result and a user's message."""
    messages: list[Message] = []
    for message in body["messages"]:
        if messages and messages[-1]["role"] == "tool" and message["role"] == "user":
            messages.append({"role": "assistant", "content": "I have the results."})
        messages.append(message)
    return body | {"messages": messages}


def _any_json(body: Json) -> Json:
    """Ask for any JSON object if the schema has an object without declared properties."""
    is_open = _has_open_object(body.get("response_format"))
    return body | {"response_format": {"type": "json_object"}} if is_open else body


def _has_open_object(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_has_open_object, schema))
    is_open = schema.get("type") == "object" and not schema.get("properties")
    return is_open or any(map(_has_open_object, schema.values()))


def _forbid_truncation(body: Json) -> Json:
    """Ask Ollama to reject a prompt that is too long, and not to truncate it."""
    return body | {"extra_body": {"truncate": False, "shift": False} | body.get("extra_body", {})}


def _padded(body: Json) -> Json:
    """Add a few words to the prompt, so that the token count shows whether it is truncated."""
    more = {"role": "user", "content": "(That is the end of the request. Answer it as it stands.)"}
    return body | {"messages": _merge_user_messages([*body["messages"], more])}


_OLLAMA = ("ollama", "ollama_chat")

# They are tried, and applied, in this order.
ADAPTATIONS = (
    Adaptation(
        "max_completion_tokens",
        r"max_completion_tokens",
        _renamed("max_tokens", "max_completion_tokens"),
        "max_tokens is sent as max_completion_tokens",
    ),
    Adaptation(
        "max_tokens",
        r"max_completion_tokens.{0,80}(extra|not permitted|unsupported|unknown)"
        r"|(extra_forbidden|unrecognized|unknown).{0,80}max_completion_tokens",
        _renamed("max_completion_tokens", "max_tokens"),
        "max_completion_tokens is sent as max_tokens",
    ),
    Adaptation(
        "stream_options",
        r"stream_options|include_usage",
        lambda body: _without(body, "stream_options"),
        "a stream does not ask for its token counts",
    ),
    Adaptation(
        "no_reasoning_content",
        r"reasoning_content.{0,80}(unsupported|not (permitted|allowed|supported))"
        r"|(extra_forbidden|unknown|unrecognized).{0,80}reasoning_content",
        _for_assistant_messages(lambda turn: _without(turn, "reasoning_content")),
        "the model's reasoning is not sent back",
    ),
    Adaptation(
        "reasoning_content",
        r"reasoning_content.{0,80}(passed back|missing|required)|missing.{0,40}reasoning_content",
        _for_assistant_messages(lambda turn: {"reasoning_content": ""} | turn),
        "each of the model's turns has a reasoning_content",
    ),
    Adaptation(
        "tool_choice",
        r"tool.?choice",
        _tools_as_text,
        "a request that forbids tools omits them, and gives their results as text",
        _OLLAMA,
    ),
    Adaptation(
        "reply_after_tools",
        r"role .?user.? after role .?tool|roles must alternate",
        _reply_after_tools,
        "a turn of the assistant stands between a tool's result and the user's next message",
        ("mistral", "codestral"),
    ),
    Adaptation(
        "no_cache_marks",
        r"cache_control|cache_breakpoint|cache.?point|prompt caching",
        without_cache_marks,
        "the stable start of a request is not marked for the prompt cache",
    ),
    Adaptation(
        "one_system_message",
        r"system (message|role|prompt)|role.{0,20}'system'|roles must alternate",
        _merge_system_messages("system"),
        "the system messages are sent as one, first",
    ),
    Adaptation(
        "no_system_message",
        r"(system (message|role|prompt)|developer instruction)s?.{0,30}"
        r"not (supported|enabled|allowed)|not support.{0,20}system|roles must alternate",
        _merge_system_messages("user"),
        "the system messages are sent as the start of the user's message",
    ),
    Adaptation(
        "open_objects",
        None,
        _any_json,
        "a schema with a dict is only described in the prompt, or the dict would come back empty",
        ("gemini", "vertex_ai", "vertex_ai_beta"),
    ),
    Adaptation(
        "no_truncation",
        None,
        _forbid_truncation,
        "a long prompt is rejected, not truncated",
        _OLLAMA,
    ),
    Adaptation(
        CUT, r"may have cut the prompt", _padded, "a prompt that looked truncated was sent again"
    ),
    Adaptation(
        SCHEMA,
        r"",
        lambda body: _without(body, "response_format"),
        "a schema is only described in the prompt",
    ),
)
DESCRIPTIONS = {adaptation.name: adaptation.description for adaptation in ADAPTATIONS}
MAX_RESENDS = sum(adaptation.error_pattern is not None for adaptation in ADAPTATIONS)
"""How often one call can send its request to a model again because its form was rejected."""


def adapted(body: Json, names: Collection[str], provider: str) -> Json:
    """Return the body with the named adaptations, and those that the provider always needs."""
    if not names and not provider:
        return body
    for adaptation in ADAPTATIONS:
        if adaptation.name in names or provider in adaptation.providers:
            body = adaptation.change(body)
    return body


def find_adaptation(error: ModelError, body: Json, tried: Collection[str]) -> str | None:
    """Return the name of the first untried adaptation that fits the error and changes the body."""
    if error.kind in ("rate_limit", "network", "timeout"):
        return None
    response_text = getattr(error, "response_text", "") or str(error)
    for adaptation in ADAPTATIONS:
        pattern = adaptation.error_pattern
        if pattern is None or adaptation.name in tried:
            continue
        if pattern == "" and error.kind != "bad_request":
            continue
        if re.search(pattern, response_text, re.IGNORECASE) and adaptation.change(body) != body:
            return adaptation.name
    return None
