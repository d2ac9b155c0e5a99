"""Places in a JSON text, by paths such as `lines.2.price`, and in its schema."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .._support.types import Json, Span
from .fences import unfenced
from .loose_json import Malformed, as_json, sole_source

_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\w.+-]++|[\[\]{}]')


def strict_json(text: str) -> str | None:
    """The one JSON value in a draft, as it is written there if that is strict."""
    with suppress(Malformed):
        return as_json(sole_source(unfenced(text)))[0]
    return None


def spans_by_path(source: str) -> dict[str, Span]:
    """Of each value in strict JSON. The root's path is empty. A path that names two has none."""
    spans: dict[str, Span] = {}
    twice, tokens = set(), _TOKEN.finditer(source)
    open_: list[tuple[str, int, Iterator[int] | None]] = []  # each with a list's next indexes

    def note(path: str, span: Span) -> None:
        twice.update([path] if path in spans else [])
        spans[path] = span

    for token in tokens:
        if token[0] in "]}":
            path, start, _ = open_.pop()
            note(path, (start, token.end()))
            continue
        path = ""
        if open_:
            parent, _, indexes = open_[-1]
            step, token = (
                (next(indexes), token) if indexes else (json.loads(token[0]), next(tokens))
            )
            path = join_path(parent, step)
        if token[0] in "[{":
            open_.append(
                (path, token.start(), iter(range(len(source))) if token[0] == "[" else None)
            )
        else:
            note(path, token.span())
    return {path: span for path, span in spans.items() if path not in twice}


def join_path(parent: str, step: object) -> str:
    return f"{parent}.{step}" if parent else str(step)


def is_within(path: str, other: str) -> bool:
    return path.startswith(f"{other}.")


def schema_alternatives(schema: Any, root: Json) -> list[Json]:
    """The plain schemas that this one allows."""
    if not isinstance(schema, dict):
        return [{}]
    if reference := schema.get("$ref"):
        return schema_alternatives(root.get("$defs", {}).get(reference.rpartition("/")[2]), root)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [option for choice in choices for option in schema_alternatives(choice, root)]
    return [schema | {"enum": [schema["const"]]} if "const" in schema else schema]


def schemas_at(root: Json, path: str) -> list[Json]:
    """What the schema says of the value at that path. Nothing, if it does not name one."""
    found = [root]
    for step in path.split("."):
        parents, found = (
            [option for schema in found for option in schema_alternatives(schema, root)],
            [],
        )
        for parent in parents:
            inner = parent.get("properties", {}).get(step, parent.get("additionalProperties"))
            if step.isdecimal() and parent.get("type") == "array":
                inner = [*parent.get("prefixItems", ())[int(step) :], parent.get("items")][0]
            found += [inner] if isinstance(inner, dict) else []
    return found
