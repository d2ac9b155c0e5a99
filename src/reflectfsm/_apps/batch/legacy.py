"""Reads the progress files of earlier releases, in format versions 1 and 2."""

import sqlite3

from ..._kit import identity
from ..._support.types import Json
from .schema import CREATE_ROWS, INSERT_ROW, SET_VERSION, RelevantCells, decode_input_row, row_key


def upgrade_tables(db: sqlite3.Connection, version: int, relevant: RelevantCells) -> None:
    """Bring the tables of a file with this format version up to date, without committing."""
    if version == 1:
        _upgrade_version_1(db, relevant)
    elif version == 2:
        for column in ("next", "seen", "theirs"):
            db.execute(f"ALTER TABLE rows ADD COLUMN {column} TEXT")
        db.execute(SET_VERSION)


def _upgrade_version_1(db: sqlite3.Connection, relevant: RelevantCells) -> None:
    """Copy the rows into today's table. Version 1 numbered them by position, and had no keys."""
    db.execute("ALTER TABLE rows RENAME TO old")
    for statement in CREATE_ROWS:
        db.execute(statement)
    old_rows = db.execute("SELECT position, id, row, result, finished FROM old")
    for number, row_id, text, result, finished in old_rows:
        row = decode_input_row(text)
        key = None if row.problem else version_1_key(relevant(row.context))
        position = None if row.problem else number
        db.execute(INSERT_ROW, (number, key, position, row_id, text, result, finished))
    db.execute("DROP TABLE old")


def version_1_key(cells: Json) -> str:
    """Return the key of a row from version 1, which stored values without their formatted texts."""
    return row_key(cells, values_only=True)


def complete_settings(stored: Json, today: Json) -> Json:
    """Return stored settings with the meaning of each one that their release did not yet have."""
    settings: Json = {"draft": None, "source": []} | stored
    settings |= identity(settings)
    if "agreement" in today:
        settings.setdefault("agreement", None)
    return settings
