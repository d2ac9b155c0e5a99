"""Finds JSON in a model's reply, and reads the loose forms of it that models write.

Single quotes, bare keys, Python's constants, comments, trailing commas and raw newlines are
rewritten as strict JSON in one pass, and then parsed by `json`. Nothing is ever completed or
guessed. That is why we use no repair library: those close a truncated object, and so could invent
an approval.
"""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from .._support.types import Json

# The start of an object, as opposed to any brace: a key or a comment must follow.
OBJECT = r"""\{\s*+(?:["']|//|\w++\s*+:)"""

_MAX_DEPTH = 32
# The start of an object or an array, as opposed to a bracket in prose.
_CONTAINER = re.compile(
    rf"""{OBJECT}|\{{\s*+\}}|\[\s*+(?:["'{{\[\]\d-]|true|false|null|True|False)"""
)
# A string in either kind of quotes, a comment, a number or bare word, or one other character.
_TOKEN = re.compile(
    r"""\s*+("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|//[^\n]*+|[\w.+-]++|[^"'\s])""", re.DOTALL
)
# Inside a string: an escape sequence, or a character that needs one.
_ESCAPE = re.compile(r'\\u[0-9a-fA-F]{4}|\\.|["\x00-\x1f]', re.DOTALL)
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
# A single backslash that is a valid escape by accident, as in LaTeX's \frac and \times, or C:\temp.
_ACCIDENTAL_ESCAPE = re.compile(
    r"(?<!\\)(?:\\\\)*+(\\(?:[bfr][A-Za-z]+|t(?:imes|heta|au|anh?|o|op|ilde|ext[a-z]*|frac|riangle)\b"
    r"|n(?:eq|abla|otin|u)\b))|\b[C-E]:(\\[nt][a-z]+)"
)


class Malformed(ValueError):
    """A text does not hold exactly one readable JSON value.

    The message completes the sentence "The reply was unreadable: ...", and is sent to the model. A
    message about a verdict must not quote the reply.

    Args:
        message: What is wrong with the text.
        unquoted: The same without any words of the text, if `message` has some.
    """

    def __init__(self, message: str, unquoted: str = "") -> None:
        super().__init__(message)
        self.unquoted = unquoted or message


def sole_value(text: str) -> Any:
    """Return the only JSON value in the text, parsed, or raise `Malformed`."""
    return as_json(sole_source(text))[1]


def has_comment(source: str) -> bool:
    """Return whether loose JSON has a `//` comment, which reading it would drop."""
    return "//" in source and any(token.startswith("//") for token in _TOKEN.findall(source))


def sole_source(text: str) -> str:
    """Return the only JSON value in the text as it is written, without the prose around it."""
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return text.strip()
    found = []
    position = 0
    while opening := _CONTAINER.search(text, position):
        tokens, position = tokens_at(text, opening.start(), count())
        is_citation = len(tokens) == 3 and tokens[1].isdigit()  # For example, "[1]".
        found.append((is_citation, text[opening.start() : position]))
    sources = {source for is_citation, source in found if not is_citation or len(found) == 1}
    if len(sources) != 1:
        raise Malformed("it held several JSON values" if found else "it held no JSON")
    return sources.pop()


def as_json(source: str) -> tuple[str, Any]:
    """Return one value both as strict JSON text and parsed.

    Raises `Malformed` if it cannot be read, or if JSON would read something that was not meant.
    """
    if accident := _ACCIDENTAL_ESCAPE.search(source):
        raise Malformed(
            f"its {accident[1] or accident[2]} is an escape; double each backslash",
            "it held an unintended escape; double each backslash",
        )
    try:
        return source, _parse_strictly(source)
    except json.JSONDecodeError:
        tokens, end = tokens_at(source, 0, count())
    strict = respelled(tokens)
    try:
        if source[end:].strip():
            raise Malformed("its JSON was malformed")
        return strict, _parse_strictly(strict)
    except json.JSONDecodeError as error:
        raise Malformed(f"its JSON was malformed ({error.msg})") from None


def _parse_strictly(source: str) -> Any:
    """Parse strict JSON, but reject infinite numbers and keys that have two different values."""

    def number(written: str) -> float:
        value = float(written)
        if not math.isfinite(value):
            raise Malformed(f"its {written[:20]} is no number", "it held an infinite number")
        return value

    def fields(pairs: list[tuple[str, Any]]) -> Json:
        found: Json = {}
        for name, value in pairs:
            if found.setdefault(name, value) != value:
                raise Malformed(f'it gave "{name[:40]}" two values', "it gave one key two values")
        return found

    try:
        return json.loads(
            source, parse_float=number, parse_constant=number, object_pairs_hook=fields
        )
    except RecursionError:
        raise Malformed("its JSON was nested too deeply") from None


def spend(allowance: Iterator[int]) -> None:
    """Use up one step of `allowance`, which limits the work done on one reply."""
    if next(allowance, None) is None:
        raise Malformed("it held far more JSON than one verdict")


def tokens_at(text: str, at: int, allowance: Iterator[int]) -> tuple[list[str], int]:
    """Return the tokens of the value that starts at offset `at`, and the offset of its end."""
    tokens: list[str] = []
    depth = 0
    while match := _TOKEN.match(text, at):
        spend(allowance)
        token = match[1]
        at = match.end()
        if not token.startswith("//"):
            tokens.append(token)
        if token in ("{", "["):
            depth += 1
        elif token in ("}", "]"):
            depth -= 1
        if depth > _MAX_DEPTH:
            raise Malformed("its JSON was nested too deeply")
        if depth == 0:
            return tokens, at
    raise Malformed("its JSON was never closed")


def respelled(tokens: list[str]) -> str:
    """Return the tokens of loose JSON as strict JSON text."""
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
    """Return a match of `_ESCAPE` as strict JSON writes it."""
    escape = match[0]
    if escape == "\\'":
        return "'"
    if len(escape) > 2 or (len(escape) == 2 and escape[1] in '"\\/bfnrt'):
        return escape
    return json.dumps(escape)[1:-1]
