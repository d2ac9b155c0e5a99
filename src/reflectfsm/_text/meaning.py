"""Coerces a JSON value by its schema, so that a model's spelling of it does not matter.

There are two goals. `coerce_to_schema` repairs a value so that it validates, and changes nothing
that is ambiguous. `canonicalize` gives equal values one form so that they can be compared, and that
form need not validate. Both use the same walk, with their own rules for scalars and for unions.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from .._support.types import Json
from .loose_json import Malformed, as_json, sole_value
from .paths import schema_alternatives

_FLOAT_DIGITS = 15  # A float holds this many digits exactly.
_BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)


class _Parsed(NamedTuple):
    """A value that was parsed out of a string, and still has to be coerced."""

    value: Any


class _Rules(NamedTuple):
    scalar: Callable[[Any, list[Json]], Any]
    """Coerces a scalar, given the alternatives that its schema allows."""
    container_schema: Callable[[Any, list[Json]], Json | None]
    """Picks the schema for a list or a dict. `None` leaves the value as it is."""
    fills_defaults: bool


def coerce_to_schema(value: Any, schema: Json) -> Any:
    """Return the value with labels spelled as in the schema, and JSON parsed out of strings."""
    return _coerce(value, schema, schema, _REPAIR)


def fill_defaults(value: Any, schema: Json) -> Any:
    """Return what `coerce_to_schema` returns, with the schema's defaults added at every depth."""
    return _coerce(value, schema, schema, _REPAIR._replace(fills_defaults=True))


def canonicalize(value: Any, schema: Any, root: Json) -> Any:
    """Return the value with its defaults filled in, and one spelling for numbers and labels."""
    return _coerce(value, schema, root, _CANONICAL)


def _coerce(value: Any, schema: Any, root: Json, rules: _Rules) -> Any:
    alternatives = schema_alternatives(schema, root)
    if not isinstance(value, dict | list):
        value = rules.scalar(value, alternatives)
        return _coerce(value.value, schema, root, rules) if isinstance(value, _Parsed) else value
    chosen = rules.container_schema(value, alternatives)
    if chosen is None:
        return value
    if isinstance(value, list):
        return [_coerce(item, chosen.get("items"), root, rules) for item in value]
    fields = chosen.get("properties", {})
    if rules.fills_defaults:
        defaults = {name: field["default"] for name, field in fields.items() if "default" in field}
        value = value | defaults | value  # The written fields keep their order and their values.
    others = chosen.get("additionalProperties")
    return {
        name: _coerce(item, fields.get(name, others), root, rules) for name, item in value.items()
    }


def _repaired_scalar(value: Any, alternatives: list[Json]) -> Any:
    types = {
        alternative.get("type")
        for alternative in alternatives
        if "enum" not in alternative and not isinstance(alternative.get("type"), list)
    }
    labels = [label for alternative in alternatives for label in alternative.get("enum", ())]
    if value in labels or (isinstance(value, str) and types & {"string", None}):
        return value
    matches = [label for label in labels if _bare_label(label) == _bare_label(value)]
    if len(matches) == 1:
        return matches[0]
    if isinstance(value, str):
        with suppress(Malformed):
            _, parsed = as_json(_bare_label(value) if types == {"boolean"} else value.strip())
            if not isinstance(parsed, str):
                return _Parsed(parsed)
    return value


def _bare_label(value: Any) -> str:
    """Return a label without its case, emphasis, quotes or final period."""
    text = value if isinstance(value, str) else json.dumps(value)
    return text.strip().rstrip(".").strip("*`'\"").rstrip(".").casefold()


def _only_matching_schema(value: Any, alternatives: list[Json]) -> Json | None:
    wanted = "array" if isinstance(value, list) else "object"
    matches = [alternative for alternative in alternatives if alternative.get("type") == wanted]
    return matches[0] if len(matches) == 1 else None


def _canonical_scalar(value: Any, alternatives: list[Json]) -> Any:
    types = [alternative.get("type") for alternative in alternatives]
    if types in (["boolean"], ["boolean", "null"]) and isinstance(value, str | int):
        return _BOOLEANS.get(str(value).strip().lower(), value)
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, str):
        return value
    labels = {str(label) for alternative in alternatives for label in alternative.get("enum", ())}
    if labels:
        folded = value.strip().casefold()
        case_matters = sum(label.casefold() == folded for label in labels) > 1
        return value if case_matters else folded
    if "number" in types:
        may_parse = sum(map(str.isdigit, value)) <= _FLOAT_DIGITS
    else:
        may_parse = "string" not in types and None not in types
    if may_parse:
        with suppress(Malformed):
            parsed = sole_value(value)
            return parsed if isinstance(parsed, str) else _Parsed(parsed)
    return value


def _merged_schema(value: Any, alternatives: list[Json]) -> Json:
    if isinstance(value, list):
        return next((alternative for alternative in alternatives if "items" in alternative), {})
    fields: Json = {}
    for alternative in alternatives:
        fields |= alternative.get("properties", {})
    return {"properties": fields}


_REPAIR = _Rules(_repaired_scalar, _only_matching_schema, fills_defaults=False)
_CANONICAL = _Rules(_canonical_scalar, _merged_schema, fills_defaults=True)
