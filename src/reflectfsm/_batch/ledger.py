"""A batch's rows and results in SQLite: its progress, its lock, and what keeps memory flat.

A row's `number` names its trace and never changes. Its `key` is a digest of all that its answer
depends on. Its `position` is its place in today's input, and is null while the input lacks it.
"""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import NamedTuple

from .._core.identity import differences, identity
from .._core.plain import dumps
from .._core.values import Json
from .._tables.rows import Row
from .._trace.trace import Trace
from .._user.cells import Context, packed, unpacked
from .output import record_of_bad_row

VERSION = 2
_ROWS = (
    """CREATE TABLE rows (number INTEGER PRIMARY KEY, key TEXT, position INTEGER,
        id TEXT, row TEXT, result TEXT, finished INTEGER)""",
    "CREATE INDEX by_key ON rows (key, position, id)",
    "CREATE INDEX by_position ON rows (position)",
    "CREATE UNIQUE INDEX by_id ON rows (id) WHERE position NOT NULL",
    f"PRAGMA user_version = {VERSION}",
)
_MOVE = "UPDATE rows SET key = ?, position = ?, id = ?, row = ? WHERE number = ?"
_ANSWERED = "position NOT NULL AND json_extract(result, '$.text') != ''"
_PAGE = 256
_TRACE_NAME = re.compile(r"([0-9a-f]{16})-(\d+)")

Depends = Callable[[Context], Json]
"""Of a row's cells, those that its answer depends on."""


class Due(NamedTuple):
    number: int
    row: Row
    has_failed: bool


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
            (self._version,) = self._db.execute("PRAGMA user_version").fetchone()
        except sqlite3.DatabaseError as error:
            self._db.close()
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise ValueError(
                    f"Another batch is writing this output ({path} is locked). "
                    "Wait for it, or choose another output."
                ) from None
            raise ValueError(f"{path} cannot be read ({error}). Choose another output.") from None
        if self._version > VERSION:
            self._db.close()
            raise ValueError(f"{path} has format version {self._version}. Upgrade reflectfsm.")
        self._db.execute("CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT)")
        self.is_new = self._version == 0
        self._filled = not self.is_new

    def open(self, rows: Iterable[Row], settings: Json, depends: Depends) -> str:
        """Take in today's rows, each with the result of an equal one. Gives the batch's id.

        Nothing is stored before `commit`.
        """
        if self._version == 1:
            self._upgrade(depends)
        changed = [] if self.is_new else self._changes(settings)
        results = "SELECT result FROM rows WHERE result NOT NULL"
        if changed and any(json.loads(text)["text"] for (text,) in self._db.execute(results)):
            raise ValueError(
                f"Cannot resume: {', '.join(changed)} changed since this batch began. "
                "Change it back, or choose another output."
            )
        if changed or self.is_new:  # with no answer yet, as after a misspelt model, none is lost
            self._begin(settings)
        self._db.execute("DELETE FROM rows WHERE key IS NULL")
        self._db.execute(f"CREATE TEMP TABLE answered AS SELECT number FROM rows WHERE {_ANSWERED}")
        self._db.execute("UPDATE rows SET position = NULL")
        (newest,) = self._db.execute("SELECT ifnull(max(number), 0) FROM rows").fetchone()
        for position, row in enumerate(rows, 1):
            self._place(position, row, depends)
        self._match_the_rest(newest, depends)
        if not self.count():
            raise ValueError("The input has no rows. Add some under the header.")
        return str(self._db.execute("SELECT id FROM batch").fetchone()[0])

    def commit(self) -> None:
        self._db.execute("COMMIT")
        self._filled = True

    def answers_left_out(self) -> tuple[int, int]:
        """Of the rows that had an answer before `open`: how many the input now lacks, and all."""
        query = """SELECT count(*) - count(position), count(*)
            FROM answered JOIN rows ON rows.number = answered.number"""
        lacking, answered = self._db.execute(query).fetchone()
        return lacking, answered

    def note(self, name: str) -> str | None:
        """A fact about the latest go, if it was noted."""
        found = self._db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return str(found[0]) if found else None

    def keep_notes(self, **notes: str) -> None:
        self._db.executemany("REPLACE INTO notes VALUES (?, ?)", notes.items())

    def _begin(self, settings: Json) -> None:
        fresh = "DROP TABLE IF EXISTS batch", "DROP TABLE IF EXISTS rows"
        for statement in (*fresh, "CREATE TABLE batch (id TEXT, settings TEXT)", *_ROWS):
            self._db.execute(statement)
        self._db.execute("INSERT INTO batch VALUES (?, ?)", (os.urandom(8).hex(), dumps(settings)))

    def _upgrade(self, depends: Depends) -> None:
        """Version 1 numbered rows by position, and knew only their plain values."""
        for statement in ("ALTER TABLE rows RENAME TO old", *_ROWS):
            self._db.execute(statement)
        for number, *rest in self._db.execute(
            "SELECT position, id, row, result, finished FROM old"
        ):
            row = _loaded(rest[1])
            key = None if row.problem else _key(depends(row.context), plain=True)
            self._db.execute(
                "INSERT INTO rows VALUES (?, ?, NULL, ?, ?, ?, ?)", (number, key, *rest)
            )
        self._db.execute("DROP TABLE old")

    def _changes(self, settings: Json) -> list[str]:
        (recorded,) = self._db.execute("SELECT settings FROM batch").fetchone()
        stored = {"draft": None, "source": []} | json.loads(recorded)  # a release may have fewer
        stored |= identity(stored)
        if _same_models(stored["models"], settings["models"]):
            del stored["models"]
        return differences(stored, settings)

    def _place(self, position: int, row: Row, depends: Depends) -> None:
        """In the place of the equal row with the same id, or else as a new one."""
        keys, name = _keys(row, depends), dumps(row.id)
        stored = keys[0], position, name, dumps(row._replace(context=Context(packed(row.context))))
        try:
            if not self.is_new and (number := self._equal(keys, "AND id = ?", name)):
                self._db.execute(_MOVE, (*stored, number))
            else:
                result = dumps(record_of_bad_row(row)) if row.problem else None
                values = *stored, result, bool(row.problem)
                self._db.execute("INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
        except sqlite3.IntegrityError:
            query = "SELECT row FROM rows WHERE id = ? AND position NOT NULL"
            first = _loaded(self._db.execute(query, (name,)).fetchone()[0]).line
            raise ValueError(
                f"Lines {first} and {row.line} have the same id, {row.id!r}. Give each row its own."
            ) from None

    def _match_the_rest(self, newest: int, depends: Depends) -> None:
        """A new row takes over an equal one that had another id, and has found no place."""
        query = f"SELECT number, key, position, id, row FROM rows WHERE number > ? LIMIT {_PAGE}"
        while not self.is_new and (page := self._db.execute(query, (newest,)).fetchall()):
            for newest, *stored in page:
                if old := self._equal(_keys(_loaded(stored[-1]), depends), "LIMIT ?", 1):
                    self._db.execute("DELETE FROM rows WHERE number = ?", (newest,))
                    self._db.execute(_MOVE, (*stored, old))

    def _equal(self, keys: Iterable[str | None], clause: str, value: object) -> int | None:
        query = "SELECT number FROM rows INDEXED BY by_key WHERE key = ? AND position IS NULL"
        found = (self._db.execute(f"{query} {clause}", (key, value)).fetchone() for key in keys)
        return next((int(row[0]) for row in found if row), None)

    def count(self, *, finished_only: bool = False) -> int:
        query = "SELECT count(*) FROM rows WHERE position NOT NULL AND finished >= ?"
        return int(self._db.execute(query, (finished_only,)).fetchone()[0])

    def unfinished(self, limit: int | None) -> Iterator[Due]:
        """Among the first `limit` sound rows."""
        first = "SELECT position FROM rows WHERE position NOT NULL AND key NOT NULL ORDER BY 1"
        last = limit and self._db.execute(f"{first} LIMIT 1 OFFSET ?", (limit - 1,)).fetchone()
        query = f"""SELECT position, number, row, result NOT NULL FROM rows
            WHERE position > ? AND position <= ? AND NOT finished ORDER BY 1 LIMIT {_PAGE}"""
        position, end = 0, last[0] if last else 1 << 62
        while page := self._db.execute(query, (position, end)).fetchall():
            position = page[-1][0]
            yield from (Due(number, _loaded(text), failed) for _, number, text, failed in page)

    def save(self, number: int, record: Json, *, finished: bool) -> bool:
        """A go that ends without a draft does not take the place of one that had a draft."""
        query = "UPDATE rows SET result = ?, finished = ? WHERE number = ?"
        query += "" if record["text"] else f" AND NOT ifnull({_ANSWERED}, 0)"
        return self._db.execute(query, (dumps(record), finished, number)).rowcount > 0

    def rows(self) -> Iterator[Row]:
        query = "SELECT row FROM rows WHERE position NOT NULL ORDER BY position"
        return (_loaded(stored) for (stored,) in self._db.execute(query))

    def records(self, *, finished_only: bool = False) -> Iterator[tuple[Row, Json]]:
        query = """SELECT row, result FROM rows
            WHERE position NOT NULL AND result NOT NULL AND finished >= ? ORDER BY position"""
        for stored, result in self._db.execute(query, (finished_only,)):
            row = _loaded(stored)
            yield row, json.loads(result) | {"id": row.id}

    def close(self) -> None:
        self._db.close()
        if not self._filled:
            self.path.unlink(missing_ok=True)


def _loaded(text: str) -> Row:
    row = Row(*json.loads(text))
    return row._replace(context=unpacked(row.context))


def _keys(row: Row, depends: Depends) -> Sequence[str | None]:
    """Its key, and the one that it would have in a file of version 1."""
    cells = depends(row.context)
    return [None] if row.problem else [_key(cells), _key(cells, plain=True)]


def _key(cells: Json, *, plain: bool = False) -> str:
    """Of the values, so that the same rows saved another way are the same rows."""
    values = sorted(item for item in cells.items() if item[0] or (item[1] and not plain))
    return hashlib.sha256(dumps([plain, values]).encode()).hexdigest()[:32]


def _same_models(stored: list[str | None], ours: list[str | None]) -> bool:
    """For Temporal, a model that was left to the worker's environment has no name."""
    old, new = ([name or names[0] for name in names] for names in (stored, ours))
    pairs = zip(old, new, strict=False)
    return len(old) == len(new) and all(a == b or None in (a, b) for a, b in pairs)


class Cells(ExitStack):
    """Finds the row that a batch's trace is about, in the ledger of that batch."""

    def __init__(self, output: Path | None = None) -> None:
        super().__init__()
        self._output = output
        self._ledgers: dict[Path, sqlite3.Connection] = {}

    def of(self, trace: Path) -> Context | None:
        """A revision is about the row of the run that it revises, if that trace is beside it."""
        seen = set()
        while not _TRACE_NAME.match(trace.name) and trace.is_file() and trace not in seen:
            seen.add(trace)
            if parent := Trace.load(trace).parent:
                trace = trace.parent / Path(f"{parent}.jsonl").name
        found = self._row(trace, self._output)
        return _loaded(found[0]).context if found else None

    def is_superseded(self, trace: Path) -> bool:
        """It is of an abandoned go at the batch beside it, or of a row that has since changed."""
        with suppress(ValueError):  # a batch that is running cannot be asked
            return trace.parent.suffix == ".traces" and self._row(trace, None) == ()
        return False

    def _row(self, trace: Path, output: Path | None) -> tuple[str] | tuple[()] | None:
        beside = output or os.path.abspath(trace.parent).removesuffix(".traces")
        path = Path(f"{beside}.progress")
        if not ((named := _TRACE_NAME.match(trace.name)) and path.is_file()):
            return None
        query = "SELECT row FROM rows, batch WHERE batch.id = ? AND rows.rowid = ? AND position"
        try:
            if path not in self._ledgers:
                self._ledgers[path] = self.enter_context(closing(sqlite3.connect(path, timeout=0)))
            return self._ledgers[path].execute(query, (named[1], int(named[2]))).fetchone() or ()
        except sqlite3.DatabaseError as error:
            raise ValueError(
                f"{path} cannot be read ({error}). If its batch is running, wait."
            ) from None
