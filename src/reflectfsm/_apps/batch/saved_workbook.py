"""Decides how a workbook that a person has saved follows the input.

Cells are changed in place, and rows are added at the end, only where that is sure to give the
input's values. Otherwise the output is made anew from the input, so that its totals, lookups and
merged cells are the input's own. If that would leave out something that a person has written, the
command stops.

The output is made anew if a formula in the input reads other rows, if a changed row has no id, if a
changed cell is merged or has another formula than the input's, or if new rows have no empty space.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ..._support.types import Json
from ..tables.contents import contents_of
from ..tables.formulas import formulas_in
from ..tables.sheet import LONG_TEXTS
from .columns import OutputColumns
from .human_text import has_real_id
from .output_reader import OutputLine
from .progress import ProgressFile
from .reading_back import ReadBack
from .records import NOT_IN_INPUT
from .schema import StoredRow
from .workbook import UserWorkbook, WorkbookEdits

_LINE_NUMBER_IN_FORMULA = re.compile(r"(?<=[A-Z$])\d+")  # It matches the 2 in B2 and in $B$2.


class UnsafeEdit(Exception):
    """The saved workbook cannot be edited in place. The message gives the cause."""


class _SavedRow(NamedTuple):
    """A row's line in the saved output, and the input's cells that it was written with."""

    line: int
    stored: StoredRow
    cells: Json


class SavedWorkbook:
    """The output as it was read back. Make it before today's input is imported.

    Args:
        path: The output.
        read_back: What was read from it.
        progress: The batch's progress file.
    """

    def __init__(self, path: Path, read_back: ReadBack, progress: ProgressFile) -> None:
        assert read_back.reader.table is not None
        self.book = UserWorkbook(path, read_back.reader.table)
        self._read_back = read_back
        self._saved_rows: list[_SavedRow] = []
        self._lost_skipped_rows: list[Json] = []
        """The cells of the skipped rows whose lines were not found, since they have no id."""
        self._leftover: list[_SavedRow] = []
        """The saved rows whose lines no row of today's input has taken."""
        if self.book.is_too_large(len(read_back.lines)):
            return
        for stored in progress.rows("1"):
            cells = read_back.columns.input_cells(stored.row)
            if stored.number in read_back.lines:
                self._saved_rows.append(_SavedRow(read_back.lines[stored.number], stored, cells))
            elif stored.row.problem:
                self._lost_skipped_rows.append(cells)

    def plan_edits(
        self,
        columns: OutputColumns,
        rows: list[StoredRow],
        input_book: UserWorkbook | None,
        has_ids: bool,
    ) -> WorkbookEdits:
        """Return the edits that make the workbook match today's input.

        Args:
            columns: Today's columns.
            rows: Today's rows.
            input_book: The input, if it is a workbook.
            has_ids: Whether the input gives its rows ids.

        Raises:
            UnsafeEdit: The edits might not give the input's values.
        """
        matches, self._leftover = self._match(columns, rows, has_ids)
        unmatched = list(self._read_back.unmatched)
        existing_columns = self.book.column_numbers()
        edits = WorkbookEdits()
        new_rows = []
        is_line_missing = False
        for stored in rows:
            cells = columns.input_cells(stored.row)
            saved = matches.get(stored.number)
            if saved:
                edits.lines[stored.number] = saved.line
                before = {k: value for k, value in saved.cells.items() if k in existing_columns}
                changed = _changed_cells(cells, before)
                if changed:
                    if not (has_real_id(stored, has_ids) and stored.row.id == saved.stored.row.id):
                        raise UnsafeEdit(
                            f"no id shows that line {saved.line} is still the same row"
                        )
                    edits.cells[saved.line] = changed
                continue
            line = next((line for line in unmatched if _has_cells(line, cells)), None)
            if line:
                unmatched.remove(line)
                edits.lines[stored.number] = line.number
            elif stored.row.problem and cells in self._lost_skipped_rows:
                is_line_missing = True  # A person has changed or deleted it, and it stays so.
            else:
                new_rows.append(stored)
        already_marked = self._read_back.not_in_input
        edits.removed_lines = [row.line for row in self._leftover if row.line not in already_marked]
        if not is_line_missing:
            edits.removed_lines += [
                line.number for line in unmatched if self._status(line) not in ("", NOT_IN_INPUT)
            ]
        has_returned_row = not already_marked.isdisjoint(edits.lines.values())
        if new_rows or edits.cells or edits.removed_lines or has_returned_row:
            self._append(edits, new_rows, columns)
            self._require_safe(edits, rows, columns, input_book)
        return edits

    def _match(
        self, columns: OutputColumns, rows: list[StoredRow], has_ids: bool
    ) -> tuple[dict[int, _SavedRow], list[_SavedRow]]:
        """Return the saved row for each of today's rows by number, and the saved rows left over."""
        # A skipped row gets a new number in each run, so its number identifies nothing.
        runnable = {stored.number for stored in rows if not stored.row.problem}
        matches = {}
        free = []
        for saved in self._saved_rows:
            if saved.stored.number in runnable and not saved.stored.row.problem:
                matches[saved.stored.number] = saved
            else:
                free.append(saved)
        by_id = {saved.stored.row.id: saved for saved in free if has_real_id(saved.stored, has_ids)}
        skipped = [saved for saved in free if saved.stored.row.problem]
        for stored in rows:
            if stored.number in matches:
                continue
            if has_real_id(stored, has_ids) and stored.row.id in by_id:
                matches[stored.number] = by_id.pop(stored.row.id)
            elif stored.row.problem:
                cells = columns.input_cells(stored.row)
                equal = next((saved for saved in skipped if saved.cells == cells), None)
                if equal:
                    skipped.remove(equal)
                    matches[stored.number] = equal
        taken = {saved.line for saved in matches.values()}
        return matches, [saved for saved in free if saved.line not in taken]

    def _status(self, line: OutputLine) -> str:
        return line.texts.get(self._read_back.columns.result_keys["status"], "")

    def _append(self, edits: WorkbookEdits, rows: list[StoredRow], columns: OutputColumns) -> None:
        """Add the rows at the end, unless something such as a total stands below the last row."""
        if not rows:
            return
        lines = (saved.line for saved in self._saved_rows if not saved.stored.row.problem)
        last_line = max(lines, default=self.book.table.header.number)
        height = self.book.sheet().height
        if height > last_line:
            raise UnsafeEdit(f"row {rows[0].row.id} would have to go above line {height}")
        for line, stored in enumerate(rows, height + 1):
            edits.lines[stored.number] = line
            edits.cells[line] = _changed_cells(columns.input_cells(stored.row), {})

    def _require_safe(
        self,
        edits: WorkbookEdits,
        rows: list[StoredRow],
        columns: OutputColumns,
        input_book: UserWorkbook | None,
    ) -> None:
        """Raise `UnsafeEdit` for an edit that is not sure to work, and drop any that is not needed.

        A formula that is the input's own, and reads only its row, is left to follow that row.
        """
        input_formulas = _row_formulas(input_book) if input_book else {}
        input_lines = {stored.number: stored.row.line for stored in rows}
        sheet = self.book.sheet()
        column_numbers = self.book.column_numbers()
        saved_formulas = {
            (line, column): formula
            for formula in formulas_in(self.book.package())
            if formula.sheet == self.book.sheet_name
            for line in formula.fills.lines
            for column in formula.fills.columns
        }
        for number, line in edits.lines.items():
            for key in list(edits.cells.get(line, ())):
                heading = columns.input_headings[key]
                column = column_numbers.get(key, 0)
                if not heading:
                    raise UnsafeEdit(f"line {line} has a new value in a column without a heading")
                if sheet.is_merged(line, column):
                    raise UnsafeEdit(f"the cell {heading} of line {line} is merged with others")
                formula = saved_formulas.get((line, column))
                if formula:
                    original = input_formulas.get((input_lines[number], column))
                    if not (original and formula.is_like(original)):
                        raise UnsafeEdit(
                            f"the formula for {heading} in line {line} is not the input's"
                        )
                    del edits.cells[line][key]

    def describe_losses(self, output: Path, source: Path | None) -> Iterator[str]:
        """Describe what `output` holds that one made anew from the workbook `source` would not."""
        in_source = {_comparable(item.value) for item in contents_of(source)} if source else set()
        read_back = self._read_back
        columns = read_back.columns
        keys = dict(enumerate(read_back.reader.form.order, 1))
        copied_lines = {
            self.book.table.header.number,
            *read_back.lines.values(),
            *read_back.not_in_input,
        }
        lines_with_results = {line.number for line in read_back.unmatched if self._status(line)}
        # A skipped row without an id is not recognized once it changes, as a total does.
        dropped_cells = {
            saved.line: saved.stored.human_cells
            for saved in self._leftover
            if saved.stored.row.problem
        }
        for item in contents_of(output):
            if _comparable(item.value) in in_source or item.sheet == LONG_TEXTS:
                continue
            is_on_batch_sheet = item.sheet == self.book.sheet_name
            if item.kind == "sheet" and is_on_batch_sheet:
                continue
            if item.kind in ("text", "number") and is_on_batch_sheet:
                key = keys.get(item.column, "")
                if item.line in copied_lines and key not in dropped_cells.get(item.line, ()):
                    continue
                is_input_number = item.kind == "number" and key in columns.input_headings
                is_result = key in columns.result_keys.values()
                if item.line in lines_with_results and (is_input_number or is_result):
                    continue
            elif item.kind == "number":  # On the other sheets, the input's numbers win.
                continue
            yield item.description


def _row_formulas(book: UserWorkbook) -> dict[tuple[int, int], Any]:
    """Return the input sheet's formulas by line and column, if all read only their own row."""
    formulas = {}
    for formula in formulas_in(book.package()):
        if not formula.reads_only_its_row:
            location = f"{formula.sheet}!{formula.element.get('r')}"
            raise UnsafeEdit(f"the input's formula in {location} reads cells outside its row")
        if formula.sheet == book.sheet_name:
            formulas[formula.line, formula.column] = formula
    return formulas


def _changed_cells(cells: Json, before: Json) -> Json:
    return {
        key: value
        for key, value in cells.items()
        if _empty_if_none(value) != _empty_if_none(before.get(key))
    }


def _empty_if_none(value: Any) -> Any:
    return "" if value is None else value


def _has_cells(line: OutputLine, cells: Json) -> bool:
    """Return whether the line has these cells, apart from those that a formula computes."""
    typed_in = {key: value for key, value in cells.items() if key not in line.formulas}
    return not _changed_cells(typed_in, line.values)


def _comparable(value: Any) -> Any:
    """Return the value, but a formula without its line numbers, which change when rows move."""
    if isinstance(value, str) and value.startswith("="):
        return _LINE_NUMBER_IN_FORMULA.sub("", value)
    return value
