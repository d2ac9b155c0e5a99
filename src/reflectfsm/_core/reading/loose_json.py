"""Finds JSON objects in prose, in one pass, as models write them.

Single quotes, bare keys, Python's constants, comments, trailing commas and raw newlines are
respelled as JSON and left to `json`. Nothing is ever completed or guessed, which is why this is
not a repair library: those close a cut-off object, and so invent approvals.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..values import Json
from .reasoning import CLOSE, OPENERS

_MOST_TOKENS = 20_000
_MOST_DEPTH = 32

_LANDMARK = re.compile(
    rf"""(?P<object>\{{\s*+(?:["']|//|\w++\s*+:))|(?P<close>{CLOSE.pattern})|{"|".join(OPENERS)}""",
    re.IGNORECASE,
)
_TOKEN = re.compile(
    r"""\s*+("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|//[^\n]*+|[\w.+-]++|[^"'\s])""", re.DOTALL
)
_ESCAPE = re.compile(r'\\u[0-9a-fA-F]{4}|\\.|"', re.DOTALL)
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}


class Malformed(Exception):
    pass


class Found(NamedTuple):
    value: Json
    start: int
    end: int


def scan(text: str, key: str) -> tuple[int, list[Found]]:
    """Where any reasoning ends, and the outermost objects after it that mention `key`.

    Keys come back in lower case. An object that gives `key` two values is malformed.
    """
    allowance = iter(range(_MOST_TOKENS))
    spans: list[tuple[list[str], int, int]] = []
    begins = at = 0
    thinking = False
    while landmark := _LANDMARK.search(text, at):
        _spend(allowance)
        if landmark["object"]:
            tokens, at = _tokens(text, landmark.start(), allowance)
            if not thinking:
                spans.append((tokens, landmark.start(), at))
            continue
        at = landmark.end()
        if landmark["close"] and not thinking:  # the chat template opened the block
            begins, spans = at, []
        thinking = not landmark["close"]
    return begins, [
        Found(_parse(tokens, key), start, end)
        for tokens, start, end in spans
        if key in text[start:end].lower()
    ]


def _spend(allowance: Iterator[int]) -> None:
    if next(allowance, None) is None:
        raise Malformed("it held far more JSON than one verdict")


def _tokens(text: str, at: int, allowance: Iterator[int]) -> tuple[list[str], int]:
    tokens: list[str] = []
    depth = 0
    while match := _TOKEN.match(text, at):
        _spend(allowance)
        token, at = match[1], match.end()
        if not token.startswith("//"):
            tokens.append(token)
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        if depth > _MOST_DEPTH:
            raise Malformed("its JSON was nested too deeply")
        if depth == 0:
            return tokens, at
    raise Malformed("its JSON was never closed")


def _parse(tokens: list[str], key: str) -> Json:
    def fields(pairs: list[tuple[str, Any]]) -> Json:
        pairs = [(name.strip().lower(), value) for name, value in pairs]
        if len({repr(value) for name, value in pairs if name == key}) > 1:
            raise Malformed(f'it gave "{key}" two values')
        return dict(pairs)

    spelled = map(_respell, tokens, [*tokens[1:], ""])
    try:
        value: Json = json.loads(" ".join(spelled), strict=False, object_pairs_hook=fields)
    except ValueError:
        raise Malformed("its JSON was malformed") from None
    return value


def _respell(token: str, following: str) -> str:
    if token[0] in "\"'":
        return f'"{_ESCAPE.sub(_escape, token[1:-1])}"'
    if token == "," and following in ("}", "]"):
        return ""
    if following == ":" and token.isidentifier():
        return f'"{token}"'
    return _CONSTANTS.get(token, token)


def _escape(match: re.Match[str]) -> str:
    escape = match[0]
    if escape == '"':
        return '\\"'
    if escape == "\\'":
        return "'"
    return escape if len(escape) > 2 or escape[1] in '"\\/bfnrt' else "\\" + escape
