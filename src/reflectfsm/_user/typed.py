"""Reads a model's text as a value of a pydantic type: the typed output, or a tool's arguments."""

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

if TYPE_CHECKING:
    from pydantic import TypeAdapter

MOST_ERRORS = 1000
"""So many wrong values are repaired in one pass."""
_MOST_IN_A_MESSAGE = 10
_NEAR = 0.7
_MISFITS = {"literal_error": 10, "missing": 3, "extra_forbidden": 3}


class InvalidValue(ValueError):
    def __init__(self, findings: list[Finding]) -> None:
        super().__init__("; ".join(map(str, findings[:_MOST_IN_A_MESSAGE])))
        self.findings = findings


def validated(kind: "TypeAdapter[Any]", schema: Json, text: str, context: Any) -> Any:
    """The value that the text plainly means. Raises `Unfit`, with reasons for the model."""
    from pydantic import ValidationError

    source, data = read(text, schema)
    try:
        try:
            value = kind.validate_json(source, context=context)
        except ValidationError:
            if (meant := as_meant(data, schema, schema)) == data:
                raise
            value, data = kind.validate_json(json.dumps(meant), context=context), meant
    except ValidationError as error:
        details = _of_nearest_members(error.errors(), data)[:MOST_ERRORS]
        raise InvalidValue([_finding(detail, data) for detail in details]) from None
    if accident := next(_accidents(value, data), None):
        raise InvalidValue([Finding(accident)])
    if near := list(_near_names(data, schema, schema, "")):
        try:  # only pydantic knows which of them an alias or a validator has taken
            kind.validate_json(json.dumps(data), context=context, extra="forbid")
        except ValidationError as error:
            dropped = {str(detail["loc"][-1]) for detail in error.errors() if detail["loc"]}
            if findings := [finding for name, finding in near if name in dropped]:
                raise InvalidValue(findings[:MOST_ERRORS]) from None
    return value


def read(text: str, schema: Json) -> tuple[str, Any]:
    """As strict JSON, and parsed. A bare word or sentence is a string, where a scalar will do."""
    options = paths.schema_alternatives(schema, schema)
    nested = any(option.get("type") in ("object", "array", None) for option in _typed(options))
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


def _typed(options: list[Json]) -> Iterator[Json]:
    return (option for option in options if "enum" not in option)


def as_meant(data: Any, schema: Any, root: Json) -> Any:
    """With labels spelled as the schema has them, and JSON taken out of strings."""
    options = paths.schema_alternatives(schema, root)
    kinds = {
        option.get("type") for option in _typed(options) if not isinstance(option.get("type"), list)
    }
    if not isinstance(data, dict | list):
        labels = [label for option in options for label in option.get("enum", ())]
        if data in labels or (isinstance(data, str) and kinds & {"string", None}):
            return data
        alike = [label for label in labels if _label(label) == _label(data)]
        if len(alike) == 1 or not isinstance(data, str):
            return alike[0] if len(alike) == 1 else data
        with suppress(Malformed):
            inner = as_json(_label(data) if kinds == {"boolean"} else data.strip())[1]
            return data if isinstance(inner, str) else as_meant(inner, schema, root)
        return data
    fitting = [
        o for o in options if o.get("type") == ("array" if isinstance(data, list) else "object")
    ]
    if len(fitting) != 1:
        return data
    if isinstance(data, list):
        return [as_meant(item, fitting[0].get("items"), root) for item in data]
    fields, others = fitting[0].get("properties", {}), fitting[0].get("additionalProperties")
    return {name: as_meant(value, fields.get(name, others), root) for name, value in data.items()}


def _label(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text.strip().rstrip(".").strip("*`'\"").rstrip(".").casefold()


def _near_names(data: Any, schema: Any, root: Json, path: str) -> Iterator[tuple[str, Finding]]:
    """Each name that the schema lacks, where a field like it was left to its default."""
    for option in paths.schema_alternatives(schema, root) if isinstance(data, dict | list) else ():
        fields, others = option.get("properties", {}), option.get("additionalProperties")
        if isinstance(data, list):
            fields, others = dict(enumerate(option.get("prefixItems", ()))), option.get("items")
        for name, value in enumerate(data) if isinstance(data, list) else data.items():
            yield from _near_names(
                value, fields.get(name, others), root, paths.join_path(path, name)
            )
            if isinstance(name, str) and name not in fields:
                left = (field for field in fields if field not in data)
                likeness, near = max(((_likeness(name, f), f) for f in left), default=(0, ""))
                if likeness >= _NEAR:
                    reason = f'The schema has no field "{name}". If it is "{near}", write that.'
                    yield name, Finding(reason, path=paths.join_path(path, near))


def _likeness(name: str, field: str) -> float:
    ours, theirs = (
        [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*", written[:100])]
        for written in (name, field)
    )
    spelling = SequenceMatcher(None, "".join(ours), "".join(theirs)).ratio()
    return max(spelling, _NEAR if set(ours) <= set(theirs) or set(theirs) <= set(ours) else 0)


def _accidents(value: Any, data: Any) -> Iterator[str]:
    """What pydantic lets through, and no model can have meant."""
    if isinstance(value, float) and not math.isfinite(value) and isinstance(data, str):
        yield f"{data[:20]} is no number."
    elif isinstance(data, list) and isinstance(value, list | tuple):
        for item, given in zip(value, data, strict=False):
            yield from _accidents(item, given)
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
            yield from _accidents(fields[name], data[name])


def _of_nearest_members(details: list[Any], data: Any) -> list[Any]:
    """A union fails with the errors of all its members. Only those of the one meant are faults."""
    misfit: defaultdict[Any, Counter[Any]] = defaultdict(Counter)
    for detail in details:
        members = _members(detail, data)
        is_whole = any(len(union) + 1 == len(detail["loc"]) for union, _ in members)
        is_another_kind = is_whole and detail["type"].endswith("_type")
        weight = 100 if is_another_kind else _MISFITS.get(detail["type"], 1)
        for union, member in members:
            misfit[union][member] += weight
    nearest = {union: min(weights.values()) for union, weights in misfit.items()}
    return [d for d in details if all(misfit[u][m] == nearest[u] for u, m in _members(d, data))]


def _members(detail: Any, data: Any) -> list[tuple[Any, Any]]:
    """Each union on the way to an error, by its location, and the member that was tried."""
    location, steps = detail["loc"], _steps(detail, data)
    return [(location[:at], step) for at, step in enumerate(location) if at not in steps]


def _steps(detail: Any, data: Any) -> dict[int, str | int]:
    """The parts of an error's location that are places in the data."""
    steps = {}
    for at, step in enumerate(detail["loc"]):
        keys = data if isinstance(data, dict) else range(len(data) if isinstance(data, list) else 0)
        if step in keys:
            steps[at], data = step, data[step]
        elif detail["type"] == "missing" and at == len(detail["loc"]) - 1:
            steps[at] = step
    return steps


def _finding(detail: Any, data: Any) -> Finding:
    message = str(detail["msg"]).removeprefix("Value error, ").removeprefix("Assertion failed, ")
    location, steps = detail["loc"], list(_steps(detail, data).values())
    reason = f"{'.'.join(map(str, location))}: {message}" if location else message
    if detail["type"] == "extra_forbidden" or "[key]" in location:  # no new value would mend it
        steps = steps[:-1]
    return Finding(reason.strip() or "It is not valid.", path=".".join(map(str, steps)))
