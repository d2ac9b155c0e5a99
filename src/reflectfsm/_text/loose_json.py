"""Finds JSON in prose, in one pass, as models write it.

Single quotes, bare keys, Python's constants, comments, trailing commas and raw newlines are
respelled as JSON and left to `json`. Nothing is ever completed or guessed, which is why this is
not a repair library: those close a cut-off object, and so invent approvals.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from .._support.types import Json

OBJECT = r"""\{\s*+(?:["']|//|\w++\s*+:)"""
"""Where an object begins, and not just a brace."""

_MOST_DEPTH = 32
_CONTAINER = re.compile(
    rf"""{OBJECT}|\{{\s*+\}}|\[\s*+(?:["'{{\[\]\d-]|true|false|null|True|False)"""
)
_TOKEN = re.compile(
    r"""\s*+("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|//[^\n]*+|[\w.+-]++|[^"'\s])""", re.DOTALL
)
_ESCAPE = re.compile(r'\\u[0-9a-fA-F]{4}|\\.|["\x00-\x1f]', re.DOTALL)
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
# A lone backslash that is a valid escape by accident: LaTeX's \frac or \times, or C:\temp.
_ACCIDENT = re.compile(
    r"(?<!\\)(?:\\\\)*+(\\(?:[bfr][A-Za-z]+|t(?:imes|heta|au|anh?|o|op|ilde|ext[a-z]*|frac|riangle)\b"
    r"|n(?:eq|abla|otin|u)\b))|\b[C-E]:(\\[nt][a-z]+)"
)


class Malformed(ValueError):
    """The message completes "The reply was unreadable: ...", and a verdict's quotes nothing."""


def sole_value(text: str) -> Any:
    return as_json(sole_source(text))[1]


def sole_source(text: str) -> str:
    """The one JSON value in the text, as it is written there, without fences or chat."""
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return text.strip()
    found, at = [], 0
    while begins := _CONTAINER.search(text, at):
        tokens, at = tokens_at(text, begins.start(), count())
        is_citation = len(tokens) == 3 and tokens[1].isdigit()
        found.append((is_citation, text[begins.start() : at]))
    sources = {source for is_citation, source in found if not is_citation or len(found) == 1}
    if len(sources) != 1:
        raise Malformed("it held several JSON values" if found else "it held no JSON")
    return sources.pop()


def as_json(source: str) -> tuple[str, Any]:
    """One value as strict JSON, and parsed. Raises where JSON would read what was not meant."""
    if accident := _ACCIDENT.search(source):
        raise Malformed(f"its {accident[1] or accident[2]} is an escape; double each backslash")
    try:
        return source, _parsed(source)
    except json.JSONDecodeError:
        tokens, end = tokens_at(source, 0, count())
    spelled = respelled(tokens)
    try:
        if source[end:].strip():
            raise Malformed("its JSON was malformed")
        return spelled, _parsed(spelled)
    except json.JSONDecodeError as error:
        raise Malformed(f"its JSON was malformed ({error.msg})") from None


def _parsed(source: str) -> Any:
    def number(written: str) -> float:
        if not math.isfinite(value := float(written)):
            raise Malformed(f"its {written[:20]} is no number")
        return value

    def fields(pairs: list[tuple[str, Any]]) -> Json:
        found: Json = {}
        for name, value in pairs:
            if found.setdefault(name, value) != value:
                raise Malformed(f'it gave "{name[:40]}" two values')
        return found

    try:
        return json.loads(
            source, parse_float=number, parse_constant=number, object_pairs_hook=fields
        )
    except RecursionError:
        raise Malformed("its JSON was nested too deeply") from None


def spend(allowance: Iterator[int]) -> None:
    if next(allowance, None) is None:
        raise Malformed("it held far more JSON than one verdict")


def tokens_at(text: str, at: int, allowance: Iterator[int]) -> tuple[list[str], int]:
    """Those of the value that begins there, and where it ends."""
    tokens: list[str] = []
    depth = 0
    while match := _TOKEN.match(text, at):
        spend(allowance)
        token, at = match[1], match.end()
        if not token.startswith("//"):
            tokens.append(token)
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        if depth > _MOST_DEPTH:
            raise Malformed("its JSON was nested too deeply")
        if depth == 0:
            return tokens, at
    raise Malformed("its JSON was never closed")


def respelled(tokens: list[str]) -> str:
    return " ".join(map(_respell, tokens, [*tokens[1:], ""]))


def _respell(token: str, following: str) -> str:
    if token[0] in "\"'":
        return f'"{_ESCAPE.sub(_escape, token[1:-1])}"'
    if token == "," and following in ("}", "]"):
        return ""
    if following == ":" and (token.isidentifier() or token.isdigit()):
        return f'"{token}"'
    return _CONSTANTS.get(token, token)


def _escape(match: re.Match[str]) -> str:
    escape = match[0]
    if escape == "\\'":
        return "'"
    if len(escape) > 2 or (len(escape) == 2 and escape[1] in '"\\/bfnrt'):
        return escape
    return json.dumps(escape)[1:-1]
