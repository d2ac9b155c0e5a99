"""Keeps the text that people have written with its own row while the input changes."""

from typing import Any

from ..._kit import as_text
from ..._support.plain import dumps
from ..tables.formats import for_text_file
from ..tables.rows import InputFile, InputRow
from ..tables.sameness import is_same_value
from .columns import OutputColumns
from .progress import ProgressFile
from .schema import StoredRow

# Items 3 and 4 of a stored action are its `text` and its `note`.
_HAS_HUMAN_TEXT = """(theirs NOT NULL OR json_extract(result, '$.is_worded')
    OR json_array_length(result, '$.notes') OR json_array_length(result, '$.own_texts')
    OR json_extract(next, '$[3]') NOT NULL OR json_extract(next, '$[4]') != '')"""


def has_real_id(stored: StoredRow, has_ids: bool) -> bool:
    """Return whether the row's id is its own, and not a position that another row may take."""
    return has_ids and stored.row.id != f"line {stored.row.line}"


class HumanTextGuard:
    """Watches the rows that people have written in. Make it before today's input is imported.

    Args:
        progress: The batch's progress file.
        source: The batch's input.
    """

    def __init__(self, progress: ProgressFile, source: InputFile) -> None:
        self._progress = progress
        self._source = source
        self._before = [] if progress.is_new else list(progress.rows(_HAS_HUMAN_TEXT))
        self._absent = {old.number: old.row for old in self._before if old.position is None}
        """The watched rows that had left the input before today, by number."""
        self._unused_ids = {
            row.id for row in self._absent.values() if not self._runnable_row(row.id)
        }
        self.is_left_out = False
        """Whether some of the text has no place in today's output."""
        self.is_overwritten = False
        """Whether some of the text stands in a line that a row with the same id now takes."""

    def may_take_over(self, number: int, row: InputRow) -> bool:
        """Return whether `row` may take over a stored row with the same prompt and another id."""
        if number not in self._absent:
            return True
        return not self._source.has_ids and self._is_alike(self._absent[number], row)

    def require_no_mix_up(self) -> None:
        """Raise a `ValueError` if the import may have taken a watched row for another row."""
        if not self._before:
            return
        has_ids = self._source.has_ids
        watched = {old.number: old for old in self._before if not old.row.problem}
        by_cells = {
            _cells_key(old.row): old for old in watched.values() if old.position is not None
        }
        still_in_input = {new.number for new in self._progress.in_order() if new.number in watched}
        for new in self._progress.in_order():
            twin = None if has_ids else by_cells.get(_cells_key(new.row))
            if twin and twin.number not in still_in_input:  # It was given another row's answer.
                raise _needs_id_error(twin)
            old = watched.get(new.number)
            if old is None or self._is_alike(old.row, new.row):
                continue
            if not has_ids:
                raise _needs_id_error(old)
            if old.row.id != new.row.id:
                raise ValueError(
                    f"Row {old.row.id} has a person's words and has left the input, and row "
                    f"{new.row.id} has the same prompt. If they are one row, change its id and its "
                    "other cells in separate runs. If not, remove the one and add the other in "
                    "separate runs."
                )

    def reconcile(self, columns: OutputColumns) -> None:
        """Set `is_left_out` and `is_overwritten`, and drop the edits that the input now has too.

        Call it once each changed row has been given the text of its earlier version.
        """
        for old in self._before:
            if old.position is None:
                continue
            new = self._successor(old)
            if new is None:
                self.is_left_out = True
                continue
            if new.row.problem and not old.row.problem:
                self.is_overwritten = True
            if new.row.problem or old.row.problem:
                self._progress.set_human_cells(new.number, old.human_cells)
        for number, row in self._absent.items():
            if self._source.has_ids and row.id in self._unused_ids:
                new = self._runnable_row(row.id)
                if new and new.number != number:
                    self.is_overwritten = True
        for stored in self._progress.rows("theirs NOT NULL AND position NOT NULL"):
            self._drop_outdated_cells(stored, columns)

    def _runnable_row(self, row_id: str) -> StoredRow | None:
        stored = self._progress.row_with_id(row_id)
        return stored if stored and not stored.row.problem else None

    def _successor(self, old: StoredRow) -> StoredRow | None:
        """Return the row of today's input that stands for an earlier one, if any does."""
        if not old.row.problem:
            same = self._progress.first_row("number = ? AND position NOT NULL", old.number)
            if same:
                return same
        if has_real_id(old, self._source.has_ids):
            return self._progress.row_with_id(old.row.id)
        if old.row.problem:
            skipped = self._progress.rows("key IS NULL AND theirs IS NULL")
            return next((new for new in skipped if new.row.cells == old.row.cells), None)
        return None

    def _drop_outdated_cells(self, stored: StoredRow, columns: OutputColumns) -> None:
        """Forget a person's edit of a cell that the input has changed. Stop if the two differ."""
        inputs = columns.input_cells(stored.row)
        kept = {}
        for key, (written, edited) in stored.human_cells.items():
            if inputs.get(key) == written:
                kept[key] = [written, edited]
            elif key not in inputs:
                self.is_left_out = True
            else:
                in_output = _cell_text(edited)
                in_input = _cell_text(inputs[key])
                if in_output and not is_same_value(in_output, in_input, decimal_comma=True):
                    raise ValueError(
                        f"Row {stored.row.id}: {columns.input_headings[key]} was changed to "
                        f"{in_output!r:.60} in the output, and to {in_input!r:.60} in the input. "
                        "Nothing was changed. Make them the same, or clear the cell in the output."
                    )
        if kept != stored.human_cells:
            self._progress.set_human_cells(stored.number, kept)

    def _is_alike(self, old: InputRow, new: InputRow) -> bool:
        """Return whether two rows agree in every column that both have, apart from the id's."""
        names = (old.context.keys() & new.context.keys()) - self._source.id_columns
        return all(old.context[name] == new.context[name] for name in names)


def _needs_id_error(stored: StoredRow) -> ValueError:
    return ValueError(
        f"Row {stored.row.id} has a person's words, and without ids it cannot be told from another "
        'row with the same prompt. Undo the change in the input, run with --id "{column}" to find '
        "it by, and change it then."
    )


def _cells_key(row: InputRow) -> str:
    return dumps(sorted(row.context.items()))


def _cell_text(value: Any) -> str:
    return as_text(for_text_file(value)).strip()
