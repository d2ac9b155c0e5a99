"""The layout of a measurement's figures, which the terminal and the HTML page both show."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from click import style

from ..._support.text import clipped
from .timeline import one_line

_MAX_TERMINAL_TEXT = 200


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


class ExampleList(NamedTuple):
    """Cases of one kind, and how many of them the terminal and the page show."""

    title: str
    examples: Sequence[Example]
    in_terminal: int = 0
    on_page: int = 200

    def heading(self, shown: int) -> str:
        """Return the title for a list of the first `shown` cases. It says if there are more."""
        if len(self.examples) <= shown:
            return self.title
        return f"{self.title}: the first {shown} of {len(self.examples):,} (--json lists them all)"


class FiguresView(NamedTuple):
    """All that is shown of one measurement. Empty tables and lists are left out."""

    title: str
    headline: str
    tables: Sequence[FiguresTable]
    example_lists: Sequence[ExampleList] = ()


def for_terminal(view: FiguresView) -> Iterator[str]:
    """Yield the headline, the aligned tables and the first examples as lines of text."""
    yield one_line(view.headline)
    for table in view.tables:
        if not table.rows:
            continue
        rows = [[one_line(str(cell)) for cell in row] for row in (table.columns, *table.rows)]
        name_width, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        yield "\n" + style(table.title, bold=True)
        for name, *cells in rows:
            yield "  ".join(["", name.ljust(name_width), *map(str.rjust, cells, widths)])
    for listed in view.example_lists:
        examples = listed.examples[: listed.in_terminal]
        if examples:
            yield "\n" + style(listed.heading(listed.in_terminal), bold=True)
        for example in examples:
            yield f"  {one_line(example.title)}"
            for label, text in example.texts:
                yield f"    {label}: {clipped(one_line(text), _MAX_TERMINAL_TEXT)}"
