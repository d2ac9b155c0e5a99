"""A batch's output, as JSON Lines, CSV or xlsx. It is a view of the ledger, and is made anew."""

import csv
import hashlib
import io
import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from .._core import voting
from .._core.values import Json, Usage
from .._support.files import has_content, replacing
from .._tables.formats import as_written
from .._tables.rows import Row
from .._trace.result import Result
from .._user.cells import column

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
DOUBTS, VOTES, DOUBT = "doubtful_claims", "votes", "doubt"
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")

Entry = tuple[Row, Json]
_Place = tuple[str, int]
"""A heading of the input, and how many before it are the same."""


def record_of(row: Row, result: Result[Any]) -> Json:
    values = row.id, result.text, result.status, result.stop_reason, result.iterations
    ending = result.error and str(result.error), result.run_id, result.feedback
    record = dict(zip(COLUMNS, (*values, *vars(result.usage).values(), *ending), strict=True))
    if result.trace.spec.checks_claims:
        record[DOUBTS] = _doubts(result)
    if result.trace.spec.agreement:
        record |= {VOTES: voting.in_words(result.votes), DOUBT: "\n".join(_in_doubt(result))}
    typed = result.output and result.output.model_dump(mode="json", by_alias=True)
    return record | {"fields": typed} if typed else record


def _doubts(result: Result[Any]) -> str:
    """The kept draft's unsupported claims, and those that were removed from it."""
    kept = result.trace.outcome.kept if result.trace.outcome else None
    if kept is None:
        return ""
    draft = result.drafts[kept]
    held = (f"{link.path}: {link.claim}" if link.path else link.claim for link in draft.doubts)
    return "\n".join([*held, *(f"Removed: {claim}" for claim in draft.removed)])


def _in_doubt(result: Result[Any]) -> list[str]:
    """The paths that were not agreed. Where the whole answer was not, that is its column."""
    paths = [finding.path for finding in result.findings if finding.name == "agreement"]
    return [path or "text" for path in paths or [""] * (result.status == "partial")]


def record_of_bad_row(row: Row) -> Json:
    values = row.id, "", "failed", "error", 0, *vars(Usage()).values(), row.problem, None, ""
    return dict(zip(COLUMNS, values, strict=True))


class Output:
    def __init__(
        self, path: Path, fields: Sequence[str], own: Sequence[str], keeps_columns: bool
    ) -> None:
        """Beyond the usual columns it has the `fields` of typed output, and the judges' `own`."""
        self.path, self._kind, self._fields, self._own = path, path.suffix.lower(), fields, own
        if self._kind not in (".csv", ".jsonl", ".xlsx"):
            raise ValueError(f"{path} is no kind of output. End its name in .xlsx, .csv or .jsonl.")
        for name in (name for name in fields if column(name) in (*COLUMNS, *own)):
            raise ValueError(
                f"The output has a column {name} already. Name that --field otherwise."
            )
        self.is_workbook = self._kind == ".xlsx"
        self._keeps = keeps_columns or self.is_workbook
        self._places: dict[_Place, None] = {}
        self._headings: list[str] = []
        self._written = hashlib.sha256()

    def noting(self, rows: Iterable[Row]) -> Iterator[Row]:
        """The rows, once their headings are noted. JSON Lines may bring a new one in any row."""
        for row in rows:
            if self._keeps and (headings := [name for name, _ in row.cells]) != self._headings:
                self._headings = headings
                self._places |= dict.fromkeys(_placed(row))
            yield row

    def require_room(self, rows: int) -> None:
        if self.is_workbook:
            from .._tables.sheet import require_room

            require_room(rows, len(self._as_sheet(())[0]))

    @property
    def digest(self) -> str:
        """Of the file as it was last read or written here."""
        return self._written.hexdigest()

    def read(self) -> None:
        self._written = self._on_disk()

    def is_changed(self) -> bool:
        """By another program, since it was last read or written here."""
        return has_content(self.path) and self._on_disk().hexdigest() != self.digest

    def _on_disk(self) -> "hashlib._Hash":
        with self.path.open("rb") if self.path.is_file() else io.BytesIO() as file:
            return hashlib.file_digest(file, "sha256")

    def holds_only(self, rows: Iterable[Row], records: Callable[[], Iterable[Entry]]) -> bool:
        """Whether all that is in the file was written from these, whichever columns were kept."""
        if self.is_workbook:
            from .._tables.sheet import is_as_written

            return is_as_written(self.path)
        widest = Output(self.path, self._fields, self._own, keeps_columns=True)
        deque(widest.noting(rows), maxlen=0)
        names = widest._names()

        def ours() -> Iterator[str]:
            yield widest._header(names)
            yield from (widest._line(names, *entry) for entry in records())

        def is_torn(line: str) -> bool:
            return not line.endswith("\n") and any(whole.startswith(line) for whole in ours())

        with self.path.open(encoding="utf-8", errors="replace", newline="") as file:
            try:
                found = self._parsed(line for line in file if not is_torn(line))
                first = next(found, {})
                expected = ({name: row.get(name) for name in first} for row in self._parsed(ours()))
                known = {hash(repr(row)) for row in expected}
                is_known = (hash(repr(row)) in known for row in chain([first], found) if row)
                return first.keys() <= {*names, *map(_inert, names)} and all(is_known)
            except (ValueError, AttributeError, TypeError, csv.Error):
                return False

    def _parsed(self, lines: Iterable[str]) -> Iterator[Json]:
        if self._kind == ".csv":
            return csv.DictReader(line.removeprefix("\ufeff") for line in lines)
        return (json.loads(line) for line in lines if line.strip())

    def rewrite(self, records: Iterable[Entry]) -> None:
        """Replace the file in one move."""
        with replacing(self.path) as file:
            if self.is_workbook:
                from .._tables.sheet import write_sheet

                write_sheet(file.buffer, *self._as_sheet(records))
            else:
                file.write(self._header(names := self._names()))
                file.writelines(self._line(names, row, record) for row, record in records)
        self.read()

    @contextmanager
    def appending(self) -> Iterator[Callable[[Row, Json], None]]:
        if self.is_workbook:  # which can only be written whole
            yield lambda row, record: None
            return
        names = self._names()
        with self.path.open("ab", buffering=0) as file:

            def append(row: Row, record: Json) -> None:
                data = self._line(names, row, record).encode()
                while data:  # a full disk takes a part, and the digest must know which
                    taken = file.write(data)
                    self._written.update(data[:taken])
                    data = data[taken:]

            yield append

    def _names(self) -> list[str]:
        theirs = (name or f"column_{at}" for at, (name, _) in enumerate(self._places, 1))
        return _distinct([*COLUMNS, *self._fields, *self._own], theirs, "input_")

    def _header(self, names: list[str]) -> str:
        """Without the mark, Excel misreads every accent."""
        return "\ufeff" + _csv_line(names, csv.QUOTE_MINIMAL) if self._kind == ".csv" else ""

    def _line(self, names: list[str], row: Row, record: Json) -> str:
        cells = map(as_written, self._cells(row))
        values = *(record.get(name, "") for name in COLUMNS), *self._typed(record), *cells
        if self._kind == ".csv":
            # Quoted, so that a spreadsheet that splits at semicolons finds no formula within.
            line = _csv_line(values, csv.QUOTE_NONNUMERIC)
        else:
            line = json.dumps(dict(zip(names, values, strict=True)), ensure_ascii=False)
            line = re.sub("[\x85\u2028\u2029]", lambda m: json.dumps(m[0])[1:-1], line) + "\n"
        return line.encode(errors="backslashreplace").decode()

    def _as_sheet(self, records: Iterable[Entry]) -> tuple[list[str], Iterator[list[Any]]]:
        theirs, first = [name for name, _ in self._places], ("text", "status", "feedback")
        has_id = "id" in map(column, theirs)
        rest = [name for name in COLUMNS[has_id:] if name not in first]
        ours = [*first, *self._fields, *self._own, *rest]

        def cells(row: Row, record: Json) -> list[Any]:
            from .._tables.sheet import Marked

            values = *map(record.get, first), *self._typed(record), *map(record.get, rest)
            paths = record.get(DOUBT, "").splitlines()
            doubted = {path if path in self._fields else "text" for path in paths}
            marked = (Marked(v) if n in doubted else v for n, v in zip(ours, values, strict=True))
            return [*self._cells(row), *marked]

        return _distinct(theirs, ours, "result_"), (cells(*entry) for entry in records)

    def _cells(self, row: Row) -> Iterator[Any]:
        return map(_placed(row).get, self._places) if self._places else iter(())

    def _typed(self, record: Json) -> Iterator[Any]:
        return chain(map(record.get("fields", {}).get, self._fields), map(record.get, self._own))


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


def _csv_line(values: Iterable[object], quoting: Literal[0, 2]) -> str:
    csv.writer(line := io.StringIO(), quoting=quoting).writerow(map(_inert, values))
    return line.getvalue()


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
