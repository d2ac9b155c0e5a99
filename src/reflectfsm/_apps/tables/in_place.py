"""Writes cells into one sheet of a user's workbook, and changes nothing else in it."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import takewhile
from typing import Any, BinaryIO

from openpyxl.formula.translate import Translator
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.worksheet.cell_range import CellRange

from .formulas import drop_stale_values
from .limits import MAX_CELL_LENGTH, fits_number_cell
from .package import WorkbookPackage, add_child, cells_in
from .sameness import CONTINUED_COLUMN, escape_surrogates
from .sheet import Highlighted, column_width
from .styles import Styles

# These are stored as _xHHHH_: characters that XML cannot hold, and an underscore that would
# otherwise be read as the start of such an escape.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_PIECE_LENGTH = MAX_CELL_LENGTH - 100  # This leaves room to say where the text continues.
_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_DEFAULT_STYLE = "0"


class Worksheet:
    """One sheet of a workbook, open for editing. Lines and columns count from 1.

    Args:
        package: The workbook.
        title: The name of the sheet.
        header: The line that holds the headings.
        headings: The text of each cell on that line.
    """

    def __init__(
        self, package: WorkbookPackage, title: str, header: int, headings: Sequence[str]
    ) -> None:
        self._package = package
        self._title = title
        self._header = header
        self._index, self._part_name = package.sheet(title)
        self._root = package.part(self._part_name)
        self._data = self._root.find("{*}sheetData")

        # Each call adds a style to the workbook, so equal calls must share their result.
        styles = Styles(package)
        self._with_highlight = cache(styles.with_highlight)
        self._with_number_format = cache(styles.with_number_format)

        self._rows: dict[int, Any] = {}
        self._cells: dict[int, dict[int, Any]] = {}
        self._index_cells()
        self._columns = {heading: column for column, heading in enumerate(headings, 1)}
        self._new_headings: list[str] = []
        self._written: set[tuple[int, int]] = set()
        merged = self._root.iterfind("{*}mergeCells/{*}mergeCell")
        self._merged = [CellRange(cells.get("ref")) for cells in merged]
        self._width, self._height = self._used_size()
        self._old_width = self._width
        self._old_height = self._height

    def _index_cells(self) -> None:
        cells = list(cells_in(self._root))  # This also numbers the rows that have no number.
        for row in self._data.iterfind("{*}row"):
            row.attrib.pop("spans", None)
            line = int(row.get("r"))
            self._rows[line] = row
            self._cells[line] = {}
        for line, column, cell in cells:
            self._cells[line][column] = cell

    def _used_size(self) -> tuple[int, int]:
        """Return the last column and the last line that have content or a merged cell."""
        used = [(area.max_col, area.max_row) for area in self._merged]
        for line, cells in self._cells.items():
            used += [(column, line) for column, cell in cells.items() if len(cell)]
        width = max((column for column, _ in used), default=0)
        height = max((line for _, line in used), default=self._header)
        return width, height

    @property
    def height(self) -> int:
        """Return the last line that holds anything."""
        return self._height

    def new_column(self, heading: str) -> int:
        """Add a column to the right of everything on the sheet, and return its number."""
        self._width += 1
        self._columns[heading] = self._width
        self._new_headings.append(heading)
        self.put(self._header, self._width, heading)
        self._cell(self._header, self._width).set("s", self._heading_style())
        self._show_column(self._width, column_width(heading))
        return self._width

    def _heading_style(self) -> str:
        """Return the style of the user's last heading."""
        for column, cell in reversed(self._cells[self._header].items()):
            if column <= self._old_width and len(cell):
                return cell.get("s") or _DEFAULT_STYLE
        return _DEFAULT_STYLE

    def is_merged(self, line: int, column: int) -> bool:
        """Return whether the cell is part of a merged range."""
        return any(
            area.min_row <= line <= area.max_row and area.min_col <= column <= area.max_col
            for area in self._merged
        )

    def put(self, line: int, column: int, value: Any) -> None:
        """Write a value of a kind that `write_sheet` takes. Text never becomes a formula."""
        cell = self._cell(line, column)
        formula = cell.find("{*}f")
        if formula is not None:
            self._unshare(formula)
            self._package.drop_calculation_chain()
        self._written.add((line, column))
        self._height = max(self._height, line)

        style = self._with_highlight(cell.get("s", _DEFAULT_STYLE), isinstance(value, Highlighted))
        if isinstance(value, list | tuple):
            style = self._with_number_format(style, value[1])
        if style != _DEFAULT_STYLE:
            cell.set("s", style)

        if isinstance(value, Highlighted):
            value = value.value
        if isinstance(value, list | tuple):
            value = value[0]
        del cell[:]
        cell.attrib.pop("t", None)
        match value:
            case None | "":
                pass
            case bool():
                cell.set("t", "b")
                add_child(cell, "v").text = str(int(value))
            case int() | float() if fits_number_cell(value):
                add_child(cell, "v").text = repr(value)
            case _:
                self._put_text(cell, line, column, str(value))

    def _unshare(self, formula: Any) -> None:
        """Give each cell that shares this formula its own text, so that this one can be removed."""
        if formula.get("t") != "shared":
            return
        sharing = self._data.findall(f".//{{*}}f[@si='{int(formula.get('si'))}']")
        first = next(other for other in sharing if other.text)
        translator = Translator(f"={first.text}", first.getparent().get("r"))
        for other in sharing:
            other.text = translator.translate_formula(other.getparent().get("r"))[1:]
            other.attrib.clear()

    def _put_text(self, cell: Any, line: int, column: int, text: str) -> None:
        """Write text to a cell. What does not fit continues in an added column."""
        text = escape_surrogates(text)
        if len(text) > MAX_CELL_LENGTH:
            heading = get_column_letter(column) + CONTINUED_COLUMN
            overflow = self._columns.get(heading) or self.new_column(heading)
            self.put(line, overflow, text[_PIECE_LENGTH:])
            text = f"{text[:_PIECE_LENGTH]} [continued in column {get_column_letter(overflow)}]"
        cell.set("t", "inlineStr")
        element = add_child(add_child(cell, "is"), "t", **{_XML_SPACE: "preserve"})
        element.text = _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)

    def _cell(self, line: int, column: int) -> Any:
        """Return the element of a cell, creating it if needed."""
        if line not in self._rows:
            self._rows[line] = add_child(self._data, "row", r=str(line))
            self._cells[line] = {}
        cells = self._cells[line]
        if column not in cells:
            cells[column] = add_child(self._rows[line], "c", r=f"{get_column_letter(column)}{line}")
        return cells[column]

    def _show_column(self, column: int, width: int) -> None:
        """Give a column its own width, since the user may have hidden all the unused columns."""
        ranges = self._root.find("{*}cols")
        if ranges is None:
            ranges = add_child(self._root, "cols")
            self._data.addprevious(ranges)
        for existing in list(ranges):
            first = int(existing.get("min"))
            last = int(existing.get("max"))
            if first <= column <= last:  # Split the range around the column.
                ranges.remove(existing)
                for low, high in ((first, column - 1), (column + 1, last)):
                    if low <= high:
                        attributes = {**existing.attrib, "min": str(low), "max": str(high)}
                        add_child(ranges, "col", **attributes)
        add_child(
            ranges, "col", min=str(column), max=str(column), width=str(width), customWidth="1"
        )
        ranges[:] = sorted(ranges, key=lambda element: int(element.get("min")))

    def save(self, file: BinaryIO) -> None:
        """Write the whole workbook, with the changes to this sheet, to the file."""
        for line, cells in self._cells.items():
            _sort_children(self._rows[line], cells)
        _sort_children(self._data, self._rows)
        for dimension in self._root.iterfind("{*}dimension"):
            dimension.getparent().remove(dimension)
        # Unless tables and filters cover the new columns, sorting would leave those behind.
        for table in self._package.tables(self._part_name):
            self._extend_table(table)
        self._extend_filter()
        only_added = all(column > self._old_width for _, column in self._written)
        drop_stale_values(self._package, self._title, self._written, only_added=only_added)
        self._package.save(file)

    def _extend_table(self, table: Any) -> None:
        """Extend an Excel table over the new lines and, if it is next to them, the new columns."""
        areas = [table, *table.iterfind("{*}autoFilter")]
        has_totals = int(table.get("totalsRowCount", 0))
        height = 0 if has_totals else self._height
        if CellRange(table.get("ref")).max_col != self._old_width:
            self._extend_areas(areas, 0, height)
            return
        headings = list(takewhile(bool, self._new_headings))
        if self._extend_areas(areas, self._old_width + len(headings), height):
            columns = table.find("{*}tableColumns")
            last_id = max(int(column.get("id")) for column in columns)
            for number, name in enumerate(headings, last_id + 1):
                add_child(columns, "tableColumn", id=str(number), name=name)
            columns.set("count", str(len(columns)))

    def _extend_filter(self) -> None:
        """Extend the sheet's own filter, and the hidden name under which Excel keeps its range."""
        area = self._extend_areas(self._root.iterfind("{*}autoFilter"), self._width, self._height)
        if not area:
            return
        absolute = re.sub(r"([A-Z]+)(\d+)", r"$\1$\2", area)
        selector = f"[@name='_xlnm._FilterDatabase'][@localSheetId='{self._index}']"
        for name in self._package.book.iterfind("{*}definedNames/{*}definedName" + selector):
            name.text = f"{name.text.rpartition('!')[0]}!{absolute}"

    def _extend_areas(self, areas: Iterable[Any], width: int, height: int) -> str | None:
        """Extend each area that starts at the header. Return the last new range, if any."""
        extended = None
        for area in areas:
            left, top, right, bottom = (end or 1 for end in range_boundaries(area.get("ref", "A1")))
            if top != self._header:
                continue
            if bottom == self._old_height:
                bottom = max(bottom, height)
            extended = CellRange(None, left, top, max(right, width), bottom).coord
            area.set("ref", extended)
        return extended


def _sort_children(parent: Any, children: dict[int, Any]) -> None:
    """Put the elements in the order of their keys, as the format requires of rows and cells."""
    if list(children) != sorted(children):
        for position, key in enumerate(sorted(children)):
            parent.insert(position, children[key])
