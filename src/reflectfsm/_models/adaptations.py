"""The table of adaptations: a refusal that is recognised, and the change that answers it.

A change is to the form of a request, and never to what the user asked for. Where only that would
help, the table of failures names the option to set.
"""

import re
from collections.abc import Callable, Collection, Container
from typing import Any, NamedTuple

from .._support.errors import ModelError
from .._support.types import Json, Message
from .._text.messages import text_of

SCHEMA = "schema"
CUT = "cut_prompt"


class Adaptation(NamedTuple):
    name: str
    refusal: str | None
    """The wording that calls for it."""
    change: Callable[[Json], Json]
    says: str
    providers: Container[str] = ()
    """These never refuse, and go wrong in silence, so they get it from the start."""


def _without(body: Json, *names: str) -> Json:
    return {name: value for name, value in body.items() if name not in names}


def _renamed(old: str, new: str) -> Callable[[Json], Json]:
    return lambda body: _without(body, old) | {new: body[old]} if old in body else body


def _assistants(change: Callable[[Message], Message]) -> Callable[[Json], Json]:
    def changed(body: Json) -> Json:
        turns = [change(m) if m["role"] == "assistant" else m for m in body["messages"]]
        return body | {"messages": turns}

    return changed


def _one_system(role: str) -> Callable[[Json], Json]:
    def changed(body: Json) -> Json:
        said = [text_of(m) for m in body["messages"] if m["role"] in ("system", "developer")]
        rest = [m for m in body["messages"] if m["role"] not in ("system", "developer")]
        first = {"role": role, "content": "\n\n".join(said)}
        return body | {"messages": _alternating([first, *rest])} if said else body

    return changed


def _alternating(messages: list[Message]) -> list[Message]:
    """With users' turns that follow each other made one."""
    turns: list[Message] = []
    for message in messages:
        if turns and turns[-1]["role"] == message["role"] == "user":
            both = turns.pop()["content"], message["content"]
            parts = [[{"type": "text", "text": c}] if isinstance(c, str) else c for c in both]
            is_text = all(isinstance(content, str) for content in both)
            message = message | {"content": "\n\n".join(both) if is_text else parts[0] + parts[1]}
        turns.append(message)
    return turns


def _tools_in_words(body: Json) -> Json:
    def told(message: Message) -> Message:
        calls = (call["function"] for call in message.get("tool_calls") or ())
        made = "\n".join(f"I called {call['name']}({call['arguments']})." for call in calls)
        if message["role"] == "tool":
            return {"role": "user", "content": f"The tool gave:\n{text_of(message)}"}
        return {"role": "assistant", "content": made} if made else message

    if body.get("tool_choice") != "none":
        return body
    messages = _alternating(list(map(told, body["messages"])))
    return _without(body, "tools", "tool_choice") | {"messages": messages}


def _any_json(body: Json) -> Json:
    is_open = _has_open_object(body.get("response_format"))
    return body | {"response_format": {"type": "json_object"}} if is_open else body


def _has_open_object(schema: Any) -> bool:
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_has_open_object, schema))
    is_open = schema.get("type") == "object" and not schema.get("properties")
    return is_open or any(map(_has_open_object, schema.values()))


def _whole_prompt(body: Json) -> Json:
    return body | {"extra_body": {"truncate": False, "shift": False} | body.get("extra_body", {})}


def _padded(body: Json) -> Json:
    more = {"role": "user", "content": "(That is the end of the request. Answer it as it stands.)"}
    return body | {"messages": _alternating([*body["messages"], more])}


_OLLAMA = ("ollama", "ollama_chat")

# In the order in which they are tried, and applied.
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
        _assistants(lambda turn: _without(turn, "reasoning_content")),
        "the model's reasoning is not sent back",
    ),
    Adaptation(
        "reasoning_content",
        r"reasoning_content.{0,80}(passed back|missing|required)|missing.{0,40}reasoning_content",
        _assistants(lambda turn: {"reasoning_content": ""} | turn),
        "each of the model's turns has a reasoning_content",
    ),
    Adaptation(
        "tool_choice",
        r"tool.?choice",
        _tools_in_words,
        "the request that forbids tools has none, and tells their results in words",
        _OLLAMA,
    ),
    Adaptation(
        "one_system_message",
        r"system (message|role|prompt)|role.{0,20}'system'|roles must alternate",
        _one_system("system"),
        "the system messages are sent as one, first",
    ),
    Adaptation(
        "no_system_message",
        r"(system (message|role|prompt)|developer instruction)s?.{0,30}"
        r"not (supported|enabled|allowed)|not support.{0,20}system|roles must alternate",
        _one_system("user"),
        "the system messages are sent as the start of the user's",
    ),
    Adaptation(
        "open_objects",
        None,
        _any_json,
        "a schema with a dict goes in words alone, or the dict would come back empty",
        ("gemini", "vertex_ai", "vertex_ai_beta"),
    ),
    Adaptation("no_truncation", None, _whole_prompt, "a long prompt is refused, not cut", _OLLAMA),
    Adaptation(CUT, r"may have cut the prompt", _padded, "a prompt that looked cut was sent again"),
    Adaptation(
        SCHEMA,
        r"",
        lambda body: _without(body, "response_format"),
        "a schema goes in words alone",
    ),
)
DESCRIPTIONS = {adaptation.name: adaptation.says for adaptation in ADAPTATIONS}


def adapted(body: Json, names: Collection[str], provider: str) -> Json:
    for adaptation in ADAPTATIONS if names or provider else ():
        if adaptation.name in names or provider in adaptation.providers:
            body = adaptation.change(body)
    return body


def find_adaptation(error: ModelError, body: Json, tried: Collection[str]) -> str | None:
    """The first adaptation that fits the refusal, and would change the request that met it."""
    if error.kind in ("rate_limit", "network", "timeout"):
        return None
    said = getattr(error, "said", "") or str(error)
    for name, refusal, change, *_ in ADAPTATIONS:
        if refusal is None or name in tried or not (refusal or error.kind == "bad_request"):
            continue
        if re.search(refusal, said, re.IGNORECASE) and change(body) != body:
            return name
    return None
