"""Imports today's input into a progress file, so that each unchanged row keeps its result."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator

from ..._support.plain import dumps
from ..tables.rows import InputRow
from . import legacy
from .progress import ProgressFile
from .records import record_of_skipped_row
from .schema import (
    INSERT_ROW,
    IS_ANSWERED,
    PAGE_SIZE,
    RelevantCells,
    StoredRow,
    decode_input_row,
    encode_input_row,
    row_key,
)

_MOVE_ROW = "UPDATE rows SET key = ?, position = ?, id = ?, row = ? WHERE number = ?"
_FIND_FREE_ROW = "SELECT number FROM rows INDEXED BY by_key WHERE key = ? AND position IS NULL"
_WAS_IN_INPUT = "number IN (SELECT number FROM last_input)"
_IS_ADDED = f"position NOT NULL AND key NOT NULL AND NOT {_WAS_IN_INPUT}"

MayTakeOver = Callable[[int, InputRow], bool]
"""A function that says whether a row with another id may take over the stored row of a number."""


class InputImport:
    """One import of the input. After `run`, it says how the input differs from the last one.

    Args:
        progress: The file to import into.
        relevant: Selects the cells by which two rows count as equal.
    """

    def __init__(self, progress: ProgressFile, relevant: RelevantCells) -> None:
        self._progress = progress
        self._db = progress.db
        self._relevant = relevant

    def run(self, rows: Iterable[InputRow], may_take_over: MayTakeOver) -> None:
        """Store the rows. Each gets the result of an equal stored row, preferably with its id."""
        db = self._db
        db.execute("DELETE FROM rows WHERE key IS NULL")
        db.execute(f"""CREATE TEMP TABLE last_input AS
            SELECT number, {IS_ANSWERED} AS answered FROM rows WHERE position NOT NULL""")
        db.execute("CREATE INDEX temp.by_number ON last_input (number)")
        db.execute("UPDATE rows SET position = NULL")
        (last_old_number,) = db.execute("SELECT ifnull(max(number), 0) FROM rows").fetchone()
        for position, row in enumerate(rows, 1):
            self._store(position, row)
        if not self._progress.is_new:
            self._match_rows_with_new_ids(last_old_number, may_take_over)
        db.execute("UPDATE rows SET finished = 0 WHERE next NOT NULL")
        if not self._progress.count():
            raise ValueError("The input has no rows. Add some under the header.")

    def removed_rows(self) -> Iterator[tuple[StoredRow, StoredRow | None]]:
        """Yield each row that has left the input, with any added row that has its id."""
        for old in self._progress.rows(f"position IS NULL AND {_WAS_IN_INPUT}"):
            yield old, self._progress.first_row(f"id = ? AND {_IS_ADDED}", dumps(old.row.id))

    def has_added_rows(self) -> bool:
        """Return whether the input has a row that the last one lacked."""
        return bool(self._db.execute(f"SELECT 1 FROM rows WHERE {_IS_ADDED}").fetchone())

    def count_removed_answers(self) -> tuple[int, int]:
        """Return how many answered rows have left the input, and how many there were in all."""
        query = """SELECT count(*) - count(position), count(*)
            FROM last_input JOIN rows ON rows.number = last_input.number WHERE answered"""
        removed, answered = self._db.execute(query).fetchone()
        return removed, answered

    def _store(self, position: int, row: InputRow) -> None:
        """Store the row over an equal one that has the same id, or else as a new row."""
        keys = self._keys(row)
        row_id = dumps(row.id)
        columns = (keys[0] if keys else None, position, row_id, encode_input_row(row))
        number = None if self._progress.is_new else self._find_free(keys, "AND id = ?", row_id)
        try:
            if number:
                self._db.execute(_MOVE_ROW, (*columns, number))
            else:
                result = dumps(record_of_skipped_row(row)) if row.problem else None
                self._db.execute(INSERT_ROW, (None, *columns, result, bool(row.problem)))
        except sqlite3.IntegrityError:
            first = self._progress.row_with_id(row.id)
            assert first is not None
            raise ValueError(
                f"Lines {first.row.line} and {row.line} have the same id, {row.id!r}. "
                "Give each row its own."
            ) from None

    def _match_rows_with_new_ids(self, last_number: int, may_take_over: MayTakeOver) -> None:
        """Let each row after `last_number` take over an equal row that has left the input."""
        query = (
            f"SELECT number, key, position, id, row FROM rows WHERE number > ? LIMIT {PAGE_SIZE}"
        )
        while page := self._db.execute(query, (last_number,)).fetchall():
            last_number = page[-1][0]
            for number, *columns in page:
                row = decode_input_row(columns[-1])
                old_number = self._find_free(self._keys(row), "LIMIT ?", 1)
                if old_number and may_take_over(old_number, row):
                    self._db.execute("DELETE FROM rows WHERE number = ?", (number,))
                    self._db.execute(_MOVE_ROW, (*columns, old_number))

    def _find_free(self, keys: list[str], clause: str, value: object) -> int | None:
        """Return the number of a stored row that has one of these keys and no position yet."""
        for key in keys:
            found = self._db.execute(f"{_FIND_FREE_ROW} {clause}", (key, value)).fetchone()
            if found:
                return int(found[0])
        return None

    def _keys(self, row: InputRow) -> list[str]:
        """Return the keys that the row may be stored under, today's first."""
        if row.problem:
            return []
        cells = self._relevant(row.context)
        return [row_key(cells), legacy.version_1_key(cells)]
