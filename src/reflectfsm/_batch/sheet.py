"""Writes a workbook of one sheet, a row at a time. No text is ever a formula."""

import math
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, BinaryIO

import xlsxwriter

_LONGEST_CELL = 32_767
_MOST_ROWS, _MOST_COLUMNS = 1_048_576, 16_384
_CUT = " [cut here: a cell holds no more]"
_WIDE = ("text", "feedback", "error", "result_text", "result_feedback")


def write_sheet(file: BinaryIO, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A value is text, a number, a bool, `None`, or a number and its format."""
    if len(header) > _MOST_COLUMNS:
        raise ValueError(f"A sheet holds {_MOST_COLUMNS:,} columns. Write to .csv instead.")
    with xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True}) as book:
        sheet, bold, number = book.add_worksheet("Answers"), book.add_format({"bold": True}), 0
        formatted = cache(lambda form: book.add_format({"num_format": form}))
        for at, name in enumerate(header):
            sheet.set_column(at, at, 60 if name in _WIDE else 16)
            sheet.write_string(0, at, _fitting(name, 0), bold)
        for number, row in enumerate(rows, 1):
            if number == _MOST_ROWS:
                raise ValueError(f"A sheet holds {_MOST_ROWS:,} rows. Write to .csv instead.")
            for at, value in enumerate(row):
                match value:
                    case None | "":
                        pass
                    case bool():
                        sheet.write_boolean(number, at, value)
                    case [bool(flag), _]:
                        sheet.write_boolean(number, at, flag)
                    case [amount, form]:
                        sheet.write_number(number, at, amount, formatted(form))
                    case int() | float() if abs(value) < 1e15 and math.isfinite(value):
                        sheet.write_number(number, at, value)
                    case _:
                        sheet.write_string(number, at, _fitting(str(value), number))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, number, len(header) - 1)


def _fitting(text: str, row: int) -> str:
    text = text if text.isascii() else text.encode(errors="backslashreplace").decode()
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own XML
        text += " "
    if len(text) <= _LONGEST_CELL:
        return text
    print(
        f"Warning: a text in row {row + 1} is cut. The row's trace has it whole.", file=sys.stderr
    )
    return text[: _LONGEST_CELL - len(_CUT)] + _CUT
