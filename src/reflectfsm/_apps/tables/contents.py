"""Lists what a workbook holds, so that two workbooks can be compared."""

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import openpyxl
from openpyxl.utils import get_column_letter

from .package import WorkbookPackage


class WorkbookItem(NamedTuple):
    kind: Literal["sheet", "text", "number", "formula", "comment", "text box"]
    value: Any
    sheet: str = ""
    line: int = 0
    column: int = 0

    @property
    def description(self) -> str:
        if not self.line:
            return f"the {self.kind} {self.value!r:.60}"
        return f"the {self.kind} in {self.sheet}!{get_column_letter(self.column)}{self.line}"


def contents_of(path: Path) -> Iterator[WorkbookItem]:
    with warnings.catch_warnings(action="ignore"):  # They are about saving, which is not done.
        book = openpyxl.load_workbook(path)
    for name in book.sheetnames:
        yield WorkbookItem("sheet", name, name)
    for sheet in book.worksheets:
        cells = sheet._cells  # iter_rows would fill every gap.
        for (line, column), cell in cells.items():
            place = sheet.title, line, column
            if cell.comment:
                yield WorkbookItem("comment", cell.comment.text.strip(), *place)
            if cell.data_type == "f":
                yield WorkbookItem("formula", getattr(cell.value, "text", cell.value), *place)
            elif cell.value not in (None, ""):
                yield WorkbookItem(
                    "text" if isinstance(cell.value, str) else "number", cell.value, *place
                )
    with path.open("rb") as file:
        for drawing in WorkbookPackage(file).drawings():
            for box in drawing.iterfind(".//{*}txBody"):
                if text := "".join(box.itertext()).strip():
                    yield WorkbookItem("text box", text)
