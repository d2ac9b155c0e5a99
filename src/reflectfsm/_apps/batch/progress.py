"""A batch's rows and results in SQLite: its progress, its lock, and what keeps memory flat.

A row's `number` names its trace and never changes. Its `key` is a digest of all that its answer
depends on. Its `position` is its place in today's input, and is null while the input lacks it.
`next` is its `Order`. `seen` is its record as the output has it, where that is not its `result`.
`theirs` has the cells that people have added or changed, each as `[as written, as they left it]`.
"""

import hashlib
import json
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..._support.plain import dumps
from ..._support.types import Json
from ..._trace.identity import differences, identity
from ..._user.cells import Context, pack_row, unpack_row
from ..tables.rows import InputRow
from .disk import lack_of_space
from .orders import Order
from .records import record_of_bad_row

VERSION = 3
_ROWS = (
    """CREATE TABLE rows (number INTEGER PRIMARY KEY, key TEXT, position INTEGER,
        id TEXT, row TEXT, result TEXT, finished INTEGER, next TEXT, seen TEXT, theirs TEXT)""",
    "CREATE INDEX by_key ON rows (key, position, id)",
    "CREATE INDEX by_position ON rows (position)",
    "CREATE UNIQUE INDEX by_id ON rows (id) WHERE position NOT NULL",
    f"PRAGMA user_version = {VERSION}",
)
_INSERT = "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)"
_MOVE = "UPDATE rows SET key = ?, position = ?, id = ?, row = ? WHERE number = ?"
_ANSWERED = "position NOT NULL AND json_extract(result, '$.text') != ''"
_NEWCOMER = "position NOT NULL AND key NOT NULL AND number NOT IN (SELECT number FROM placed)"
_ENTRY = "SELECT number, position, row, result, next, seen, theirs FROM rows"
_RULES = {"checks", "fixes", "criteria", "threshold", "critic"}
_KNOWN_AS = {"output_schema": "--field or the output type", "agreement": "--agree or its options"}
_PAGE = 256
RUN_ID = re.compile(r"([0-9a-f]{16})-(\d+)")

Depends = Callable[[Context], Json]
"""Of a row's cells, those that its answer depends on."""
MayPass = Callable[[int, InputRow], bool]
"""Whether the stored row with this number may go to a row that has another id."""


class StoredRow(NamedTuple):
    number: int
    position: int | None
    row: InputRow
    record: Json
    """Empty while it has had no run."""
    order: Order | None = None
    seen: Json = {}  # noqa: RUF012
    theirs: Json = {}  # noqa: RUF012


class ProgressFile:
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
            if lack_of_space(error):
                raise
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

    def upgrade(self, depends: Depends) -> None:
        """Nothing is stored before `commit`."""
        if self._version == 1:  # which numbered rows by position, and knew only their plain values
            for statement in ("ALTER TABLE rows RENAME TO old", *_ROWS):
                self._db.execute(statement)
            query = "SELECT position, id, row, result, finished FROM old"
            for number, *rest in self._db.execute(query):
                row = loaded(rest[1])
                key = None if row.problem else _key(depends(row.context), plain=True)
                self._db.execute(_INSERT, (number, key, key and number, *rest))
            self._db.execute("DROP TABLE old")
        elif self._version == 2:
            for name in ("next", "seen", "theirs"):
                self._db.execute(f"ALTER TABLE rows ADD COLUMN {name} TEXT")
            self._db.execute(_ROWS[-1])

    def settle(self, settings: Json) -> list[str]:
        """Take today's settings. Gives the rules that have changed under its answers."""
        changed = [] if self.is_new else self._changes(settings)
        results = "SELECT result FROM rows WHERE result NOT NULL"
        if changed and any(json.loads(text)["text"] for (text,) in self._db.execute(results)):
            if others := [_KNOWN_AS.get(name, name) for name in changed if name not in _RULES]:
                raise ValueError(
                    f"Cannot resume: {', '.join(others)} changed since this batch began. "
                    "Change it back, or choose another output."
                )
            self._db.execute("UPDATE batch SET settings = ?", (dumps(settings),))
            return changed
        if changed or self.is_new:  # with no answer yet, as after a misspelt model, none is lost
            self._begin(settings)
        return []

    @property
    def name(self) -> str:
        return str(self._db.execute("SELECT id FROM batch").fetchone()[0])

    @property
    def settings(self) -> Json:
        """The settings that its answers were last judged under."""
        if self.is_new:
            return {}
        return dict(json.loads(self._db.execute("SELECT settings FROM batch").fetchone()[0]))

    def rekey(self, depends: Depends) -> None:
        for entry in self.entries("key NOT NULL"):
            key = _key(depends(entry.row.context))
            self._db.execute("UPDATE rows SET key = ? WHERE number = ?", (key, entry.number))

    def take_in(self, rows: Iterable[InputRow], depends: Depends, may_pass: MayPass) -> None:
        """Today's rows, each with the result of an equal one."""
        self._db.execute("DELETE FROM rows WHERE key IS NULL")
        self._db.execute(f"""CREATE TEMP TABLE placed AS
            SELECT number, {_ANSWERED} AS answered FROM rows WHERE position NOT NULL""")
        self._db.execute("CREATE INDEX temp.by_number ON placed (number)")
        self._db.execute("UPDATE rows SET position = NULL")
        (newest,) = self._db.execute("SELECT ifnull(max(number), 0) FROM rows").fetchone()
        for position, row in enumerate(rows, 1):
            self._place(position, row, depends)
        self._match_the_rest(newest, depends, may_pass)
        self._db.execute("UPDATE rows SET finished = 0 WHERE next NOT NULL")
        if not self.count():
            raise ValueError("The input has no rows. Add some under the header.")

    def put_out(self) -> Iterator[tuple[StoredRow, StoredRow | None]]:
        """Each row that `take_in` has put out, with any that has come in under its id."""
        for old in self.entries("position IS NULL AND number IN (SELECT number FROM placed)"):
            yield old, self._one(f"id = ? AND {_NEWCOMER}", dumps(old.row.id))

    def has_newcomers(self) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM rows WHERE {_NEWCOMER}").fetchone())

    def commit(self) -> None:
        self._db.execute("COMMIT")
        self._filled = True

    def answers_left_out(self) -> tuple[int, int]:
        """Of the rows that had an answer until `take_in`: how many the input lacks, and all."""
        query = """SELECT count(*) - count(position), count(*)
            FROM placed JOIN rows ON rows.number = placed.number WHERE answered"""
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

    def _changes(self, settings: Json) -> list[str]:
        stored: Json = {"draft": None, "source": []} | self.settings  # a release may have fewer
        stored |= identity(stored)
        if "agreement" in settings and "agreement" not in stored:
            stored["agreement"] = None
        if _same_models(stored["models"], settings["models"]):
            del stored["models"]
        return differences(stored, settings)

    def _place(self, position: int, row: InputRow, depends: Depends) -> None:
        """In the place of the equal row with the same id, or else as a new one."""
        keys, name = _keys(row, depends), dumps(row.id)
        stored = (
            keys[0],
            position,
            name,
            dumps(row._replace(context=Context(pack_row(row.context)))),
        )
        try:
            if not self.is_new and (number := self._equal(keys, "AND id = ?", name)):
                self._db.execute(_MOVE, (*stored, number))
            else:
                result = dumps(record_of_bad_row(row)) if row.problem else None
                values = *stored, result, bool(row.problem)
                self._db.execute(_INSERT, (None, *values))
        except sqlite3.IntegrityError:
            query = "SELECT row FROM rows WHERE id = ? AND position NOT NULL"
            first = loaded(self._db.execute(query, (name,)).fetchone()[0]).line
            raise ValueError(
                f"Lines {first} and {row.line} have the same id, {row.id!r}. Give each row its own."
            ) from None

    def _match_the_rest(self, newest: int, depends: Depends, may_pass: MayPass) -> None:
        """A new row takes over an equal one that had another id, and has found no place."""
        query = f"SELECT number, key, position, id, row FROM rows WHERE number > ? LIMIT {_PAGE}"
        while not self.is_new and (page := self._db.execute(query, (newest,)).fetchall()):
            for newest, *stored in page:
                old = self._equal(_keys(row := loaded(stored[-1]), depends), "LIMIT ?", 1)
                if old and may_pass(old, row):
                    self._db.execute("DELETE FROM rows WHERE number = ?", (newest,))
                    self._db.execute(_MOVE, (*stored, old))

    def _equal(self, keys: Iterable[str | None], clause: str, value: object) -> int | None:
        query = "SELECT number FROM rows INDEXED BY by_key WHERE key = ? AND position IS NULL"
        found = (self._db.execute(f"{query} {clause}", (key, value)).fetchone() for key in keys)
        return next((int(row[0]) for row in found if row), None)

    def count(self, *, finished_only: bool = False) -> int:
        query = "SELECT count(*) FROM rows WHERE position NOT NULL AND finished >= ?"
        return int(self._db.execute(query, (finished_only,)).fetchone()[0])

    def entries(self, where: str = "position NOT NULL", by: str = "number") -> Iterator[StoredRow]:
        """A page at a time, so that they may be changed meanwhile."""
        query, last = f"{_ENTRY} WHERE {by} > ? AND {where} ORDER BY {by} LIMIT {_PAGE}", 0
        while page := list(map(_entry, self._db.execute(query, (last,)))):
            last = getattr(page[-1], by)
            yield from page

    def in_order(self, *, finished_only: bool = False) -> Iterator[StoredRow]:
        return self.entries("finished" if finished_only else "1", by="position")

    def unfinished(self, limit: int | None) -> Iterator[StoredRow]:
        """Among the first `limit` sound rows."""
        return self.entries(self._due(limit), by="position")

    def left(self, limit: int | None) -> int:
        query = f"SELECT count(*) FROM rows WHERE {self._due(limit)}"
        return int(self._db.execute(query).fetchone()[0])

    def _due(self, limit: int | None) -> str:
        first = "SELECT position FROM rows WHERE position NOT NULL AND key NOT NULL ORDER BY 1"
        last = limit and self._db.execute(f"{first} LIMIT 1 OFFSET ?", (limit - 1,)).fetchone()
        return f"position <= {last[0] if last else 1 << 62} AND NOT finished"

    def of_run(self, run_id: str) -> StoredRow | None:
        named = RUN_ID.match(run_id)
        return self._one("number = ?", int(named[2])) if named and named[1] == self.name else None

    def with_id(self, name: str) -> StoredRow | None:
        return self._one("id = ? AND position NOT NULL", dumps(name))

    def _one(self, where: str, value: object) -> StoredRow | None:
        return next(map(_entry, self._db.execute(f"{_ENTRY} WHERE {where}", (value,))), None)

    def save(self, number: int, record: Json, *, finished: bool) -> bool:
        """A go that ends without a draft does not take the place of one that had a draft."""
        query = """UPDATE rows SET seen = ifnull(seen, result), result = ?, finished = ?,
            next = CASE WHEN ? THEN NULL ELSE next END WHERE number = ?"""
        query += "" if record["text"] else f" AND NOT ifnull({_ANSWERED}, 0)"
        return self._db.execute(query, (dumps(record), finished, finished, number)).rowcount > 0

    def give(self, number: int, order: Order, *, is_due: bool = True) -> None:
        """One that is not due waits for the next go."""
        query = "UPDATE rows SET next = ?, finished = ? WHERE number = ?"
        self._db.execute(query, (dumps(order), not is_due, number))

    def keep(self, number: int, **columns: Json) -> None:
        for name, value in columns.items():
            query = f"UPDATE rows SET {name} = ? WHERE number = ?"
            self._db.execute(query, (dumps(value) if value else None, number))

    def forget(self, column: str) -> None:
        self._db.execute(f"UPDATE rows SET {column} = NULL WHERE {column} NOT NULL")

    @contextmanager
    def at_once(self) -> Iterator[None]:
        self._db.execute("BEGIN")
        with self._db:
            yield

    def close(self) -> None:
        self._db.close()
        if not self._filled:
            self.path.unlink(missing_ok=True)


def loaded(text: str) -> InputRow:
    row = InputRow(*json.loads(text))
    return row._replace(context=unpack_row(row.context))


def _entry(stored: Sequence[Any]) -> StoredRow:
    number, position, text, *rest = stored
    values: list[Any] = [json.loads(value) if value else {} for value in rest]
    row, (record, order, seen, theirs) = loaded(text), values
    record = record and record | {"id": row.id}
    return StoredRow(number, position, row, record, Order(*order) if order else None, seen, theirs)


def _keys(row: InputRow, depends: Depends) -> Sequence[str | None]:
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
