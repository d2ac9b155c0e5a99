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
    if len(answer) == len(text) and (closed := CLOSE.search(text)):
        # Some chat templates open the block themselves, so only its end is in the reply.
        before, after = text[: closed.start()], text[closed.end() :]
        quoted = before.endswith((" ", "`", '"', "'")) and not after.startswith("\n")
        in_data = before.lstrip().startswith(("{", "```")) and not after.startswith("\n")
        if not quoted and not in_data and not any(tag in before.lower() for tag in OPENERS):
            answer = after
    answer = answer.rstrip()
    margin = answer[: len(answer) - len(answer.lstrip())].rpartition("\n")[2]
    return (margin if len(margin) > 1 or margin == "\t" else "") + answer.lstrip()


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
