"""The columns of a batch's output: ours, the input's, and those that people have added."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..._support.types import Json
from ..._user.cells import column
from ..tables.rows import InputRow
from .progress import StoredRow
from .records import COLUMNS, PREVIOUS, REVIEW

_FIRST = ("text", "status", "feedback", REVIEW)


def keyed(headings: Iterable[str]) -> list[str]:
    """Each as it is compared, with how many before it are the same."""
    seen: Counter[str] = Counter()
    keys = []
    for name in map(column, headings):
        keys.append(f"{name} {seen[name]}")
        seen[name] += 1
    return keys


@dataclass
class OutputColumns:
    is_workbook: bool
    fields: Sequence[str]
    """Of typed output."""
    own: Sequence[str]
    """The judges' columns."""
    keeps_columns: bool
    makes_ids: bool = False
    has_previous: bool = False
    """The column of previous texts is there once a person has asked for another answer."""
    _input: dict[str, str] = field(default_factory=dict, init=False)
    """From key to heading."""
    _latest: tuple[list[str], list[str]] = field(default=([], []), init=False)

    def __post_init__(self) -> None:
        for name in (name for name in self.fields if column(name) in (*COLUMNS, *self.own)):
            raise ValueError(
                f"The output has a column {name} already. Name that --field otherwise."
            )

    def settings(self) -> list[Any]:
        flags = self.keeps_columns, self.makes_ids, self.has_previous
        return [self.is_workbook, self.fields, self.own, *flags]

    def noting(self, rows: Iterable[InputRow]) -> Iterator[InputRow]:
        """The rows, once their headings are noted. JSON Lines may bring a new one in any row."""
        for row in rows:
            if self.keeps_columns or self.is_workbook:
                self._input |= zip(self._keys(row), (name for name, _ in row.cells), strict=True)
            yield row

    def _keys(self, row: InputRow) -> list[str]:
        if (headings := [name for name, _ in row.cells]) != self._latest[0]:
            self._latest = headings, keyed(headings)
        return self._latest[1]

    @cached_property
    def _headings(self) -> tuple[list[str], dict[str, str]]:
        """The input's, and ours. A field's name has a dot before it, since it may be `review`."""
        theirs, fields = list(self._input.values()), [f".{name}" for name in self.fields]
        previous = [PREVIOUS] if self.has_previous else []
        if self.is_workbook:
            has_id = "id" in map(column, theirs) and not self.makes_ids
            rest = [name for name in COLUMNS[has_id:] if name not in _FIRST]
            names = [*_FIRST, *fields, *self.own, *rest]
            named = [*(name for name in names if name != REVIEW), REVIEW]
            headings = _distinct(theirs, (name.removeprefix(".") for name in named), "result_")
            headings += _distinct([*theirs, *headings], previous, "result_")
            found = dict(zip([*named, *previous], headings, strict=True))
            return theirs, {name: found[name] for name in (*names, *previous)}
        ours = {name: name.removeprefix(".") for name in (*COLUMNS, *fields, *self.own)}
        named = [name or f"column_{at}" for at, name in enumerate(theirs, 1)]
        theirs = _distinct(list(ours.values()), named, "input_")
        last = [REVIEW, *previous]
        headings = _distinct([*ours.values(), *theirs], last, "result_")
        return theirs, ours | dict(zip(last, headings, strict=True))

    @property
    def ours(self) -> dict[str, str]:
        """From name to heading."""
        return self._headings[1]

    @cached_property
    def theirs(self) -> dict[str, str]:
        """The input's, from key to heading."""
        return dict(zip(keyed(self._headings[0]), self._headings[0], strict=True))

    @cached_property
    def keys(self) -> dict[str, str]:
        """Of ours, by name."""
        return dict(zip(self.ours, keyed(self.ours.values()), strict=True))

    def headings(self) -> dict[str, str]:
        """By key, in order. In a text file, `review` comes after all that programs may count."""
        ours = {self.keys[name]: heading for name, heading in self.ours.items()}
        if self.is_workbook:
            return self.theirs | ours
        keys = [self.keys[name] for name in (REVIEW, PREVIOUS) if name in self.keys]
        last = {key: ours.pop(key) for key in keys}
        return ours | self.theirs | last

    def input_cells(self, row: InputRow) -> Json:
        if not self.theirs:
            return {}
        cells = dict(zip(self._keys(row), (value for _, value in row.cells), strict=True))
        return dict(zip(self.theirs, map(cells.get, self._input), strict=True))

    def our_cells(self, entry: StoredRow) -> Json:
        record = entry.record | {
            "id": entry.row.id,
            REVIEW: entry.order.words if entry.order else "",
        }
        return {key: value_in(record, name) for name, key in self.keys.items()}


def value_in(record: Json, name: str) -> Any:
    if name.startswith("."):
        return record.get("fields", {}).get(name[1:])
    return record.get(name, "" if name in (*COLUMNS, REVIEW, PREVIOUS) else None)


def _distinct(fixed: list[str], others: Iterable[str], prefix: str) -> list[str]:
    names, taken = [], set(map(column, fixed))
    for name in others:
        while column(name) in taken:
            name = prefix + name
        names.append(name)
        taken.add(column(name))
    return names
