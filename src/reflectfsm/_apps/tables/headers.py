"""Which sheet or delimiter a table has, and which line is its header."""

from contextlib import closing
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ..._user.cells import column
from . import readers, workbook
from .readers import Cell, Line, Lines, Reading

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_HEADER_WITHIN = 50
_NAME_IT = 'Name a column "prompt", or give --template with your columns in {braces}.'


class FileTable(NamedTuple):
    form: str
    """The name of its sheet, or its delimiter."""
    header: Line
    read: Reading

    @property
    def names(self) -> list[str]:
        return _names(self.header)

    def lines(self) -> Lines:
        """Those below the header, apart from the header once more, as where files were joined."""
        names = self.names
        for line in self.read():
            cells = line.cells + [Cell()] * (len(names) - len(line.cells))
            pairs = zip(cells, names, strict=False)
            is_again = len(names) > 1 and all(column(cell.plain) == name for cell, name in pairs)
            if line.number > self.header.number and not is_again:
                yield line._replace(cells=cells)


def find_table(
    path: Path, needed: set[str], sheet: str | None = None, encoding: str | None = None
) -> FileTable:
    """Under the first line with every needed column, in the reading that splits it most."""
    are_sheets = path.suffix.lower() in WORKBOOK_SUFFIXES
    readings = workbook.sheets(path, sheet) if are_sheets else readers.delimited(path, encoding)
    first: list[tuple[str, Line]] = []
    unreadable = []
    for name, read in readings.items():
        try:
            with closing(read()) as lines:
                first += [(name, line) for line in islice(lines, _HEADER_WITHIN)]
        except ValueError as error:  # it may be a sheet that nothing reads
            unreadable.append(error)
    if not (fits := [(name, line) for name, line in first if needed <= set(_names(line))]):
        raise next(iter(unreadable), None) or _no_header(path, needed, [line for _, line in first])
    if are_sheets and len(sheets := dict(fits)) > 1:
        raise ValueError(
            f"{path} has rows on the sheets {', '.join(sheets)}. Hide all but one, or give --sheet."
        )
    form, header = min(fits, key=lambda fit: (fit[1].number, -len(fit[1].cells)))
    could_be_a_title = _width(header) == 1 and header.cells[0].plain.strip()
    if could_be_a_title and (wider := [line.number for _, line in fits if _width(line) > 1]):
        raise ValueError(
            f"{path}: line {header.number} or line {min(wider)} could be the header. "
            "If the first is a title, delete it. If the second is a row, put it in quotes."
        )
    return FileTable(form, header, readings[form])


def _no_header(path: Path, needed: set[str], lines: list[Line]) -> ValueError:
    def likeness(line: Line) -> tuple[int, int, int]:
        near = sum(bool(get_close_matches(name, _names(line), 1)) for name in needed)
        return len(needed.intersection(_names(line))) + near, _width(line), -line.number

    best = max(lines, key=likeness, default=Line(0, []))
    headings = {column(cell.plain): cell.plain.strip()[:40] for cell in best.cells[:200]}
    missing = sorted(needed - headings.keys())
    others = [name for name in headings if name and name not in needed]
    advice = [_NAME_IT] if "prompt" in missing else []
    for name in missing:
        if nearest := get_close_matches(name, others, 1, 0.6 if name == "prompt" else 0):
            advice.append(f'The nearest to {name} is "{headings[nearest[0]]}".')
    return ValueError(
        f"{path} has no header with {', '.join(missing)} in its first {_HEADER_WITHIN} lines. "
        + (" ".join(advice) or "Check each name in {braces}.")
    )


def _names(line: Line) -> list[str]:
    return [column(cell.plain) for cell in line.cells]


def _width(line: Line) -> int:
    return sum(bool(cell.plain.strip()) for cell in line.cells)
