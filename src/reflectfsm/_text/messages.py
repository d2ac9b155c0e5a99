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
    """Return the prompt with text before the user's first message and after the last one.

    What stands before the first message stays in place as a conversation grows, so a provider can
    cache it. A new message is added only if the last one is not the user's, because many chat
    templates reject two user messages in a row.
    """
    if not (before or after):
        return prompt
    messages = list(prompt)
    user_turns = [index for index, message in enumerate(messages) if message["role"] == "user"]
    if messages[-1]["role"] != "user" and (after or not user_turns):
        user_turns.append(len(messages))
        messages.append({"role": "user", "content": ""})
    if before:
        messages[user_turns[0]] = _surrounded(messages[user_turns[0]], before, "")
    if after:
        messages[-1] = _surrounded(messages[-1], "", after)
    return messages


def _surrounded(message: Message, before: str, after: str) -> Message:
    content = message["content"]
    if isinstance(content, str):
        content = "\n\n".join(filter(None, [before, content, after]))
    else:
        content = [*_text_parts(before), *content, *_text_parts(after)]
    return {**message, "content": content}


def _text_parts(text: str) -> list[Message]:
    return [{"type": "text", "text": text}] if text else []
