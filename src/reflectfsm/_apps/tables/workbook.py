"""The sheets of an xlsx file, streamed as numbered lines."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, time, timedelta
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.parsers import expat

from ..._support.text import describe_error
from . import formats
from .kinds import require_readable_kind
from .readers import MOST_CHARACTERS, Cell, Line, Lines, Reading

_SMALL = 64 << 20
_MOST_HELD = 256 << 20  # of the parts that openpyxl holds in memory
_MOST_PACKING = 100  # a real sheet unpacks to 10 or 20 times its size
_UNCALCULATED = (
    "a formula was never calculated; open the workbook in a spreadsheet, recalculate it "
    "(Ctrl+Alt+F9 in Excel, Ctrl+Shift+F9 in LibreOffice), and save it"
)
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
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
    require_readable_kind(path)
    warnings.filterwarnings("ignore", ".* will be removed", module="openpyxl")  # it never saves
    try:
        _require_modest(path)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            book = _load(path)
        with closing(book):
            yield book
    except _TooLarge as error:
        raise ValueError(f"{path} is too large: {error}. Split it, or save it as CSV.") from None
    except Exception as error:
        raise ValueError(
            f"{path} cannot be opened as a workbook ({describe_error(error)}). Save it again as .xlsx."
        ) from None


def _load(path: Path) -> Any:
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):
        def read_strings(self) -> None:
            """Keep them as stored. openpyxl decodes one escape, so the rest become ambiguous."""
            manifest: Any = self.package
            if (part := manifest.find(SHARED_STRINGS)) is None:
                return
            with self.archive.open(part.PartName[1:]) as source:
                for _, node in iterparse(source):
                    if node.tag.endswith("}si"):
                        text: Any = Text.from_tree(node)
                        self.shared_strings.append(text.content)
                        node.clear()

    reader = Reader(path, read_only=True, data_only=True)
    reader.read()
    return reader.wb


def _decoded(text: str) -> str:
    """A workbook stores a character that XML cannot hold as `_xHHHH_`, in UTF-16."""
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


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
        self.formulas: dict[tuple[int, int], bool] = {}
        """By row and column, whether the formula has a stored value."""
        self.awaits_calculation = False
        self.is_taken = False
        self._cell: dict[str, str] = {}
        self._row, self._column = 0, 0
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
                letters = attributes.get("r", "").rstrip("0123456789")
                self._column = _column_number(letters) if letters else self._column + 1
            case "f" if self._cell:
                self.formulas[self._row, self._column] = False
            case "v" if self._cell.get("t") == "str" and not self.awaits_calculation:
                self._note_value()  # A formula may well give an empty text.
            case "row":
                self._row, self._column = int(attributes.get("r", self._row + 1)), 0
                if attributes.get("hidden") in ("1", "true"):
                    self.hidden.add(self._row)
            case "extLst":  # Its formulas belong to no cell.
                self._cell = {}
            case "mergeCell":
                from openpyxl.utils import range_boundaries

                left, top, _, bottom = range_boundaries(attributes["ref"])
                self.merged[top or 1, left or 1] = bottom or 1

    def _text(self, text: str) -> None:
        self._size += len(text)
        # Programs that cannot calculate store a zero, and ask the spreadsheet to do it.
        is_placeholder = self.awaits_calculation and text.strip() in ("0", "0.0")
        if self._in_value and text.strip("\n") and not is_placeholder:
            self._note_value()
        self._in_value = False
        if self._size > MOST_CHARACTERS:
            raise _TooLarge(f"cell {self._cell.get('r')} has over {MOST_CHARACTERS:,} characters")

    def _note_value(self) -> None:
        if (self._row, self._column) in self.formulas:
            self.formulas[self._row, self._column] = True


@cache
def _column_number(letters: str) -> int:
    from openpyxl.utils import column_index_from_string

    return column_index_from_string(letters)


def _sheet(path: Path, name: str, survey: _Survey) -> Lines:
    with _workbook(path) as book:
        sheet = book[name]
        if not survey.is_taken:
            _survey_package(path, name, survey)
            survey.take(sheet._get_source())
        sheet.reset_dimensions()  # some programs state too few rows
        above: dict[int, tuple[int, Cell]] = {}  # a merged cell stands for each of its rows
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = [
                _cell(cell, survey.formulas.get((number, at)))
                for at, cell in enumerate(row, 1)
                if number not in survey.totals
            ]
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


def _survey_package(path: Path, title: str, survey: _Survey) -> None:
    """A table's line of totals is no row, if the sheet has only that table."""
    from openpyxl.worksheet.cell_range import CellRange

    from .package import WorkbookPackage

    with path.open("rb") as file:
        package = WorkbookPackage(file)
        tables = package.tables(package.sheet(title)[1])
    survey.awaits_calculation = package.awaits_calculation
    summed = [table for table in tables if int(table.get("totalsRowCount", 0))]
    survey.totals = {CellRange(table.get("ref")).max_row for table in summed if len(tables) == 1}


def _cell(cell: Any, is_calculated: bool | None) -> Cell:
    """`is_calculated` is `None` for a cell without a formula."""
    if is_calculated is None:
        return _value(cell)
    content = _value(cell) if is_calculated else Cell(problem=_UNCALCULATED)
    return content._replace(is_formula=True) if content != Cell() else content


def _value(cell: Any) -> Cell:
    if (value := cell.value) is None:
        return Cell()
    if isinstance(value, str):
        problem = f"a cell is {value}" if cell.data_type == "e" else ""
        return Cell(formats.plain(_decoded(value), ""), problem=problem)
    form = _BUILT_IN.get(cell.style_array.numFmtId) or cell.number_format or "General"
    if form in (_ISO, _TIME) and type(value) in (int, float):
        from openpyxl.utils.datetime import from_excel

        value = from_excel(value, cell.parent.parent.epoch)
    kept = value
    if isinstance(value, date | time | timedelta):
        from openpyxl.utils.datetime import to_excel

        kept = to_excel(value)  # type: ignore[no-untyped-call]
    return Cell(formats.plain(value, form), formats.shown(value, form), (kept, form))
