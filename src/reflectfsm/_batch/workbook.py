"""An output that is the user's own workbook: their input, or the output as they have saved it."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from .._core.values import Json
from .._tables.headers import Table
from .._tables.in_place import Sheet
from .._tables.package import Package
from .layout import Layout, keyed
from .ledger import Entry
from .output import marked
from .records import GONE

MOST_ROWS, MOST_MEGABYTES = 20_000, 50
_NO_ID = re.compile(r"line \d+")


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
        nameless = [places.pop(n) for n in list(places) if _NO_ID.fullmatch(places[n].id)]
        own = {entry.number: places.pop(entry.number, None) for entry in listed}
        left = {place.id: place for place in places.values()}  # by rows that have been replaced
        for entry in listed:
            line, given = entry.row.line, layout.input_cells(entry.row)
            if self._places is not None:
                place = own[entry.number] or left.pop(entry.row.id, None)
                place = place or _taken_from(nameless, entry.row.id, given)
                line, _, before = place or Place(sheet.new_line(), "", {})
                due = (k for k in given if k in lacking or given[k] != before.get(k))
                _update(sheet, line, {columns[key]: given[key] for key in due if headings[key]})
            for key, value in marked(layout, entry, layout.our_cells(entry)).items():
                sheet.put(line, columns[key], value)
        for place in (*left.values(), *nameless):
            sheet.put(place.line, columns[layout.keys["status"]], GONE)
        sheet.save(file)


def _taken_from(nameless: list[Place], name: str, cells: Json) -> Place | None:
    """A row that has no id, such as a total, is known by its words."""
    for index, place in enumerate(nameless):
        words = {key: text for key, text in place.cells.items() if text and isinstance(text, str)}
        if (words or _NO_ID.fullmatch(name)) and all(cells.get(k) == words[k] for k in words):
            return nameless.pop(index)
    return None


def _update(sheet: Sheet, line: int, changed: dict[int, Any]) -> None:
    """A formula follows its row. One that changed with a cell elsewhere gives way."""
    plain = [at for at in changed if not sheet.has_formula(line, at)]
    known = (at for at, value in changed.items() if value not in (None, ""))
    for at in plain or [at for at in known if sheet.looks_elsewhere(line, at)]:
        sheet.put(line, at, changed[at])
