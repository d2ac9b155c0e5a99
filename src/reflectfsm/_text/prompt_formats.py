"""Converts a conversation in any of three APIs' formats to OpenAI's chat messages.

The formats are those of OpenAI's chat completions, OpenAI's Responses API and Anthropic's Messages
API. Each item shows its format by its own fields, so nobody has to name it. Chat messages stay as
they are, so converting twice changes nothing. The library and the server both use this module.
"""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._support.plain import plain
from .._support.types import Json, Message
from .messages import parts, text_of

# A model's reasoning is signed for its own provider, and it is no evidence.
_REASONING_BLOCKS = ("thinking", "redacted_thinking")
# The fields that Anthropic's SDK adds to the text of a reply, and that no other provider accepts.
_REPLY_FIELDS = ("citations", "parsed_output")
_SUCCESSFUL_STATUSES = (None, "completed", "success")
# How the OpenAI Agents SDK and pydantic-ai report a failed call, where the API has no mark for it.
_FRAMEWORK_ERROR = re.compile(
    r"\AAn error occurred while (running the tool|parsing tool arguments)"
    r"|Fix the errors and try again\.\Z"
)
_FORMAT_ADVICE = (
    "is not in the format of OpenAI's chat completions, OpenAI's Responses API or Anthropic's "
    'Messages API. Write it like {"role": "user", "content": "..."}.'
)


class _Unsupported(Exception):
    """An item is well formed, but chat messages cannot express it."""


def chat_messages(items: Iterable[object]) -> list[Message]:
    """Return a copy of a conversation as chat messages.

    The result of a tool that is marked as failed is made to begin with "Error", which keeps it from
    being evidence.

    Args:
        items: The messages or items, as dicts or as the objects of the providers' SDKs.

    Raises:
        ValueError: An item is malformed, or refers to something that only its provider has.
    """
    conversation = _Conversation()
    for number, item in enumerate(items, 1):
        try:
            conversation.add(_as_dict(item))
        except _Unsupported as problem:
            raise ValueError(f"Message {number} of the prompt {problem}") from None
        except (AttributeError, LookupError, TypeError):
            raise ValueError(f"Message {number} of the prompt {_FORMAT_ADVICE}") from None
    return conversation.finish()


def _as_dict(item: Any) -> Json:
    fields: Json = plain(dict(item) if isinstance(item, Mapping) else item.model_dump(mode="json"))
    if isinstance(item, Mapping):
        return fields
    return {name: value for name, value in fields.items() if value not in (None, [])}


class _Conversation:
    """Collects chat messages. Several items may make one message, and one item may make several."""

    def __init__(self) -> None:
        self._messages: list[Message] = []
        # A tool's message can hold only text, so its images and files go into the next user turn.
        self._attachments: list[Json] = []

    def add(self, item: Json) -> None:
        """Add one item of any format."""
        kind = item.get("type")
        if kind == "function_call":
            self._add_to_reply("", [_tool_call(item["call_id"], item["name"], item["arguments"])])
        elif kind == "function_call_output":
            self._add_result(item["call_id"], item["output"], _is_marked_as_failed(item))
        elif "role" in item:
            self._add_message(item)
        elif kind == "item_reference":
            raise _Unsupported("refers to a stored item. Send the item itself (store: false).")
        elif isinstance(kind, str) and kind.endswith(("_call", "_output")):
            raise _Unsupported(_hosted_tool_advice(kind))
        elif kind != "reasoning":
            raise TypeError("unknown item")

    def finish(self) -> list[Message]:
        """Return all the messages."""
        self._flush_attachments()
        return self._messages

    def _add_message(self, message: Json) -> None:
        role = _string(message["role"])
        content = message.get("content")
        if content is None and role == "assistant":  # The turn may consist of tool calls alone.
            self._append(message)
            return
        _require_content(content)
        if role == "tool":
            self._append_tool_message(message)
        elif "tool_calls" in message or _is_chat_message(message):
            self._append(message)
        elif role == "assistant":
            blocks = parts(message)
            calls = [_call_of_block(block) for block in blocks if block["type"] == "tool_use"]
            others = _chat_parts(block for block in blocks if block["type"] != "tool_use")
            self._add_to_reply(text_of({"content": others}), calls)
        else:
            self._add_turn(role, parts(message))

    def _add_turn(self, role: str, blocks: list[Json]) -> None:
        """Add a user's or the system's turn, after any results of tools that it holds."""
        others = []
        for block in blocks:
            if block["type"] == "tool_result":
                failed = _is_marked_as_failed(block)
                self._add_result(block["tool_use_id"], block.get("content") or "", failed)
            else:
                others.append(block)
        content = _chat_parts(others)
        if content:
            role = "system" if role == "developer" else role
            self._append({"role": role, "content": _simplest(content)})

    def _add_to_reply(self, text: str, calls: list[Json]) -> None:
        """Add to the assistant's turn. Nothing may stand between its calls and their results."""
        if not (text or calls):
            return
        last = self._messages[-1] if self._messages else {}
        if last.get("role") == "assistant" and (calls or last.get("tool_calls")):
            self._messages.pop()
            text = "\n\n".join(filter(None, [text_of({"content": last.get("content")}), text]))
            calls = [*(last.get("tool_calls") or ()), *calls]
        message: Message = {"role": "assistant", "content": text or None}
        if calls:
            message["tool_calls"] = calls
        self._append(message)

    def _add_result(self, call_id: object, content: Any, failed: bool) -> None:
        _require_content(content)
        converted = _chat_parts(parts({"content": content}))
        self._attachments += [part for part in converted if part["type"] != "text"]
        text = text_of({"content": converted})
        message = {"role": "tool", "tool_call_id": _string(call_id), "content": text}
        self._append_tool_message(message | {"is_error": failed})

    def _append_tool_message(self, given: Json) -> None:
        message = {name: given[name] for name in given if name not in ("is_error", "status")}
        text = text_of(message)
        failed = _is_marked_as_failed(given) or _FRAMEWORK_ERROR.search(text)
        if failed and not re.match(r"Error\b", text):
            message["content"] = f"Error: {text}"
        self._messages.append(message)

    def _append(self, message: Message) -> None:
        if self._attachments and message["role"] == "user":
            message = message | {"content": [*self._attachments, *parts(message)]}
            self._attachments = []
        self._flush_attachments()
        self._messages.append(message)

    def _flush_attachments(self) -> None:
        if self._attachments:
            self._messages.append({"role": "user", "content": self._attachments})
            self._attachments = []


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("expected a string")
    return value


def _require_content(content: object) -> None:
    """Raise unless the content is a text, or a list of parts that each have a type."""
    if not isinstance(content, list):
        _string(content)
        return
    for part in content:
        if _string(part["type"]) == "text":
            _string(part["text"])


def _is_chat_message(message: Json) -> bool:
    """Return whether the message needs no conversion."""
    if message.keys() & {"type", "phase"}:
        return False
    blocks = parts(message)
    if any(block["type"] in ("tool_use", "tool_result") for block in blocks):
        return False
    return _chat_parts(blocks) == blocks


def _is_marked_as_failed(result: Json) -> bool:
    return bool(result.get("is_error")) or result.get("status") not in _SUCCESSFUL_STATUSES


def _tool_call(call_id: object, name: object, arguments: object) -> Json:
    function = {"name": _string(name), "arguments": _string(arguments)}
    return {"id": _string(call_id), "type": "function", "function": function}


def _call_of_block(block: Json) -> Json:
    return _tool_call(block["id"], block["name"], json.dumps(block["input"], ensure_ascii=False))


def _hosted_tool_advice(kind: str) -> str:
    return (
        f"has a {kind!r:.60}, which belongs to one of a provider's own kinds of tool. "
        "Leave it out, or give it as the call and the result of a function."
    )


def _simplest(content: list[Json]) -> str | list[Json]:
    """Return a single text part as a string, which every model accepts."""
    if len(content) == 1 and content[0].keys() == {"type", "text"}:
        return _string(content[0]["text"])
    return content


def _chat_parts(blocks: Iterable[Json]) -> list[Json]:
    """Return the parts of a chat message's content for the blocks of any format."""
    return [part for block in blocks for part in _parts_of_block(block)]


def _parts_of_block(block: Json) -> list[Json]:
    kind = block["type"]
    if kind in _REASONING_BLOCKS:
        return []
    if kind == "text":
        return [{name: block[name] for name in block if name not in _REPLY_FIELDS}]
    if kind in ("input_text", "output_text"):
        return [_text_part(block["text"])]
    if kind == "refusal":
        return [_text_part(block["refusal"])]
    if kind == "input_image":
        return [_responses_image(block)]
    if kind == "input_file":
        data = block.get("file_data") or block.get("file_url")
        return [_file_part(_require_not_stored(data), block.get("filename"))]
    if kind == "image" and "source" in block:
        return [{"type": "image_url", "image_url": {"url": _url_of(block["source"])}}]
    if kind == "document" and "source" in block:
        return _document_parts(block)
    if kind == "search_result":
        return [_text_part("\n".join([block["title"], block["source"], text_of(block)]))]
    if kind.endswith(("_tool_use", "_tool_result")):
        raise _Unsupported(_hosted_tool_advice(kind))
    return [block]


def _text_part(text: object) -> Json:
    return {"type": "text", "text": _string(text)}


def _file_part(data: str, name: object) -> Json:
    return {"type": "file", "file": {"file_data": data, "filename": _string(name or "file.pdf")}}


def _responses_image(block: Json) -> Json:
    image = {"url": _require_not_stored(block.get("image_url"))}
    if block.get("detail") in ("low", "high"):
        image["detail"] = block["detail"]
    return {"type": "image_url", "image_url": image}


def _require_not_stored(url: object) -> str:
    if not url:
        raise _Unsupported("names a file by its id. Send the file's content, or its URL.")
    return _string(url)


def _url_of(source: Json) -> str:
    """Return the URL for the source of an image or a document in Anthropic's format."""
    if source["type"] == "base64":
        return f"data:{_string(source['media_type'])};base64,{_string(source['data'])}"
    return _require_not_stored(source.get("url"))


def _document_parts(block: Json) -> list[Json]:
    source = block["source"]
    heading = [_text_part(block[name]) for name in ("title", "context") if block.get(name)]
    if source["type"] == "text":
        return [*heading, _text_part(source["data"])]
    if source["type"] == "content":
        _require_content(source["content"])
        return [*heading, *_chat_parts(parts(source))]
    return [*heading, _file_part(_url_of(source), None)]
