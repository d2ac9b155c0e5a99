"""Parses a model's text as a value of a pydantic type: typed output, or a tool's arguments."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from difflib import SequenceMatcher
from typing import TYPE_CHECKING, Any

from .._machine.values import Finding
from .._support.types import Json
from .._text import paths
from .._text.fences import unfenced
from .._text.loose_json import Malformed, as_json, sole_source
from .._text.meaning import coerce_to_schema

if TYPE_CHECKING:
    from pydantic import TypeAdapter

MAX_ERRORS = 1000
"""At most this many wrong values are reported, and so repaired, in one pass."""
_MAX_ERRORS_IN_MESSAGE = 10
_MIN_SIMILARITY = 0.7  # A field name this similar to one in the schema counts as a misspelling.
# How strongly each kind of error suggests that a member of a union was not the intended one.
_ERROR_WEIGHTS = {"literal_error": 10, "missing": 3, "extra_forbidden": 3}
_WRONG_TYPE_WEIGHT = 100
# One word of a name in snake_case or camelCase: `parseHTTP_code` has parse, HTTP and code.
_NAME_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*")


class InvalidValue(ValueError):
    """A text does not fit its schema. `findings` holds the reasons to give the model."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("; ".join(map(str, findings[:_MAX_ERRORS_IN_MESSAGE])))
        self.findings = findings


def validated(kind: "TypeAdapter[Any]", schema: Json, text: str, context: Any) -> Any:
    """Return the value that the text clearly means, or raise `InvalidValue`."""
    from pydantic import ValidationError

    source, data = read(text, schema)
    try:
        try:
            value = kind.validate_json(source, context=context)
        except ValidationError:
            coerced = coerce_to_schema(data, schema)
            if coerced == data:
                raise
            value = kind.validate_json(json.dumps(coerced), context=context)
            data = coerced
    except ValidationError as error:
        details = _errors_of_closest_members(error.errors(), data)[:MAX_ERRORS]
        raise InvalidValue([_finding(detail, data) for detail in details]) from None
    if loss := next(_silent_losses(value, data), None):
        raise InvalidValue([Finding(loss)])
    if misspelled := list(_misspelled_fields(data, schema, schema, "")):
        try:  # Only pydantic knows which of these names an alias or a validator has used.
            kind.validate_json(json.dumps(data), context=context, extra="forbid")
        except ValidationError as error:
            dropped = {str(detail["loc"][-1]) for detail in error.errors() if detail["loc"]}
            if findings := [finding for name, finding in misspelled if name in dropped]:
                raise InvalidValue(findings[:MAX_ERRORS]) from None
    return value


def read(text: str, schema: Json) -> tuple[str, Any]:
    """Return a reply as strict JSON text and as a parsed value.

    If the schema allows a scalar, a bare word or sentence is taken as a string.
    """
    options = paths.schema_alternatives(schema, schema)
    types = [option.get("type") for option in options if "enum" not in option]
    nested = any(name in ("object", "array", None) for name in types)
    text = unfenced(text.removeprefix("\ufeff").strip())
    try:
        with suppress(Malformed):
            return as_json(text)
        return as_json(sole_source(text) if nested else text)
    except Malformed as error:
        if text.startswith(("{", "[", '"')) or (nested and not any("enum" in o for o in options)):
            raise InvalidValue(
                [Finding(f"Invalid JSON: {error}. Reply with one JSON value.")]
            ) from None
    return json.dumps(text), text


def _misspelled_fields(
    data: Any, schema: Any, root: Json, path: str
) -> Iterator[tuple[str, Finding]]:
    """Yield each unknown name that resembles a field which was left to its default."""
    if not isinstance(data, dict | list):
        return
    items = list(enumerate(data)) if isinstance(data, list) else list(data.items())
    for option in paths.schema_alternatives(schema, root):
        if isinstance(data, list):
            fields: dict[Any, Any] = dict(enumerate(option.get("prefixItems", ())))
            others = option.get("items")
        else:
            fields = option.get("properties", {})
            others = option.get("additionalProperties")
        for name, value in items:
            inner_path = paths.join_path(path, name)
            yield from _misspelled_fields(value, fields.get(name, others), root, inner_path)
            if isinstance(name, str) and name not in fields:
                scored = ((_similarity(name, f), f) for f in fields if f not in data)
                similarity, closest = max(scored, default=(0, ""))
                if similarity >= _MIN_SIMILARITY:
                    reason = f'The schema has no field "{name}". If it is "{closest}", write that.'
                    yield name, Finding(reason, path=paths.join_path(path, closest))


def _similarity(name: str, field: str) -> float:
    """Return how alike two names are, from 0 to 1, by spelling or by sharing all words of one."""
    name_words = [word.lower() for word in _NAME_WORD.findall(name[:100])]
    field_words = [word.lower() for word in _NAME_WORD.findall(field[:100])]
    spelling = SequenceMatcher(None, "".join(name_words), "".join(field_words)).ratio()
    if set(name_words) <= set(field_words) or set(field_words) <= set(name_words):
        return max(spelling, _MIN_SIMILARITY)
    return spelling


def _silent_losses(value: Any, data: Any) -> Iterator[str]:
    """Yield what pydantic accepts but no model can have meant, such as ignoring every field."""
    if isinstance(value, float) and not math.isfinite(value) and isinstance(data, str):
        yield f"{data[:20]} is no number."
    elif isinstance(data, list) and isinstance(value, list | tuple):
        for item, given in zip(value, data, strict=False):
            yield from _silent_losses(item, given)
    elif isinstance(data, dict) and data:
        fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        if hasattr(value, "model_fields_set"):
            ignored = bool(fields) and not value.model_fields_set
        else:
            ignored = value == {} or (
                is_dataclass(value) and bool(fields) and not fields.keys() & data
            )
        if ignored:
            yield f"The schema has no field {', '.join(list(data)[:5])}. Use its own names."
        for name in fields.keys() & data.keys():
            yield from _silent_losses(fields[name], data[name])


def _errors_of_closest_members(details: list[Any], data: Any) -> list[Any]:
    """Keep only the errors of each union's closest member. pydantic reports those of all."""
    misfit: defaultdict[Any, Counter[Any]] = defaultdict(Counter)
    for detail in details:
        members = _union_members(detail, data)
        is_whole = any(len(union) + 1 == len(detail["loc"]) for union, _ in members)
        is_another_kind = is_whole and detail["type"].endswith("_type")
        weight = _WRONG_TYPE_WEIGHT if is_another_kind else _ERROR_WEIGHTS.get(detail["type"], 1)
        for union, member in members:
            misfit[union][member] += weight
    nearest = {union: min(weights.values()) for union, weights in misfit.items()}
    return [
        d for d in details if all(misfit[u][m] == nearest[u] for u, m in _union_members(d, data))
    ]


def _union_members(detail: Any, data: Any) -> list[tuple[Any, Any]]:
    """Return the location of each union on the way to an error, and the member that was tried."""
    location = detail["loc"]
    steps = _data_steps(detail, data)
    return [(location[:at], step) for at, step in enumerate(location) if at not in steps]


def _data_steps(detail: Any, data: Any) -> dict[int, str | int]:
    """Return the parts of an error's location that are keys or indexes, by their position."""
    steps = {}
    for at, step in enumerate(detail["loc"]):
        is_key = isinstance(data, dict) and step in data
        is_index = isinstance(data, list) and step in range(len(data))
        if is_key or is_index:
            steps[at] = step
            data = data[step]
        elif detail["type"] == "missing" and at == len(detail["loc"]) - 1:
            steps[at] = step
    return steps


def _finding(detail: Any, data: Any) -> Finding:
    message = str(detail["msg"]).removeprefix("Value error, ").removeprefix("Assertion failed, ")
    location = detail["loc"]
    steps = list(_data_steps(detail, data).values())
    reason = f"{'.'.join(map(str, location))}: {message}" if location else message
    if detail["type"] == "extra_forbidden" or "[key]" in location:
        # A new value would not fix a wrong key, so the finding points at the parent.
        steps = steps[:-1]
    return Finding(reason.strip() or "It is not valid.", path=".".join(map(str, steps)))
