"""The format of a progress file: its tables, and how a row is stored in them.

The table `rows` has these columns:

- `number` names the row's traces, and never changes.
- `key` is a digest of all the cells that the answer depends on. A skipped row has none.
- `position` is the row's position in today's input. It is null while the input lacks the row.
- `id` and `row` are the row as it was read from the input.
- `result` is its `RowRecord`, and `finished` says that no work on it is due.
- `next` is its pending `Action`.
- `seen` is its record as the output shows it, where that differs from `result`.
- `theirs` holds the cells that people have added or changed, as `[as written, as they left it]`.

The table `batch` has the batch's id and settings. `notes` has facts about the latest run.
"""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._kit import Context, pack_row, unpack_row
from ..._support.plain import dumps
from ..._support.types import Json
from ..tables.rows import InputRow
from .actions import Action
from .records import RowRecord

VERSION = 3
SET_VERSION = f"PRAGMA user_version = {VERSION}"
CREATE_ROWS = (
    """CREATE TABLE rows (number INTEGER PRIMARY KEY, key TEXT, position INTEGER,
        id TEXT, row TEXT, result TEXT, finished INTEGER, next TEXT, seen TEXT, theirs TEXT)""",
    "CREATE INDEX by_key ON rows (key, position, id)",
    "CREATE INDEX by_position ON rows (position)",
    "CREATE UNIQUE INDEX by_id ON rows (id) WHERE position NOT NULL",
    SET_VERSION,
)
INSERT_ROW = "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)"
SELECT_ROW = "SELECT number, position, row, result, next, seen, theirs FROM rows"
IS_ANSWERED = "position NOT NULL AND json_extract(result, '$.text') != ''"

PAGE_SIZE = 256
"""Rows are read this many at a time, so that memory does not grow with the batch."""

RUN_ID = re.compile(r"([0-9a-f]{16})-(\d+)")
"""A run's id starts with the batch's id and the row's number, as in `49dce726de731ff0-2`."""

RelevantCells = Callable[[Context], Json]
"""A function that selects the cells of a row that its answer depends on."""


class StoredRow(NamedTuple):
    """One row of a progress file. The module's docstring describes the columns."""

    number: int
    position: int | None
    row: InputRow
    record: RowRecord
    action: Action | None
    seen: RowRecord
    human_cells: Json


def decode_stored_row(columns: Sequence[Any]) -> StoredRow:
    """Return the row for one result of `SELECT_ROW`."""
    number, position, row_text, result, action, seen, human_cells = columns
    row = decode_input_row(row_text)
    record: RowRecord = json.loads(result) if result else {}
    if record:
        record["id"] = row.id  # The row may have been given another id since its run.
    return StoredRow(
        number,
        position,
        row,
        record,
        Action(*json.loads(action)) if action else None,
        json.loads(seen) if seen else {},
        json.loads(human_cells) if human_cells else {},
    )


def encode_input_row(row: InputRow) -> str:
    """Return the text for the column `row`."""
    return dumps(row._replace(context=Context(pack_row(row.context))))


def decode_input_row(text: str) -> InputRow:
    """Return the row that `encode_input_row` stored."""
    row = InputRow(*json.loads(text))
    return row._replace(context=unpack_row(row.context))


def row_key(cells: Json, *, values_only: bool = False) -> str:
    """Return a digest of the cells' values, so that a file saved another way has the same rows.

    The cell with an empty name holds the texts that a sheet shows for formatted values. It is left
    out with `values_only`.
    """
    values = sorted(
        (name, value) for name, value in cells.items() if name or (value and not values_only)
    )
    return hashlib.sha256(dumps([values_only, values]).encode()).hexdigest()[:32]


def run_id_for(batch_id: str, number: int, action: Action | None) -> str:
    """Return the id of the run for a row's action, or of its first run if there is no action."""
    return f"{batch_id}-{number}-{action.run_suffix}" if action else f"{batch_id}-{number}"
