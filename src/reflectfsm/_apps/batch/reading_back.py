"""Reads what people have done to a batch's output into its ledger. In doubt, it stops."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ..._support.encoding import encoding_of
from ..._support.types import Json
from ..._user.cells import as_text, column
from ..._user.output_type import OutputType
from ..tables import readers, workbook
from ..tables.formats import for_text_file
from ..tables.headers import FileTable, find_table
from ..tables.readers import Cell, Line
from ..tables.sameness import (
    CONTINUED_COLUMN,
    is_continued,
    is_same_but_for_lost_letters,
    is_same_text,
    is_same_value,
    looks_garbled,
    normalize_cell_text,
)
from .columns import OutputColumns, keyed, value_in
from .decisions import AmbiguousEdit, Changes, order_for, parse_verdict
from .output import Form
from .progress import ProgressFile, StoredRow
from .records import GONE, PREVIOUS, REVIEW

_MOST_TOLD = 10
_RESTORE = "Restore our columns, or move it away: the answers are safe in the progress file."
_SORTED_APART = "Undo the sort, and sort all the columns together."


class Found(NamedTuple):
    """One row of the file. `kept` has each cell's value as it would be written again."""

    line: int
    texts: dict[str, str]
    kept: Json
    problem: str = ""
    formulas: frozenset[str] = frozenset()
    """The keys of the cells that have one."""


class ReadingBack:
    def __init__(
        self,
        path: Path,
        layout: OutputColumns,
        ledger: ProgressFile,
        typed: OutputType | None,
        read: set[str],
    ) -> None:
        """`layout` is the one that the file was written in. The prompt has the columns `read`."""
        self._path, self.layout, self._ledger, self._typed = (
            path,
            layout,
            ledger,
            typed,
        )
        self._read = [key for key in layout.theirs if key.rpartition(" ")[0] in read]
        self.form = Form()
        self.table: FileTable | None = None
        self.lines: dict[int, int] = {}
        """By the rows' numbers."""
        self.decided: dict[int, int] = {}
        """Those of them that have a decision."""
        self.unmatched: list[Found] = []
        """A workbook's lines that belong to no stored row."""
        self.gone: set[int] = set()
        """A workbook's lines that are marked as no longer in the input."""
        self.remarks: list[str] = []
        """How the cells were understood that a person may have meant otherwise."""
        self._edits: dict[int, tuple[str, str]] = {}

    def run(self) -> None:
        problems: list[tuple[int, str]] = []
        for found in self._whole_rows():
            try:
                self._take(found)
            except AmbiguousEdit as error:
                problems.append((found.line, str(error)))
        said = "it has the text of another row. Undo the sort or the paste, or write ok beside it."
        problems += [(line, said) for line in self._slipped()]
        if problems:
            told = [f"Line {line}: {problem}" for line, problem in problems[:_MOST_TOLD]]
            told += [f"And {len(problems) - len(told):,} more."] * (len(problems) > len(told))
            said = f"{self._path} cannot be read back. Nothing was changed, and no call was made."
            raise ValueError("\n".join([said, *told]))

    def _slipped(self) -> list[int]:
        """The lines that now have a text which only one other had, and that one has lost."""
        replaced = {old for old, _ in self._edits.values()}
        moved = {line: new for line, (_, new) in self._edits.items() if new in replaced}
        entries = self._ledger.in_order() if moved else ()
        counts = Counter(normalize_cell_text(entry.record.get("text", "")) for entry in entries)
        return [line for line, text in moved.items() if counts[text] == 1]

    # The file

    def _whole_rows(self) -> Iterator[Found]:
        """A go that was killed may have left a part of its last row."""
        rows = self._json_rows() if self._path.suffix.lower() == ".jsonl" else self._table_rows()
        if self.layout.is_workbook or self._ledger.note("state") == "closed":
            yield from rows
            return
        held: list[Found] = []
        for found in rows:
            if not found.problem and self._text(found, "run_id"):
                yield from held
                held = []
            held.append(found)
        with self._path.open("rb") as file:
            file.seek(-1, 2)
            is_cut = file.read() not in b"\r\n\0}"
        sound = list(takewhile(lambda found: not found.problem, held))
        yield from sound[:-1] if is_cut and sound == held else sound

    def _json_rows(self) -> Iterator[Found]:
        for line in readers.json_lines(self._path, None):
            kept = dict(zip(keyed(line.cells), line.cells.values(), strict=True))
            self._note(dict(zip(kept, line.cells, strict=True)))
            yield Found(line.number, {k: as_text(v) for k, v in kept.items()}, kept, line.problem)

    def _table_rows(self) -> Iterator[Found]:
        needed = {column(self.layout.ours[name]) for name in ("text", "status")}
        sheet = self._ledger.note("sheet") if self.layout.is_workbook else None
        sheet = sheet if sheet and sheet in workbook.sheets(self._path, None) else None
        try:
            self.table = table = find_table(self._path, needed, sheet)
        except ValueError as error:
            raise ValueError(f"{error} {_RESTORE}") from None
        headings = [cell.plain for cell in table.header.cells]
        keys = keyed(headings)
        for name, key in self.layout.keys.items():
            if f"{key[:-1]}1" in keys:
                raise ValueError(
                    f"{self._path} has two columns {self.layout.ours[name]}. Rename one."
                )
        if not self.layout.is_workbook:
            above = takewhile(lambda line: line.number < table.header.number, table.read())
            self.form.delimiter, self.form.above = table.form, list(map(_plain, above))
        if not {self.layout.keys.get("id", "id 0"), self.layout.keys["run_id"]} & set(keys):
            raise ValueError(f"{self._path} has lost the columns id and run_id. {_RESTORE}")
        self._note(dict(zip(keys, headings, strict=True)))
        for line in table.lines():
            if len(line.cells) > len(keys):
                keys = keyed(headings := headings + [""] * (len(line.cells) - len(keys)))
                self._note(dict(zip(keys, headings, strict=True)))
            cells: dict[str, Cell] = dict(zip(keys, line.cells, strict=False))
            ours = (cells[key].problem for key in self.layout.keys.values() if key in cells)
            problem = line.problem or next(filter(None, ours), "")
            if problem or any(cell.plain.strip() for cell in line.cells):
                kept = {key: list(c.typed) if c.typed else c.plain for key, c in cells.items()}
                texts = {key: cell.plain for key, cell in cells.items()}
                formulas = frozenset(key for key, cell in cells.items() if cell.is_formula)
                yield Found(line.number, texts, kept, problem, formulas)

    def _note(self, headings: dict[str, str]) -> None:
        for key in (key for key in headings if key not in self.form.order):
            self.form.order.append(key)
            is_ours = key in self.layout.headings() or headings[key].endswith(CONTINUED_COLUMN)
            if not is_ours:
                self.form.added[key] = headings[key]

    def _text(self, found: Found, name: str) -> str:
        key = self.layout.keys.get(name, "id 0")  # a workbook may have the input's id alone
        return normalize_cell_text(found.texts.get(key, ""))

    def _is_same(self, found: Found, key: str, written: Any) -> bool:
        """Text in a workbook, or in JSON, has not been reformatted."""
        kept, text = found.kept[key], found.texts[key]
        if kept == written:
            return True
        if isinstance(kept, list) and isinstance(written, list):
            return is_same_value(f"{kept[0]:.15g}", f"{written[0]:.15g}", decimal_comma=False)
        is_csv = self._path.suffix.lower() == ".csv"
        if not is_csv and isinstance(written, str):
            return is_same_text(as_text(for_text_file(kept)), written)
        written = for_text_file(written)
        if not is_csv and isinstance(kept, str) and isinstance(written, str):
            return is_same_text(text, written)
        is_lossy = is_csv and is_same_but_for_lost_letters(text, written)
        if is_lossy and (
            "?" in text or not self._is_unicode
        ):  # or else a person took the accent off
            return True
        if is_csv and looks_garbled(text, written) and not self._is_unicode:
            raise AmbiguousEdit('its letters may be misread. Save the file as "CSV UTF-8".')
        return is_same_value(text, written, decimal_comma=self._has_comma)

    @cached_property
    def _is_unicode(self) -> bool:
        with self._path.open("rb") as file:
            if all(map(bytes.isascii, file)):
                return False
            file.seek(0)
            return encoding_of(file, self._path).startswith("utf")

    @property
    def _has_lost_review(self) -> bool:
        """An output of a release that noted no layout never had that column."""
        is_missing = self.layout.keys[REVIEW] not in self.form.order
        return is_missing and bool(self._ledger.note("layout"))

    @property
    def _has_comma(self) -> bool:
        return self.form.delimiter != ","

    # One row

    def _take(self, found: Found) -> None:
        if found.problem:
            raise AmbiguousEdit(f"{found.problem}.")
        if self._text(found, "status") == GONE:
            self.gone.add(found.line)
        if (entry := self._entry(found)) is None:
            if self.layout.is_workbook:
                self.unmatched.append(found)
            return
        if self.lines.setdefault(entry.number, found.line) != found.line:
            raise AmbiguousEdit(
                f"it is the row of line {self.lines[entry.number]} again. Delete one."
            )
        has_other_task = self._keep_their_cells(found, entry)
        known = self._known(found, entry)

        def differs(name: str) -> bool:
            key = self.layout.keys[name]
            written = (value_in(record, name) for record in known)
            return key in found.texts and not any(self._is_same(found, key, w) for w in written)

        reports = "status", "feedback", "stop_reason", "error", PREVIOUS, *self.layout.own
        for name in (name for name in reports if name in self.layout.keys):
            if differs(name) and self._text(found, name) not in ("", GONE):
                review = self.layout.ours[REVIEW]
                raise AmbiguousEdit(
                    f"its {name} has been changed. Undo that, and write in {review}."
                )
        words = self._text(found, REVIEW) if differs(REVIEW) else ""
        edits = {}
        for name in ("text", *(f".{field}" for field in self.layout.fields)):
            if differs(name):
                edits[name] = self._edit(found, name, value_in(known[0], name))
            elif self.layout.keys[name] in found.texts:
                self._remark_on_spelling(found, name, [value_in(one, name) for one in known])
        text = edits.pop("text", None)
        fields = {name.removeprefix("."): edit for name, edit in edits.items()}
        if has_other_task and words and parse_verdict(words) in ("redo", ""):
            raise AmbiguousEdit(
                "a cell of its prompt was changed here, and the model reads only the input. "
                "Clear the review, and make the change in the input."
            )
        if words or text is not None or fields:
            self._decide(found, entry, known[0], Changes(words, text, fields))

    def _edit(self, found: Found, name: str, written: Any) -> str:
        """Where a text is wanted, it is what the person sees, such as 50% and not 0.5."""
        text, kept = self._text(found, name), found.kept[self.layout.keys[name]]
        if is_continued(text):
            raise AmbiguousEdit(
                f"its {self.layout.ours[name]} is only the first piece of a long text. Undo the "
                "edit, and give the whole text with reflectfsm review TRACE --text."
            )
        is_formatted = self.layout.is_workbook and isinstance(kept, list)
        return for_text_file(kept) if is_formatted and isinstance(written, str) else text

    def _remark_on_spelling(self, found: Found, name: str, written: list[Any]) -> None:
        """A spreadsheet turns 2.10 into 2.1, and so may a person. Neither passes unmentioned."""
        text = (
            self._edit(found, name, written[0]) if not is_continued(self._text(found, name)) else ""
        )
        if text and all(
            isinstance(one, str) and normalize_cell_text(one) != text for one in written
        ):
            self.remarks.append(
                f"Line {found.line}: {text!r:.60} is taken for a spreadsheet's spelling of "
                f"{written[0]!r:.60}, which is restored. If the edit is yours, give it with "
                "reflectfsm review TRACE --text."
            )

    def _decide(self, found: Found, entry: StoredRow, shown: Json, changes: Changes) -> None:
        """`shown` is the record that the person had before them."""
        if entry.row.problem:
            raise AmbiguousEdit(f"the input's row is skipped. {entry.row.problem} Mend that first.")
        order = order_for(changes, shown, self._typed, self._has_comma)
        if order.accept and order.text is None and shown["text"] != entry.record.get("text"):
            order = order._replace(text=shown["text"])
        self._ledger.give(entry.number, order._replace(before=entry.record))
        self.decided[entry.number] = found.line
        now = {name: self._text(found, name) for name in ("text", REVIEW)}
        fields = shown.get("fields", {}) | changes.fields
        self._ledger.keep(entry.number, seen=shown | now | {"fields": fields})
        if changes.text and not changes.words:
            self._edits[found.line] = normalize_cell_text(shown.get("text", "")), changes.text

    def _entry(self, found: Found) -> StoredRow | None:
        """By its run's id, which no spreadsheet reformats, or else by its own."""
        run_id, name = self._text(found, "run_id"), self._text(found, "id")
        by_run, by_id = self._ledger.of_run(run_id), self._ledger.with_id(name)
        if by_run:
            is_own = by_run.position is None or is_same_value(
                name, by_run.row.id, decimal_comma=True
            )
            if by_id and not is_own:
                raise AmbiguousEdit(
                    f"it has the id of one row and the answer of another. {_SORTED_APART}"
                )
            return by_run
        has_words = any(self._text(found, name) for name in ("text", REVIEW))
        if run_id and has_words:
            raise AmbiguousEdit(
                "its run_id is none of this batch's. Undo the change, or delete the row."
            )
        if found.line in self.gone and not has_words:  # Its id may be another row's by now.
            return None
        if entry := by_id or self._by_loose_id.get(name.lstrip("0").casefold()):
            return entry
        if has_words or not (self.layout.is_workbook or self._text(found, "status")):
            raise AmbiguousEdit(
                f"no row has the id {name!r}. Add rows to the input, not to the output."
            )
        return None

    @cached_property
    def _by_loose_id(self) -> dict[str, StoredRow | None]:
        """Of those that lose something in a spreadsheet."""
        found: dict[str, StoredRow | None] = {}
        for entry in self._ledger.in_order():
            if (loose := entry.row.id.lstrip("0").casefold()) != entry.row.id:
                found[loose] = None if loose in found else entry
        return found

    def _known(self, found: Found, entry: StoredRow) -> list[Json]:
        """The records that this line may have been written from, or was last read as."""
        run_id, pending = self._text(found, "run_id"), entry.order.words if entry.order else ""
        known = [{REVIEW: pending} | record for record in (entry.seen, entry.record) if record]
        if not run_id:
            return known if self._text(found, "status") and known else [*known, {}]
        if fitting := [record for record in known if record.get("run_id") == run_id]:
            return fitting
        raise AmbiguousEdit(
            "it has an older answer than this batch last wrote, as in an old copy. "
            "Move this file away: the same command then writes the latest."
        )

    def _keep_their_cells(self, found: Found, entry: StoredRow) -> bool:
        """Whether the prompt would be another with them."""
        given = self.layout.input_cells(entry.row)
        typed_in = (key for key in given if key in found.kept and key not in found.formulas)
        changed = [key for key in typed_in if not self._is_same(found, key, given[key])]
        has_other_task = not set(changed).isdisjoint(self._read)
        if has_other_task and self._task(found.kept) in self._tasks:
            raise AmbiguousEdit(
                f"it has the cells of one row and the answer of another. {_SORTED_APART}"
            )
        own = [key for key in self.form.added if found.texts.get(key)]
        for key in (key for key in own if key not in entry.theirs and self._has_lost_review):
            raise AmbiguousEdit(
                f"there is no column {self.layout.ours[REVIEW]}, and {self.form.added[key]!r} is "
                "new. Rename that back, or add the missing one."
            )
        theirs = {key: [given.get(key), found.kept[key]] for key in (*changed, *own)}
        if theirs != entry.theirs:
            self._ledger.keep(entry.number, theirs=theirs)
        return has_other_task

    def _task(self, cells: Json) -> int:
        return hash(tuple(as_text(for_text_file(cells.get(key))).strip() for key in self._read))

    @cached_property
    def _tasks(self) -> set[int]:
        return {self._task(self.layout.input_cells(e.row)) for e in self._ledger.in_order()}


def _plain(line: Line) -> list[str]:
    return [cell.plain for cell in line.cells]
