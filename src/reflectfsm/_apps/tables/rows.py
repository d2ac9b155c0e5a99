"""From a file's lines to rows: each row's id, prompt and draft."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..._support.text import printable
from ..._user.cells import (
    Context,
    as_text,
    column,
    fill_placeholders,
    pack_row,
    placeholders_in,
    unpack_row,
)
from . import readers
from .headers import WORKBOOK_SUFFIXES, FileTable, find_table
from .kinds import require_readable_kind
from .readers import Line

_MOST_WARNINGS = 20
_FOR_A_DRAFT = "Improve this text."


class InputRow(NamedTuple):
    line: int
    id: str
    prompt: str
    context: Context
    problem: str = ""
    draft: str | None = None
    cells: Sequence[tuple[str, Any]] = ()
    """Each heading and value as it was. A value with a number format is a pair of the two."""
    sources: dict[str, str] | None = None


@dataclass
class InputFile:
    """A file, and what is read of it."""

    path: Path
    template: str | None = None
    draft: str | None = None
    sources: Sequence[str] = ()
    rules: Sequence[str] = ()
    """Texts that may name columns."""
    own: Sequence[str] = ()
    """Columns that the caller reads itself."""
    sheet: str | None = None
    encoding: str | None = None
    id: str | None = None
    """A template for each row's id. Without one, that is the column `id`, or its position."""
    table: FileTable | None = field(default=None, init=False)
    """Once it has been found."""
    has_ids: bool = field(default=False, init=False)
    _warned: Counter[str] = field(default_factory=Counter, init=False)

    def __post_init__(self) -> None:
        default = "{prompt}" if self.draft is None else None
        given = {"--template": default if self.template is None else self.template}
        self._needed: set[str] = set()
        given["--draft"] = self.draft
        for flag, text in (*given.items(), *(("--source", text) for text in self.sources)):
            names = set(map(column, placeholders_in(text or "")))
            may_be_fixed = flag == "--template" and (self.draft is not None or self.sources)
            if text is not None and not names and not may_be_fixed:
                example = "Translate: {title}" if flag == "--template" else "{text}"
                raise ValueError(f'{flag} names no column. Write it like "{example}".')
            self._needed |= names
        self.in_id = set(map(column, placeholders_in("{id}" if self.id is None else self.id)))
        if not self.in_id:
            raise ValueError('--id names no column. Write it like "{SKU}".')
        self.in_task = self._needed | ({"prompt"} if self.template is None else set())
        self._in_rules = {
            name: column(name) for rule in self.rules for name in placeholders_in(rule)
        }
        self.read = self.in_task | {*self._in_rules.values(), *self.own}
        """The columns that a row's run depends on, apart from what the user's code looks at."""

    def rows(self) -> Iterator[InputRow]:
        path, suffix = self.path, self.path.suffix.lower()
        require_readable_kind(path)
        if self.sheet is not None and suffix not in WORKBOOK_SUFFIXES:
            raise ValueError(f"--sheet is for a workbook, and {path} is none. Leave it out.")
        if suffix in (".jsonl", ".ndjson"):
            records: Iterable[_Record] = map(_from_object, readers.json_lines(path, self.encoding))
        elif suffix in (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES):
            needed = self._needed | (self.in_id if self.id else set())
            self.table = find_table(path, needed, self.sheet, self.encoding)
            records = self._under_header(self.table, are_sheets=suffix in WORKBOOK_SUFFIXES)
        else:
            raise ValueError(f"{path} is no kind of input. Use .csv, .tsv, .xlsx or .jsonl.")
        for position, (line, cells) in enumerate(records, 1):
            if line.warning:
                self._warn(f"Line {line.number}: {line.warning}.", line.warning[:12])
            yield self._row(position, line)._replace(cells=cells)
        if more := sum(max(count - _MOST_WARNINGS, 0) for count in self._warned.values()):
            print(f"And {more:,} more such warnings.", file=sys.stderr)

    def anew(self, row: InputRow) -> InputRow:
        """A row that was read before, under these templates."""
        return self._row(0, Line(row.line, pack_row(row.context)))._replace(id=row.id)

    def _row(self, position: int, line: Line) -> InputRow:
        context, problem, needed = unpack_row(line.cells), line.problem, self._needed
        has_id = self.in_id <= context.keys()
        self.has_ids |= has_id
        given = str(position)
        if has_id:  # from plain values, which no change of format changes
            is_blank = not any(as_text(context[name]).strip() for name in self.in_id)
            given = (
                "" if is_blank else fill_placeholders(self.id or "{id}", Context(context)).strip()
            )
        if missing := sorted((needed | self.in_id if self.id else needed) - context.keys()):
            problem = problem or f"it has no {', '.join(missing)}"
        elif not any(as_text(context[name]).strip() for name in needed):
            problem = problem or f"its {', '.join(sorted(needed))} is empty"
        elif not given:
            problem = problem or "its id is empty"
        elif (
            self.draft is not None
            and not fill_placeholders(self.draft, context, is_template=True).strip()
        ):
            problem = problem or "its draft is empty"
        elif self.sources and not self._sources_of(context):
            problem = problem or "its source is empty"
        if problem:  # the cells of a broken line cannot be trusted to hold its id
            name = given if given and has_id and not line.problem else f"line {line.number}"
            return InputRow(line.number, name, "", Context(), f"Line {line.number}: {problem}.")
        self._look_over(line.number, context)
        template = self.template or ("{prompt}" if context.get("prompt") else _FOR_A_DRAFT)
        draft = self.draft and fill_placeholders(self.draft, context, is_template=True)
        prompt, sources = (
            fill_placeholders(template, context, is_template=True),
            self._sources_of(context),
        )
        return InputRow(line.number, given, prompt, context, draft=draft, sources=sources or None)

    def _sources_of(self, context: Context) -> dict[str, str]:
        """Each is named after its columns. A list in a cell of JSON is several, by number."""
        found: dict[str, str] = {}
        for template in self.sources:
            names = placeholders_in(template)
            if isinstance(listed := context[names[0]], list) and template == f"{{{names[0]}}}":
                found |= {str(n): as_text(text) for n, text in enumerate(listed, len(found) + 1)}
            elif any(as_text(context[name]).strip() for name in names):
                name = "_".join(map(column, names)).replace("[", "(").replace("]", ")")
                found[name] = fill_placeholders(template, context, is_template=True)
        return {name: text for name, text in found.items() if text.strip()}

    def _look_over(self, line: int, context: Context) -> None:
        if empty := sorted(
            n for n in self.read & context.keys() if not as_text(context[n]).strip()
        ):
            said = f"its {', '.join(empty)} is empty, and it is answered all the same"
            self._warn(f"Line {line}: {said}. If it is a total or a note, delete it.", "empty")
        for written in (name for name, key in self._in_rules.items() if key not in context):
            self._once(f"{{{written}}} names no column, and stays as it is.")
        for name in ("draft", "criteria"):
            if name not in self.read and context.get(name):
                self._once(f'The column {name} is not read. To use it, add --{name} "{{{name}}}".')

    def _once(self, warning: str) -> None:
        if warning not in self._warned:
            self._warn(warning, warning)

    def _warn(self, warning: str, kind: str) -> None:
        self._warned[kind] += 1
        if self._warned[kind] <= _MOST_WARNINGS:
            print(printable(f"Warning: {warning}"), file=sys.stderr)

    def _under_header(self, table: FileTable, *, are_sheets: bool) -> Iterator["_Record"]:
        header, names, read = table.header, table.names, self.read | self.in_id
        if twice := _repeated(name for name in names if name in read):
            raise ValueError(
                f"{self.path}, line {header.number}: two columns are named {twice}. Rename one."
            )
        headings = [cell.plain for cell in header.cells]
        places = {name: at for at, name in reversed(list(enumerate(names))) if name}
        for line in table.lines():
            cells, problem = line.cells, line.problem
            is_empty = not any(cell.plain.strip() or cell.problem for cell in cells[: len(names)])
            if not are_sheets and any(cell.plain.strip() for cell in cells[len(names) :]):
                problem = "it has more cells than the header; quote text that holds the delimiter"
            if is_empty and not problem:
                continue
            named = {name: cells[places[name]] for name in names if name}
            problem = problem or next(
                (c.problem for n, c in named.items() if c.problem and n in read), ""
            )
            values: dict[str, Any] = {name: cell.plain.strip() for name, cell in named.items()}
            values[""] = {n: c.shown for n, c in named.items() if c.shown not in (None, c.plain)}
            headed = zip(headings + [""] * len(cells), cells, strict=False)
            kept = [(heading, cell.typed or cell.plain) for heading, cell in headed]
            while kept and kept[-1] == ("", ""):  # as after a closing delimiter
                kept.pop()
            yield line._replace(cells=values, problem=problem), kept


_Record = tuple[Line, Sequence[tuple[str, Any]]]


def _from_object(line: Line) -> _Record:
    kept = [(n, as_text(v) if isinstance(v, dict | list) else v) for n, v in line.cells.items()]
    if twice := _repeated(map(column, line.cells)):
        return Line(line.number, {}, f"it has the key {twice} twice"), kept
    return line._replace(cells={column(n): v for n, v in line.cells.items() if column(n)}), kept


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if name and count > 1), None)
