"""A row of a file as a run's `context`, and the `{column}`s that it fills."""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._support.types import Json
from .check import Check

_PLACEHOLDER = re.compile(r"\{\{(?P<escaped>[^{}]+)\}\}|\{\{|\}\}|\{(?P<name>[^{}]+)\}")


def column(name: object) -> str:
    """`Max Length`, `max-length` and `max_length` are one column."""
    text = unicodedata.normalize("NFC", str(name)).lower()
    return "_".join(re.findall(r"[^\s_\ufeff\u200b-]+", text))


class Context(dict[str, Any]):
    """By key in any spelling, or by attribute. Its values are plain: 0.15 where 15% is shown."""

    _shown: Mapping[str, str] = {}

    def __missing__(self, name: str) -> Any:
        if column(name) not in self.keys():
            raise KeyError(f"no column {name}, only {', '.join(self)}")
        return self[column(name)]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(column(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(column(name), default)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"no column {name}, only {', '.join(self)}")
        return self[name]


def pack_row(row: Context) -> Json:
    """As JSON data. No column has the empty name, so that holds what is shown otherwise."""
    return {**row, "": row._shown} if row._shown else dict(row)


def unpack_row(data: Mapping[str, Any]) -> Context:
    row = Context({name: value for name, value in data.items() if name})
    row._shown = data.get("") or {}
    return row


def displayed_value(row: Context, name: str) -> str:
    return as_text(row._shown.get(column(name), row[name]))


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def fill_placeholders(text: str, row: object, *, is_template: bool = False) -> str:
    """With the row's cells for its `{column}`s. In a template, `{{` and `}}` are single braces.

    A rule may well speak of JSON, so there braces stay unless they hold a column's name.
    """
    if not isinstance(row, Context):
        return text

    def cell(match: re.Match[str]) -> str:
        if match["name"]:
            return displayed_value(row, match["name"]) if match["name"] in row else match[0]
        if match["escaped"] and (is_template or match["escaped"] in row):
            return match[0][1:-1]
        return match[0][0] if is_template else match[0]

    return _PLACEHOLDER.sub(cell, text)


def placeholders_in(text: str) -> list[str]:
    return [match["name"] for match in _PLACEHOLDER.finditer(text) if match["name"]]


class Terms:
    """`requires` or `forbids`, made anew for each row. An empty cell is no term."""

    def __init__(self, make: Callable[..., Check], terms: Sequence[Any]) -> None:
        self._make, self._terms = make, terms
        self.texts = [term for term in terms if isinstance(term, str)]

    def check(self) -> Check:
        as_written = self._make(*self._terms)
        if not any(map(placeholders_in, self.texts)):
            return as_written
        by_row = Check(self, name=as_written.name)
        by_row.digest = as_written.digest
        return by_row

    def for_row(self, row: object) -> Check:
        terms = (
            fill_placeholders(t, row).strip() if isinstance(t, str) else t for t in self._terms
        )
        return self._make(*left) if (left := list(filter(None, terms))) else Check(_passes)

    def __call__(self, text: str, context: Any = None, output: Any = None) -> Any:
        return self.for_row(context)(text, output)


def _passes(text: str, output: Any) -> bool:
    return True


def rule_for(check: Check, row: object) -> str:
    return (check.fn.for_row(row) if isinstance(check.fn, Terms) else check).rule
