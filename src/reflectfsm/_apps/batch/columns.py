"""The columns of a batch's output: the result columns, and those that are copied from the input.

A column is known in three ways:

- Its *heading* is the text in the file.
- Its *key* is the heading in normal form, with the number of equal headings before it, as in
  `price 0`. Keys still match after a person has changed a heading's case or moved the column.
- A result column also has a *name*, such as `status`, which stays the same when the heading needs a
  prefix to differ from an input column. The name of a field of typed output starts with a dot,
  because a field may be called `review`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ..._kit import column
from ..._support.types import Json
from ..tables.rows import InputRow
from .records import COLUMNS, DOUBT, PREVIOUS_TEXT, REVIEW
from .schema import StoredRow

_FIRST_IN_WORKBOOK = ("text", "status", "feedback", REVIEW)
_TEXT_COLUMNS = frozenset([*COLUMNS, REVIEW, PREVIOUS_TEXT])


def column_keys(headings: Iterable[str]) -> list[str]:
    """Return the key of each heading."""
    seen: Counter[str] = Counter()
    keys = []
    for name in map(column, headings):
        keys.append(f"{name} {seen[name]}")
        seen[name] += 1
    return keys


def cell_value(record: Mapping[str, Any], name: str) -> Any:
    """Return a record's value for the result column of this name."""
    if name.startswith("."):
        return record.get("fields", {}).get(name[1:])
    return record.get(name, "" if name in _TEXT_COLUMNS else None)


class _Headings(NamedTuple):
    of_input: list[str]
    of_results: dict[str, str]


@dataclass
class OutputColumns:
    """The columns of one output. Pass every row through `collect_headings` before using the rest.

    Args:
        is_workbook: Whether the output is a workbook, where the input's columns come first.
        fields: The fields of typed output, which each get a column.
        judge_columns: The columns that the agent's checks or vote add.
        keeps_columns: Whether a text file gets the input's columns too.
        makes_ids: Whether ids come from a template, and not from a column named `id`.
        has_previous: Whether there is a column `previous_text`, which appears when it is needed.
    """

    is_workbook: bool
    fields: Sequence[str]
    judge_columns: Sequence[str]
    keeps_columns: bool
    makes_ids: bool = False
    has_previous: bool = False
    _source_headings: dict[str, str] = field(default_factory=dict, init=False)
    """The input's headings as the input has them, by key."""
    _last_headings: list[str] = field(default_factory=list, init=False)
    _last_keys: list[str] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        taken = [name for name in self.fields if column(name) in (*COLUMNS, *self.judge_columns)]
        if taken:
            raise ValueError(
                f"The output has a column {taken[0]} already. Name that --field otherwise."
            )

    def arguments(self) -> list[Any]:
        """Return the arguments that make these columns again, for the progress file."""
        return [
            self.is_workbook,
            self.fields,
            self.judge_columns,
            self.keeps_columns,
            self.makes_ids,
            self.has_previous,
        ]

    def collect_headings(self, rows: Iterable[InputRow]) -> Iterator[InputRow]:
        """Yield the rows, and remember their headings. In JSON Lines, any row may add one."""
        for row in rows:
            if self.keeps_columns or self.is_workbook:
                headings = (heading for heading, _ in row.cells)
                self._source_headings |= zip(self._keys_of(row), headings, strict=True)
            yield row

    @property
    def result_headings(self) -> dict[str, str]:
        """The heading of each result column, by name."""
        return self._headings.of_results

    @cached_property
    def result_keys(self) -> dict[str, str]:
        """The key of each result column, by name."""
        keys = column_keys(self.result_headings.values())
        return dict(zip(self.result_headings, keys, strict=True))

    @cached_property
    def input_headings(self) -> dict[str, str]:
        """The heading of each column that is copied from the input, by key."""
        headings = self._headings.of_input
        return dict(zip(column_keys(headings), headings, strict=True))

    def headings(self) -> dict[str, str]:
        """Return every heading by key, in the order of a new file.

        In a text file, `review` and `previous_text` come last, so that a program which counts
        columns is not disturbed by them.
        """
        keys = self.result_keys
        results = {keys[name]: heading for name, heading in self.result_headings.items()}
        if self.is_workbook:
            return self.input_headings | results
        last_keys = [keys[name] for name in (REVIEW, PREVIOUS_TEXT) if name in keys]
        last = {key: results.pop(key) for key in last_keys}
        return results | self.input_headings | last

    def input_cells(self, row: InputRow) -> Json:
        """Return the row's values for the columns that are copied from the input, by key."""
        if not self.input_headings:
            return {}
        cells = dict(zip(self._keys_of(row), (value for _, value in row.cells), strict=True))
        return dict(zip(self.input_headings, map(cells.get, self._source_headings), strict=True))

    def result_cells(self, stored: StoredRow) -> Json:
        """Return the row's values for the result columns, by key."""
        review = stored.action.review_cell if stored.action else ""
        record = {**stored.record, "id": stored.row.id, REVIEW: review}
        return {key: cell_value(record, name) for name, key in self.result_keys.items()}

    def _keys_of(self, row: InputRow) -> list[str]:
        """Return the keys of the row's cells. They are usually those of the row before."""
        headings = [heading for heading, _ in row.cells]
        if headings != self._last_headings:
            self._last_headings = headings
            self._last_keys = column_keys(headings)
        return self._last_keys

    @cached_property
    def _headings(self) -> _Headings:
        inputs = list(self._source_headings.values())
        fields = [f".{name}" for name in self.fields]
        previous = [PREVIOUS_TEXT] if self.has_previous else []
        if self.is_workbook:
            return self._workbook_headings(inputs, fields, previous)
        return self._text_file_headings(inputs, fields, previous)

    def _workbook_headings(
        self, inputs: list[str], fields: list[str], previous: list[str]
    ) -> _Headings:
        """Leave the input's headings as they are, and prefix a result column that clashes."""
        rest = [name for name in COLUMNS if name not in _FIRST_IN_WORKBOOK]
        if "id" in map(column, inputs) and not self.makes_ids:
            rest.remove("id")
        names = [*_FIRST_IN_WORKBOOK, *fields, *self.judge_columns, *rest]
        # A field that is called `review` keeps its heading, so it is named before that column.
        by_priority = [*(name for name in names if name != REVIEW), REVIEW, *previous]
        wanted = [name.removeprefix(".") for name in by_priority]
        headings = dict(zip(by_priority, _make_distinct(wanted, inputs, "result_"), strict=True))
        return _Headings(inputs, {name: headings[name] for name in (*names, *previous)})

    def _text_file_headings(
        self, inputs: list[str], fields: list[str], previous: list[str]
    ) -> _Headings:
        """Leave the results' headings as they are, and prefix an input column that clashes."""
        names = (*COLUMNS, *fields, *self.judge_columns)
        results = {name: name.removeprefix(".") for name in names}
        wanted = [heading or f"column_{number}" for number, heading in enumerate(inputs, 1)]
        inputs = _make_distinct(wanted, results.values(), "input_")
        last = [REVIEW, *previous]
        last_headings = _make_distinct(last, [*results.values(), *inputs], "result_")
        return _Headings(inputs, results | dict(zip(last, last_headings, strict=True)))


def _make_distinct(wanted: Iterable[str], existing: Iterable[str], prefix: str) -> list[str]:
    """Prefix each wanted heading until it differs from the existing ones and those before it."""
    taken = set(map(column, existing))
    headings = []
    for heading in wanted:
        while column(heading) in taken:
            heading = prefix + heading
        headings.append(heading)
        taken.add(column(heading))
    return headings


def highlight_disputed(columns: OutputColumns, stored: StoredRow, cells: Json) -> Json:
    """Return a row's cells, with a highlight on each that a vote did not agree on.

    If a row of a vote is unapproved for another reason, such as a failed check, its text is marked.
    """
    from ..tables.sheet import Highlighted

    keys = columns.result_keys
    paths = (stored.record.get(DOUBT) or "").splitlines()
    disputed = {keys.get(f".{path}", keys["text"]) for path in paths}
    if not paths and DOUBT in stored.record and stored.record["status"] == "partial":
        disputed = {keys["text"]}
    return cells | {key: Highlighted(cells[key]) for key in disputed}
