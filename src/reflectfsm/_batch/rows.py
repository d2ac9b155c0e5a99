"""From a file's lines to rows: which line is the header, and each row's id and prompt."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from . import readers
from .readers import Line, Reading

_HEADER_WITHIN = 50
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")


def column(name: object) -> str:
    """`Max Length`, `max-length` and `max_length` are one column."""
    text = unicodedata.normalize("NFC", str(name)).lower()
    return "_".join(re.findall(r"[^\s_\ufeff\u200b-]+", text))


class Context(dict[str, Any]):
    """A row as the checks' `context`: by key in any spelling, or by attribute."""

    def __missing__(self, name: str) -> Any:
        if column(name) not in self.keys():
            raise KeyError(f"no column {name}, only {', '.join(self)}")
        return self[column(name)]

    def __contains__(self, name: object) -> bool:
        return super().__contains__(column(name))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(column(name), default)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self:
            raise AttributeError(f"no column {name}, only {', '.join(self)}")
        return self[name]


class Row(NamedTuple):
    line: int
    id: str
    prompt: str
    context: Context
    problem: str = ""


def read_rows(path: Path, template: str | None) -> Iterator[Row]:
    template = "{prompt}" if template is None else template
    needed = {column(name) for name in _PLACEHOLDER.findall(template) if name}
    if not needed:
        raise ValueError('--template names no column. Write it like "Translate: {title}".')
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson"):
        records: Iterable[Line] = map(_from_object, readers.json_lines(path))
    elif suffix in (".csv", ".tsv", ".txt"):
        records = _under_header(path, needed, readers.delimited(path), one_source=True)
    elif suffix in (".xlsx", ".xlsm"):
        records = _under_header(path, needed, readers.sheets(path), one_source=False)
    else:
        raise ValueError(f"{path} is no kind of input. Use .csv, .tsv, .xlsx or .jsonl.")
    for position, line in enumerate(records, 1):
        yield _row(position, line, template, needed)


def _row(position: int, line: Line, template: str, needed: set[str]) -> Row:
    context, problem = Context(line.cells), line.problem
    given = _text(context.get("id", position)).strip()
    if missing := sorted(needed - context.keys()):
        problem = problem or f"it has no {', '.join(missing)}"
    elif not any(_text(context[name]).strip() for name in needed):
        problem = problem or f"its {', '.join(sorted(needed))} is empty"
    elif not given:
        problem = problem or "its id is empty"
    if problem:  # the cells of a broken line cannot be trusted to hold its id
        name = given if given and not line.problem and "id" in context else f"line {line.number}"
        return Row(line.number, name, "", Context(), f"Line {line.number}: {problem}.")
    prompt = _PLACEHOLDER.sub(lambda m: _text(context[m[1]]) if m[1] else m[0][0], template)
    return Row(line.number, given, prompt, context)


def _text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _from_object(line: Line) -> Line:
    if twice := _repeated(map(column, line.cells)):
        return Line(line.number, {}, f"it has the key {twice} twice")
    return line._replace(cells={column(name): value for name, value in line.cells.items()})


def _under_header(
    path: Path, needed: set[str], readings: dict[str, Reading], *, one_source: bool
) -> Iterator[Line]:
    source, header = _find_header(path, needed, readings, one_source=one_source)
    names = list(map(column, header.cells))
    if twice := _repeated(names):
        raise ValueError(
            f"{path}, line {header.number}: two columns are named {twice}. Rename one."
        )
    for number, cells, problem in readings[source]():
        cells = [cell.strip() for cell in cells]
        if number <= header.number or not (problem or any(cells)) or _is_again(cells, names):
            continue
        if any(cells[len(names) :]):
            problem = "it has more cells than the header; quote text that holds the delimiter"
        cells += [""] * (len(names) - len(cells))
        yield Line(number, {n: cell for n, cell in zip(names, cells, strict=False) if n}, problem)


def _find_header(
    path: Path, needed: set[str], readings: dict[str, Reading], *, one_source: bool
) -> tuple[str, Line]:
    """The first line with every needed column, and the reading that splits it most."""
    fits: list[tuple[str, Line]] = []
    for name, read in readings.items():
        with closing(read()) as lines:
            first = islice(lines, _HEADER_WITHIN)
            fits += [(name, line) for line in first if needed <= set(map(column, line.cells))]
    if not fits:
        raise ValueError(
            f"{path} has no header with {', '.join(sorted(needed))} in its first {_HEADER_WITHIN} "
            'lines. Name a column "prompt", or give --template with your columns in {braces}.'
        )
    if not one_source and len(sheets := dict(fits)) > 1:
        raise ValueError(f"{path} has rows on the sheets {', '.join(sheets)}. Hide all but one.")
    source, header = min(fits, key=lambda fit: (fit[1].number, -len(fit[1].cells)))
    could_be_a_title = _filled(header) == 1 and header.cells[0].strip()
    if could_be_a_title and (wider := [line.number for _, line in fits if _filled(line) > 1]):
        raise ValueError(
            f"{path}: line {header.number} or line {min(wider)} could be the header. "
            "If the first is a title, delete it. If the second is a row, put it in quotes."
        )
    return source, header


def _filled(line: Line) -> int:
    return sum(bool(cell.strip()) for cell in line.cells)


def _is_again(cells: list[str], names: list[str]) -> bool:
    """The header once more, as where files were joined."""
    if not 1 < len(names) <= len(cells):
        return False
    return all(column(cell) == name for cell, name in zip(cells, names, strict=False))


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if name and count > 1), None)
