"""What the ready checks share: the texts that a draft holds, and patterns that cannot hang."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from functools import partial
from typing import Any, Literal, get_args, get_origin

from .._core.evidence import Evidence, only
from .._core.reading.paths import joined
from .._core.values import Finding, Misuse, Span
from .._grounding.markup import visible_text
from .._user.sources import named

_PATTERN_SECONDS = 2
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")


def texts_in(text: str, output: Any, *, keys: bool = False) -> list[tuple[str, str]]:
    """The draft's text, or each value of its typed output, after its path."""
    return [("", text)] if output is None else list(values_in(output, keys=keys))


def values_in(
    value: Any, path: str = "", *, keys: bool = False, only_text: bool = False
) -> Iterator[tuple[str, str]]:
    """With `only_text`, no number, date or choice among labels is a value."""
    inner: Iterable[tuple[Any, Any]] = ()
    walk = partial(values_in, keys=keys, only_text=only_text)
    if isinstance(value, Mapping):
        inner = value.items()
        yield from ((path, str(key)) for key in (value if keys else ()))
    elif hasattr(value, "model_fields_set"):  # a default is none of the model's words
        given = ((name, item) for name, item in value if name in value.model_fields_set)
        given = ((n, item) for n, item in given if not (only_text and _is_choice(type(value), n)))
        inner = [(_in_json(type(value), name), item) for name, item in given]
    elif is_dataclass(value):
        inner = [(field.name, getattr(value, field.name)) for field in fields(value)]
    elif isinstance(value, list | tuple):
        inner = enumerate(value)
    elif isinstance(value, set | frozenset):  # whose order is not the JSON's
        yield from ((path, text) for _, text in walk(list(value)))
    elif value is not None and (type(value) is str or not only_text):
        yield path, str(value.value if isinstance(value, Enum) else value)
    for step, item in inner:
        is_root = getattr(value, "__pydantic_root_model__", False)
        yield from walk(item, path if is_root else joined(path, step))


def _is_choice(model: Any, name: str) -> bool:
    def leaves(kind: Any) -> list[Any]:
        inner = () if get_origin(kind) is Literal else get_args(kind)
        return [leaf for one in inner for leaf in leaves(one)] or [get_origin(kind) or kind]

    kinds = leaves(getattr(model.model_fields.get(name), "annotation", None))
    return Literal in kinds and str not in kinds


def _in_json(model: Any, name: str) -> str:
    alias = getattr(model.model_fields.get(name), "validation_alias", None)
    return alias if isinstance(alias, str) else name


def evidence_in(of_the_run: Evidence | None, sources: Any) -> Evidence:
    """The evidence without its HTML markup. A check that is called directly has only `sources`."""
    if of_the_run is None and sources is None:
        raise Misuse(
            "Called directly, this check needs sources=, as in check(text, sources=[...])."
        )
    evidence = of_the_run or only(named(sources))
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
