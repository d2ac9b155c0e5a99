"""Keeps a model's `<think>` text out of its answer, whole or streamed."""

import re

OPENERS = ("<think>", "<thinking>", "<thought>")
OPEN = re.compile(r"\s*<(?:think|thinking|thought)>", re.IGNORECASE)
CLOSE = re.compile(r"</(?:think|thinking|thought)>", re.IGNORECASE)


def after_leading_blocks(text: str) -> str:
    """The text after any reasoning blocks that open it. An unclosed block takes all the rest."""
    at = 0
    while opened := OPEN.match(text, at):
        closed = CLOSE.search(text, opened.end())
        at = closed.end() if closed else len(text)
    return text[at:]


def without_reasoning(text: str) -> str:
    """The answer alone. Leading spaces on its first line stay, since they may be code."""
    answer = after_leading_blocks(text)
    before, closed, after = text.partition("</think>")
    if closed and len(answer) == len(text) and _ends_reasoning(before, after):
        answer = after
    answer = answer.rstrip()
    margin = answer[: len(answer) - len(answer.lstrip())].rpartition("\n")[2]
    return (margin if len(margin) > 1 or margin == "\t" else "") + answer.lstrip()


def _ends_reasoning(before: str, after: str) -> bool:
    """Some chat templates open the block themselves. But an answer may also speak of the tag."""
    in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
    if in_code or "<think" in before:
        return False
    if before[-1:] in ("", "\n") or after[:1] in ("", "\r", "\n"):
        return True
    return before[-1] in ".!?。" and not before.lstrip().startswith(("{", "[", '"'))


def visible(held: str, piece: str) -> tuple[str | None, str]:
    """For a stream: (what to hold back, what to show). Once that is `None`, show all the rest."""
    text = held + piece
    while opened := OPEN.match(text):
        closed = CLOSE.search(text, opened.end())
        if not closed:  # keep only enough to find a closing tag that is split between pieces
            return "<think>" + text[opened.end() :][-len("</thinking>") :], ""
        text = text[closed.end() :]
    text = text.lstrip()
    if any(tag.startswith(text.lower()) for tag in OPENERS):
        return text, ""
    return None, text
