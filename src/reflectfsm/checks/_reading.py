"""What the ready checks share: the texts that a draft holds, and patterns that cannot hang."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from .._core.values import Finding, Misuse, Span
from .._user.check import Reason

_PATTERN_SECONDS = 2
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")


def texts_in(text: str, output: Any, *, keys: bool = False) -> list[str]:
    """The draft's text, or the values of its typed output."""
    return [text] if output is None else list(values_in(output, keys=keys))


def values_in(value: Any, *, keys: bool = False) -> Iterator[str]:
    inner: Iterable[Any] = ()
    if isinstance(value, Mapping):
        inner = [*value.values(), *(value if keys else ())]
    elif hasattr(value, "model_fields_set"):  # a default is none of the model's words
        inner = [item for name, item in value if name in value.model_fields_set]
    elif is_dataclass(value):
        inner = [getattr(value, field.name) for field in fields(value)]
    elif isinstance(value, list | tuple | set | frozenset):
        inner = value
    elif value is not None:
        yield str(value.value if isinstance(value, Enum) else value)
    for item in inner:
        yield from values_in(item, keys=keys)


def is_json(text: str) -> bool:
    try:
        return text.lstrip().startswith(("{", "[", '"')) and json.loads(text) is not None
    except (ValueError, RecursionError):
        return False


def placed(reason: str, hits: Iterable[tuple[str, Span]]) -> Reason:
    """Each hit is a text and a span in it. In a value's text only the quote will find the place."""
    return Reason(reason).at(Finding(reason, text[slice(*span)], span) for text, span in hits)


def compiled(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise Misuse(f"{pattern!r} is no regular expression: {error}.") from None


def spans_of(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    """`re` holds the interpreter's lock while it backtracks, maybe for years. `regex` need not."""
    import regex

    flags = sum(getattr(regex, name) for name in _FLAGS if pattern.flags & getattr(re, name))
    seconds = _PATTERN_SECONDS * (1 + len(text) // 1_000_000)
    try:
        for match in regex.finditer(pattern.pattern, text, flags, concurrent=True, timeout=seconds):
            yield match.span()
    except TimeoutError:
        raise Misuse(
            f"The pattern {pattern.pattern} took over {seconds} s on this draft. "
            "Write it without a repeat inside a repeat, such as (a+)+."
        ) from None
