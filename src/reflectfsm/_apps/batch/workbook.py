"""An output that is the user's own workbook: their input, or the output as they have saved it."""

import io
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from ..._support.types import Json
from ..tables.headers import FileTable
from ..tables.in_place import Worksheet
from ..tables.package import WorkbookPackage
from .columns import OutputColumns, keyed
from .output import marked
from .progress import StoredRow
from .records import GONE

MAX_ROWS, MOST_MEGABYTES = 20_000, 50


@dataclass
class Edits:
    """What brings a saved output up to date with the input."""

    lines: dict[int, int] = field(default_factory=dict)
    """The line of each row, by the row's number."""
    cells: dict[int, Json] = field(default_factory=dict)
    """The input's new values, by line and then by the column's key."""
    gone: list[int] = field(default_factory=list)
    """The lines whose rows have left the input."""


class TheirWorkbook:
    def __init__(self, path: Path, table: FileTable) -> None:
        self._data, self.table = path.read_bytes(), table
        self.edits: Edits | None = None
        """Without them, this workbook is the input."""

    @property
    def columns(self) -> dict[str, int]:
        """The number of each column, by its key."""
        keys = keyed(cell.plain for cell in self.table.header.cells)
        return {key: at for at, key in enumerate(keys, 1)}

    def package(self) -> WorkbookPackage:
        return WorkbookPackage(io.BytesIO(self._data))

    def sheet(self) -> Worksheet:
        headings = [cell.plain for cell in self.table.header.cells]
        return Worksheet(self.package(), self.table.form, self.table.header.number, headings)

    def is_too_large(self, rows: int) -> bool:
        package = self.package()
        size = package.size(package.sheet(self.table.form)[1])
        return rows > MAX_ROWS or size > MOST_MEGABYTES << 20

    def write(
        self,
        file: BinaryIO,
        layout: OutputColumns,
        entries: Iterable[StoredRow],
        added: dict[str, str],
    ) -> None:
        """`added` has the headings of people's own columns, which a copy of the input lacks."""
        sheet, columns = self.sheet(), self.columns
        for key, heading in layout.headings().items():
            if key not in columns and heading:
                columns[key] = sheet.new_column(heading)
        if self.edits:
            for line, cells in self.edits.cells.items():
                for key, value in cells.items():
                    sheet.put(line, columns[key], value)
            for line in self.edits.gone:
                sheet.put(line, columns[layout.keys["status"]], GONE)
        else:
            for key, heading in added.items():
                if key not in layout.headings():
                    columns[key] = sheet.new_column(heading)
        for entry in entries:
            cells = marked(layout, entry, layout.our_cells(entry))
            if not self.edits:
                cells |= {key: now for key, (_, now) in entry.theirs.items() if key in columns}
            if at := self.edits.lines.get(entry.number) if self.edits else entry.row.line:
                for key, value in cells.items():
                    sheet.put(at, columns[key], value)
        sheet.save(file)
