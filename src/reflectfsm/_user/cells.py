"""A table's row as a run's `context`, and the `{column}` placeholders that its cells fill."""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._support.types import Json
from .check import Check

# This matches `{{escaped}}`, a lone `{{` or `}}`, or `{name}`.
_PLACEHOLDER = re.compile(r"\{\{(?P<escaped>[^{}]+)\}\}|\{\{|\}\}|\{(?P<name>[^{}]+)\}")


def column(name: object) -> str:
    """Return a column's normalized name. `Max Length` and `max-length` both give `max_length`."""
    text = unicodedata.normalize("NFC", str(name)).lower()
    return "_".join(re.findall(r"[^\s_\ufeff\u200b-]+", text))


class Context(dict[str, Any]):
    """A row's cells, by attribute or by a column's name in any spelling.

    The values are unformatted: a cell that displays 15% holds 0.15.
    """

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
    """Return a row as JSON data. The key `""`, which no column has, holds the displayed values."""
    return {**row, "": row._shown} if row._shown else dict(row)


def unpack_row(data: Mapping[str, Any]) -> Context:
    """Return the row that `pack_row` made this data from."""
    row = Context({name: value for name, value in data.items() if name})
    row._shown = data.get("") or {}
    return row


def displayed_value(row: Context, name: str) -> str:
    """Return a cell's text as the spreadsheet displays it."""
    return as_text(row._shown.get(column(name), row[name]))


def as_text(value: Any) -> str:
    """Return a cell's value as text: a string as it is, `None` as empty, and the rest as JSON."""
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)


def fill_placeholders(text: str, row: object, *, is_template: bool = False) -> str:
    """Replace each `{column}` in a text with the row's cell.

    In a template, `{{` and `}}` stand for single braces. Any other text, such as a rule, may well
    contain JSON, so its braces are kept unless they enclose a column's name.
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
    """Return the name inside each `{placeholder}` of a text."""
    return [match["name"] for match in _PLACEHOLDER.finditer(text) if match["name"]]


class Terms:
    """A `requires` or `forbids` check that is rebuilt for each row. Empty cells are skipped."""

    def __init__(self, make: Callable[..., Check], terms: Sequence[Any]) -> None:
        self._make = make
        self._terms = terms
        self.texts = [term for term in terms if isinstance(term, str)]

    def check(self) -> Check:
        """Return the check, which depends on the row only if a term has a placeholder."""
        as_written = self._make(*self._terms)
        if not any(map(placeholders_in, self.texts)):
            return as_written
        by_row = Check(self, name=as_written.name)
        by_row.digest = as_written.digest
        by_row.guards_calls = as_written.guards_calls
        return by_row

    def for_row(self, row: object) -> Check:
        """Return the check with the row's cells in its terms."""
        terms = []
        for term in self._terms:
            filled = fill_placeholders(term, row).strip() if isinstance(term, str) else term
            if filled:
                terms.append(filled)
        return self._make(*terms) if terms else Check(_passes)

    def __call__(self, text: str, context: Any = None, output: Any = None) -> Any:
        return self.for_row(context)(text, output)


def _passes(text: str, output: Any) -> bool:
    return True


def rule_for(check: Check, row: object) -> str:
    """Return the rule that a check adds to the prompt for this row."""
    return (check.fn.for_row(row) if isinstance(check.fn, Terms) else check).rule
