"""How a list of messages records that a turn waits for approval.

The turn ends with the assistant's pending calls, which have no results, and with a text that names
the run. A model cannot forge that message: a conversation keeps no text of a model beside a call.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from .._machine.values import ToolCall
from .._support.errors import Misuse
from .._support.types import Message
from .._text.messages import text_of

_PAUSED = re.compile(r"\(Run (\S+) waits for approval of these calls\.\)")


def pause_message(run_id: str, pending: Sequence[ToolCall]) -> Message:
    """Return the message that stands in place of a paused turn's answer."""
    calls = [
        {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
        for c in pending
    ]
    text = f"(Run {run_id} waits for approval of these calls.)"
    return {"role": "assistant", "content": text, "tool_calls": calls}


def paused_run(message: Message) -> str | None:
    """Return the id of the run whose pause a message records, if it records one."""
    if not message.get("tool_calls"):
        return None
    match = _PAUSED.fullmatch(text_of({"content": message.get("content")}))
    return match[1] if match else None


def refuse_if_paused(messages: Iterable[Message], path_of: Callable[[str], Path | None]) -> None:
    """Raise if a turn is paused. In a new turn, the model would make the same call again."""
    for message in messages:
        if run_id := paused_run(message):
            decisions = {call.get("id"): True for call in message["tool_calls"]}
            path = path_of(run_id)
            run = repr(str(path)) if path else "result"
            raise Misuse(
                f"This conversation has a turn that waits for approval (run {run_id}), so it "
                f"cannot begin another. Call resume({run}, approve={decisions}) on the "
                "conversation. To deny a call, give False or a reason in place of True. If that "
                "run is lost, remove the message with its calls from .messages."
            )
