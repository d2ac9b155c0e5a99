"""Streams the sheets of an xlsx file as numbered lines. openpyxl is imported only when needed."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import date, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from ..._support.text import describe_error
from . import formats
from .kinds import require_readable_kind
from .readers import Cell, Line, LineReader, Lines
from .survey import SheetSurvey, TooLargeError

_SMALL_PART_BYTES = 64 << 20  # A part of up to this size may be compressed by any ratio.
_MAX_COMPRESSION_RATIO = 100  # A real sheet unpacks to 10 or 20 times its size.
_MAX_IN_MEMORY_BYTES = 256 << 20  # This applies to each part that openpyxl does not stream.
_UNCALCULATED = (
    "a formula was never calculated; open the workbook in a spreadsheet, recalculate it "
    "(Ctrl+Alt+F9 in Excel, Ctrl+Shift+F9 in LibreOffice), and save it"
)
_HIDDEN = "it is hidden, and is answered all the same"
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_ISO_DATE = "yyyy-mm-dd"
_ISO_TIME = "hh:mm:ss"
# openpyxl has format 44 without its semicolons, and lacks the dates and times of East Asia.
_BUILT_IN_FORMATS = {
    44: '"$"#,##0.00;("$"#,##0.00);"$"-',
    **dict.fromkeys([*range(27, 32), 36, *range(50, 59)], _ISO_DATE),
    **dict.fromkeys(range(32, 36), _ISO_TIME),
}


def sheets(path: Path, chosen: str | None) -> dict[str, LineReader]:
    """Return a reader for the chosen sheet, or else for each visible one, by the sheet's name."""
    with _open_workbook(path) as book:
        states = {sheet.title: sheet.sheet_state for sheet in book.worksheets}
    if chosen is None:
        names = [name for name, state in states.items() if state == "visible"]
    else:
        names = [name for name in states if name.strip().lower() == chosen.strip().lower()]
        if not names:
            raise ValueError(f"{path} has no sheet {chosen!r}, only {', '.join(states)}.")
    return {name: partial(_read_sheet, path, name, SheetSurvey()) for name in names}


@contextmanager
def _open_workbook(path: Path) -> Iterator[Any]:
    """Open the workbook, and turn any error while it is open into a `ValueError` for the user."""
    require_readable_kind(path)
    # openpyxl warns about what saving would remove, and about styles. Neither matters here.
    warnings.filterwarnings("ignore", ".* will be removed", module="openpyxl")
    try:
        _require_reasonable_size(path)
        with warnings.catch_warnings(action="ignore"):
            book = _load(path)
        with closing(book):
            yield book
    except TooLargeError as error:
        raise ValueError(f"{path} is too large: {error}. Split it, or save it as CSV.") from None
    except Exception as error:
        raise ValueError(
            f"{path} cannot be opened as a workbook ({describe_error(error)}). "
            "Save it again as .xlsx."
        ) from None


def _require_reasonable_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        for part in archive.infolist():
            limit = max(_SMALL_PART_BYTES, _MAX_COMPRESSION_RATIO * part.compress_size)
            is_in_memory = part.filename.endswith(".xml") and "/worksheets/" not in part.filename
            if is_in_memory:
                limit = min(limit, _MAX_IN_MEMORY_BYTES)
            if part.file_size > limit:
                raise TooLargeError(
                    f"its part {part.filename} unpacks to {part.file_size >> 20} MB"
                )


def _load(path: Path) -> Any:
    from openpyxl.cell.text import Text
    from openpyxl.reader.excel import ExcelReader
    from openpyxl.xml.constants import SHARED_STRINGS
    from openpyxl.xml.functions import iterparse

    class Reader(ExcelReader):
        def read_strings(self) -> None:
            """Keep strings as stored. openpyxl decodes one escape, making the rest ambiguous."""
            manifest: Any = self.package
            part = manifest.find(SHARED_STRINGS)
            if part is None:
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


def _read_sheet(path: Path, name: str, survey: SheetSurvey) -> Lines:
    with _open_workbook(path) as book:
        sheet = book[name]
        if not survey.is_taken:
            survey.take(path, sheet)
        sheet.reset_dimensions()  # Some programs state too few rows.
        merged = _MergedCells(survey)
        for number, row in enumerate(sheet.iter_rows(), 1):
            cells = []
            if number not in survey.total_lines:
                cells = [
                    _read_cell(cell, survey.is_calculated.get((number, column)))
                    for column, cell in enumerate(row, 1)
                ]
            while cells and cells[-1] == Cell():
                cells.pop()
            if survey.merged_until:
                merged.fill_down(number, cells)
            yield Line(number, cells, warning=_HIDDEN if number in survey.hidden_lines else "")


class _MergedCells:
    """Repeats the value of a merged cell on each of the lines that it covers."""

    def __init__(self, survey: SheetSurvey) -> None:
        self._merged_until = survey.merged_until
        self._open: dict[int, tuple[int, Cell]] = {}  # the last line and the value, by cell index

    def fill_down(self, line: int, cells: list[Cell]) -> None:
        """Fill in the cells that are merged with one above. An empty line stays empty."""
        self._open = {i: (last, cell) for i, (last, cell) in self._open.items() if line <= last}
        if any(cell.plain for cell in cells):
            for index, (_, cell) in self._open.items():
                cells += [Cell()] * (index + 1 - len(cells))
                cells[index] = cell
        for index, cell in enumerate(cells):
            last_line = self._merged_until.get((line, index + 1))
            if last_line:
                self._open[index] = last_line, cell


def _read_cell(cell: Any, is_calculated: bool | None) -> Cell:
    """Convert one of openpyxl's cells. `is_calculated` is `None` if it has no formula."""
    if is_calculated is None:
        return _read_value(cell)
    content = _read_value(cell) if is_calculated else Cell(problem=_UNCALCULATED)
    return content._replace(is_formula=True) if content != Cell() else content


def _read_value(cell: Any) -> Cell:
    value = cell.value
    if value is None:
        return Cell()
    if isinstance(value, str):
        problem = f"a cell is {value}" if cell.data_type == "e" else ""
        return Cell(formats.plain(_unescape(value), ""), problem=problem)
    built_in = _BUILT_IN_FORMATS.get(cell.style_array.numFmtId)
    number_format = built_in or cell.number_format or "General"
    if number_format in (_ISO_DATE, _ISO_TIME) and type(value) in (int, float):
        from openpyxl.utils.datetime import from_excel

        value = from_excel(value, cell.parent.parent.epoch)
    number = value
    if isinstance(value, date | time | timedelta):
        from openpyxl.utils.datetime import to_excel

        number = to_excel(value)  # type: ignore[no-untyped-call]
    plain = formats.plain(value, number_format)
    return Cell(plain, formats.shown(value, number_format), (number, number_format))


def _unescape(text: str) -> str:
    """Decode each `_xHHHH_`, the UTF-16 escape for a character that XML cannot hold."""
    if "_x" not in text:
        return text
    units = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    return units.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
