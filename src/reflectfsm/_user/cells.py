"""A row of a file as a run's `context`, and the `{column}`s that it fills."""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._core.values import Json
from .check import Check

PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_IN_A_RULE = re.compile(r"\{(\{[^{}]+\})\}|\{([^{}]+)\}")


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


def packed(row: Context) -> Json:
    """As JSON data. No column has the empty name, so that holds what is shown otherwise."""
    return {**row, "": row._shown} if row._shown else dict(row)


def unpacked(data: Mapping[str, Any]) -> Context:
    row = Context({name: value for name, value in data.items() if name})
    row._shown = data.get("") or {}
    return row


def shown(row: Context, name: str) -> str:
    return as_text(row._shown.get(column(name), row[name]))


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def filled(rule: str, row: object) -> str:
    """Braces that name no column stay as they are, since a rule may well speak of JSON."""
    if not isinstance(row, Context):
        return rule

    def cell(match: re.Match[str]) -> str:
        name = match[2] or match[1][1:-1]
        return match[0] if name not in row else match[1] or shown(row, name)

    return _IN_A_RULE.sub(cell, rule)


def named_in(rule: str) -> list[str]:
    return [match[2] for match in _IN_A_RULE.finditer(rule) if match[2]]


class Terms:
    """`requires` or `forbids`, made anew for each row. An empty cell is no term."""

    def __init__(self, make: Callable[..., Check], terms: Sequence[Any]) -> None:
        self._make, self._terms = make, terms
        self.texts = [term for term in terms if isinstance(term, str)]

    def check(self) -> Check:
        as_written = self._make(*self._terms)
        if not any(map(named_in, self.texts)):
            return as_written
        by_row = Check(self, name=as_written.name)
        by_row.digest = as_written.digest
        return by_row

    def for_row(self, row: object) -> Check:
        terms = (filled(t, row).strip() if isinstance(t, str) else t for t in self._terms)
        return self._make(*left) if (left := list(filter(None, terms))) else Check(_passes)

    def __call__(self, text: str, context: Any = None, output: Any = None) -> Any:
        return self.for_row(context)(text, output)


def _passes(text: str, output: Any) -> bool:
    return True


def rule_for(check: Check, row: object) -> str:
    return (check.fn.for_row(row) if isinstance(check.fn, Terms) else check).rule
