"""Reads the lines of an output that a person may have saved, and compares their cells."""

from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ..._kit import as_text, column
from ..._support.encoding import encoding_of
from ..._support.types import Json
from ..tables import readers, workbook
from ..tables.formats import for_text_file
from ..tables.headers import FileTable, find_table
from ..tables.sameness import (
    CONTINUED_COLUMN,
    is_same_but_for_lost_letters,
    is_same_text,
    is_same_value,
    looks_garbled,
    normalize_cell_text,
)
from .columns import OutputColumns, column_keys
from .decisions import AmbiguousEdit
from .output import SavedForm

_RESTORE_ADVICE = (
    "Restore the result columns, or move the file away: the answers are safe in the progress file."
)
_INPUT_ID_KEY = "id 0"
"""A workbook has no result column `id` if its input has a column of that name."""


class OutputLine(NamedTuple):
    """One line of the output. Its cells are listed by their columns' keys."""

    number: int
    texts: dict[str, str]
    values: Json
    """Each cell as it would be written again. A formatted value is `[value, format]`."""
    problem: str = ""
    formulas: frozenset[str] = frozenset()
    """The keys of the cells that hold a formula."""


class OutputReader:
    """Reads one output. `form` and `table` describe the file as far as it has been read.

    Args:
        path: The output.
        columns: The columns that it was written with.
        sheet: The name of the sheet that was written, if the output is a workbook.
    """

    def __init__(self, path: Path, columns: OutputColumns, sheet: str | None) -> None:
        self._path = path
        self._columns = columns
        self._sheet = sheet
        self.form = SavedForm()
        self.table: FileTable | None = None

    @property
    def has_decimal_comma(self) -> bool:
        """Whether numbers may have a decimal comma, as in a CSV that is saved with semicolons."""
        return self.form.delimiter != ","

    def lines(self, *, was_closed: bool) -> Iterator[OutputLine]:
        """Yield the lines. Unless the batch `was_closed`, a cut-off last line is left out."""
        lines = self._json_lines() if self._path.suffix.lower() == ".jsonl" else self._table_lines()
        if was_closed or self._columns.is_workbook:
            return lines
        return self._without_cut_off_end(lines)

    def text(self, line: OutputLine, name: str) -> str:
        """Return the text that the line has in the result column of this name."""
        key = self._columns.result_keys.get(name, _INPUT_ID_KEY)
        return normalize_cell_text(line.texts.get(key, ""))

    def is_unchanged(self, line: OutputLine, key: str, written: Any) -> bool:
        """Return whether a cell still has the value `written`, however a spreadsheet spells it.

        A spreadsheet respells text only in a CSV, so elsewhere every change of a text counts.
        """
        value = line.values[key]
        text = line.texts[key]
        if value == written:
            return True
        if isinstance(value, list) and isinstance(written, list):
            return is_same_value(f"{value[0]:.15g}", f"{written[0]:.15g}", decimal_comma=False)
        is_csv = self._path.suffix.lower() == ".csv"
        if not is_csv and isinstance(written, str):
            return is_same_text(as_text(for_text_file(value)), written)
        written = for_text_file(written)
        if not is_csv and isinstance(value, str) and isinstance(written, str):
            return is_same_text(text, written)
        # In a Unicode file, a letter that has lost its accent is a person's edit.
        has_lost_letters = is_csv and is_same_but_for_lost_letters(text, written)
        if has_lost_letters and ("?" in text or not self._is_unicode):
            return True
        if is_csv and looks_garbled(text, written) and not self._is_unicode:
            raise AmbiguousEdit('its letters may be misread. Save the file as "CSV UTF-8".')
        return is_same_value(text, written, decimal_comma=self.has_decimal_comma)

    @cached_property
    def _is_unicode(self) -> bool:
        with self._path.open("rb") as file:
            if all(map(bytes.isascii, file)):
                return False
            file.seek(0)
            return encoding_of(file, self._path).startswith("utf")

    def _without_cut_off_end(self, lines: Iterator[OutputLine]) -> Iterator[OutputLine]:
        """Leave out the part of a last row that a killed process may have written."""
        tail: list[OutputLine] = []
        for line in lines:
            if not line.problem and self.text(line, "run_id"):
                yield from tail
                tail = []
            tail.append(line)
        with self._path.open("rb") as file:
            file.seek(-1, 2)
            ends_mid_line = file.read() not in b"\r\n\0}"
        readable = list(takewhile(lambda line: not line.problem, tail))
        if ends_mid_line and readable == tail:
            readable = readable[:-1]
        yield from readable

    def _json_lines(self) -> Iterator[OutputLine]:
        for line in readers.json_lines(self._path, None):
            keys = self._register_columns(list(line.cells))
            values = dict(zip(keys, line.cells.values(), strict=True))
            texts = {key: as_text(value) for key, value in values.items()}
            yield OutputLine(line.number, texts, values, line.problem)

    def _table_lines(self) -> Iterator[OutputLine]:
        table = self.table = self._find_table()
        headings = [cell.plain for cell in table.header.cells]
        keys = self._register_columns(headings)
        self._require_result_columns(keys)
        if not self._columns.is_workbook:
            above = takewhile(lambda line: line.number < table.header.number, table.read())
            self.form.above = [[cell.plain for cell in line.cells] for line in above]
            self.form.delimiter = table.form
        for line in table.lines():
            if len(line.cells) > len(keys):
                headings += [""] * (len(line.cells) - len(keys))
                keys = self._register_columns(headings)
            cells = dict(zip(keys, line.cells, strict=False))
            results = (cells[key] for key in self._columns.result_keys.values() if key in cells)
            problem = line.problem or next((cell.problem for cell in results if cell.problem), "")
            if problem or any(cell.plain.strip() for cell in line.cells):
                texts = {key: cell.plain for key, cell in cells.items()}
                values = {
                    key: list(cell.typed) if cell.typed else cell.plain
                    for key, cell in cells.items()
                }
                formulas = frozenset(key for key, cell in cells.items() if cell.is_formula)
                yield OutputLine(line.number, texts, values, problem, formulas)

    def _find_table(self) -> FileTable:
        needed = {column(self._columns.result_headings[name]) for name in ("text", "status")}
        has_sheet = self._sheet and self._sheet in workbook.sheets(self._path, None)
        try:
            return find_table(self._path, needed, self._sheet if has_sheet else None)
        except ValueError as error:
            raise ValueError(f"{error} {_RESTORE_ADVICE}") from None

    def _require_result_columns(self, keys: list[str]) -> None:
        result_keys = self._columns.result_keys
        for name, key in result_keys.items():
            key_of_duplicate = f"{key[:-1]}1"
            if key_of_duplicate in keys:
                heading = self._columns.result_headings[name]
                raise ValueError(f"{self._path} has two columns {heading}. Rename one.")
        if result_keys.get("id", _INPUT_ID_KEY) not in keys and result_keys["run_id"] not in keys:
            raise ValueError(f"{self._path} has lost the columns id and run_id. {_RESTORE_ADVICE}")

    def _register_columns(self, headings: list[str]) -> list[str]:
        """Add any new columns to `form`, and return the keys of all these headings."""
        keys = column_keys(headings)
        for key, heading in zip(keys, headings, strict=True):
            if key in self.form.order:
                continue
            self.form.order.append(key)
            if key not in self._columns.headings() and not heading.endswith(CONTINUED_COLUMN):
                self.form.added[key] = heading
        return keys
