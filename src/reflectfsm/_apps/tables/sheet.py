"""Writes a new workbook, one row at a time. Text never becomes a formula, and is never cut off."""

import shutil
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import xlsxwriter
from xlsxwriter.exceptions import FileCreateError
from xlsxwriter.utility import xl_rowcol_to_cell

from .limits import MAX_CELL_LENGTH, MAX_COLUMNS, MAX_ROWS, fits_number_cell
from .sameness import escape_surrogates

LONG_TEXTS = "Long texts"
"""The name of the sheet that holds the rest of each text that is too long for its cell."""

_CONTINUED = f' [continued on the sheet "{LONG_TEXTS}"]'
_PIECE_LENGTH = MAX_CELL_LENGTH - len(_CONTINUED)
# Written by id, these formats are shown in the style of the reader's country.
_LOCALE_FORMAT_IDS = {"mm-dd-yy": 14, "m/d/yy h:mm": 22}
_WIDE_COLUMNS = (
    "text",
    "previous_text",
    "feedback",
    "error",
    "votes",
    "result_text",
    "result_feedback",
)


@dataclass(frozen=True)
class Highlighted:
    """A value whose cell is coloured, because a person should look at it."""

    value: Any


def column_width(heading: str) -> int:
    """Return the width, in characters, of a new column with this heading."""
    return 60 if heading in _WIDE_COLUMNS else 16


def require_room(rows: int, columns: int) -> None:
    """Raise `ValueError` unless a header and a table of this size fit on one sheet."""
    for needed, limit, unit in ((rows + 1, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if needed > limit:
            raise ValueError(
                f"A sheet holds {limit:,} {unit}, and this needs {needed:,}. Write to .csv instead."
            )


def write_sheet(file: BinaryIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a workbook with one table to the file.

    A value is text, a number, a bool, `None`, a (number, format) pair, or `Highlighted`.
    """
    # XlsxWriter works in a temporary directory, so that a failure leaves nothing behind.
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "book.xlsx")
        options = {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
        book = xlsxwriter.Workbook(path, options)
        _TableWriter(book).write(header, rows)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        with path.open("rb") as finished:
            shutil.copyfileobj(finished, file)


class _TableWriter:
    """Fills an XlsxWriter workbook, whose rows and columns count from 0."""

    def __init__(self, book: Any) -> None:
        self._book = book
        self._sheet = book.add_worksheet("Answers")
        self._bold = book.add_format({"bold": True})
        self._yellow = book.add_format({"bg_color": "#FFEB9C"})
        self._number_styles: dict[str, Any] = {}
        self._overflow_rows = 0

    def write(self, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        for column, heading in enumerate(header):
            self._sheet.set_column(column, column, column_width(heading))
            self._write_text(0, column, heading, self._bold)
        row = 0
        for row, values in enumerate(rows, 1):
            for column, value in enumerate(values):
                self._write_value(row, column, value)
        self._sheet.freeze_panes(1, 0)
        self._sheet.autofilter(0, 0, row, len(header) - 1)

    def _write_value(self, row: int, column: int, value: Any) -> None:
        style = None
        if isinstance(value, Highlighted):
            style = self._yellow
            value = value.value
        match value:
            case None | "":
                self._sheet.write_blank(row, column, None, style)
            case bool(flag) | [bool(flag), _]:
                self._sheet.write_boolean(row, column, flag, style)
            case [number, number_format]:
                self._sheet.write_number(row, column, number, self._number_style(number_format))
            case int() | float() if fits_number_cell(value):
                self._sheet.write_number(row, column, value, style)
            case _:
                self._write_text(row, column, str(value), style)

    def _number_style(self, number_format: str) -> Any:
        if number_format not in self._number_styles:
            code = _LOCALE_FORMAT_IDS.get(number_format, number_format)
            self._number_styles[number_format] = self._book.add_format({"num_format": code})
        return self._number_styles[number_format]

    def _write_text(self, row: int, column: int, text: str, style: Any) -> None:
        text = escape_surrogates(text)
        if len(text) > MAX_CELL_LENGTH:
            for start in range(_PIECE_LENGTH, len(text), _PIECE_LENGTH):
                piece = _not_rich_text(text[start : start + _PIECE_LENGTH])
                self._overflow.write_string(self._overflow_rows, 0, xl_rowcol_to_cell(row, column))
                self._overflow.write_string(self._overflow_rows, 1, piece)
                self._overflow_rows += 1
            text = text[:_PIECE_LENGTH] + _CONTINUED
        self._sheet.write_string(row, column, _not_rich_text(text), style)

    @cached_property
    def _overflow(self) -> Any:
        """Return the sheet for long texts, which is added when the first one needs it."""
        return self._book.add_worksheet(LONG_TEXTS)


def _not_rich_text(text: str) -> str:
    """Add a space to a text that XlsxWriter would otherwise take for its own XML."""
    return f"{text} " if text.startswith("<r>") and text.endswith("</r>") else text
