"""Reads the text of chat messages, and adds text to them."""

import json
from collections.abc import Sequence

from .._support.types import Message


def task_text(prompt: Sequence[Message]) -> str:
    """Return the prompt as text: the content of a single message, or else a transcript."""
    if len(prompt) == 1:
        return text_of(prompt[0])
    return "\n\n".join(f"{message['role']}: {text_of(message)}" for message in prompt)


def text_of(message: Message) -> str:
    """Return the text parts of a message, followed by any tool calls as JSON."""
    texts = [part["text"] for part in parts(message) if part.get("type") == "text"]
    if calls := message.get("tool_calls"):
        texts.append(json.dumps(calls, ensure_ascii=False))
    return "\n".join(texts)


def parts(message: Message) -> list[Message]:
    """Return the content of a message as a list of parts, even if it is a plain string."""
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def extended(prompt: Sequence[Message], after: str, before: str = "") -> Sequence[Message]:
    """Return the prompt with text added before and after the content of its last user message.

    A new message is added only if the last one is not the user's, because many chat templates
    reject two user messages in a row.
    """
    *earlier, last = prompt
    if not (before or after):
        return prompt
    if last["role"] != "user":
        earlier.append(last)
        last = {"role": "user", "content": ""}
    content = last["content"]
    if isinstance(content, str):
        content = "\n\n".join(filter(None, [before, content, after]))
    else:
        content = [*_text_parts(before), *content, *_text_parts(after)]
    return [*earlier, {**last, "content": content}]


def _text_parts(text: str) -> list[Message]:
    return [{"type": "text", "text": text}] if text else []
