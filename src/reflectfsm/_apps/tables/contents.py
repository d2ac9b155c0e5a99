"""Lists what a workbook contains, so that two workbooks can be compared."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import openpyxl
from openpyxl.utils import get_column_letter

from .package import WorkbookPackage


class WorkbookItem(NamedTuple):
    """One thing in a workbook. `line` and `column` are 0 if it does not belong to a cell."""

    kind: Literal["sheet", "text", "number", "formula", "comment", "text box"]
    value: Any
    sheet: str = ""
    line: int = 0
    column: int = 0

    @property
    def description(self) -> str:
        """Return a phrase that names the item in a message, such as "the text in Notes!B2"."""
        if not self.line:
            return f"the {self.kind} {self.value!r:.60}"
        return f"the {self.kind} in {self.sheet}!{get_column_letter(self.column)}{self.line}"


def contents_of(path: Path) -> Iterator[WorkbookItem]:
    """Yield every sheet, cell value, formula, comment and text box of the workbook."""
    # openpyxl warns about what it would lose on saving, and this workbook is never saved.
    with warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(path)
    for name in book.sheetnames:
        yield WorkbookItem("sheet", name, name)
    for sheet in book.worksheets:
        yield from _cell_items(sheet)
    yield from _text_boxes(path)


def _cell_items(sheet: Any) -> Iterator[WorkbookItem]:
    # The public `iter_rows` would create a cell for every gap.
    for (line, column), cell in sheet._cells.items():
        location = sheet.title, line, column
        if cell.comment:
            yield WorkbookItem("comment", cell.comment.text.strip(), *location)
        if cell.data_type == "f":
            yield WorkbookItem("formula", getattr(cell.value, "text", cell.value), *location)
        elif cell.value not in (None, ""):
            is_text = isinstance(cell.value, str)
            yield WorkbookItem("text" if is_text else "number", cell.value, *location)


def _text_boxes(path: Path) -> Iterator[WorkbookItem]:
    with path.open("rb") as file:
        for drawing in WorkbookPackage(file).drawings():
            for box in drawing.iterfind(".//{*}txBody"):
                text = "".join(box.itertext()).strip()
                if text:
                    yield WorkbookItem("text box", text)
