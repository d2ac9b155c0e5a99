"""Writes a workbook, a row at a time. No text is ever a formula, and none is cut."""

import math
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import xl_rowcol_to_cell

MAX_CELL_LENGTH = 32_767
_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384
LONG_TEXTS = "Long texts"
_CONTINUED = f' [continued on the sheet "{LONG_TEXTS}"]'
_PIECE = MAX_CELL_LENGTH - len(_CONTINUED)
_BY_COUNTRY = {"mm-dd-yy": 14, "m/d/yy h:mm": 22}  # by their ids, they follow the reader's
WIDE = ("text", "previous_text", "feedback", "error", "votes", "result_text", "result_feedback")


@dataclass(frozen=True)
class Highlighted:
    """A value whose cell a person should look at."""

    value: Any


def require_room(rows: int, columns: int) -> None:
    for needed, most, what in ((rows + 1, _MOST_ROWS, "rows"), (columns, _MOST_COLUMNS, "columns")):
        if needed > most:
            raise ValueError(
                f"A sheet holds {most:,} {what}, and this needs {needed:,}. Write to .csv instead."
            )


def write_sheet(file: BinaryIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A value is text, a number, a bool, `None`, or a number and its format."""
    with tempfile.TemporaryDirectory() as scratch:  # where a failure leaves nothing behind
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
        book = xlsxwriter.Workbook(made := Path(scratch, "book.xlsx"), options)
        _fill(book, header, rows)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        with made.open("rb") as whole:
            shutil.copyfileobj(whole, file)


def _fill(book: Any, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    sheet, bold, number = book.add_worksheet("Answers"), book.add_format({"bold": True}), 0
    yellow = book.add_format({"bg_color": "#FFEB9C"})
    formatted = cache(lambda form: book.add_format({"num_format": _BY_COUNTRY.get(form, form)}))
    overflow, overflow_rows = cache(lambda: book.add_worksheet(LONG_TEXTS)), count()

    def write_text(row: int, at: int, text: str, *style: Any) -> None:
        text = text if text.isascii() else text.encode(errors="backslashreplace").decode()
        if len(text) > MAX_CELL_LENGTH:
            for start in range(_PIECE, len(text), _PIECE):
                overflow().write_string(line := next(overflow_rows), 0, xl_rowcol_to_cell(row, at))
                overflow().write_string(line, 1, _as_text(text[start : start + _PIECE]))
            text = text[:_PIECE] + _CONTINUED
        sheet.write_string(row, at, _as_text(text), *style)

    for at, name in enumerate(header):
        sheet.set_column(at, at, 60 if name in WIDE else 16)
        write_text(0, at, name, bold)
    for number, row in enumerate(rows, 1):
        for at, value in enumerate(row):
            value, style = (
                (value.value, yellow) if isinstance(value, Highlighted) else (value, None)
            )
            match value:
                case None | "":
                    sheet.write_blank(number, at, None, style)
                case bool(flag) | [bool(flag), _]:
                    sheet.write_boolean(number, at, flag, style)
                case [amount, form]:
                    sheet.write_number(number, at, amount, formatted(form))
                case int() | float() if abs(value) < 1e15 and math.isfinite(value):
                    sheet.write_number(number, at, value, style)
                case _:
                    write_text(number, at, str(value), style)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, number, len(header) - 1)


def _as_text(text: str) -> str:
    """XlsxWriter would take this for its own XML."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text
