"""A batch's progress file, which holds its rows and results in SQLite and is also its lock."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..._kit import differences
from ..._support.plain import dumps
from ..._support.types import Json
from . import legacy
from .actions import Action
from .disk import full_disk_cause
from .records import RowRecord
from .schema import (
    CREATE_ROWS,
    IS_ANSWERED,
    PAGE_SIZE,
    RUN_ID,
    SELECT_ROW,
    VERSION,
    RelevantCells,
    StoredRow,
    decode_stored_row,
    row_key,
)

_RULE_SETTINGS = {"checks", "fixes", "criteria", "threshold", "critic"}
"""The settings that may change during a batch, because stored answers can be checked again."""

_SETTING_LABELS = {
    "output_schema": "--field or the output type",
    "agreement": "--agree or its options",
}
_BEYOND_EVERY_POSITION = 1 << 62


class ProgressFile:
    """An open progress file. It holds the file's lock until `close` or the end of the process.

    It opens inside a transaction, so nothing is stored before `commit`.

    Raises:
        ValueError: The file is locked, damaged, or from a later release.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch(mode=0o600)
        self.db = sqlite3.connect(path, timeout=0, isolation_level=None)
        self._version = self._lock()
        if self._version > VERSION:
            self.db.close()
            raise ValueError(f"{path} has format version {self._version}. Upgrade reflectfsm.")
        self.db.execute("CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT)")
        self.is_new = self._version == 0
        self._has_content = not self.is_new

    def _lock(self) -> int:
        """Take the lock, and return the file's format version."""
        try:
            for pragma in ("locking_mode=EXCLUSIVE", "journal_mode=WAL", "synchronous=NORMAL"):
                self.db.execute(f"PRAGMA {pragma}")
            self.db.execute("BEGIN EXCLUSIVE")
            return self._number("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            self.db.close()
            if full_disk_cause(error):
                raise
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise ValueError(
                    f"Another batch is writing this output ({self.path} is locked). "
                    "Wait for it, or choose another output."
                ) from None
            raise ValueError(
                f"{self.path} cannot be read ({error}). Choose another output."
            ) from None

    def upgrade(self, relevant: RelevantCells) -> None:
        """Convert a file from an earlier release. `relevant` selects the cells for the keys."""
        legacy.upgrade_tables(self.db, self._version, relevant)

    def commit(self) -> None:
        """Store everything that was done since the file was opened."""
        self.db.execute("COMMIT")
        self._has_content = True

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store the changes of a block together or not at all. Use it only after `commit`."""
        self.db.execute("BEGIN")
        with self.db:
            yield

    def close(self) -> None:
        """Release the lock, and delete a new file in which nothing was stored."""
        self.db.close()
        if not self._has_content:
            self.path.unlink(missing_ok=True)

    # The batch and its settings

    @property
    def batch_id(self) -> str:
        """The random id with which the ids of all the batch's runs start."""
        return str(self.db.execute("SELECT id FROM batch").fetchone()[0])

    @property
    def settings(self) -> Json:
        """The settings that the answers were last judged under."""
        if self.is_new:
            return {}
        return dict(json.loads(self.db.execute("SELECT settings FROM batch").fetchone()[0]))

    def update_settings(self, settings: Json) -> list[str]:
        """Store today's settings, and return the rules that have changed under stored answers.

        Raises:
            ValueError: There are answers, and a setting that is not a rule has changed.
        """
        changed = [] if self.is_new else self._changed_settings(settings)
        if changed and self.has_answers():
            refused = [_SETTING_LABELS.get(n, n) for n in changed if n not in _RULE_SETTINGS]
            if refused:
                raise ValueError(
                    f"Cannot resume: {', '.join(refused)} changed since this batch began. "
                    "Change it back, or choose another output."
                )
            self.db.execute("UPDATE batch SET settings = ?", (dumps(settings),))
            return changed
        if changed or self.is_new:  # With no answer yet, as after a misspelt model, none is lost.
            self._start_over(settings)
        return []

    def _changed_settings(self, settings: Json) -> list[str]:
        stored = legacy.complete_settings(self.settings, settings)
        if _are_same_models(stored["models"], settings["models"]):
            del stored["models"]
        return differences(stored, settings)

    def _start_over(self, settings: Json) -> None:
        self.db.execute("DROP TABLE IF EXISTS batch")
        self.db.execute("DROP TABLE IF EXISTS rows")
        self.db.execute("CREATE TABLE batch (id TEXT, settings TEXT)")
        for statement in CREATE_ROWS:
            self.db.execute(statement)
        self.db.execute("INSERT INTO batch VALUES (?, ?)", (os.urandom(8).hex(), dumps(settings)))

    def note(self, name: str) -> str | None:
        """Return a fact about the latest run of the command, if it was stored."""
        found = self.db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return str(found[0]) if found else None

    def set_notes(self, **notes: str) -> None:
        """Store facts about this run of the command, by name."""
        self.db.executemany("REPLACE INTO notes VALUES (?, ?)", notes.items())

    # Reading rows

    def rows(self, where: str = "position NOT NULL", by: str = "number") -> Iterator[StoredRow]:
        """Yield the rows that meet an SQL condition, ordered by `number` or `position`.

        They are read a page at a time, so the caller may change them meanwhile.
        """
        query = f"{SELECT_ROW} WHERE {by} > ? AND {where} ORDER BY {by} LIMIT {PAGE_SIZE}"
        last = 0
        while page := [decode_stored_row(found) for found in self.db.execute(query, (last,))]:
            last = getattr(page[-1], by)
            yield from page

    def first_row(self, where: str, value: object) -> StoredRow | None:
        """Return a row that meets an SQL condition with one parameter, if there is any."""
        found = self.db.execute(f"{SELECT_ROW} WHERE {where}", (value,)).fetchone()
        return decode_stored_row(found) if found else None

    def in_order(self, *, finished_only: bool = False) -> Iterator[StoredRow]:
        """Yield the rows of today's input, in its order."""
        return self.rows("finished" if finished_only else "1", by="position")

    def unfinished(self, limit: int | None) -> Iterator[StoredRow]:
        """Yield the rows on which work is due, among the first `limit` that are not skipped."""
        return self.rows(self._unfinished_condition(limit), by="position")

    def row_of_run(self, run_id: str) -> StoredRow | None:
        """Return the row that a run was about, if the run is one of this batch's."""
        match = RUN_ID.match(run_id)
        if not match or match[1] != self.batch_id:
            return None
        return self.first_row("number = ?", int(match[2]))

    def row_with_id(self, row_id: str) -> StoredRow | None:
        """Return the row of today's input that has this id, if there is one."""
        return self.first_row("id = ? AND position NOT NULL", dumps(row_id))

    def count(self, *, finished_only: bool = False) -> int:
        """Return the number of rows in today's input."""
        query = "SELECT count(*) FROM rows WHERE position NOT NULL AND finished >= ?"
        return self._number(query, finished_only)

    def count_unfinished(self, limit: int | None) -> int:
        """Return the number of rows that `unfinished` would yield."""
        return self._number(f"SELECT count(*) FROM rows WHERE {self._unfinished_condition(limit)}")

    def has_answers(self) -> bool:
        """Return whether any row has an answer, even a row that has left the input."""
        results = self.db.execute("SELECT result FROM rows WHERE result NOT NULL")
        return any(json.loads(result)["text"] for (result,) in results)

    def _unfinished_condition(self, limit: int | None) -> str:
        last_position = _BEYOND_EVERY_POSITION
        if limit:
            query = """SELECT position FROM rows WHERE position NOT NULL AND key NOT NULL
                ORDER BY position LIMIT 1 OFFSET ?"""
            found = self.db.execute(query, (limit - 1,)).fetchone()
            if found:
                last_position = found[0]
        return f"position <= {last_position} AND NOT finished"

    def _number(self, query: str, *parameters: object) -> int:
        return int(self.db.execute(query, parameters).fetchone()[0])

    # Changing rows

    def save_record(self, number: int, record: RowRecord, *, finished: bool) -> bool:
        """Store a row's record, and clear its action if the row is finished.

        Returns:
            Whether it was stored. A record without an answer never replaces one that has an answer.
        """
        query = """UPDATE rows SET seen = ifnull(seen, result), result = ?, finished = ?,
            next = CASE WHEN ? THEN NULL ELSE next END WHERE number = ?"""
        if not record["text"]:
            query += f" AND NOT ifnull({IS_ANSWERED}, 0)"
        return self.db.execute(query, (dumps(record), finished, finished, number)).rowcount > 0

    def set_action(self, number: int, action: Action, *, is_due: bool = True) -> None:
        """Store a row's action. One that is not due waits for the next run of the command."""
        query = "UPDATE rows SET next = ?, finished = ? WHERE number = ?"
        self.db.execute(query, (dumps(action), not is_due, number))

    def set_seen(self, number: int, record: RowRecord) -> None:
        """Store a row's record as the output now shows it."""
        self.db.execute("UPDATE rows SET seen = ? WHERE number = ?", (dumps(record), number))

    def clear_seen(self) -> None:
        """Record that the output shows every row's latest result."""
        self.db.execute("UPDATE rows SET seen = NULL WHERE seen NOT NULL")

    def set_human_cells(self, number: int, cells: Json) -> None:
        """Store the cells that people have added to a row or changed in it."""
        stored = dumps(cells) if cells else None
        self.db.execute("UPDATE rows SET theirs = ? WHERE number = ?", (stored, number))

    def clear_human_cells(self) -> None:
        """Forget the cells that people have added or changed, in every row."""
        self.db.execute("UPDATE rows SET theirs = NULL WHERE theirs NOT NULL")

    def recompute_keys(self, relevant: RelevantCells) -> None:
        """Compute each row's key again, from the cells that `relevant` selects."""
        for stored in self.rows("key NOT NULL"):
            key = row_key(relevant(stored.row.context))
            self.db.execute("UPDATE rows SET key = ? WHERE number = ?", (key, stored.number))


def _are_same_models(stored: list[str | None], today: list[str | None]) -> bool:
    """Compare the names of the drafter and of the models that default to it.

    With Temporal, a model that is left to the worker's environment has no name, and matches any.
    """
    if len(stored) != len(today):
        return False
    for stored_name, todays_name in zip(stored, today, strict=True):
        old = stored_name or stored[0]
        new = todays_name or today[0]
        if old != new and None not in (old, new):
            return False
    return True
