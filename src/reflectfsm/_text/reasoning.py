"""Keeps a model's reasoning out of its answer, whole or streamed."""

import re
from collections.abc import Sequence

from .._support.types import Message
from .messages import text_of

_THINK = ("think", "thinking", "thought")
_OTHERS = ("reasoning", "thoughts", "scratchpad", "inner_monologue", "seed:think", "mm:think")
_FINAL = "<|channel|>final<|message|>"
# Each opener, and what may close it.
_BLOCKS = {
    **{f"<{tag}>": tuple(f"</{any_}>" for any_ in _THINK) for tag in _THINK},
    **{f"<{tag}>": (f"</{tag}>",) for tag in _OTHERS},
    "[think]": ("[/think]",),
    "\u25c1think\u25b7": ("\u25c1/think\u25b7",),
    "<|begin_of_thought|>": ("<|end_of_thought|>",),
    "<|start_thinking|>": ("<|end_thinking|>",),
    "<|channel>thought": ("<channel|>",),
    "<|channel|>analysis": (_FINAL,),
    "<|start|>assistant": (_FINAL,),
}
_CLOSERS = {tag: re.compile("|".join(map(re.escape, ends)), re.I) for tag, ends in _BLOCKS.items()}
_LONGEST_CLOSER = len(_FINAL)

OPENER = "|".join(map(re.escape, _BLOCKS))
CLOSER = "|".join(dict.fromkeys(closer.pattern for closer in _CLOSERS.values()))
_OPEN = re.compile(rf"\s*({OPENER})", re.IGNORECASE | re.ASCII)
# Where the chat template opened the block, only its end is in the reply.
_LONE = re.compile(rf"</(?:seed:)?think>|\[/THINK\]|\u25c1/think\u25b7|{re.escape(_FINAL)}")
_NOT_OPENED_BY_US = re.compile(r"<think|\[THINK\]|\u25c1think")


def without_reasoning(text: str, asked: Sequence[Message] = ()) -> str:
    """The answer alone. Leading spaces on its first line stay, since they may be code."""
    answer = after_leading_blocks(text, asked)
    if len(answer) == len(text) and (closer := _lone_closer(text, asked)):
        answer = text[closer.end() :]
    if _FINAL in text and len(answer) < len(text):
        answer = re.sub(r"<\|(?:return|end)\|>\s*\Z", "", answer)
    answer = answer.rstrip()
    margin = answer[: len(answer) - len(answer.lstrip())].rpartition("\n")[2]
    return (margin if len(margin) > 1 or margin == "\t" else "") + answer.lstrip()


def after_leading_blocks(text: str, asked: Sequence[Message] = ()) -> str:
    """The text after any reasoning blocks that open it. An unclosed block takes all the rest."""
    at = 0
    while opened := _opened(text, at, asked):
        closed = _CLOSERS[opened[1].lower()].search(text, opened.end())
        at = closed.end() if closed else len(text)
    return text[at:]


def _opened(text: str, at: int, asked: Sequence[Message]) -> re.Match[str] | None:
    """A task may ask for `<reasoning>` as a part of the answer. `<think>` never is one."""
    opened = _OPEN.match(text, at)
    if opened and opened[1].lower()[1:-1] not in _THINK and _mentions(asked, opened[1]):
        return None
    return opened


def _mentions(asked: Sequence[Message], tag: str) -> bool:
    return any(tag.lower() in text_of(m).lower() for m in asked if m["role"] != "assistant")


def _lone_closer(text: str, asked: Sequence[Message]) -> re.Match[str] | None:
    if not (closer := _LONE.search(text)):
        return None
    before, after = text[: closer.start()], text[closer.end() :]
    in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
    in_json = before.lstrip().startswith(("{", "[", '"')) and not after.startswith(("\r", "\n"))
    if in_code or in_json or _NOT_OPENED_BY_US.search(before):
        return None
    on_its_line = before.endswith("\n") and after.startswith(("\r", "\n"))
    if not on_its_line and _mentions(asked, closer[0]):
        return None
    return closer if ends_reasoning(before, after) else None


def ends_reasoning(before: str, after: str) -> bool:
    """Whether a closing tag with no opener ends reasoning, or is only spoken of."""
    words, line = before.rstrip(), before.rpartition("\n")[2]
    if not words or words.endswith("<|start|>assistant"):
        return True
    if words.endswith((":", "\uff1a")):  # the text introduces the tag
        return False
    if not line.strip():
        return not line and not re.match(r" +[a-z]", after)  # neither indented, nor a sentence
    ends_line = after.startswith(("\r", "\n"))
    if words.endswith((".", "!", "?", "\u3002")):
        return ends_line or (words == before and not re.match(r" +[a-z]|['\")]", after))
    return ends_line and line[-1].isalnum()


def visible(held: str, piece: str, asked: Sequence[Message] = ()) -> tuple[str | None, str]:
    """For a stream: (what to hold back, what to show). Once that is `None`, show all the rest."""
    text = held + piece
    while opened := _opened(text, 0, asked):
        closed = _CLOSERS[opened[1].lower()].search(text, opened.end())
        if not closed:  # keep only enough to find a closing tag that is split between pieces
            return opened[1] + text[opened.end() :][-_LONGEST_CLOSER:], ""
        text = text[closed.end() :]
    text = text.lstrip()
    if any(tag.startswith(text.lower()) for tag in _BLOCKS):
        return text, ""
    return None, text
