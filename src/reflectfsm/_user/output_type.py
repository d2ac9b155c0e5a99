"""Validates drafts against `output_type=`, which is a pydantic type or a JSON Schema."""

import json
from collections.abc import Callable
from copy import deepcopy
from functools import lru_cache, partial
from typing import Any

from .._machine.run import Draft
from .._machine.values import Finding
from .._support.plain import type_adapter
from .._support.types import Json
from .check import Check
from .fix import Fix
from .typed import InvalidValue, validated


@lru_cache(maxsize=256)
def _schema(kind: Any) -> Json:
    return type_adapter(kind).json_schema()


class OutputType:
    """One run's output type. It caches what it parses, so validators run once for each draft."""

    def __init__(self, kind: Any, context: Any = None) -> None:
        self._parsed: dict[str, Any] = {}
        self.fixes: tuple[Fix, ...] = ()
        self._validated: Callable[[str], Any]
        if isinstance(kind, dict):
            from .json_schema import compiled  # This is slow to import.

            given = compiled(json.dumps(kind))
            self.schema = deepcopy(given.schema)
            self._validated = given.validated
            self.fixes = (Fix(given.strict, "output_type"),)
            return
        try:
            if isinstance(kind, str):
                raise TypeError
            self.schema = deepcopy(_schema(kind))
        except (TypeError, RuntimeError) as error:
            raise TypeError(
                "output_type takes a type that pydantic can read from JSON, such as a BaseModel "
                f"class or list[int], or a JSON Schema as a dict, not {kind!r}."
            ) from error
        self._validated = partial(validated, type_adapter(kind), self.schema, context=context)

    def parse(self, text: str) -> Any:
        """Return the typed value of a draft, or raise `InvalidValue`."""
        if text not in self._parsed:
            self._parsed[text] = self._validated(text)
        return self._parsed[text]

    def forget(self, text: str) -> None:
        """Drop the cached value of a draft, so that it is parsed again."""
        self._parsed.pop(text, None)

    def before(self, checks: tuple[Check, ...]) -> tuple[Check, ...]:
        """Return the checks with validation first, as a gate, so the others can take `output`."""
        return Check(self._check, gate=True, name="output_type"), *checks

    def output_of(self, draft: Draft) -> Any:
        """Return a draft's typed value, or `None` if it has not passed validation."""
        return self.parse(draft.text) if draft.checks and not draft.checks[0].reasons else None

    def _check(self, text: str) -> list[Finding]:
        """Return the validators' messages as a check's findings."""
        try:
            self.parse(text)
        except InvalidValue as error:
            return error.findings
        return []
