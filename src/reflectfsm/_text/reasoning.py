"""Separates a model's reasoning from its answer, in a complete reply or in a stream.

The parameter `asked` is always the prompt. A tag that the prompt mentions may be part of the answer
that it asks for.
"""

import re
from collections.abc import Sequence

from .._support.types import Message
from .messages import text_of

_THINK_TAGS = ("think", "thinking", "thought")
_OTHER_TAGS = ("reasoning", "thoughts", "scratchpad", "inner_monologue", "seed:think", "mm:think")
_FINAL = "<|channel|>final<|message|>"
# Each tag that opens a block of reasoning, with the tags that may close it.
_BLOCKS = {
    **{f"<{tag}>": tuple(f"</{closer}>" for closer in _THINK_TAGS) for tag in _THINK_TAGS},
    **{f"<{tag}>": (f"</{tag}>",) for tag in _OTHER_TAGS},
    "[think]": ("[/think]",),
    "\u25c1think\u25b7": ("\u25c1/think\u25b7",),
    "<|begin_of_thought|>": ("<|end_of_thought|>",),
    "<|start_thinking|>": ("<|end_thinking|>",),
    "<|channel>thought": ("<channel|>",),
    "<|channel|>analysis": (_FINAL,),
    "<|start|>assistant": (_FINAL,),
}
_CLOSERS = {tag: re.compile("|".join(map(re.escape, ends)), re.I) for tag, ends in _BLOCKS.items()}
_MAX_CLOSER_LENGTH = len(_FINAL)

OPENER = "|".join(map(re.escape, _BLOCKS))
CLOSER = "|".join(dict.fromkeys(closer.pattern for closer in _CLOSERS.values()))
_OPEN = re.compile(rf"\s*({OPENER})", re.IGNORECASE | re.ASCII)
# A closing tag that can appear alone, because the chat template opened the block in the prompt.
_LONE_CLOSER = re.compile(rf"</(?:seed:)?think>|\[/THINK\]|\u25c1/think\u25b7|{re.escape(_FINAL)}")
_EXPLICIT_OPENER = re.compile(r"<think|\[THINK\]|\u25c1think")


def without_reasoning(text: str, asked: Sequence[Message] = ()) -> str:
    """Return only the answer. Its first line keeps its indentation, since it may be code."""
    answer = after_leading_blocks(text, asked)
    if len(answer) == len(text) and (closer := _lone_closer(text, asked)):
        answer = text[closer.end() :]
    if _FINAL in text and len(answer) < len(text):
        answer = re.sub(r"<\|(?:return|end)\|>\s*\Z", "", answer)
    answer = answer.rstrip()
    margin = answer[: len(answer) - len(answer.lstrip())].rpartition("\n")[2]
    is_indented = len(margin) > 1 or margin == "\t"
    return margin + answer.lstrip() if is_indented else answer.lstrip()


def after_leading_blocks(text: str, asked: Sequence[Message] = ()) -> str:
    """Return the text after any leading reasoning blocks. An unclosed one extends to the end."""
    at = 0
    while opened := _match_opener(text, at, asked):
        closed = _CLOSERS[opened[1].lower()].search(text, opened.end())
        at = closed.end() if closed else len(text)
    return text[at:]


def _match_opener(text: str, at: int, asked: Sequence[Message]) -> re.Match[str] | None:
    """Match a tag that opens a reasoning block at offset `at`.

    A prompt may ask for a tag such as `<reasoning>` in the answer, but `<think>` is always
    reasoning.
    """
    opened = _OPEN.match(text, at)
    if opened and opened[1].lower()[1:-1] not in _THINK_TAGS and _mentions(asked, opened[1]):
        return None
    return opened


def _mentions(asked: Sequence[Message], tag: str) -> bool:
    return any(tag.lower() in text_of(m).lower() for m in asked if m["role"] != "assistant")


def _lone_closer(text: str, asked: Sequence[Message]) -> re.Match[str] | None:
    """Find a closing tag without an opener that really ends the model's reasoning."""
    closer = _LONE_CLOSER.search(text)
    if not closer:
        return None
    before = text[: closer.start()]
    after = text[closer.end() :]
    in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
    in_json = before.lstrip().startswith(("{", "[", '"')) and not after.startswith(("\r", "\n"))
    if in_code or in_json or _EXPLICIT_OPENER.search(before):
        return None
    on_its_line = before.endswith("\n") and after.startswith(("\r", "\n"))
    if not on_its_line and _mentions(asked, closer[0]):
        return None
    return closer if ends_reasoning(before, after) else None


def ends_reasoning(before: str, after: str) -> bool:
    """Return whether a lone closing tag ends reasoning, as opposed to being mentioned.

    `before` and `after` are the text on each side of the tag.
    """
    words = before.rstrip()
    line = before.rpartition("\n")[2]
    if not words or words.endswith("<|start|>assistant"):
        return True
    if words.endswith((":", "\uff1a")):  # The text introduces the tag.
        return False
    if not line.strip():
        # An indented tag is code, and one that lower-case words follow is part of a sentence.
        return not line and not re.match(r" +[a-z]", after)
    ends_line = after.startswith(("\r", "\n"))
    if words.endswith((".", "!", "?", "\u3002")):
        return ends_line or (words == before and not re.match(r" +[a-z]|['\")]", after))
    return ends_line and line[-1].isalnum()


def visible(held: str, piece: str, asked: Sequence[Message] = ()) -> tuple[str | None, str]:
    """Filter one piece of a stream, and return the text to hold back and the text to show.

    Pass the held text back in with the next piece. When it is `None`, the reasoning is over, and
    the caller can show all later pieces unfiltered.
    """
    text = held + piece
    while opened := _match_opener(text, 0, asked):
        closed = _CLOSERS[opened[1].lower()].search(text, opened.end())
        if not closed:  # Keep only enough to find a closing tag that is split between pieces.
            return opened[1] + text[opened.end() :][-_MAX_CLOSER_LENGTH:], ""
        text = text[closed.end() :]
    text = text.lstrip()
    if any(tag.startswith(text.lower()) for tag in _BLOCKS):
        return text, ""
    return None, text
