"""A batch's output, as JSON Lines or CSV. It is a view of the ledger, and can be made again."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from .._core.values import Json, Usage
from .._support.files import replacing, text_file
from .._trace.result import Result
from .rows import Row

_COLUMNS = ("id", "text", "status", "stop_reason", "iterations", *vars(Usage()), "error", "run_id")
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def record_of(row: Row, result: Result[Any]) -> Json:
    values = row.id, result.text, result.status, result.stop_reason, result.iterations
    ending = result.error and str(result.error), result.run_id
    return dict(zip(_COLUMNS, (*values, *vars(result.usage).values(), *ending), strict=True))


def record_of_bad_row(row: Row) -> Json:
    values = row.id, "", "failed", "error", 0, *vars(Usage()).values(), row.problem, None
    return dict(zip(_COLUMNS, values, strict=True))


class Output:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".csv", ".jsonl"):
            raise ValueError(f"{path} is no kind of output. End its name in .jsonl or .csv.")
        self.path, self._is_csv = path, path.suffix.lower() == ".csv"

    def rewrite(self, records: Iterable[Json]) -> None:
        """Replace the file in one move."""
        with replacing(self.path) as file:
            if self._is_csv:  # without the mark, Excel misreads every accent
                file.write("\ufeff" + ",".join(_COLUMNS) + "\r\n")
            for record in records:
                self._write(file, record)

    @contextmanager
    def appending(self) -> Iterator[Callable[[Json], None]]:
        with text_file(self.path, "a") as file:

            def append(record: Json) -> None:
                self._write(file, record)
                file.flush()

            yield append

    def _write(self, file: TextIO, record: Json) -> None:
        if self._is_csv:
            # Quoted, so that a spreadsheet that splits at semicolons finds no formula within.
            csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerow(map(_inert, record.values()))
        else:
            line = json.dumps(record, ensure_ascii=False)
            file.write(re.sub("[\x85\u2028\u2029]", lambda m: json.dumps(m[0])[1:-1], line) + "\n")


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
