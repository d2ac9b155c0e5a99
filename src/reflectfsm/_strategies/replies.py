"""Reads the drafting model's reply: its text, and whether that is a complete answer."""

import re

from .._machine.run import Draft, Flaw
from .._machine.spec import Spec
from .._machine.values import Reply, Request
from .._text.fences import unfenced
from .._text.messages import text_of
from .._text.reasoning import without_reasoning

_WRAPPED = re.compile(r"<((original|attempt)(?:-\w{16})?)>(.*)</\1>", re.DOTALL)
# How various chat templates mark a tool call, as in "<tool_call>" or "[TOOL_CALLS]".
_CALL_MARKS = re.compile(
    r"<\W?(?:\w+:)?(?:tool[_\u2581]?(?:call|use|code)|function[_=]|invoke\b|python_tag)"
    r"|\[TOOL_(?:CALLS|REQUEST)\]|```tool_(?:call|code)|\bto=functions\.",
    re.IGNORECASE,
)


def read_answer(reply: Reply, request: Request, spec: Spec) -> Draft:
    """Return the reply as a draft, without reasoning, and with its flaw if it has one."""
    text = _unwrapped(without_reasoning(reply.text, request.messages), request, spec)
    return Draft(text, _flaw(reply, text, spec))


def _unwrapped(text: str, request: Request, spec: Spec) -> str:
    """Return the text without tags that the model copied from our prompt."""
    if not (wrapped := _WRAPPED.fullmatch(text)):
        return text
    was_shown = any(f"<{wrapped[1]}>\n" in text_of(message) for message in request.messages)
    texts = spec.instructions, spec.criteria, spec.draft or "", *map(text_of, spec.prompt)
    rules = *spec.named_criteria.values(), *(check.rule for check in spec.checks)
    is_asked_for = any(f"<{wrapped[2]}" in words for words in (*texts, *rules))
    return wrapped[3].strip() if was_shown and not is_asked_for else text


def lacks_answer(reply: Reply, request: Request) -> Flaw | None:
    """Return the flaw of a reply that is empty or refused. Another model may do better."""
    return _missing_answer(reply, without_reasoning(reply.text, request.messages))


def _missing_answer(reply: Reply, text: str) -> Flaw | None:
    if reply.finish == "refusal":
        return "refused"
    if reply.finish == "filtered":
        return "filtered"
    if text or reply.tool_calls:
        return None
    return "only_reasoning" if reply.text.strip() else "empty"


def _flaw(reply: Reply, text: str, spec: Spec) -> Flaw | None:
    if flaw := _missing_answer(reply, text):
        return flaw
    if reply.tool_calls:
        return "cut_off_call" if reply.finish == "length" else "tool_call"
    if spec.tools and _is_a_call(text, spec):
        return "call_as_text"
    return "cut_off" if reply.finish == "length" else None


def _is_a_call(text: str, spec: Spec) -> bool:
    """Return whether a server left a tool call in the text. Such a call is never run."""
    names = filter(None, (tool.get("function", {}).get("name") for tool in spec.tools))
    name = rf"(?:functions\.)?(?:{'|'.join(map(re.escape, names))})\b"
    if _CALL_MARKS.search(text) and re.search(rf"\b{name}", text):
        return True
    bare = unfenced(text).strip() if text.lstrip().startswith("```") else text.strip()
    in_json = re.search(rf"""["'](?:name|tool|function|action)["']\s*:\s*["']{name}""", bare)
    arguments = re.search(r"""["'](?:arguments|parameters|args|\w*input)["']\s*:""", bare)
    if in_json and arguments and bare.endswith(("}", "]")):
        return spec.output_schema is None or "arguments" not in str(spec.output_schema)
    return bool(re.fullmatch(rf"\[?{name}\((?:\w+\s*=.*)?\)\]?", bare, re.DOTALL))
