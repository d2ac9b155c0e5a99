"""A grader that holds an answer to an expected one, as `Agreement` holds two drafts."""

import json
from contextlib import suppress
from typing import Any

from .._agent.engine import Engine
from .._agreement import keys_of
from .._runners.ops import Plan, call
from .._support.types import Json
from .._text.ballot import answer_in, answers_by_path, value_as_text
from .._text.equality import may_mean
from .._text.loose_json import Malformed, sole_value
from .._text.paths import schema_alternatives, schemas_at
from .._trace.trace import Trace
from .._user import key as keys
from .._user.cells import column


class Expected:
    def __init__(self, engine: Engine, name: str = "") -> None:
        """`name` is the column that the answers are from, and so the field that they may be for."""
        self._keys = [key for key in keys_of(engine.agreement) if key]
        self._fields, self._name = (engine.agreement and engine.agreement.fields) or (), name

    def is_met(self, text: str, expected: str, trace: Trace, context: Any) -> Plan[bool]:
        if schema := trace.spec.output_schema:
            return self._has_the_values(text, expected, schema)
        answers = [answer_in(text), answer_in(" ".join(text.split()))]
        for key in self._keys:
            found = keys.read(*(yield from call(key.bind(text, context=context))))
            answers.append(answer_in(getattr(found, "answer", "")))
        wanted, unit = answer_in(expected) if answer_in(expected)[0] else (expected, "")
        return text.split() == expected.split() or any(
            may_mean(wanted, answer) and (its == unit or not (its and unit))
            for answer, its in answers
        )

    def _has_the_values(self, text: str, expected: str, schema: Json) -> bool:
        whole, fields = self.as_json(expected, schema)
        found, wanted = (answers_by_path(one, schema, fields) for one in (text, whole))
        return found.keys() == wanted.keys() and all(may_mean(wanted[p], found[p]) for p in found)

    def as_json(self, expected: str, schema: Json) -> tuple[str, list[str]]:
        """And the fields that it is about. Raises if it is one value, for one cannot tell which."""
        names = list(self._fields or schema.get("properties", ()))
        with suppress(Malformed):
            if isinstance(value := sole_value(expected), dict):
                return expected, list(self._fields or value)
        if not names:
            return expected, []
        if not (named := [n for n in schema["properties"] if column(n) == column(self._name)]):
            named = names
        if len(named) > 1:
            raise ValueError(
                f"An expected value could be for any of {', '.join(names)}. Name its column as "
                "that field is named, or give a JSON object."
            )
        _require_a_choice(expected, named[0], schema)
        return json.dumps({named[0]: expected}), named


def _require_a_choice(expected: str, field: str, schema: Json) -> None:
    allowed = [
        one for part in schemas_at(schema, field) for one in schema_alternatives(part, schema)
    ]
    choices = [value_as_text(label) for option in allowed for label in option.get("enum", ())]
    if choices and all("enum" in option for option in allowed):
        (value,) = answers_by_path(json.dumps({field: expected}), schema, [field]).values()
        if not any(
            may_mean(value, choice) or value.startswith(f"{choice} (") for choice in choices
        ):
            raise ValueError(
                f"The expected {field} {expected!r:.60} is none of {', '.join(choices)}. Mend it."
            )
