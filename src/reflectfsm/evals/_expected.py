"""Grades an answer by comparing it with an expected one, as `Agreement` compares two drafts."""

import json
from contextlib import suppress
from typing import Any

from .. import Agent, Trace
from .._kit import AgentSettings, Plan, call, column, read_key
from .._support.types import Json
from .._text.ballot import answer_in, answers_by_path, value_as_text
from .._text.equality import may_mean
from .._text.loose_json import Malformed, sole_value
from .._text.paths import schema_alternatives, schemas_at


class AnswerMatcher:
    """Tells whether a text gives the expected answer.

    Args:
        agent: The agent. If it has an `Agreement`, its keys and fields say what the answer is.
        column_name: The column that the expected answers come from. For a typed output, they are
            compared with the field of that name.
    """

    def __init__(self, agent: Agent, column_name: str = "") -> None:
        settings = AgentSettings(agent)
        self._keys = settings.key_functions
        self._fields = (settings.agreement.fields or ()) if settings.agreement else ()
        self._column_name = column_name

    def matches(self, text: str, expected: str, trace: Trace, context: Any) -> Plan[bool]:
        """Return whether the text, which the run in `trace` wrote, gives the expected answer."""
        schema = trace.spec.output_schema
        if schema:
            return self._matches_fields(text, expected, schema)
        readings = [answer_in(text), answer_in(" ".join(text.split()))]
        for key in self._keys:
            value, error = yield from call(key.bind(text, context=context))
            readings.append(answer_in(getattr(read_key(value, error), "answer", "")))
        if text.split() == expected.split():
            return True
        wanted, wanted_unit = answer_in(expected)
        if not wanted:
            wanted = expected
            wanted_unit = ""
        return any(
            may_mean(wanted, answer) and (unit == wanted_unit or not unit or not wanted_unit)
            for answer, unit in readings
        )

    def _matches_fields(self, text: str, expected: str, schema: Json) -> bool:
        expected_json, fields = self.as_json(expected, schema)
        found = answers_by_path(text, schema, fields)
        wanted = answers_by_path(expected_json, schema, fields)
        return found.keys() == wanted.keys() and all(may_mean(wanted[p], found[p]) for p in found)

    def as_json(self, expected: str, schema: Json) -> tuple[str, list[str]]:
        """Return the expected answer as JSON text, and the fields that it is about.

        Raises:
            ValueError: It is a single value, and its field is unclear or does not allow it.
        """
        with suppress(Malformed):
            value = sole_value(expected)
            if isinstance(value, dict):
                return expected, list(self._fields or value)
        fields = list(self._fields or schema.get("properties", ()))
        if not fields:
            return expected, []
        named_as_column = [
            name for name in schema["properties"] if column(name) == column(self._column_name)
        ]
        candidates = named_as_column or fields
        if len(candidates) > 1:
            raise ValueError(
                f"An expected value could be for any of {', '.join(fields)}. Name its column as "
                "that field is named, or give a JSON object."
            )
        (field,) = candidates
        _require_allowed_value(expected, field, schema)
        return json.dumps({field: expected}), [field]


def _require_allowed_value(expected: str, field: str, schema: Json) -> None:
    """Raise if the field is an enum, and the expected value is not one of its choices."""
    alternatives = [
        alternative
        for part in schemas_at(schema, field)
        for alternative in schema_alternatives(part, schema)
    ]
    choices = [value_as_text(label) for option in alternatives for label in option.get("enum", ())]
    if not choices or not all("enum" in option for option in alternatives):
        return
    (value,) = answers_by_path(json.dumps({field: expected}), schema, [field]).values()
    if not any(may_mean(value, choice) or value.startswith(f"{choice} (") for choice in choices):
        raise ValueError(
            f"The expected {field} {expected!r:.60} is none of {', '.join(choices)}. Correct it."
        )
