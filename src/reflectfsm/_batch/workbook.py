"""An output that is the user's own workbook: their input, or the output as they have saved it."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from .._core.values import Json
from .._tables.headers import Table
from .._tables.in_place import Sheet
from .._tables.package import Package
from .layout import Layout, keyed
from .ledger import Entry
from .output import marked
from .records import GONE

MOST_ROWS, MOST_MEGABYTES = 20_000, 50


class Place(NamedTuple):
    """Where a row stands in an output, and the input's cells that it was written with."""

    line: int
    id: str
    cells: Json


class TheirWorkbook:
    def __init__(self, path: Path, table: Table, places: dict[int, Place] | None = None) -> None:
        """`places` are by the rows' numbers. Without them, it is the input."""
        self._data, self._table, self._places = path.read_bytes(), table, places

    def is_too_large(self, rows: int) -> bool:
        package = Package(io.BytesIO(self._data))
        size = package.size(package.sheet(self._table.form)[1])
        return rows > MOST_ROWS or size > MOST_MEGABYTES << 20

    def write(self, file: BinaryIO, layout: Layout, entries: Iterable[Entry]) -> None:
        header, headings = self._table.header, layout.headings()
        sheet = Sheet(Package(io.BytesIO(self._data)), self._table.form, header.number)
        columns = {key: at for at, key in enumerate(keyed(c.plain for c in header.cells), 1)}
        lacking = [key for key in headings if key not in columns and headings[key]]
        columns |= {key: sheet.column(headings[key]) for key in lacking}
        listed, places = list(entries), dict(self._places or {})
        own = {entry.number: places.pop(entry.number, None) for entry in listed}
        left = {place.id: place for place in places.values()}  # by rows that have been replaced
        for entry in listed:
            line, given = entry.row.line, layout.input_cells(entry.row)
            if self._places is not None:
                place = own[entry.number] or left.pop(entry.row.id, None)
                line, _, before = place or Place(sheet.new_line(), "", {})
                for key, value in given.items():
                    is_due = headings[key] and (key in lacking or value != before.get(key))
                    if is_due and not sheet.has_formula(line, columns[key]):
                        sheet.put(line, columns[key], value)
            for key, value in marked(layout, entry, layout.our_cells(entry)).items():
                sheet.put(line, columns[key], value)
        for place in left.values():
            sheet.put(place.line, columns[layout.keys["status"]], GONE)
        sheet.save(file)
