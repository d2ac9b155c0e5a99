"""The sheets of an xlsx file, streamed as numbered lines."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any
from xml.parsers import expat

from .._support.text import described
from . import formats
from .readers import MOST_CHARACTERS, Cell, Line, Lines, Reading

_SMALL = 64 << 20
_MOST_HELD = 256 << 20  # of the parts that openpyxl holds in memory
_MOST_PACKING = 100  # a real sheet unpacks to 10 or 20 times its size
_UNCALCULATED = "a formula was never calculated; open the workbook in a spreadsheet, and save it"
_ISO, _TIME = "yyyy-mm-dd", "hh:mm:ss"
# openpyxl has 44 without its semicolons, and lacks the dates and times of East Asia.
_BUILT_IN = {
    44: '"$"#,##0.00;("$"#,##0.00);"$"-',
    **dict.fromkeys([*range(27, 32), 36, *range(50, 59)], _ISO),
    **dict.fromkeys(range(32, 36), _TIME),
}


def sheets(path: Path, chosen: str | None) -> dict[str, Reading]:
    """The chosen sheet, or else each visible one, by name."""
    with _workbook(path) as book:
        states = {sheet.title: sheet.sheet_state for sheet in book.worksheets}
    names = [name for name, state in states.items() if state == "visible"]
    if chosen is not None:
        names = [name for name in states if name.strip().lower() == chosen.strip().lower()]
        if not names:
            raise ValueError(f"{path} has no sheet {chosen!r}, only {', '.join(states)}.")
    return {name: partial(_sheet, path, name, _Survey()) for name in names}


@contextmanager
def _workbook(path: Path) -> Iterator[Any]:
    import openpyxl

    warnings.filterwarnings("ignore", ".* will be removed", module="openpyxl")  # it never saves
    try:
        _require_modest(path)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        with closing(book):
            yield book
    except _TooLarge as error:
        raise ValueError(f"{path} is too large: {error}. Split it, or save it as CSV.") from None
    except Exception as error:
        raise ValueError(
            f"{path} cannot be opened as a workbook ({described(error)}). Save it again as .xlsx."
        ) from None


class _TooLarge(Exception):
    pass


def _require_modest(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            is_held = part.filename.endswith(".xml") and "/worksheets/" not in part.filename
            is_packed = part.file_size > max(_SMALL, _MOST_PACKING * part.compress_size)
            if is_packed or (is_held and part.file_size > _MOST_HELD):
                raise _TooLarge(f"its part {part.filename} unpacks to {part.file_size >> 20} MB")


class _Survey:
    """What openpyxl does not tell while it streams. It is taken once, before the rows are read."""

    def __init__(self) -> None:
        self.merged: dict[tuple[int, int], int] = {}
        """From the row and column of a range's first cell, to its last row."""
        self.hidden: set[int] = set()
        self.totals: set[int] = set()
        self.uncalculated: set[str] = set()
        self.is_taken = False
        self._cell: dict[str, str] = {}
        self._size, self._in_value = 0, False

    def take(self, source: Any) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.CharacterDataHandler = self._start, self._text
        with source:
            parser.ParseFile(source)
        self.is_taken = True

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name = tag.rpartition(":")[2]
        self._in_value = name == "v"
        match name:
            case "c":
                self._cell, self._size = attributes, 0
            case "f" if self._cell.get("t") != "str":
                self.uncalculated.add(self._cell.get("r", ""))
            case "row" if attributes.get("hidden") in ("1", "true"):
                self.hidden.add(int(attributes.get("r", 0)))
            case "mergeCell":
                from openpyxl.utils import range_boundaries

                left, top, _, bottom = range_boundaries(attributes["ref"])
                self.merged[top or 1, left or 1] = bottom or 1

    def _text(self, text: str) -> None:
        self._size += len(text)
        if self._in_value:
            self.uncalculated.discard(self._cell.get("r", ""))
        if self._size > MOST_CHARACTERS:
            raise _TooLarge(f"cell {self._cell.get('r')} has over {MOST_CHARACTERS:,} characters")


def _sheet(path: Path, name: str, survey: _Survey) -> Lines:
    with _workbook(path) as book:
        sheet = book[name]
        if not survey.is_taken:
            survey.take(sheet._get_source())
            survey.totals = _totals(path, name)
        sheet.reset_dimensions()  # some programs state too few rows
        above: dict[int, tuple[int, Cell]] = {}  # a merged cell stands for each of its rows
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = [] if number in survey.totals else [_cell(cell, survey) for cell in row]
            while cells and cells[-1] == Cell():
                cells.pop()
            above = {at: held for at, held in above.items() if number <= held[0]}
            for at, (_, cell) in above.items() if any(cell.plain for cell in cells) else ():
                cells += [Cell()] * (at + 1 - len(cells))
                cells[at] = cell
            for at, cell in enumerate(cells) if survey.merged else ():
                if last := survey.merged.get((number, at + 1)):
                    above[at] = last, cell
            hidden = "it is hidden, and is answered all the same" * (number in survey.hidden)
            yield Line(number, cells, warning=hidden)


def _totals(path: Path, title: str) -> set[int]:
    """The line under a table that the sheet itself calls its totals, if it has but that table."""
    from openpyxl.worksheet.cell_range import CellRange

    from .package import Package

    with path.open("rb") as file:
        package = Package(file)
        tables = package.tables(package.sheet(title)[1])
    summed = [table for table in tables if int(table.get("totalsRowCount", 0))]
    return {CellRange(table.get("ref")).max_row for table in summed if len(tables) == 1}


def _cell(cell: Any, survey: _Survey) -> Cell:
    if (value := cell.value) is None:
        is_blank = getattr(cell, "coordinate", None) not in survey.uncalculated
        return Cell() if is_blank else Cell(problem=_UNCALCULATED)
    if isinstance(value, str):
        return Cell(
            formats.plain(value, ""), problem=f"a cell is {value}" * (cell.data_type == "e")
        )
    form = _BUILT_IN.get(cell.style_array.numFmtId) or cell.number_format or "General"
    if form in (_ISO, _TIME) and type(value) in (int, float):
        from openpyxl.utils.datetime import from_excel

        value = from_excel(value, cell.parent.parent.epoch)
    kept = value
    if isinstance(value, date | time | timedelta):
        from openpyxl.utils.datetime import to_excel

        kept = to_excel(value)  # type: ignore[no-untyped-call]
    return Cell(formats.plain(value, form), formats.shown(value, form), (kept, form))
