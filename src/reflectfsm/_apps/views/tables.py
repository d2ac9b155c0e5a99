"""A sheet of figures, which the terminal and the page both show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from click import style

from .timeline import one_line


class Interval(NamedTuple):
    low: float
    value: float
    high: float


class FiguresTable(NamedTuple):
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    charted: str = ""
    bars: Sequence[float] = ()
    """For each row, a share within 0 to 1."""
    intervals: Sequence[Interval] = ()
    signed: bool = False
    """The intervals lie within -1 to 1, and not 0 to 1."""


class Example(NamedTuple):
    title: str
    texts: Sequence[tuple[str, str]]
    """Each is a label, and text from a user or a model."""


class FiguresView(NamedTuple):
    title: str
    headline: str
    tables: Sequence[FiguresTable]
    examples_title: str = ""
    examples: Sequence[Example] = ()
    """For the page only."""


def for_terminal(sheet: FiguresView) -> Iterator[str]:
    yield one_line(sheet.headline)
    for table in (table for table in sheet.tables if table.rows):
        lines = [[one_line(str(cell)) for cell in row] for row in (table.columns, *table.rows)]
        first, *rest = (max(map(len, column)) for column in zip(*lines, strict=True))
        yield "\n" + style(table.title, bold=True)
        for name, *cells in lines:
            yield "  ".join(["", name.ljust(first), *map(str.rjust, cells, rest)])
