"""Looks up paths such as `lines.2.price` in a JSON text and in its schema."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import Any

from .._support.types import Json, Span
from .fences import unfenced
from .loose_json import Malformed, as_json, sole_source

# A string, a number or constant, or a bracket. Commas and colons are skipped.
_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\w.+-]++|[\[\]{}]')


def strict_json(text: str) -> str | None:
    """Return the only JSON value in a draft as strict JSON text, or `None` if there is none.

    A value that is already strict is returned exactly as it is written.
    """
    with suppress(Malformed):
        return as_json(sole_source(unfenced(text)))[0]
    return None


def spans_by_path(source: str) -> dict[str, Span]:
    """Return the span of each value in strict JSON text, by its path.

    The root's path is empty. A path that could mean two values is left out.
    """
    spans: dict[str, Span] = {}
    ambiguous = set()
    # For each open object or array: its path, its start and, for an array, its next indexes.
    containers: list[tuple[str, int, Iterator[int] | None]] = []

    def record(path: str, span: Span) -> None:
        if path in spans:
            ambiguous.add(path)
        spans[path] = span

    tokens = _TOKEN.finditer(source)
    for token in tokens:
        if token[0] in "]}":
            path, start, _ = containers.pop()
            record(path, (start, token.end()))
            continue
        path = ""
        if containers:
            parent, _, indexes = containers[-1]
            if indexes is not None:
                path = join_path(parent, next(indexes))
            else:  # This token is a key, and the next one starts its value.
                path = join_path(parent, json.loads(token[0]))
                token = next(tokens)
        if token[0] == "[":
            containers.append((path, token.start(), count()))
        elif token[0] == "{":
            containers.append((path, token.start(), None))
        else:
            record(path, token.span())
    return {path: span for path, span in spans.items() if path not in ambiguous}


def join_path(parent: str, step: object) -> str:
    """Return the path of a key or an index inside the value at `parent`."""
    return f"{parent}.{step}" if parent else str(step)


def is_within(path: str, other: str) -> bool:
    """Return whether `path` names a value inside the value at `other`."""
    return path.startswith(f"{other}.")


def schema_alternatives(schema: Any, root: Json) -> list[Json]:
    """Return the simple schemas that this one allows, with references and unions resolved."""
    if not isinstance(schema, dict):
        return [{}]
    if reference := schema.get("$ref"):
        return schema_alternatives(root.get("$defs", {}).get(reference.rpartition("/")[2]), root)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return [option for choice in choices for option in schema_alternatives(choice, root)]
    return [schema | {"enum": [schema["const"]]} if "const" in schema else schema]


def schemas_at(root: Json, path: str) -> list[Json]:
    """Return the schemas of the value at `path`, or nothing if `root` describes no such value."""
    schemas = [root]
    for step in path.split("."):
        parents = [parent for schema in schemas for parent in schema_alternatives(schema, root)]
        children = (_child_schema(parent, step) for parent in parents)
        schemas = [child for child in children if isinstance(child, dict)]
    return schemas


def _child_schema(parent: Json, step: str) -> Any:
    if step.isdecimal() and parent.get("type") == "array":
        prefix_items = parent.get("prefixItems", ())
        index = int(step)
        return prefix_items[index] if index < len(prefix_items) else parent.get("items")
    return parent.get("properties", {}).get(step, parent.get("additionalProperties"))
