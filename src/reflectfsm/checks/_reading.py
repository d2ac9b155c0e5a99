"""What the ready checks share: the texts that a draft holds, and patterns that cannot hang."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from .._machine.evidence import Evidence, only
from .._machine.values import Finding
from .._support.errors import Misuse
from .._support.types import Span
from .._text.paths import join_path
from .._user.sources import named_sources
from ._grounding.markup import visible_text

_PATTERN_SECONDS = 2
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")


def texts_in(text: str, output: Any, *, keys: bool = False) -> list[tuple[str, str]]:
    """The draft's text, or each value of its typed output, after its path."""
    return [("", text)] if output is None else list(values_in(output, keys=keys))


def values_in(value: Any, *, keys: bool = False) -> Iterator[tuple[str, str]]:
    """Each value in typed output or a record, as text, after its path."""
    return ((path, str(leaf)) for path, leaf in leaves_in(value, keys=keys))


def leaves_in(value: Any, path: str = "", *, keys: bool = False) -> Iterator[tuple[str, Any]]:
    """Each value that holds no others and is not None, after its path."""
    inner: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, Mapping):
        inner = value.items()
        yield from ((path, key) for key in (value if keys else ()))
    elif hasattr(value, "model_fields_set"):  # a default is none of the model's words
        given = ((name, item) for name, item in value if name in value.model_fields_set)
        inner = [(_in_json(type(value), name), item) for name, item in given]
    elif is_dataclass(value):
        inner = [(field.name, getattr(value, field.name)) for field in fields(value)]
    elif isinstance(value, list | tuple):
        inner = enumerate(value)
    elif isinstance(value, set | frozenset):  # whose order is not the JSON's
        yield from ((path, leaf) for _, leaf in leaves_in(list(value), keys=keys))
    elif value is not None:
        yield path, value.value if isinstance(value, Enum) else value
    for step, item in inner:
        is_root = getattr(value, "__pydantic_root_model__", False)
        yield from leaves_in(item, path if is_root else join_path(path, step), keys=keys)


def _in_json(model: Any, name: str) -> str:
    alias = getattr(model.model_fields.get(name), "validation_alias", None)
    return alias if isinstance(alias, str) else name


def evidence_in(of_the_run: Evidence | None, sources: Any) -> Evidence:
    """The evidence without its HTML markup. A check that is called directly has only `sources`."""
    if of_the_run is None and sources is None:
        raise Misuse(
            "Called directly, this check needs sources=, as in check(text, sources=[...])."
        )
    evidence = of_the_run or only(named_sources(sources))
    return evidence | {
        "sources": {name: visible_text(text) for name, text in evidence["sources"].items()},
        "given": {name: visible_text(text) for name, text in evidence["given"].items()},
        "turns": [visible_text(text) for text in evidence["turns"]],
    }


def finding_at(reason: str, path: str, text: str, span: Span) -> Finding:
    return Finding(reason, text[slice(*span)], span, path=path)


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
