"""Writes results into the user's own workbook: their input, or the output as they have saved it."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from ..._support.types import Json
from ..tables.headers import FileTable
from ..tables.in_place import Worksheet
from ..tables.package import WorkbookPackage
from .columns import OutputColumns, column_keys, highlight_disputed
from .records import NOT_IN_INPUT
from .schema import StoredRow

MAX_ROWS = 20_000
MAX_MEGABYTES = 50


@dataclass
class WorkbookEdits:
    """The changes that bring a saved output up to date with the input."""

    lines: dict[int, int] = field(default_factory=dict)
    """The line of each row, by the row's number."""
    cells: dict[int, Json] = field(default_factory=dict)
    """The input's new values, by line and then by the column's key."""
    removed_lines: list[int] = field(default_factory=list)
    """The lines whose rows have left the input."""


class UserWorkbook:
    """A workbook of the user's, held in memory as it was when the command started.

    Args:
        path: The file.
        table: The sheet and header that hold the batch's rows.
    """

    def __init__(self, path: Path, table: FileTable) -> None:
        self._data = path.read_bytes()
        self.table = table
        self.edits: WorkbookEdits | None = None
        """The changes to make in a saved output. It is `None` if this workbook is the input."""

    @property
    def sheet_name(self) -> str:
        """The name of the sheet that holds the batch's rows."""
        return self.table.form

    def column_numbers(self) -> dict[str, int]:
        """Return the one-based number of each column, by key."""
        return {key: number for number, key in enumerate(column_keys(self._headings()), 1)}

    def package(self) -> WorkbookPackage:
        """Return a fresh copy of the workbook's files."""
        return WorkbookPackage(io.BytesIO(self._data))

    def sheet(self) -> Worksheet:
        """Return a fresh, editable copy of the sheet that holds the batch's rows."""
        return Worksheet(
            self.package(), self.sheet_name, self.table.header.number, self._headings()
        )

    def is_too_large(self, row_count: int) -> bool:
        """Return whether the sheet, with this many rows, is too large to edit in memory."""
        package = self.package()
        size = package.size(package.sheet(self.sheet_name)[1])
        return row_count > MAX_ROWS or size > MAX_MEGABYTES * 2**20

    def write(
        self,
        file: BinaryIO,
        columns: OutputColumns,
        rows: Iterable[StoredRow],
        added_columns: dict[str, str],
    ) -> None:
        """Write a copy of the workbook that has the rows' results.

        Args:
            file: Where to write it.
            columns: The output's columns. Those that the workbook lacks are added.
            rows: The rows of today's input.
            added_columns: The headings of people's own columns, which a copy of the input lacks.
        """
        sheet = self.sheet()
        numbers = self.column_numbers()
        headings = columns.headings()
        for key, heading in headings.items():
            if key not in numbers and heading:
                numbers[key] = sheet.new_column(heading)

        def put(line: int, cells: Json) -> None:
            for key, value in cells.items():
                sheet.put(line, numbers[key], value)

        if self.edits:
            for line, cells in self.edits.cells.items():
                put(line, cells)
            for line in self.edits.removed_lines:
                put(line, {columns.result_keys["status"]: NOT_IN_INPUT})
        else:
            for key, heading in added_columns.items():
                if key not in headings:
                    numbers[key] = sheet.new_column(heading)
        for stored in rows:
            cells = highlight_disputed(columns, stored, columns.result_cells(stored))
            if not self.edits:
                human = stored.human_cells.items()
                cells |= {key: edited for key, (_, edited) in human if key in numbers}
                put(stored.row.line, cells)
            elif stored.number in self.edits.lines:
                put(self.edits.lines[stored.number], cells)
        sheet.save(file)

    def _headings(self) -> list[str]:
        return [cell.plain for cell in self.table.header.cells]
