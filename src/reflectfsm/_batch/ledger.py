"""A batch's rows and results in SQLite: its progress, its lock, and what keeps memory flat."""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from .._core.identity import identity
from .._core.plain import dumps
from .._core.values import Json
from .output import record_of_bad_row
from .rows import Context, Row

VERSION = 1
_SCHEMA = (
    "DROP TABLE IF EXISTS batch",
    "DROP TABLE IF EXISTS rows",
    "CREATE TABLE batch (id TEXT, input TEXT, settings TEXT)",
    """CREATE TABLE rows (
        position INTEGER PRIMARY KEY, id TEXT UNIQUE, line INTEGER,
        row TEXT, result TEXT, finished INTEGER)""",
    f"PRAGMA user_version = {VERSION}",
)
_PAGE = 256


class Ledger:
    def __init__(self, path: Path) -> None:
        """Opens the file, and holds its lock until `close` or the end of the process."""
        self.path = path
        path.touch(mode=0o600)
        self._db = sqlite3.connect(path, timeout=0, isolation_level=None)
        try:
            for pragma in ("locking_mode=EXCLUSIVE", "journal_mode=WAL", "synchronous=NORMAL"):
                self._db.execute(f"PRAGMA {pragma}")
            self._db.execute("BEGIN EXCLUSIVE")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            self._db.close()
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise ValueError(
                    f"Another batch is writing this output ({path} is locked). "
                    "Wait for it, or choose another output."
                ) from None
            raise ValueError(f"{path} cannot be read ({error}). Choose another output.") from None
        if version > VERSION:
            self._db.close()
            raise ValueError(f"{path} has format version {version}. Upgrade reflectfsm.")
        self.is_new = version == 0
        self._filled = not self.is_new

    def open(self, rows: Callable[[], Iterable[Row]], settings: Json) -> str:
        """Take in the rows, or see that all is as it was before. Gives the batch's id."""
        changed = [] if self.is_new else self._changes(rows(), settings)
        if changed and any(record["text"] for record in self.records()):
            raise ValueError(
                f"Cannot resume: {', '.join(changed)} changed since this batch began. "
                "Change it back, or choose another output."
            )
        if changed or self.is_new:  # with no answer yet, as after a misspelt model, none is lost
            self._fill(rows(), settings)
        self._db.execute("COMMIT")
        self._filled = True
        return str(self._db.execute("SELECT id FROM batch").fetchone()[0])

    def _changes(self, rows: Iterable[Row], settings: Json) -> list[str]:
        digest, recorded = self._db.execute("SELECT input, settings FROM batch").fetchone()
        stored = json.loads(recorded)  # perhaps by an earlier release, with fewer settings
        changed = [
            k for k, value in (stored | identity(stored)).items() if settings.get(k) != value
        ]
        return changed or ([] if digest == _digest(rows) else ["the input"])

    def _fill(self, rows: Iterable[Row], settings: Json) -> None:
        for statement in _SCHEMA:
            self._db.execute(statement)
        digest = _digest(self._insert(position, row) for position, row in enumerate(rows, 1))
        if not self.count():
            raise ValueError("The input has no rows. Add some under the header.")
        values = os.urandom(8).hex(), digest, dumps(settings)
        self._db.execute("INSERT INTO batch VALUES (?, ?, ?)", values)

    def _insert(self, position: int, row: Row) -> Row:
        result = dumps(record_of_bad_row(row)) if row.problem else None
        values = position, dumps(row.id), row.line, dumps(row), result, bool(row.problem)
        try:
            self._db.execute("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", values)
        except sqlite3.IntegrityError:
            (first,) = self._db.execute(
                "SELECT line FROM rows WHERE id = ?", values[1:2]
            ).fetchone()
            raise ValueError(
                f"Lines {first} and {row.line} have the same id, {row.id!r}. Give each row its own."
            ) from None
        return row

    def count(self, *, finished_only: bool = False) -> int:
        query = "SELECT count(*) FROM rows WHERE finished >= ?"
        return int(self._db.execute(query, (finished_only,)).fetchone()[0])

    def unfinished(self) -> Iterator[tuple[int, Row]]:
        query = "SELECT position, row FROM rows WHERE position > ? AND NOT finished ORDER BY 1"
        position = 0
        while page := self._db.execute(f"{query} LIMIT {_PAGE}", (position,)).fetchall():
            for position, text in page:
                row = Row(*json.loads(text))
                yield position, row._replace(context=Context(row.context))

    def save(self, position: int, record: Json, *, finished: bool) -> None:
        query = "UPDATE rows SET result = ?, finished = ? WHERE position = ?"
        self._db.execute(query, (dumps(record), finished, position))

    def records(self, *, finished_only: bool = False) -> Iterator[Json]:
        query = "SELECT result FROM rows WHERE result NOT NULL AND finished >= ? ORDER BY position"
        return (json.loads(text) for (text,) in self._db.execute(query, (finished_only,)))

    def close(self) -> None:
        self._db.close()
        if not self._filled:
            self.path.unlink(missing_ok=True)


class Cells(ExitStack):
    """Finds the row that a batch's trace is about, in the ledger of that batch."""

    def __init__(self, output: Path | None = None) -> None:
        super().__init__()
        self._output = output
        self._ledgers: dict[Path, sqlite3.Connection] = {}

    def of(self, trace: Path) -> Context | None:
        beside = str(trace.resolve().parent).removesuffix(".traces")
        path = Path(f"{self._output or beside}.progress")
        if not (path.is_file() and (named := re.match(r"(\w+)-(\d+)", trace.name))):
            return None
        query = "SELECT row FROM rows, batch WHERE batch.id = ? AND position = ?"
        try:
            if path not in self._ledgers:
                self._ledgers[path] = self.enter_context(closing(sqlite3.connect(path, timeout=0)))
            found = self._ledgers[path].execute(query, (named[1], int(named[2]))).fetchone()
        except sqlite3.DatabaseError as error:
            raise ValueError(
                f"{path} cannot be read ({error}). If its batch is running, wait."
            ) from None
        return found and Context(Row(*json.loads(found[0])).context)


def _digest(rows: Iterable[Row]) -> str:
    """Of the values, so that the same rows saved another way are the same input."""
    digest = hashlib.sha256()
    for row in rows:
        digest.update(dumps([row.id, sorted(row.context.items())]).encode())
    return digest.hexdigest()
