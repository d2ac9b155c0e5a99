"""Scans a sheet's XML for the facts that openpyxl does not give while it streams the rows."""

from functools import cache
from pathlib import Path
from typing import Any
from xml.parsers import expat

from ..._support.types import MAX_PROMPT_CHARACTERS


class TooLargeError(Exception):
    """A part of a workbook is too large to read. The message says which."""


class SheetSurvey:
    """The merged cells, hidden lines, totals and formulas of one sheet.

    The survey is taken once, before the rows are read. Cells are keyed by line and column.
    """

    def __init__(self) -> None:
        self.merged_until: dict[tuple[int, int], int] = {}
        """For the first cell of each merged range, the last line of the range."""
        self.hidden_lines: set[int] = set()
        self.total_lines: set[int] = set()
        self.is_calculated: dict[tuple[int, int], bool] = {}
        """For each cell with a formula, whether it has a stored value."""
        self.is_taken = False
        self._awaits_calculation = False

        # The parser's position.
        self._line = 0
        self._column = 0
        self._cell_attributes: dict[str, str] = {}
        self._cell_length = 0
        self._in_value = False

    def take(self, path: Path, sheet: Any) -> None:
        """Survey a sheet that openpyxl has opened, read-only, from the workbook at `path`."""
        self._read_package(path, sheet.title)
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler = self._on_element
        parser.CharacterDataHandler = self._on_text
        with sheet._get_source() as source:
            parser.ParseFile(source)
        self.is_taken = True

    def _read_package(self, path: Path, title: str) -> None:
        from openpyxl.worksheet.cell_range import CellRange

        from .package import WorkbookPackage

        with path.open("rb") as file:
            package = WorkbookPackage(file)
            _, part_name = package.sheet(title)
            tables = package.tables(part_name)
        self._awaits_calculation = package.awaits_calculation
        # An Excel table's line of totals is not a row, provided that the sheet has no other table.
        if len(tables) == 1 and int(tables[0].get("totalsRowCount", 0)):
            self.total_lines = {CellRange(tables[0].get("ref")).max_row}

    def _on_element(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(":")[2]
        self._in_value = name == "v"
        match name:
            case "c":
                self._cell_attributes = attributes
                self._cell_length = 0
                letters = attributes.get("r", "").rstrip("0123456789")
                self._column = _column_number(letters) if letters else self._column + 1
            case "f" if self._cell_attributes:
                self.is_calculated[self._line, self._column] = False
            case "v" if self._cell_attributes.get("t") == "str" and not self._awaits_calculation:
                self._note_value()  # A formula may well give an empty text.
            case "row":
                self._line = int(attributes.get("r", self._line + 1))
                self._column = 0
                if attributes.get("hidden") in ("1", "true"):
                    self.hidden_lines.add(self._line)
            case "extLst":  # The formulas in an extension belong to no cell.
                self._cell_attributes = {}
            case "mergeCell":
                from openpyxl.utils import range_boundaries

                left, top, _, bottom = range_boundaries(attributes["ref"])
                self.merged_until[top or 1, left or 1] = bottom or 1

    def _on_text(self, text: str) -> None:
        self._cell_length += len(text)
        # Programs that cannot calculate store a zero, and ask the spreadsheet to do it.
        is_placeholder = self._awaits_calculation and text.strip() in ("0", "0.0")
        if self._in_value and text.strip("\n") and not is_placeholder:
            self._note_value()
        self._in_value = False
        if self._cell_length > MAX_PROMPT_CHARACTERS:
            address = self._cell_attributes.get("r")
            raise TooLargeError(f"cell {address} has over {MAX_PROMPT_CHARACTERS:,} characters")

    def _note_value(self) -> None:
        if (self._line, self._column) in self.is_calculated:
            self.is_calculated[self._line, self._column] = True


@cache
def _column_number(letters: str) -> int:
    from openpyxl.utils import column_index_from_string

    return column_index_from_string(letters)
