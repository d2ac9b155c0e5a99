"""Values of JSON that mean the same under a schema, in one spelling."""

from contextlib import suppress
from typing import Any

from .._support.types import Json
from .loose_json import Malformed, sole_value
from .paths import schema_alternatives

_FLOAT_DIGITS = 15
_TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
_TRUTHS |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)


def canonicalize(value: Any, schema: Any, root: Json) -> Any:
    """With its defaults, and with numbers and labels in one spelling."""
    allowed = schema_alternatives(schema, root)
    kinds = [option.get("type") for option in allowed]
    if kinds in (["boolean"], ["boolean", "null"]) and isinstance(value, str | int):
        return _TRUTHS.get(str(value).strip().lower(), value)
    if isinstance(value, str):
        if labels := {str(label) for option in allowed for label in option.get("enum", ())}:
            folded = value.strip().casefold()
            return value if sum(label.casefold() == folded for label in labels) > 1 else folded
        is_exact = sum(map(str.isdigit, value)) <= _FLOAT_DIGITS or "number" not in kinds
        if is_exact and ("number" in kinds or not ("string" in kinds or None in kinds)):
            with suppress(Malformed):
                value = sole_value(value)
    if isinstance(value, list):
        items = next((option["items"] for option in allowed if "items" in option), None)
        return [canonicalize(item, items, root) for item in value]
    if isinstance(value, dict):
        fields = {name: f for option in allowed for name, f in option.get("properties", {}).items()}
        defaults = {name: f["default"] for name, f in fields.items() if "default" in f}
        whole = value | defaults | value  # in the order in which it was written
        return {name: canonicalize(item, fields.get(name), root) for name, item in whole.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value
