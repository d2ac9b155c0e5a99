"""The layout of a measurement's figures, which the terminal and the HTML page both show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from click import style

from .timeline import one_line


class Interval(NamedTuple):
    """An estimate, and the two ends of its confidence interval."""

    low: float
    value: float
    high: float


class FiguresTable(NamedTuple):
    """A table of figures. The page adds a column with a chart of its `bars` or `intervals`."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    chart_title: str = ""
    bars: Sequence[float] = ()
    """For each row, a share from 0 to 1."""
    intervals: Sequence[Interval] = ()
    signed: bool = False
    """Whether the intervals range from -1 to 1, and not from 0 to 1."""


class Example(NamedTuple):
    """One case that a reader can open on the page."""

    title: str
    texts: Sequence[tuple[str, str]]
    """Pairs of a label and a text from a user or a model."""


class FiguresView(NamedTuple):
    """All that is shown of one measurement. Tables without rows are left out."""

    title: str
    headline: str
    tables: Sequence[FiguresTable]
    examples_title: str = ""
    examples: Sequence[Example] = ()
    """These appear only on the page."""


def for_terminal(view: FiguresView) -> Iterator[str]:
    """Yield the headline and the tables as aligned lines of text."""
    yield one_line(view.headline)
    for table in view.tables:
        if not table.rows:
            continue
        rows = [[one_line(str(cell)) for cell in row] for row in (table.columns, *table.rows)]
        name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        yield "\n" + style(table.title, bold=True)
        for name, *cells in rows:
            yield "  ".join(["", name.ljust(name_width), *map(str.rjust, cells, widths)])
