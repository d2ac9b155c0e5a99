"""Writes cells into one sheet of a user's workbook, and changes nothing else of it."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import takewhile
from typing import Any, BinaryIO

from openpyxl.formula.translate import Translator
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet.cell_range import CellRange

from .formulas import drop_stale_values
from .package import WorkbookPackage, add, cells_in
from .sameness import CONTINUED_COLUMN
from .sheet import MAX_CELL_LENGTH, WIDE, Highlighted
from .styles import Styles

_UNFIT_FOR_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_PIECE = MAX_CELL_LENGTH - 100
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"


class Worksheet:
    """Lines and columns count from 1."""

    def __init__(
        self, package: WorkbookPackage, title: str, header: int, headings: Sequence[str]
    ) -> None:
        self._package, self._title, self._header = package, title, header
        self._index, self._name = package.sheet(title)
        self._root = package.part(self._name)
        self._data = self._root.find("{*}sheetData")
        styles = Styles(package)
        self._marked, self._formatted = cache(styles.marked), cache(styles.formatted)
        self._rows: dict[int, Any] = {}
        self._cells: dict[int, dict[int, Any]] = {}
        self._read()
        self._columns = {heading: at for at, heading in enumerate(headings, 1)}
        self._new_headings: list[str] = []
        self._written: set[tuple[int, int]] = set()
        merged = self._root.iterfind("{*}mergeCells/{*}mergeCell")
        self._merged = [CellRange(cells.get("ref")) for cells in merged]
        filled = [
            (at, line) for line, row in self._cells.items() for at, c in row.items() if len(c)
        ]
        corners = [*filled, *((area.max_col, area.max_row) for area in self._merged)]
        self._width: int = max((at for at, _ in corners), default=0)
        self._height: int = max((line for _, line in corners), default=header)
        self._old_width, self._old_height = self._width, self._height

    def _read(self) -> None:
        cells = list(cells_in(self._root))
        for row in self._data.iterfind("{*}row"):
            row.attrib.pop("spans", None)
            self._rows[int(row.get("r"))], self._cells[int(row.get("r"))] = row, {}
        for line, at, cell in cells:
            self._cells[line][at] = cell

    @property
    def height(self) -> int:
        """The last line that holds anything."""
        return self._height

    def new_column(self, heading: str) -> int:
        """Add it to the right of all that the sheet holds."""
        self._columns[heading] = self._width = self._width + 1
        self._new_headings.append(heading)
        self.put(self._header, self._width, heading)
        headed = (c for at, c in self._cells[self._header].items() if at <= self._old_width)
        styles = [cell.get("s", "0") for cell in headed if len(cell)]
        self._cell(self._header, self._width).set("s", "".join(styles[-1:]) or "0")
        self._show(self._width, 60 if heading in WIDE else 16)
        return self._width

    def is_merged(self, line: int, at: int) -> bool:
        return any(
            area.min_row <= line <= area.max_row and area.min_col <= at <= area.max_col
            for area in self._merged
        )

    def _unshare_formula(self, line: int, at: int) -> None:
        """Cells that were filled down share the text of the first. Each is given its own."""
        formula = self._cells[line][at].find("{*}f")
        if formula.get("t") == "shared":
            sharing = self._data.findall(f".//{{*}}f[@si='{int(formula.get('si'))}']")
            first = next(one for one in sharing if one.text)
            moved = Translator(f"={first.text}", first.getparent().get("r"))
            for one in sharing:
                one.text = moved.translate_formula(one.getparent().get("r"))[1:]
                one.attrib.clear()

    def put(self, line: int, at: int, value: Any) -> None:
        """A value is what `write_sheet` takes. No text is ever a formula."""
        cell = self._cell(line, at)
        if cell.find("{*}f") is not None:
            self._unshare_formula(line, at)
            self._package.forget_formulas()
        self._written.add((line, at))
        self._height = max(self._height, line)
        style = self._marked(cell.get("s", "0"), isinstance(value, Highlighted))
        if isinstance(value, list | tuple):
            style = self._formatted(style, value[1])
        if style != "0":
            cell.set("s", style)
        value = value.value if isinstance(value, Highlighted) else value
        del cell[:]
        cell.attrib.pop("t", None)
        match value[0] if isinstance(value, list | tuple) else value:
            case None | "":
                pass
            case bool(flag):
                cell.set("t", "b")
                add(cell, "v").text = str(int(flag))
            case int() | float() as number if abs(number) < 1e15 and math.isfinite(number):
                add(cell, "v").text = repr(number)
            case other:
                self._put_text(cell, line, at, str(other))

    def _put_text(self, cell: Any, line: int, at: int, text: str) -> None:
        text = text if text.isascii() else text.encode(errors="backslashreplace").decode()
        if len(text) > MAX_CELL_LENGTH:
            heading = get_column_letter(at) + CONTINUED_COLUMN
            further = self._columns.get(heading) or self.new_column(heading)
            self.put(line, further, text[_PIECE:])
            text = f"{text[:_PIECE]} [continued in column {get_column_letter(further)}]"
        cell.set("t", "inlineStr")
        words = add(add(cell, "is"), "t", **{_SPACE: "preserve"})
        words.text = _UNFIT_FOR_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text)

    def _cell(self, line: int, at: int) -> Any:
        if line not in self._rows:
            self._rows[line], self._cells[line] = add(self._data, "row", r=str(line)), {}
        if at not in (cells := self._cells[line]):
            cells[at] = add(self._rows[line], "c", r=f"{get_column_letter(at)}{line}")
        return cells[at]

    def _show(self, at: int, width: int) -> None:
        """The user may have hidden or sized all the columns that they do not use."""
        if (columns := self._root.find("{*}cols")) is None:
            self._data.addprevious(columns := add(self._root, "cols"))
        for other in list(columns):
            first, last = int(other.get("min")), int(other.get("max"))
            if first <= at <= last:
                columns.remove(other)
                for low, high in ((first, at - 1), (at + 1, last)):
                    if low <= high:
                        add(columns, "col", **{**other.attrib, "min": str(low), "max": str(high)})
        add(columns, "col", min=str(at), max=str(at), width=str(width), customWidth="1")
        columns[:] = sorted(columns, key=lambda column: int(column.get("min")))

    def save(self, file: BinaryIO) -> None:
        for line, cells in self._cells.items():
            _order(self._rows[line], cells)
        _order(self._data, self._rows)
        for dimension in self._root.iterfind("{*}dimension"):
            dimension.getparent().remove(dimension)
        self._widen_filters()
        only_added = all(at > self._old_width for _, at in self._written)
        drop_stale_values(self._package, self._title, self._written, only_added=only_added)
        self._package.save(file)

    def _widen_filters(self) -> None:
        """Or a sort would leave the new columns where they are."""
        for table in self._package.tables(self._name):
            is_last = CellRange(table.get("ref")).max_col == self._old_width
            bottom = 0 if int(table.get("totalsRowCount", 0)) else self._height
            areas = table, *table.iterfind("{*}autoFilter")
            headings = list(takewhile(bool, self._new_headings)) if is_last else []
            width = self._old_width + len(headings) if is_last else 0
            if self._widened(areas, width, bottom) and is_last:
                columns = table.find("{*}tableColumns")
                last = max(int(column.get("id")) for column in columns)
                for number, name in enumerate(headings, last + 1):
                    add(columns, "tableColumn", id=str(number), name=name)
                columns.set("count", str(len(columns)))
        if area := self._widened(self._root.iterfind("{*}autoFilter"), self._width, self._height):
            named = f"[@name='_xlnm._FilterDatabase'][@localSheetId='{self._index}']"
            for name in self._package.book.iterfind("{*}definedNames/{*}definedName" + named):
                absolute = re.sub(r"([A-Z]+)(\d+)", r"$\1$\2", area)
                name.text = f"{name.text.rpartition('!')[0]}!{absolute}"

    def _widened(self, areas: Iterable[Any], width: int, height: int) -> str | None:
        found = None
        for area in areas:
            left, top, right, bottom = (end or 1 for end in range_boundaries(area.get("ref", "A1")))
            if top == self._header:
                bottom = max(bottom, height) if bottom == self._old_height else bottom
                found = CellRange(None, left, top, max(right, width), bottom).coord
                area.set("ref", found)
        return found


def _order(parent: Any, children: dict[int, Any]) -> None:
    if list(children) != sorted(children):
        for place, key in enumerate(sorted(children)):
            parent.insert(place, children[key])
