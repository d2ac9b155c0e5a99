"""A batch's output, as JSON Lines, CSV or xlsx. It is a view of the ledger."""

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
from .columns import OutputColumns
from .progress import StoredRow
from .records import DOUBT

if TYPE_CHECKING:
    from .workbook import TheirWorkbook

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SEPARATORS = re.compile("[\x85\u2028\u2029]")


@dataclass
class Form:
    """How people have last saved the file."""

    order: list[str] = field(default_factory=list)
    """The keys of its columns."""
    added: dict[str, str] = field(default_factory=dict)
    """Their own columns, from key to heading."""
    delimiter: str = ","
    above: list[list[str]] = field(default_factory=list)
    """The lines above the header."""


class Output:
    def __init__(self, path: Path, layout: OutputColumns) -> None:
        self.path, self.layout, self._kind = path, layout, path.suffix.lower()
        if self._kind not in (".csv", ".jsonl", *WORKBOOK_SUFFIXES):
            raise ValueError(f"{path} is no kind of output. End its name in .xlsx, .csv or .jsonl.")
        self.form = Form()
        self.workbook: TheirWorkbook | None = None
        """The one to write into. Without it, the file is made anew."""
        self._written = hashlib.sha256()

    @property
    def digest(self) -> str:
        """Of the file as it was last read or written here."""
        return self._written.hexdigest()

    @property
    def has_new_rows(self) -> bool:
        """The input has changed cells that a saved workbook does not have yet."""
        return bool(self.workbook and self.workbook.edits and self.workbook.edits.cells)

    def next_copy(self) -> Path:
        """A free name for a copy of the file as a person has saved it."""
        names = (self.path.with_stem(f"{self.path.stem}-saved-{n}") for n in count(1))
        return next(name for name in names if not name.exists())

    def existing_copy(self) -> Path | None:
        copies = self.path.parent.glob(f"{glob.escape(self.path.stem)}-saved-*")
        return next((copy for copy in copies if filecmp.cmp(copy, self.path, shallow=False)), None)

    def read(self) -> None:
        self._written = self._on_disk()

    def is_changed(self) -> bool:
        """By another program, since it was last read or written here."""
        return has_content(self.path) and self._on_disk().hexdigest() != self.digest

    def _on_disk(self) -> "hashlib._Hash":
        with self.path.open("rb") if self.path.is_file() else io.BytesIO() as file:
            return hashlib.file_digest(file, "sha256")

    @contextmanager
    def unless_open(self) -> Iterator[None]:
        """A spreadsheet that has it open keeps a file beside it, or on Windows a lock."""
        said = f"{self.path} is open in Excel or another program"
        advice = "Save and close it, and run the same command again. The answers so far are kept."
        for lock in map(self.path.with_name, (f"~${self.path.name}", f".~lock.{self.path.name}#")):
            if lock.exists():
                raise ValueError(f"{said}. {advice} If it is not open, delete {lock}.")
        try:
            yield
        except PermissionError:
            raise ValueError(f"{said}, or may not be written. {advice}") from None

    def require_room(self, rows: int) -> None:
        if self.layout.is_workbook:
            from ..tables.sheet import require_room

            require_room(rows, len(self._headings()))

    def rewrite(self, entries: Iterable[StoredRow]) -> None:
        """Replace the file in one move."""
        headings, answered = self._headings(), (entry for entry in entries if entry.record)
        with self.unless_open(), atomic_write(self.path) as file:
            if self.workbook:
                self.workbook.write(file.buffer, self.layout, entries, self.form.added)
            elif self.layout.is_workbook:
                from ..tables.sheet import write_sheet

                rows = (marked(self.layout, entry, self._cells(entry)) for entry in answered)
                listed = (list(map(cells.get, headings)) for cells in rows)
                write_sheet(file.buffer, list(headings.values()), listed)
            else:
                file.write(self._header(headings))
                file.writelines(self._line(headings, entry) for entry in answered)
        self.read()

    @contextmanager
    def appending(self) -> Iterator[Callable[[StoredRow], None]]:
        if self.layout.is_workbook:  # which can only be written whole
            yield lambda entry: None
            return
        headings = self._headings()
        with self.path.open("ab", buffering=0) as file:

            def append(entry: StoredRow) -> None:
                data = self._line(headings, entry).encode()
                while data:  # a full disk takes a part, and the digest must know which
                    taken = file.write(data)
                    self._written.update(data[:taken])
                    data = data[taken:]

            yield append

    def _headings(self) -> dict[str, str]:
        headings = self.form.added | self.layout.headings()
        return {key: headings[key] for key in (*self.form.order, *headings) if key in headings}

    def _cells(self, entry: StoredRow, shown: Callable[[Any], Any] = lambda value: value) -> Json:
        """What a person has put in a cell of the input's stays until the input has it too."""
        given = self.layout.input_cells(entry.row)
        theirs = {key: now for key, (was, now) in entry.theirs.items() if given.get(key) == was}
        ours = self.layout.our_cells(entry)
        return {key: shown(value) for key, value in (given | ours).items()} | theirs

    def _header(self, headings: dict[str, str]) -> str:
        """Without the mark, Excel misreads every accent."""
        lines = [*self.form.above, map(_inert, headings.values())] if self._kind == ".csv" else []
        return "\ufeff" * bool(lines) + "".join(
            self._csv(line, csv.QUOTE_MINIMAL) for line in lines
        )

    def _line(self, headings: dict[str, str], entry: StoredRow) -> str:
        if self._kind == ".csv":
            # Quoted, so that a spreadsheet that splits at semicolons finds no formula within.
            cells = self._cells(entry, lambda value: _inert(for_text_file(value)))
            line = self._csv(map(cells.get, headings), csv.QUOTE_NONNUMERIC)
        else:
            cells = self._cells(entry, for_text_file)
            named = {heading: cells[key] for key, heading in headings.items() if key in cells}
            line = json.dumps(named, ensure_ascii=False)
            line = _SEPARATORS.sub(lambda found: json.dumps(found[0])[1:-1], line) + "\n"
        return line.encode(errors="backslashreplace").decode()

    def _csv(self, values: Iterable[object], quoting: Literal[0, 2]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self.form.delimiter, quoting=quoting).writerow(values)
        return line.getvalue()


def marked(layout: OutputColumns, entry: StoredRow, cells: Json) -> Json:
    """With those that were not agreed marked."""
    from ..tables.sheet import Highlighted

    paths = (entry.record.get(DOUBT) or "").splitlines()
    doubted = {layout.keys.get(f".{path}", layout.keys["text"]) for path in paths}
    return cells | {key: Highlighted(cells[key]) for key in doubted}


def _inert(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value
