"""Turns the lines of an input file into rows, each with an id, a prompt and perhaps a draft."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ..._kit import (
    Context,
    as_text,
    column,
    fill_placeholders,
    pack_row,
    placeholders_in,
    unpack_row,
)
from ..._support.text import printable
from . import readers, stray_quotes
from .headers import WORKBOOK_SUFFIXES, FileTable, find_table
from .kinds import require_readable_kind
from .readers import Cell, Line

_MAX_WARNINGS_PER_KIND = 20
_DEFAULT_PROMPT_FOR_DRAFT = "Improve this text."
_TOO_MANY_CELLS = "it has more cells than the header; quote text that holds the delimiter"

_OriginalCells = Sequence[tuple[str, Any]]
# A line whose cells are keyed by column name, and its cells as the file has them.
_Record = tuple[Line, _OriginalCells]


class InputRow(NamedTuple):
    """One row of an input file, ready to be answered unless it has a `problem`."""

    line: int
    id: str
    prompt: str
    context: Context
    problem: str = ""
    draft: str | None = None
    cells: _OriginalCells = ()
    """Each heading with its original value. A formatted number is a (number, format) pair."""
    sources: dict[str, str] | None = None


@dataclass
class InputFile:
    """An input file, and the templates that say how to read its rows.

    A template is text with column names in braces, such as "Translate: {title}".
    """

    path: Path
    template: str | None = None
    """The template of each row's prompt."""
    draft: str | None = None
    """The template of each row's first draft."""
    sources: Sequence[str] = ()
    """The templates of each row's sources."""
    rules: Sequence[str] = ()
    """The agent's criteria and rules, which may name columns."""
    extra_columns: Sequence[str] = ()
    """The columns that the caller reads itself."""
    sheet: str | None = None
    encoding: str | None = None
    id: str | None = None
    """The template of each row's id. The default is the column `id`, or else the row's position."""
    table: FileTable | None = field(default=None, init=False)
    """The file's table, once `rows` has found it."""
    has_ids: bool = field(default=False, init=False)
    """Whether any row that was read so far has the columns of an id."""
    _warning_counts: Counter[str] = field(default_factory=Counter, init=False)

    def __post_init__(self) -> None:
        self._needed = self._template_columns()
        self.id_columns = _columns_in("{id}" if self.id is None else self.id)
        """The columns that make up a row's id."""
        if not self.id_columns:
            raise ValueError('--id names no column. Write it like "{SKU}".')
        self._required = self._needed | self.id_columns if self.id else self._needed
        self.task_columns = self._needed | ({"prompt"} if self.template is None else set())
        """The columns that make up a row's prompt, draft and sources."""
        self._rule_columns = {
            name: column(name) for rule in self.rules for name in placeholders_in(rule)
        }
        self.used_columns = self.task_columns | {*self._rule_columns.values(), *self.extra_columns}
        """The columns that a row's run depends on, apart from what the user's code looks at."""

    def _template_columns(self) -> set[str]:
        """Return the columns that the prompt, the draft and the sources name."""
        prompt = self.template
        if prompt is None and self.draft is None:
            prompt = "{prompt}"
        columns = _columns_in(prompt or "")
        # Every row may have the same prompt if it has its own draft or sources.
        if not columns and self.draft is None and not self.sources:
            raise ValueError('--template names no column. Write it like "Translate: {title}".')
        templates = [] if self.draft is None else [("--draft", self.draft)]
        templates += [("--source", source) for source in self.sources]
        for flag, template in templates:
            named = _columns_in(template)
            if not named:
                raise ValueError(f'{flag} names no column. Write it like "{{text}}".')
            columns |= named
        return columns

    def rows(self) -> Iterator[InputRow]:
        """Yield each row of the file, and print warnings about doubtful ones to stderr."""
        joined_lines: list[tuple[int, int]] = []
        for position, (line, original_cells) in enumerate(self._records(), 1):
            if line.swallows_up_to:
                if not joined_lines:
                    self._warn_once(stray_quotes.first_warning(line.number, line.swallows_up_to))
                joined_lines.append((line.number, line.swallows_up_to))
            if line.warning:
                self._warn(f"Line {line.number}: {line.warning}.", kind=line.warning[:12])
            yield self._make_row(position, line)._replace(cells=original_cells)
        if len(joined_lines) > 1:
            self._warn_once(stray_quotes.later_warning(joined_lines[1:]))
        counts = self._warning_counts.values()
        unprinted = sum(max(count - _MAX_WARNINGS_PER_KIND, 0) for count in counts)
        if unprinted:
            print(f"And {unprinted:,} more such warnings.", file=sys.stderr)

    def rebuild(self, row: InputRow) -> InputRow:
        """Return a row that was read earlier, rebuilt with this file's templates."""
        return self._make_row(0, Line(row.line, pack_row(row.context)))._replace(id=row.id)

    def _records(self) -> Iterable[_Record]:
        path = self.path
        suffix = path.suffix.lower()
        is_workbook = suffix in WORKBOOK_SUFFIXES
        require_readable_kind(path)
        if self.sheet is not None and not is_workbook:
            raise ValueError(f"--sheet is for a workbook, and {path} is not one. Leave it out.")
        if suffix in (".jsonl", ".ndjson"):
            return map(_json_record, readers.json_lines(path, self.encoding))
        if not is_workbook and suffix not in (".csv", ".tsv", ".txt"):
            raise ValueError(f"{path} is not a supported input. Use .csv, .tsv, .xlsx or .jsonl.")
        self.table = find_table(path, self._required, self.sheet, self.encoding)
        return self._table_records(self.table, is_workbook=is_workbook)

    def _table_records(self, table: FileTable, *, is_workbook: bool) -> Iterator[_Record]:
        """Yield a record for each line of the table that is not empty."""
        names = table.names
        used = self.used_columns | self.id_columns
        duplicate = _first_duplicate(name for name in names if name in used)
        if duplicate:
            raise ValueError(
                f"{self.path}, line {table.header.number}: two columns are named {duplicate}. "
                "Rename one."
            )
        headings = [cell.plain for cell in table.header.cells]
        positions: dict[str, int] = {}
        for position, name in enumerate(names):
            if name:
                positions.setdefault(name, position)

        for line in table.lines():
            cells = line.cells
            problem = line.problem
            if not is_workbook and any(cell.plain.strip() for cell in cells[len(names) :]):
                problem = _TOO_MANY_CELLS
            is_empty = not any(cell.plain.strip() or cell.problem for cell in cells[: len(names)])
            if is_empty and not problem:
                continue
            by_name = {name: cells[position] for name, position in positions.items()}
            if not problem:
                problems = (c.problem for name, c in by_name.items() if c.problem and name in used)
                problem = next(problems, "")
            named_line = line._replace(cells=_packed_values(by_name), problem=problem)
            yield named_line, _original_cells(headings, cells)

    def _make_row(self, position: int, line: Line) -> InputRow:
        context = unpack_row(line.cells)
        has_id = self.id_columns <= context.keys()
        self.has_ids |= has_id
        row_id = self._id_of(context) if has_id else str(position)
        problem = line.problem or self._problem_with(context, row_id)
        if problem:
            # The cells of a malformed line cannot be trusted to hold its id.
            if line.problem or not has_id or not row_id:
                row_id = f"line {line.number}"
            return InputRow(line.number, row_id, "", Context(), f"Line {line.number}: {problem}.")

        self._warn_about_columns(line.number, context)
        default = "{prompt}" if context.get("prompt") else _DEFAULT_PROMPT_FOR_DRAFT
        prompt = fill_placeholders(self.template or default, context, is_template=True)
        draft = (
            None if self.draft is None else fill_placeholders(self.draft, context, is_template=True)
        )
        sources = self._sources_of(context) or None
        return InputRow(line.number, row_id, prompt, context, draft=draft, sources=sources)

    def _id_of(self, context: Context) -> str:
        """Return the row's id, made from plain values so that no number format can change it."""
        if _all_blank(context, self.id_columns):
            return ""
        return fill_placeholders(self.id or "{id}", Context(context)).strip()

    def _problem_with(self, context: Context, row_id: str) -> str:
        """Return why the row cannot be answered, or "" if it can."""
        missing = sorted(self._required - context.keys())
        if missing:
            return f"it has no {', '.join(missing)}"
        if _all_blank(context, self._needed):
            return f"its {', '.join(sorted(self._needed))} is empty"
        if not row_id:
            return "its id is empty"
        if (
            self.draft is not None
            and not fill_placeholders(self.draft, context, is_template=True).strip()
        ):
            return "its draft is empty"
        if self.sources and not self._sources_of(context):
            return "its source is empty"
        return ""

    def _sources_of(self, context: Context) -> dict[str, str]:
        """Return the row's sources, each named after its columns.

        A JSON list counts as several sources, which are numbered.
        """
        sources: dict[str, str] = {}
        for template in self.sources:
            names = placeholders_in(template)
            value = context[names[0]]
            if isinstance(value, list) and template == f"{{{names[0]}}}":
                for number, item in enumerate(value, len(sources) + 1):
                    sources[str(number)] = as_text(item)
            elif not _all_blank(context, names):
                name = "_".join(map(column, names)).replace("[", "(").replace("]", ")")
                sources[name] = fill_placeholders(template, context, is_template=True)
        return {name: text for name, text in sources.items() if text.strip()}

    def _warn_about_columns(self, line: int, context: Context) -> None:
        """Warn about columns that are empty, unknown, or probably meant to be read."""
        empty = sorted(
            n for n in self.used_columns & context.keys() if not as_text(context[n]).strip()
        )
        if empty:
            self._warn(
                f"Line {line}: its {', '.join(empty)} is empty, and it is answered all the same. "
                "If it is a total or a note, delete it.",
                kind="empty",
            )
        for as_written, name in self._rule_columns.items():
            if name not in context:
                self._warn_once(f"{{{as_written}}} names no column, and stays as it is.")
        for name in ("draft", "criteria"):
            if name not in self.used_columns and context.get(name):
                self._warn_once(
                    f'The column {name} is not read. To use it, add --{name} "{{{name}}}".'
                )

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warning_counts:
            self._warn(warning, kind=warning)

    def _warn(self, warning: str, *, kind: str) -> None:
        self._warning_counts[kind] += 1
        if self._warning_counts[kind] <= _MAX_WARNINGS_PER_KIND:
            print(printable(f"Warning: {warning}"), file=sys.stderr)


def _columns_in(template: str) -> set[str]:
    return {column(name) for name in placeholders_in(template)}


def _all_blank(context: Context, names: Iterable[str]) -> bool:
    return not any(as_text(context[name]).strip() for name in names)


def _packed_values(cells: dict[str, Cell]) -> dict[str, Any]:
    """Return the plain values by name and, under the key "", the formatted texts that differ."""
    values: dict[str, Any] = {name: cell.plain.strip() for name, cell in cells.items()}
    values[""] = {name: c.shown for name, c in cells.items() if c.shown not in (None, c.plain)}
    return values


def _original_cells(headings: list[str], cells: list[Cell]) -> _OriginalCells:
    padded_headings = headings + [""] * len(cells)
    pairs = zip(padded_headings, cells, strict=False)
    original = [(heading, cell.typed or cell.plain) for heading, cell in pairs]
    while original and original[-1] == ("", ""):  # A trailing delimiter leaves such a cell.
        original.pop()
    return original


def _json_record(line: Line) -> _Record:
    original = [
        (key, as_text(value) if isinstance(value, dict | list) else value)
        for key, value in line.cells.items()
    ]
    duplicate = _first_duplicate(map(column, line.cells))
    if duplicate:
        return Line(line.number, {}, f"it has the key {duplicate} twice"), original
    values = {column(key): value for key, value in line.cells.items() if column(key)}
    return line._replace(cells=values), original


def _first_duplicate(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if name and count > 1), None)
