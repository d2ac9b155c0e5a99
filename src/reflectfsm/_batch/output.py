"""A batch's output, as JSON Lines, CSV or xlsx. It is a view of the ledger, and is made anew."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from .._core.values import Json, Usage
from .._support.files import replacing, text_file
from .._trace.result import Result
from .._user.cells import column
from .formats import as_written
from .rows import Row

_USAGE = tuple(vars(Usage()))
COLUMNS = (
    "id",
    "text",
    "status",
    "stop_reason",
    "iterations",
    *_USAGE,
    "error",
    "run_id",
    "feedback",
)
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")

_Place = tuple[str, int]
"""A heading of the input, and how many before it are the same."""


def record_of(row: Row, result: Result[Any]) -> Json:
    values = row.id, result.text, result.status, result.stop_reason, result.iterations
    ending = result.error and str(result.error), result.run_id, result.feedback
    record = dict(zip(COLUMNS, (*values, *vars(result.usage).values(), *ending), strict=True))
    typed = result.output and result.output.model_dump(mode="json", by_alias=True)
    return record | {"fields": typed} if typed else record


def record_of_bad_row(row: Row) -> Json:
    values = row.id, "", "failed", "error", 0, *vars(Usage()).values(), row.problem, None, ""
    return dict(zip(COLUMNS, values, strict=True))


class Output:
    def __init__(self, path: Path, fields: Sequence[str], keeps_columns: bool) -> None:
        self.path, self._kind, self._fields = path, path.suffix.lower(), fields
        if self._kind not in (".csv", ".jsonl", ".xlsx"):
            raise ValueError(f"{path} is no kind of output. End its name in .xlsx, .csv or .jsonl.")
        for name in (name for name in fields if column(name) in COLUMNS):
            raise ValueError(
                f"The output has a column {name} already. Name that --field otherwise."
            )
        self.is_workbook = self._kind == ".xlsx"
        self._keeps = keeps_columns or self.is_workbook
        self._places: dict[_Place, None] = {}
        self._headings: list[str] = []

    def noting(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows, once their headings are noted. JSON Lines may bring a new one in any row."""
        for row in rows:
            if self._keeps and (headings := [name for name, _ in row.cells]) != self._headings:
                self._headings = headings
                self._places |= dict.fromkeys(_placed(row))
            yield row

    def rewrite(self, records: Iterable[tuple[Row, Json]]) -> None:
        """Replace the file in one move."""
        with replacing(self.path) as file:
            if self.is_workbook:
                from .sheet import write_sheet

                write_sheet(file.buffer, *self._as_sheet(records))
                return
            names = self._names()
            if self._kind == ".csv":  # without the mark, Excel misreads every accent
                file.write("\ufeff")
                csv.writer(file).writerow(map(_inert, names))
            for row, record in records:
                self._write(file, names, row, record)

    @contextmanager
    def appending(self) -> Iterator[Callable[[Row, Json], None]]:
        if self.is_workbook:  # which can only be written whole
            yield lambda row, record: None
            return
        names = self._names()
        with text_file(self.path, "a") as file:

            def append(row: Row, record: Json) -> None:
                self._write(file, names, row, record)
                file.flush()

            yield append

    def _names(self) -> list[str]:
        theirs = (name or f"column_{at}" for at, (name, _) in enumerate(self._places, 1))
        return _distinct([*COLUMNS, *self._fields], theirs, "input_")

    def _write(self, file: TextIO, names: list[str], row: Row, record: Json) -> None:
        cells = map(as_written, self._cells(row))
        values = *(record.get(name, "") for name in COLUMNS), *self._typed(record), *cells
        if self._kind == ".csv":
            # Quoted, so that a spreadsheet that splits at semicolons finds no formula within.
            csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, values))
        else:
            line = json.dumps(dict(zip(names, values, strict=True)), ensure_ascii=False)
            file.write(re.sub("[\x85\u2028\u2029]", lambda m: json.dumps(m[0])[1:-1], line) + "\n")

    def _as_sheet(
        self, records: Iterable[tuple[Row, Json]]
    ) -> tuple[list[str], Iterator[list[Any]]]:
        theirs, first = [name for name, _ in self._places], ("text", "status", "feedback")
        has_id = "id" in map(column, theirs)
        rest = [name for name in COLUMNS[has_id:] if name not in first]
        rows = (
            [
                *self._cells(row),
                *map(record.get, first),
                *self._typed(record),
                *map(record.get, rest),
            ]
            for row, record in records
        )
        return _distinct(theirs, [*first, *self._fields, *rest], "result_"), rows

    def _cells(self, row: Row) -> Iterator[Any]:
        return map(_placed(row).get, self._places) if self._places else iter(())

    def _typed(self, record: Json) -> Iterator[Any]:
        return map(record.get("fields", {}).get, self._fields)


def _placed(row: Row) -> dict[_Place, Any]:
    seen: Counter[str] = Counter()
    placed = {}
    for name, value in row.cells:
        placed[name, seen[name]] = value
        seen[name] += 1
    return placed


def _distinct(fixed: list[str], others: Iterable[str], prefix: str) -> list[str]:
    names, taken = list(fixed), set(map(column, fixed))
    for name in others:
        while column(name) in taken:
            name = prefix + name
        names.append(name)
        taken.add(column(name))
    return names


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
