"""How the built-in checks read a draft: its values, its evidence, and matches of a pattern."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

from .._machine.evidence import Evidence, only
from .._machine.values import Finding
from .._support.errors import Misuse
from .._support.types import Span
from .._text.paths import join_path
from .._user.sources import named_sources
from ._grounding.markup import visible_text, visible_texts

_PATTERN_SECONDS = 2
_FLAGS = ("ASCII", "IGNORECASE", "MULTILINE", "DOTALL", "VERBOSE")


def texts_in(text: str, output: Any, *, keys: bool = False) -> list[tuple[str, str]]:
    """Return the path and text of each value in typed output, or else the draft's whole text."""
    return [("", text)] if output is None else list(values_in(output, keys=keys))


def values_in(value: Any, *, keys: bool = False) -> Iterator[tuple[str, str]]:
    """Yield the path and text of each value in typed output or a record."""
    return ((path, str(leaf)) for path, leaf in leaves_in(value, keys=keys))


def leaves_in(value: Any, path: str = "", *, keys: bool = False) -> Iterator[tuple[str, Any]]:
    """Yield each value that contains no others and is not None, with its path.

    With `keys`, the keys of each mapping are yielded too, under the mapping's path.
    """
    children: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, Mapping):
        children = value.items()
        if keys:
            yield from ((path, key) for key in value)
    elif hasattr(value, "model_fields_set"):  # The model did not write a field's default.
        given = ((name, item) for name, item in value if name in value.model_fields_set)
        children = [(_name_in_json(type(value), name), item) for name, item in given]
    elif is_dataclass(value):
        children = [(field.name, getattr(value, field.name)) for field in fields(value)]
    elif isinstance(value, list | tuple):
        children = enumerate(value)
    elif isinstance(value, set | frozenset):  # Its order is not the JSON's, so it has no indexes.
        yield from ((path, leaf) for _, leaf in leaves_in(list(value), keys=keys))
    elif value is not None:
        yield path, value.value if isinstance(value, Enum) else value
    for step, child in children:
        is_root = getattr(value, "__pydantic_root_model__", False)
        yield from leaves_in(child, path if is_root else join_path(path, step), keys=keys)


def _name_in_json(model: Any, name: str) -> str:
    alias = getattr(model.model_fields.get(name), "validation_alias", None)
    return alias if isinstance(alias, str) else name


def evidence_in(
    run_evidence: Evidence | None, sources: Any, visible: Callable[[str], str] = visible_text
) -> Evidence:
    """Return the evidence without HTML. A check that is called directly has only `sources`.

    `visible` removes the HTML from what is not a source: the prompt and the results of tools.
    """
    if run_evidence is None and sources is None:
        raise Misuse(
            "Called directly, this check needs sources=, as in check(text, sources=[...])."
        )
    evidence = run_evidence or only(named_sources(sources))
    shown = visible_texts(tuple(evidence["sources"].values()))
    return evidence | {
        "sources": dict(zip(evidence["sources"], shown, strict=True)),
        "given": {name: visible(text) for name, text in evidence["given"].items()},
        "turns": [visible(text) for text in evidence["turns"]],
    }


def finding_at(reason: str, path: str, text: str, span: Span) -> Finding:
    """Return a finding that quotes `span` of `text`, which is the value of the field `path`."""
    return Finding(reason, text[slice(*span)], span, path=path)


def compiled(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    """Return the compiled pattern, or raise `Misuse` if it is invalid."""
    try:
        return re.compile(pattern)
    except re.error as error:
        raise Misuse(f"{pattern!r} is not a valid regular expression: {error}.") from None


def spans_of(pattern: re.Pattern[str], text: str) -> Iterator[Span]:
    """Yield the span of each match of a user's pattern, or raise `Misuse` if it takes too long.

    `re` holds the interpreter's lock while it backtracks, which can take years. `regex` releases
    the lock, and has a timeout.
    """
    import regex

    flags = sum(getattr(regex, name) for name in _FLAGS if pattern.flags & getattr(re, name))
    seconds = _PATTERN_SECONDS * (1 + len(text) // 1_000_000)
    try:
        for match in regex.finditer(pattern.pattern, text, flags, concurrent=True, timeout=seconds):
            yield match.span()
    except TimeoutError:
        raise Misuse(
            f"The pattern {pattern.pattern} took over {seconds} s on this draft. "
            "Write it without a repetition inside a repetition, such as (a+)+."
        ) from None
