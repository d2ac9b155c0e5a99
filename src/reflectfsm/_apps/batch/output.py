"""Writes a batch's output as JSON Lines, CSV or a workbook. It is a view of the progress file."""

import csv
import filecmp
import glob
import hashlib
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from ..._support.files import atomic_write, has_content
from ..._support.types import Json
from ..tables.formats import for_text_file
from ..tables.headers import WORKBOOK_SUFFIXES
from .columns import OutputColumns, highlight_disputed
from .schema import StoredRow

if TYPE_CHECKING:
    from .workbook import UserWorkbook

# A spreadsheet may run a cell that starts with a control character, or with = + - @ in their ASCII
# or full-width forms.
_FORMULA_START = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")

# JSON allows these characters unescaped, but some programs take them for the end of a line.
_UNICODE_LINE_BREAK = re.compile("[\x85\u2028\u2029]")

_BYTE_ORDER_MARK = "\ufeff"


@dataclass
class SavedForm:
    """How a person last saved the output. The field names are stored in the progress file."""

    order: list[str] = field(default_factory=list)
    """The keys of its columns."""
    added: dict[str, str] = field(default_factory=dict)
    """The headings of the columns that people have added, by key."""
    delimiter: str = ","
    above: list[list[str]] = field(default_factory=list)
    """The lines above the header."""


class Output:
    """The output file of a batch.

    Args:
        path: The file, whose suffix chooses the format.
        columns: Its columns.
    """

    def __init__(self, path: Path, columns: OutputColumns) -> None:
        self.path = path
        self.columns = columns
        self._suffix = path.suffix.lower()
        if self._suffix not in (".csv", ".jsonl", *WORKBOOK_SUFFIXES):
            raise ValueError(f"{path} is no kind of output. End its name in .xlsx, .csv or .jsonl.")
        self.form = SavedForm()
        self.workbook: UserWorkbook | None = None
        """The workbook to write into. Without one, the file is written from scratch."""
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        """The digest of the file as this process last read or wrote it."""
        return self._hash.hexdigest()

    @property
    def has_new_input_cells(self) -> bool:
        """Whether the input has changed cells that the saved workbook does not have yet."""
        return bool(self.workbook and self.workbook.edits and self.workbook.edits.cells)

    def update_digest(self) -> None:
        """Set `digest` from the file as it is now."""
        self._hash = self._hash_file()

    def is_changed(self) -> bool:
        """Return whether another program has changed the file since `digest` was set."""
        return has_content(self.path) and self._hash_file().hexdigest() != self.digest

    def _hash_file(self) -> "hashlib._Hash":
        if not self.path.is_file():
            return hashlib.sha256()
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256")

    def next_copy(self) -> Path:
        """Return an unused name for a copy of the file as a person has saved it."""
        paths = (self.path.with_stem(f"{self.path.stem}-saved-{number}") for number in count(1))
        return next(path for path in paths if not path.exists())

    def has_copy(self) -> bool:
        """Return whether one of the saved copies is identical to the file."""
        copies = self.path.parent.glob(f"{glob.escape(self.path.stem)}-saved-*")
        return any(filecmp.cmp(copy, self.path, shallow=False) for copy in copies)

    @contextmanager
    def refusing_if_open(self) -> Iterator[None]:
        """Raise a `ValueError` if a spreadsheet program has the file open.

        Such a program keeps a lock file beside it. On Windows, using the file in the block fails.
        """
        cause = f"{self.path} is open in Excel or another program"
        advice = "Save and close it, and run the same command again. The answers so far are kept."
        for name in (f"~${self.path.name}", f".~lock.{self.path.name}#"):
            lock = self.path.with_name(name)
            if lock.exists():
                raise ValueError(f"{cause}. {advice} If it is not open, delete {lock}.")
        try:
            yield
        except PermissionError:
            raise ValueError(f"{cause}, or may not be written. {advice}") from None

    def require_room(self, row_count: int) -> None:
        """Raise a `ValueError` if the output is a workbook and cannot hold this many rows."""
        if self.columns.is_workbook:
            from ..tables.sheet import require_room

            require_room(row_count, len(self._headings()))

    def rewrite(self, rows: Iterable[StoredRow]) -> None:
        """Replace the file atomically with one that shows these rows."""
        headings = self._headings()
        with_results = (stored for stored in rows if stored.record)
        with self.refusing_if_open(), atomic_write(self.path) as file:
            if self.workbook:
                self.workbook.write(file.buffer, self.columns, rows, self.form.added)
            elif self.columns.is_workbook:
                from ..tables.sheet import write_sheet

                lines = (self._sheet_line(headings, stored) for stored in with_results)
                write_sheet(file.buffer, list(headings.values()), lines)
            else:
                file.write(self._header(headings))
                file.writelines(self._text_line(headings, stored) for stored in with_results)
        self.update_digest()

    @contextmanager
    def appending(self) -> Iterator[Callable[[StoredRow], None]]:
        """Provide a function that appends a row. A workbook can only be written whole."""
        if self.columns.is_workbook:
            yield lambda stored: None
            return
        headings = self._headings()
        with self.path.open("ab", buffering=0) as file:

            def append(stored: StoredRow) -> None:
                data = self._text_line(headings, stored).encode()
                while data:  # A full disk accepts only a part, and the digest must match that part.
                    size = file.write(data)
                    self._hash.update(data[:size])
                    data = data[size:]

            yield append

    def _headings(self) -> dict[str, str]:
        """Return every heading by key, in the order in which a person has saved them."""
        headings = self.form.added | self.columns.headings()
        return {key: headings[key] for key in (*self.form.order, *headings) if key in headings}

    def _cells(self, stored: StoredRow, convert: Callable[[Any], Any]) -> Json:
        """Return a row's cells by key. A person's cell stays until the input changes that cell."""
        inputs = self.columns.input_cells(stored.row)
        cells = inputs | self.columns.result_cells(stored)
        cells = {key: convert(value) for key, value in cells.items()}
        for key, (written, edited) in stored.human_cells.items():
            if inputs.get(key) == written:
                cells[key] = edited
        return cells

    def _sheet_line(self, headings: dict[str, str], stored: StoredRow) -> list[Any]:
        cells = highlight_disputed(self.columns, stored, self._cells(stored, lambda value: value))
        return [cells.get(key) for key in headings]

    def _header(self, headings: dict[str, str]) -> str:
        if self._suffix != ".csv":
            return ""
        lines = [*self.form.above, map(_escape_formula, headings.values())]
        # Without the byte order mark, Excel misreads every accent.
        return _BYTE_ORDER_MARK + "".join(self._csv_line(line, csv.QUOTE_MINIMAL) for line in lines)

    def _text_line(self, headings: dict[str, str], stored: StoredRow) -> str:
        if self._suffix == ".csv":
            cells = self._cells(stored, lambda value: _escape_formula(for_text_file(value)))
            # Text is quoted, so that splitting it at semicolons finds no formula in it.
            line = self._csv_line(map(cells.get, headings), csv.QUOTE_NONNUMERIC)
        else:
            cells = self._cells(stored, for_text_file)
            named = {heading: cells[key] for key, heading in headings.items() if key in cells}
            line = json.dumps(named, ensure_ascii=False)
            line = _UNICODE_LINE_BREAK.sub(lambda match: json.dumps(match[0])[1:-1], line) + "\n"
        return line.encode(errors="backslashreplace").decode()

    def _csv_line(self, values: Iterable[object], quoting: Literal[0, 2]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self.form.delimiter, quoting=quoting).writerow(values)
        return line.getvalue()


def _escape_formula(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA_START.match(value) else value
