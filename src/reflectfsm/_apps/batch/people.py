"""Keeps what people have written with its own row while the input changes."""

from collections.abc import Iterator
from typing import Any

from ..._support.plain import dumps
from ..._user.cells import as_text
from ..tables.formats import for_text_file
from ..tables.rows import InputFile, InputRow
from ..tables.sameness import is_same_value
from .columns import OutputColumns
from .progress import ProgressFile, StoredRow

_HAS_WRITING = """(theirs NOT NULL OR json_extract(result, '$.is_worded')
    OR json_array_length(result, '$.notes') OR json_array_length(result, '$.own_texts')
    OR json_extract(next, '$[3]') NOT NULL OR json_extract(next, '$[4]') != '')"""


def has_real_id(entry: StoredRow, has_ids: bool) -> bool:
    """Without one, a row is named after its position or its line, which another row may take."""
    return has_ids and entry.row.id != f"line {entry.row.line}"


class Writing:
    """The rows that people have written in, as they were before today's input was taken in."""

    def __init__(self, ledger: ProgressFile, source: InputFile) -> None:
        self._ledger, self._source = ledger, source
        self._before = [] if ledger.is_new else list(ledger.entries(_HAS_WRITING))
        self._absent = {one.number: one.row for one in self._before if one.position is None}
        self._unused_ids = {row.id for row in self._absent.values() if not self._sound(row.id)}
        self.is_left_out = False
        """Some of it has no place in today's output."""
        self.is_overwritten = False
        """Some of it stands in a line that a row with the same id now takes."""

    def may_pass_to(self, number: int, row: InputRow) -> bool:
        """Whether a row with another id may take over the stored row that has the same prompt."""
        if number not in self._absent:
            return True
        return not self._source.has_ids and self._is_alike(self._absent[number], row)

    def follow_rows(self) -> None:
        """Stop where a row with writing may have been taken for another."""
        if not self._before:
            return
        has_ids = self._source.has_ids
        sound = {entry.number: entry for entry in self._before if not entry.row.problem}
        by_cells = {
            _cells(entry.row): entry for entry in sound.values() if entry.position is not None
        }
        placed = {now.number for now in self._ledger.in_order() if now.number in sound}
        for now in self._ledger.in_order():
            twin = None if has_ids else by_cells.get(_cells(now.row))
            if twin and twin.number not in placed:  # It was given the answer of another row.
                raise _needs_an_id(twin)
            old = sound.get(now.number)
            if old is None or self._is_alike(old.row, now.row):
                continue
            if has_ids and old.row.id != now.row.id:
                raise ValueError(
                    f"Row {old.row.id} has a person's words and has left the input, and row "
                    f"{now.row.id} has the same prompt. If they are one row, change its id and its "
                    "other cells in separate runs. If not, remove the one and add the other in "
                    "separate runs."
                )
            if not has_ids:
                raise _needs_an_id(old)

    def settle(self, layout: OutputColumns) -> None:
        """Call it once the rows that changed have been given the writing of their old selves."""
        for old in (entry for entry in self._before if entry.position is not None):
            heir = next(self._heirs(old), None)
            if heir is None:
                self.is_left_out = True
            elif heir.row.problem and not old.row.problem:
                self.is_overwritten = True
            if heir and (heir.row.problem or old.row.problem):
                self._ledger.keep(heir.number, theirs=old.theirs)
        for number, row in self._absent.items():
            if self._source.has_ids and row.id in self._unused_ids:
                successor = self._sound(row.id)
                self.is_overwritten |= successor is not None and successor.number != number
        for entry in self._ledger.entries("theirs NOT NULL AND position NOT NULL"):
            self._drop_what_the_input_has(entry, layout)

    def _sound(self, name: str) -> StoredRow | None:
        entry = self._ledger.with_id(name)
        return entry if entry and not entry.row.problem else None

    def _heirs(self, old: StoredRow) -> Iterator[StoredRow]:
        if not old.row.problem:
            yield from self._ledger.entries(f"number = {old.number} AND position NOT NULL")
        if has_real_id(old, self._source.has_ids):
            yield from filter(None, [self._ledger.with_id(old.row.id)])
        elif old.row.problem:
            skipped = self._ledger.entries("key IS NULL AND theirs IS NULL")
            yield from (entry for entry in skipped if entry.row.cells == old.row.cells)

    def _drop_what_the_input_has(self, entry: StoredRow, layout: OutputColumns) -> None:
        """Stop where a person and the input have changed one cell in different ways."""
        given, kept = layout.input_cells(entry.row), {}
        for key, (was, now) in entry.theirs.items():
            if given.get(key) == was:
                kept[key] = [was, now]
            elif key not in given:
                self.is_left_out = True
            elif _text(now) and not is_same_value(
                _text(now), _text(given[key]), decimal_comma=True
            ):
                raise ValueError(
                    f"Row {entry.row.id}: {layout.theirs[key]} was changed to {_text(now)!r:.60} "
                    f"in the output, and to {_text(given[key])!r:.60} in the input. Nothing was "
                    "changed. Make them the same, or clear the cell in the output."
                )
        if kept != entry.theirs:
            self._ledger.keep(entry.number, theirs=kept)

    def _is_alike(self, old: InputRow, new: InputRow) -> bool:
        names = (old.context.keys() & new.context.keys()) - self._source.in_id
        return all(old.context[name] == new.context[name] for name in names)


def _needs_an_id(entry: StoredRow) -> ValueError:
    return ValueError(
        f"Row {entry.row.id} has a person's words, and without ids it cannot be told from another "
        'row with the same prompt. Undo the change in the input, run with --id "{column}" to find '
        "it by, and change it then."
    )


def _cells(row: InputRow) -> str:
    return dumps(sorted(row.context.items()))


def _text(value: Any) -> str:
    return as_text(for_text_file(value)).strip()
