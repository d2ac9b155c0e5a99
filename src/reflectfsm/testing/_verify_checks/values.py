"""JSON drafts: values that follow a schema, and examples with one value changed.

A value need not be valid. The output type's own check comes first, and keeps it from the others.
"""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from hypothesis import strategies as st

from ..._support.types import Json
from ..._text.loose_json import Malformed, sole_value
from ..._text.paths import schema_alternatives

_MAX_DEPTH = 5
_STRINGS = ("", " ", "x", "N/A", "Two words", "0", "日本語 😀", "One.\nTwo.", "word " * 400)
_NUMBERS = (0, 1, -1, 0.5, 10**9)
_FORMATS = {
    "date": ["2026-01-31", "2024-02-29", "1970-01-01"],
    "date-time": ["2026-01-31T09:30:00Z", "2026-01-31T09:30:00", "1970-01-01T00:00:00+02:00"],
    "time": ["09:30:00", "00:00:00"],
    "duration": ["P1D", "PT0S"],
    "email": ["ann@example.com"],
    "uri": ["https://example.com", "http://example.com/a?b=1"],
    "uuid": ["123e4567-e89b-42d3-a456-426614174000"],
}


def as_draft(value: Any) -> str:
    """Return a value as the JSON text that a model would write."""
    return json.dumps(value, ensure_ascii=False)


def changed_examples(examples: Sequence[str]) -> Iterator[str]:
    """Yield each example that is JSON, with one value at a time left out or made an edge case."""
    for example in examples:
        try:
            value = sole_value(example)
        except Malformed:
            continue
        yield from map(as_draft, _variants(value))


def _variants(value: Any) -> Iterator[Any]:
    yield None
    if isinstance(value, dict):
        yield {}
        for name, item in value.items():
            yield {key: other for key, other in value.items() if key != name}
            yield from (value | {name: variant} for variant in _variants(item))
    elif isinstance(value, list):
        yield from ([], value[:1], value * 2, value[::-1])
        for first in value[:1]:
            yield from ([variant, *value[1:]] for variant in _variants(first))
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, str):
        yield from (*_STRINGS, value.upper(), value.lower(), 0)
    else:
        yield from (*_NUMBERS, str(value))


def random_values(schema: Json, texts: st.SearchStrategy[str]) -> st.SearchStrategy[str]:
    """Return a strategy for drafts that follow a JSON Schema. Their strings come from `texts`."""
    strings = st.sampled_from(_STRINGS) | texts

    def values(part: Any, depth: int) -> st.SearchStrategy[Any]:
        if depth > _MAX_DEPTH:
            return st.none()
        options = schema_alternatives(part, schema) if isinstance(part, dict) else []
        # It is deferred so that a recursive schema is only followed as far as a value goes.
        return st.deferred(lambda: st.one_of([of_option(o, depth) for o in options or [{}]]))

    def of_option(option: Json, depth: int) -> st.SearchStrategy[Any]:
        if "const" in option:
            return st.just(option["const"])
        if option.get("enum"):
            return st.sampled_from(option["enum"])
        kinds = option.get("type") or ("object" if "properties" in option else ["string", "number"])
        if isinstance(kinds, list):
            return st.one_of([of_option(option | {"type": kind}, depth) for kind in kinds])
        match kinds:
            case "object":
                return objects(option, depth + 1)
            case "array":
                return arrays(option, depth + 1)
            case "string":
                return _strings(option, strings)
            case "integer" | "number":
                return _numbers(option)
            case "boolean":
                return st.booleans()
        return st.none()

    def objects(option: Json, depth: int) -> st.SearchStrategy[Any]:
        fields = {name: values(part, depth) for name, part in option.get("properties", {}).items()}
        if not fields:
            others = values(option.get("additionalProperties"), depth)
            return st.dictionaries(st.sampled_from(_STRINGS[:7]), others, max_size=3)
        required = {name: fields.pop(name) for name in option.get("required", ()) if name in fields}
        return st.fixed_dictionaries(required, optional=fields)

    def arrays(option: Json, depth: int) -> st.SearchStrategy[Any]:
        if "prefixItems" in option:
            return st.tuples(*(values(part, depth) for part in option["prefixItems"]))
        least = option.get("minItems", 0)
        most = max(least, min(option.get("maxItems", math.inf), least + 3))
        return st.lists(values(option.get("items"), depth), min_size=least, max_size=most)

    return values(schema, 0).map(as_draft)


def _strings(option: Json, strings: st.SearchStrategy[str]) -> st.SearchStrategy[str]:
    if option.get("format") in _FORMATS:
        return st.sampled_from(_FORMATS[option["format"]])
    if "pattern" in option:
        return matches_of(option["pattern"]) | strings
    least = option.get("minLength", 0)
    return strings.map(lambda text: text[: option.get("maxLength")].ljust(least, "x"))


def matches_of(pattern: Any) -> st.SearchStrategy[str]:
    """Return a strategy for texts that match a pattern, or for none if it is beyond Hypothesis."""
    try:
        strategy: st.SearchStrategy[str] = st.from_regex(pattern, fullmatch=True)
        strategy.validate()
    except Exception:  # Hypothesis and `re` raise several kinds, as for a possessive repetition.
        return st.nothing()
    return strategy


def _numbers(option: Json) -> st.SearchStrategy[Any]:
    low = option.get("minimum", option.get("exclusiveMinimum"))
    high = option.get("maximum", option.get("exclusiveMaximum"))
    if low is None:
        low = min(0, high or 0) - 10**6
    if high is None:
        high = max(0, low) + 10**6
    edges = [number for number in (*_NUMBERS, low, high) if low <= number <= high] or [low]
    between = st.floats(min(low, high), high)
    numbers = st.sampled_from(edges) | between.map(lambda number: round(number, 2))
    return numbers.map(round) if option["type"] == "integer" else numbers
