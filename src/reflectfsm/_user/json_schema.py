"""Validates output against a JSON Schema that was given as `output_type`.

The schema may be untrusted, so nothing that it refers to is fetched, and validation cannot hang.
"""

import json
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any

import jsonschema
import regex
from pydantic import AnyUrl
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from .._machine.values import Finding
from .._support.errors import Misuse
from .._support.plain import type_adapter
from .._support.text import clipped
from .._support.types import Json, is_number
from .._text.meaning import coerce_to_schema
from .typed import MAX_ERRORS, InvalidValue, read

_Errors = Iterator[jsonschema.ValidationError]

_FORMATS = {"date": date, "time": time, "date-time": datetime, "duration": timedelta, "uri": AnyUrl}
_PATTERN_SECONDS = 2
_MAX_ALTERNATIVES = 1000
# The keywords whose subschemas apply to the same value as the schema that holds them.
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else")
_UNSUPPORTED = ("$dynamicRef", "$recursiveRef", "patternProperties")


class JsonSchema:
    """A checked, self-contained schema with its validator."""

    def __init__(self, given: Json) -> None:
        kind: Any = jsonschema.Draft202012Validator
        if "/draft-0" in str(given.get("$schema")) and "$defs" not in given:
            kind = jsonschema.Draft7Validator
        try:
            kind.check_schema(given, format_checker=None)
        except jsonschema.SchemaError as error:
            problem = f"{error.json_path}: {clipped(error.message, 200)}"
            raise Misuse(f"The JSON Schema is not valid. Fix it at {problem}.") from None
        self.schema = _self_contained(given, specification_with(kind.META_SCHEMA["$schema"]))
        keywords = {"pattern": _pattern, "multipleOf": _multiple_of, "format": _format}
        extended = jsonschema.validators.extend(kind, keywords)  # type: ignore[no-untyped-call]
        self._validator = extended(self.schema, registry=Registry())

    def validated(self, text: str) -> Any:
        """Return the value that the text clearly means, or raise `InvalidValue`."""
        _, data = read(text, self.schema)
        if self._validator.is_valid(data):
            return data
        data = coerce_to_schema(data, self.schema)
        if errors := list(islice(self._validator.iter_errors(data), MAX_ERRORS)):
            raise InvalidValue(list(map(_finding, errors)))
        return data

    def strict(self, text: str) -> str:
        """Rewrite a valid draft as strict JSON, because the caller will parse the text itself."""
        try:
            value = self.validated(text)
        except InvalidValue:
            return text
        try:
            is_strict = json.loads(text) == value
        except ValueError:
            is_strict = False
        return text if is_strict else json.dumps(value, ensure_ascii=False)


@lru_cache(maxsize=64)
def compiled(schema: str) -> JsonSchema:
    """Return the `JsonSchema` for a schema's JSON text."""
    return JsonSchema(json.loads(schema))


def _self_contained(root: Json, draft: Any) -> Json:
    """Rewrite each reference as `#/$defs/name`, the form that providers and the core support."""
    parts = list(_subschemas(root, draft))
    for part in parts:
        # `$schema` would select another validator, and `$id` would start another root.
        part.pop("$schema", None)
        part.pop("$id", None)
        try:
            regex.compile(part.get("pattern", ""))
        except regex.error as error:
            raise Misuse(f"A pattern in the JSON Schema is not valid: {error}. Fix it.") from None
        unsupported = [name for name in _UNSUPPORTED if name in part]
        if unsupported:
            raise Misuse(
                f"The JSON Schema has {unsupported[0]}, which is not supported. Leave it out."
            )
    resolver = Registry().resolver_with_root(draft.create_resource(root))
    known = {id(part) for part in [*parts, *root.get("$defs", {}).values()]}
    targets: dict[str, Json] = {}
    for reference in (part["$ref"] for part in parts if "$ref" in part):
        try:
            targets[reference] = resolver.lookup(reference).contents
        except (Unresolvable, ValueError, TypeError):
            targets[reference] = {}
        if not reference.startswith("#") or id(targets[reference]) not in known:
            raise Misuse(
                f"The JSON Schema's $ref {reference!r:.80} names no part of it, and nothing is "
                "fetched. Put that part into $defs."
            )
    for part in parts:
        _require_finite(part, targets)
    names = {id(target): name for name, target in root.get("$defs", {}).items()}
    for number, part in enumerate(part for part in parts if "$ref" in part):
        target = targets[part["$ref"]]
        part["$ref"] = f"#/$defs/{names.setdefault(id(target), f'part_{number}')}"
    bare = {name: value for name, value in root.items() if name not in ("$defs", "definitions")}
    named = {names[id(target)]: bare if target is root else target for target in targets.values()}
    return bare | {"$defs": named} if named else bare


def _subschemas(schema: Any, draft: Any) -> Iterator[Json]:
    if isinstance(schema, dict):
        yield schema
        for inner in draft.subresources_of(schema):
            yield from _subschemas(inner, draft)


def _require_finite(schema: Json, targets: dict[str, Json]) -> None:
    """Raise `Misuse` if too many schemas, or a cycle of them, apply to a single value."""
    waiting: list[Any] = [schema]
    for _ in range(_MAX_ALTERNATIVES):
        if not waiting:
            return
        part = waiting.pop()
        if isinstance(part, dict):
            waiting += [part[name] for name in _IN_PLACE if name in part]
            if "$ref" in part:
                waiting.append(targets[part["$ref"]])
        elif isinstance(part, list):
            waiting += part
    raise Misuse(
        f"The JSON Schema refers to itself in a circle, or has over {_MAX_ALTERNATIVES:,} "
        "alternatives for one value. Simplify it."
    )


def _multiple_of(_: Any, step: float, value: Any, __: Json) -> _Errors:
    """Check `multipleOf` in decimals, because as floats 19.99 is not a multiple of 0.01."""
    if is_number(value) and Fraction(str(value)) % Fraction(str(step)):
        yield jsonschema.ValidationError(f"{value} is not a multiple of {step}")


def _format(_: Any, name: str, value: Any, __: Json) -> _Errors:
    """Check `format`. jsonschema skips most formats unless optional packages are installed."""
    if isinstance(value, str):
        try:
            jsonschema.FormatChecker(["email", "ipv4", "ipv6", "uuid"]).check(value, name)
            if name in _FORMATS:
                type_adapter(_FORMATS[name]).validate_strings(value, strict=True)
        except (ValueError, jsonschema.exceptions.FormatError):
            yield jsonschema.ValidationError(f"{value!r} is not in the format {name}")


def _pattern(_: Any, pattern: str, value: Any, __: Json) -> _Errors:
    """Check `pattern` with a time limit. `re` would hold the GIL while it backtracks."""
    limits: Json = {"concurrent": True, "timeout": _PATTERN_SECONDS}
    if isinstance(value, str) and not regex.search(pattern, value, **limits):
        yield jsonschema.ValidationError(f"{value!r} does not match {pattern!r}")


def _finding(error: jsonschema.ValidationError) -> Finding:
    nearest = jsonschema.exceptions.best_match([error])
    path = ".".join(map(str, nearest.absolute_path))
    message = clipped(nearest.message, 300)
    return Finding(f"{path}: {message}" if path else message, path=path)
