"""Marks the stable start of a request, for the providers whose prompt caches need a mark.

Anthropic's models, and OpenAI's from GPT-5.6 on, read from their cache only up to a point that an
earlier request has marked. Left alone, they would mark nothing or only the end of the question. The
marks here stand after the instructions and after the sources, which stay the same from one pass or
request to the next.
"""

import re

from .._strategies.prompt_parts import END_OF_SOURCES, MIN_CACHED_CHARACTERS
from .._support.types import Json, Message
from .._text.messages import parts, text_of
from .gpt import gpt_version

_MARK_FIELDS = ("cache_control", "prompt_cache_breakpoint")
# In a request to a judge of claims, the task follows the last source at once.
_AFTER_SOURCES = re.compile(rf"{re.escape(END_OF_SOURCES)}|</source[-\w]*>(?=\n\n<task)")


def with_cache_marks(body: Json, model: str) -> Json:
    """Return the body with marks, unless the user has set their own or has turned them off."""
    if "cache_control" in body and not body["cache_control"]:
        return {name: value for name, value in body.items() if name != "cache_control"}
    mark = _mark_for(model, body)
    if mark is None or "cache_control_injection_points" in body:
        return body
    messages = list(body["messages"])
    if any(map(_has_mark, messages)):
        return body
    length = 0
    for index, message in enumerate(messages):
        if not _is_instruction(message):
            break
        length += len(text_of(message))
        # The agent's instructions come first. A client's follow them, and change more often.
        is_last = index + 1 == len(messages) or not _is_instruction(messages[index + 1])
        if length >= MIN_CACHED_CHARACTERS and (index == 0 or is_last) and text_of(message):
            *earlier, last = parts(message)
            messages[index] = message | {"content": [*earlier, last | mark]}
    for index, message in enumerate(messages):
        if message["role"] == "user":
            messages[index] = _marked_after_sources(message, mark, length)
            break
    return body | {"messages": messages}


def without_cache_marks(body: Json) -> Json:
    """Return the body with no marks in its messages, for a server that refuses them."""
    messages = []
    for message in body["messages"]:
        if _has_mark(message):
            message = _unmarked(message) | {"content": list(map(_unmarked, parts(message)))}
        messages.append(message)
    return body | {"messages": messages}


def _mark_for(model: str, body: Json) -> Json | None:
    """Return the fields that mark a part for this model, or `None` if it needs no mark."""
    if "claude" in model.lower():
        # The user's own setting gives the lifetime. Anthropic refuses a longer one after a shorter.
        return {"cache_control": body.get("cache_control") or {"type": "ephemeral"}}
    if gpt_version(model) >= (5, 6):
        return {"prompt_cache_breakpoint": {"mode": "explicit"}}
    return None


def _is_instruction(message: Message) -> bool:
    return message["role"] in ("system", "developer")


def _has_mark(message: Message) -> bool:
    return any(name in holder for holder in (message, *parts(message)) for name in _MARK_FIELDS)


def _unmarked(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if name not in _MARK_FIELDS}


def _marked_after_sources(message: Message, mark: Json, length_before: int) -> Message:
    """Return the message with its sources as a marked part, if it has enough of them to cache."""
    content = parts(message)
    for index, part in enumerate(content):
        text = part.get("text", "")
        boundary = _AFTER_SOURCES.search(text)
        if boundary and length_before + boundary.end() >= MIN_CACHED_CHARACTERS:
            split = [{"type": "text", "text": text[: boundary.end()]} | mark]
            rest = text[boundary.end() :]
            if rest.strip():
                split.append({"type": "text", "text": rest})
            return message | {"content": [*content[:index], *split, *content[index + 1 :]]}
    return message
