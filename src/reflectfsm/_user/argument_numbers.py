"""Finds the numbers in a tool call's arguments that pydantic accepts, and no tool should get.

Every comparison with NaN is false, so it would pass a check such as `amount > limit`.
"""

import cmath
import dataclasses
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import Any

from .._support.types import Json
from .._text import paths


def non_finite(value: Any, path: str = "") -> Iterator[str]:
    """Yield a reason for each NaN or infinity in a validated value, apart from its defaults."""
    is_bad_float = isinstance(value, float | complex) and not cmath.isfinite(value)
    if is_bad_float or (isinstance(value, Decimal) and not value.is_finite()):
        yield f"{path}: {value} is not a finite number"
    for name, part in _given_parts(value):
        yield from non_finite(part, paths.join_path(path, name))


def _given_parts(value: Any) -> Iterator[tuple[str | int, Any]]:
    """Yield what a container holds, each with its name or its index."""
    if isinstance(value, type | str | bytes | bytearray):
        return
    if hasattr(value, "model_fields_set"):
        for name, part in value:
            if name in value.model_fields_set:
                yield name, part
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            part = getattr(value, field.name, None)
            if part is not field.default:
                yield field.name, part
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield str(key), key
            yield str(key), part
    elif isinstance(value, Collection):
        yield from enumerate(value)


def booleans_for_numbers(
    data: Any, schemas: list[Any], root: Json, path: str = ""
) -> Iterator[str]:
    """Yield a reason for each `true` or `false` in JSON data that would be read as 1 or 0."""
    options = [option for schema in schemas for option in paths.schema_alternatives(schema, root)]
    if isinstance(data, bool):
        types = [option.get("type") for option in options]
        if "boolean" not in types and ("number" in types or "integer" in types):
            yield f"{path}: {str(data).lower()} is not a number"
    elif isinstance(data, dict | list):
        parts = data.items() if isinstance(data, dict) else enumerate(data)
        for name, part in parts:
            inner = [_schema_of_part(option, name) for option in options]
            known = [schema for schema in inner if isinstance(schema, dict)]
            yield from booleans_for_numbers(part, known, root, paths.join_path(path, name))


def _schema_of_part(schema: Json, name: str | int) -> Any:
    if isinstance(name, int):
        return dict(enumerate(schema.get("prefixItems", ()))).get(name, schema.get("items"))
    return schema.get("properties", {}).get(name, schema.get("additionalProperties"))
