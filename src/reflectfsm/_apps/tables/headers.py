"""Finds the table in a file: its sheet or delimiter, and the line that is its header."""

from contextlib import closing
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..._kit import column
from . import readers, workbook
from .readers import Cell, Line, LineReader, Lines

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_MAX_HEADER_LINE = 50
_PROMPT_ADVICE = 'Name a column "prompt", or give --template with your columns in {braces}.'


class FileTable(NamedTuple):
    """A table in a file: a header, and the lines below it."""

    form: str
    """The name of its sheet in a workbook, or its delimiter in a text file."""
    header: Line
    read: LineReader

    @property
    def names(self) -> list[str]:
        """Return the normalized name of each column."""
        return _column_names(self.header)

    def lines(self) -> Lines:
        """Yield the lines below the header, padded to its width.

        A repeat of the header, as where two files were joined, is skipped.
        """
        names = self.names
        for line in self.read():
            cells = line.cells + [Cell()] * (len(names) - len(line.cells))
            pairs = zip(cells, names, strict=False)
            is_header = len(names) > 1 and all(column(cell.plain) == name for cell, name in pairs)
            if line.number > self.header.number and not is_header:
                yield line._replace(cells=cells)


def find_table(
    path: Path, needed: set[str], sheet: str | None = None, encoding: str | None = None
) -> FileTable:
    """Return the table whose header is the first line that has every needed column.

    If several delimiters give such a header, the one that gives the most columns is used.

    Raises:
        ValueError: There is no such line, or it is not clear which line or sheet is meant.
    """
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    forms = workbook.sheets(path, sheet) if is_workbook else readers.delimited(path, encoding)
    top_lines: list[tuple[str, Line]] = []
    errors = []
    for form, read in forms.items():
        try:
            with closing(read()) as lines:
                top_lines += [(form, line) for line in islice(lines, _MAX_HEADER_LINE)]
        except ValueError as error:  # It does not matter if the table is on another sheet.
            errors.append(error)

    candidates = [(form, line) for form, line in top_lines if needed <= set(_column_names(line))]
    if not candidates:
        if errors:
            raise errors[0]
        raise _no_header_error(path, needed, [line for _, line in top_lines])
    matching_forms = dict(candidates)
    if is_workbook and len(matching_forms) > 1:
        raise ValueError(
            f"{path} has rows on the sheets {', '.join(matching_forms)}. "
            "Hide all but one, or give --sheet."
        )

    form, header = min(candidates, key=lambda pair: (pair[1].number, -len(pair[1].cells)))
    could_be_a_title = _filled_cells(header) == 1 and header.cells[0].plain.strip()
    wider_lines = [line.number for _, line in candidates if _filled_cells(line) > 1]
    if could_be_a_title and wider_lines:
        raise ValueError(
            f"{path}: line {header.number} or line {min(wider_lines)} could be the header. "
            "If the first is a title, delete it. If the second is a row, put it in quotes."
        )
    return FileTable(form, header, forms[form])


def _no_header_error(path: Path, needed: set[str], lines: list[Line]) -> ValueError:
    """Return an error that says what is missing from the line that looks most like the header."""

    def likeness(line: Line) -> tuple[int, int, int]:
        names = _column_names(line)
        similar = sum(bool(get_close_matches(name, names, 1)) for name in needed)
        return len(needed.intersection(names)) + similar, _filled_cells(line), -line.number

    best = max(lines, key=likeness, default=Line(0, []))
    headings = {column(cell.plain): cell.plain.strip()[:40] for cell in best.cells[:200]}
    missing = sorted(needed - headings.keys())
    unused = [name for name in headings if name and name not in needed]
    advice = [_PROMPT_ADVICE] if "prompt" in missing else []
    for name in missing:
        nearest = get_close_matches(name, unused, 1, cutoff=0.6 if name == "prompt" else 0)
        if nearest:
            advice.append(f'The nearest to {name} is "{headings[nearest[0]]}".')
    return ValueError(
        f"{path} has no header with {', '.join(missing)} in its first {_MAX_HEADER_LINE} lines. "
        + (" ".join(advice) or "Check each name in {braces}.")
    )


def _column_names(line: Line) -> list[str]:
    return [column(cell.plain) for cell in line.cells]


def _filled_cells(line: Line) -> int:
    return sum(bool(cell.plain.strip()) for cell in line.cells)
