"""Chat messages as text, and text into chat messages."""

import json
from collections.abc import Sequence

from .._support.types import Message


def task_text(prompt: Sequence[Message]) -> str:
    """The prompt as text: the words alone for one message, else a transcript."""
    if len(prompt) == 1:
        return text_of(prompt[0])
    return "\n\n".join(f"{message['role']}: {text_of(message)}" for message in prompt)


def text_of(message: Message) -> str:
    texts = [part["text"] for part in parts(message) if part.get("type") == "text"]
    if calls := message.get("tool_calls"):
        texts.append(json.dumps(calls, ensure_ascii=False))
    return "\n".join(texts)


def parts(message: Message) -> list[Message]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def extended(prompt: Sequence[Message], after: str, before: str = "") -> Sequence[Message]:
    """The prompt with these around its last user turn: many chat templates refuse two in a row."""
    *earlier, last = prompt
    if not (before or after):
        return prompt
    if last["role"] != "user":
        earlier, last = list(prompt), {"role": "user", "content": ""}
    if isinstance(own := last["content"], str):
        return [*earlier, {**last, "content": "\n\n".join(filter(None, [before, own, after]))}]
    first, then = ([{"type": "text", "text": text}] if text else [] for text in (before, after))
    return [*earlier, {**last, "content": [*first, *own, *then]}]
