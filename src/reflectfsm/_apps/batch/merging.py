"""Decides how a workbook that a person has saved follows the input.

Cells are changed in place, and rows are added at the end, only where that is sure to give the
input's values. Otherwise the output is made anew from the input, so that its totals, lookups and
merged cells are the input's own. If that would leave out something that a person has written, the
command stops.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..._support.types import Json
from ..tables.contents import contents_of
from ..tables.formulas import formulas_in
from ..tables.sheet import LONG_TEXTS
from .columns import OutputColumns
from .people import has_real_id
from .progress import ProgressFile, StoredRow
from .reading_back import Found, ReadingBack
from .records import GONE
from .workbook import Edits, TheirWorkbook


class Unsafe(Exception):
    """The saved workbook cannot be edited in place. The message gives the cause."""


class Place(NamedTuple):
    """Where a row stands in the output, and the input's cells that it was written with."""

    line: int
    entry: StoredRow
    cells: Json


@dataclass
class SavedWorkbook:
    """The output as it was read back, before today's input was taken in."""

    book: TheirWorkbook
    reading: ReadingBack
    places: list[Place]
    unplaced: list[Json]
    """The cells of the skipped rows whose lines were not found, since they have no id."""
    _left: list[Place] = field(default_factory=list)
    """The places that no row of today's input has taken."""

    @classmethod
    def of(cls, path: Path, reading: ReadingBack, ledger: ProgressFile) -> "SavedWorkbook":
        assert reading.table is not None
        saved = cls(TheirWorkbook(path, reading.table), reading, [], [])
        if not saved.book.is_too_large(len(reading.lines)):
            for entry in ledger.entries("1"):
                cells = reading.layout.input_cells(entry.row)
                if line := reading.lines.get(entry.number):
                    saved.places.append(Place(line, entry, cells))
                elif entry.row.problem:
                    saved.unplaced.append(cells)
        return saved

    def edits(
        self,
        layout: OutputColumns,
        entries: list[StoredRow],
        source: TheirWorkbook | None,
        has_ids: bool,
    ) -> Edits:
        """Raises `Unsafe`. `source` is the input, if that is a workbook."""
        places, self._left = self._match(layout, entries, has_ids)
        loose, columns = list(self.reading.unmatched), self.book.columns
        edits, new, is_line_missing = Edits(), [], False
        for entry in entries:
            given = layout.input_cells(entry.row)
            if place := places.get(entry.number):
                edits.lines[entry.number] = place.line
                before = {key: value for key, value in place.cells.items() if key in columns}
                if due := _differing(given, before):
                    if not (has_real_id(entry, has_ids) and entry.row.id == place.entry.row.id):
                        raise Unsafe(f"no id shows that line {place.line} is still the same row")
                    edits.cells[place.line] = due
            elif found := next((line for line in loose if _holds(line, given)), None):
                loose.remove(found)
                edits.lines[entry.number] = found.line
            elif entry.row.problem and given in self.unplaced:
                is_line_missing = True  # A person has changed or deleted it, and it stays so.
            else:
                new.append(entry)
        edits.gone = [place.line for place in self._left if place.line not in self.reading.gone]
        if not is_line_missing:
            edits.gone += [found.line for found in loose if self._status(found) not in ("", GONE)]
        has_returned = not self.reading.gone.isdisjoint(edits.lines.values())
        if new or edits.cells or edits.gone or has_returned:
            self._append(edits, new, layout)
            self._require_safe(edits, {entry.number: entry for entry in entries}, layout, source)
        return edits

    def _match(
        self, layout: OutputColumns, entries: list[StoredRow], has_ids: bool
    ) -> tuple[dict[int, Place], list[Place]]:
        """Return the place of each row by its number, and the places that are left over."""
        # The number of a skipped row is given anew in each run, so it identifies nothing.
        sound = {entry.number for entry in entries if not entry.row.problem}
        places, left = {}, []
        for place in self.places:
            if place.entry.number in sound and not place.entry.row.problem:
                places[place.entry.number] = place
            else:
                left.append(place)
        by_id = {place.entry.row.id: place for place in left if has_real_id(place.entry, has_ids)}
        skipped = [place for place in left if place.entry.row.problem]
        for entry in (entry for entry in entries if entry.number not in places):
            if has_real_id(entry, has_ids) and entry.row.id in by_id:
                places[entry.number] = by_id.pop(entry.row.id)
            elif entry.row.problem:
                given = layout.input_cells(entry.row)
                if equal := next((one for one in skipped if one.cells == given), None):
                    skipped.remove(equal)
                    places[entry.number] = equal
        taken = {place.line for place in places.values()}
        return places, [place for place in left if place.line not in taken]

    def _status(self, found: Found) -> str:
        return found.texts.get(self.reading.layout.keys["status"], "")

    def _append(self, edits: Edits, new: list[StoredRow], layout: OutputColumns) -> None:
        if not new:
            return
        rows = (place.line for place in self.places if not place.entry.row.problem)
        last, height = max(rows, default=self.book.table.header.number), self.book.sheet().height
        if height > last:
            raise Unsafe(f"row {new[0].row.id} would have to go above line {height}")
        for line, entry in enumerate(new, height + 1):
            edits.lines[entry.number] = line
            edits.cells[line] = _differing(layout.input_cells(entry.row), {})

    def _require_safe(
        self,
        edits: Edits,
        entries: dict[int, StoredRow],
        layout: OutputColumns,
        source: TheirWorkbook | None,
    ) -> None:
        """A formula that is the input's own, and reads only its row, is left to follow that row."""
        originals = {}
        for formula in formulas_in(source.package()) if source else ():
            if not formula.reads_only_its_row:
                where = f"{formula.sheet}!{formula.element.get('r')}"
                raise Unsafe(f"the input's formula in {where} reads cells outside its row")
            if source and formula.sheet == source.table.form:
                originals[formula.line, formula.column] = formula
        sheet, columns = self.book.sheet(), self.book.columns
        formulas = {
            (line, column): formula
            for formula in formulas_in(self.book.package())
            if formula.sheet == self.book.table.form
            for line in formula.fills.lines
            for column in formula.fills.columns
        }
        for number, line in edits.lines.items():
            for key in list(edits.cells.get(line, ())):
                heading, at = layout.theirs[key], columns.get(key, 0)
                if not heading:
                    raise Unsafe(f"line {line} has a new value in a column without a heading")
                if sheet.is_merged(line, at):
                    raise Unsafe(f"the cell {heading} of line {line} is merged with others")
                if own := formulas.get((line, at)):
                    original = originals.get((entries[number].row.line, at))
                    if not (original and own.is_like(original)):
                        raise Unsafe(f"the formula for {heading} in line {line} is not the input's")
                    del edits.cells[line][key]

    def left_out(self, output: Path, source: Path | None) -> Iterator[str]:
        """Describe what the output holds, and one that is made anew from `source` would not."""
        known = {_gist(item.value) for item in contents_of(source)} if source else set()
        title, reading = self.book.table.form, self.reading
        carried = {self.book.table.header.number, *reading.lines.values(), *reading.gone}
        keys = dict(enumerate(reading.form.order, 1))
        written = {found.line for found in reading.unmatched if self._status(found)}
        # A skipped row without an id is not recognized once it changes, as a total does.
        dropped = {one.line: one.entry.theirs for one in self._left if one.entry.row.problem}
        for item in contents_of(output):
            if _gist(item.value) in known or item.sheet == LONG_TEXTS:
                continue
            if item.kind == "sheet" and item.sheet == title:
                continue
            if item.kind in ("text", "number") and item.sheet == title:
                key = keys.get(item.column, "")
                if item.line in carried and key not in dropped.get(item.line, ()):
                    continue
                is_input_number = item.kind == "number" and key in reading.layout.theirs
                if item.line in written and (
                    is_input_number or key in reading.layout.keys.values()
                ):
                    continue
            elif item.kind == "number":  # On the input's other sheets, the input has the last word.
                continue
            yield item.description


def _differing(given: Json, before: Json) -> Json:
    return {key: value for key, value in given.items() if _cell(value) != _cell(before.get(key))}


def _cell(value: Any) -> Any:
    return "" if value is None else value


def _holds(found: Found, given: Json) -> bool:
    """Whether the line has these cells. What a formula gives may differ."""
    typed_in: Iterable[str] = given.keys() - found.formulas
    return not _differing({key: given[key] for key in typed_in}, found.kept)


def _gist(value: Any) -> Any:
    """A formula's line numbers change when rows move, so they are left out."""
    if isinstance(value, str) and value.startswith("="):
        return re.sub(r"(?<=[A-Z$])\d+", "", value)
    return value
