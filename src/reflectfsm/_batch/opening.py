"""All that comes before a batch's first call. Whatever would cost the user something stops here."""

import json
import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from .._agent.engine import Engine
from .._core.plain import dumps
from .._core.values import Json
from .._support.files import has_content
from .._tables.headers import WORKBOOKS
from .._tables.rows import Row, Source
from .._user.cells import Context, packed
from .adopting import adopt
from .layout import Layout
from .ledger import Depends, Ledger
from .orders import carried_over, under_new_rules
from .output import Form, Output
from .reading_back import ReadingBack

_MOSTLY = 0.8


@dataclass
class Opening:
    engine: Engine
    source: Source
    output: Output
    ledger: Ledger
    traces: Path
    say: Callable[[str], None]
    backup: Path | None = None
    """Where the output is to be copied, since it is too large to be written into."""

    def run(self, settings: Json) -> None:
        source, ledger, output = self.source, self.ledger, self.output
        read = None if self.engine.takes_context() else source.read
        depends = self._depending_on(read)
        ledger.upgrade(depends)
        output.read()
        edited = self._read_back()
        settings = settings | {"template": source.template, "draft": source.draft}
        old_settings = ledger.settings
        rules = ledger.settle(settings | {"source": list(source.sources)})
        # New rules may read other columns, and the rows that they judge are the same rows.
        matched_by = self._depending_on(self._read_before_too(read)) if rules else depends
        if rules:
            ledger.rekey(matched_by)
        ledger.take_in(self._telling(output.layout.noting(source.rows())), matched_by)
        if has_content(output.path):
            self._require_same_input()
        adopt(ledger, self.traces, edited.decided if edited else {})
        self._carry_over()
        if rules:
            ledger.rekey(depends)
            self._order_rechecks(rules, old_settings)
        output.require_room(ledger.count())
        self._choose_workbook(edited)
        traces = os.path.abspath(self.engine.trace_dir) if self.engine.trace_dir else ""
        notes = {"input": self._input_name, "digest": output.digest, "state": "open"}
        ledger.keep_notes(**notes, form=dumps(output.form), traces=traces)
        ledger.keep_notes(read=dumps(None if read is None else sorted(read)))

    def _read_before_too(self, read: set[str] | None) -> set[str] | None:
        """`None` is every column."""
        if (noted := self.ledger.note("read")) is None:
            return self.source.in_task
        before = json.loads(noted)
        return read if before is None else {n for n in before if read is None or n in read}

    def _depending_on(self, names: set[str] | None) -> Depends:
        def depends(row: Context) -> Json:
            cells = packed(row)
            shown = {
                n: text for n, text in cells.pop("", {}).items() if n in (names or self.source.read)
            }
            return {n: v for n, v in cells.items() if names is None or n in names} | {"": shown}

        return depends

    def _telling(self, rows: Iterable[Row]) -> Iterator[Row]:
        for row in rows:
            if row.problem:
                self.say(f"Skipped. {row.problem}")
            yield row

    def _read_back(self) -> ReadingBack | None:
        output, ledger = self.output, self.ledger
        if not has_content(output.path):
            if not ledger.is_new:
                ledger.forget("theirs")
            return None
        if ledger.is_new:
            raise ValueError(
                f"{output.path} exists, and no {output.path.name}.progress says that a batch wrote "
                "it. Move it away, or choose another output."
            )
        output.form = Form(**json.loads(ledger.note("form") or "{}"))
        is_theirs = output.layout.is_workbook and output.form.order
        if ledger.note("digest") == output.digest and not is_theirs:
            return None
        noted = ledger.note("layout")
        old = Layout(*json.loads(noted)) if noted else replace(output.layout, keeps_columns=True)
        deque(old.noting(entry.row for entry in ledger.in_order()), maxlen=0)
        typed = self.engine.performer(None, None).output_type
        reading = ReadingBack(output.path, old, ledger, typed, self.source.in_task)
        reading.run()
        output.form = reading.form
        if output.layout.is_workbook and reading.table:
            from .workbook import MOST_ROWS, Place, TheirWorkbook

            entries = ledger.entries("1") if len(reading.lines) <= MOST_ROWS else ()
            places = {
                entry.number: Place(line, entry.row.id, old.input_cells(entry.row))
                for entry in entries
                if (line := reading.lines.get(entry.number))
            }
            output.workbook = TheirWorkbook(output.path, reading.table, places)
        return reading

    @property
    def _input_name(self) -> str:
        """It stays the same when both files are moved, or the input is saved in another format."""
        return os.path.relpath(self.source.path.with_suffix(""), self.output.path.parent)

    def _require_same_input(self) -> None:
        """Rows may be corrected and removed. Another input's would drive out the answers."""
        lacking, answered = self.ledger.answers_left_out()
        earlier, mostly = self.ledger.note("input"), lacking > _MOSTLY * answered
        is_renamed = earlier not in (None, self._input_name)
        is_one_correction = lacking == 1 and earlier == self._input_name
        if lacking and (is_renamed or mostly) and not is_one_correction:
            raise ValueError(
                f"{self.output.path} holds {lacking:,} answers to rows that {self.source.path} "
                "lacks or has changed, and would lose them. For another input, choose another "
                "output. To go on, move the output away, and keep it for what you have added."
            )

    def _carry_over(self) -> None:
        """A row that has changed in the input is answered anew, but not over a person's words."""
        may_have_moved = not self.source.has_ids and self.ledger.has_newcomers()
        for old, new in self.ledger.put_out():
            order = carried_over(old.record, old.order)
            if order and order.kind != "redo" and may_have_moved:
                raise ValueError(
                    f"Row {old.row.id} has a person's words, and has changed in the input or left "
                    'it. Undo that, run with --id "{column}" to find it by, and change it then.'
                )
            if new is None:
                if order:
                    self.say(f"Row {old.row.id} has left the input, and a person's words with it.")
                continue
            self.ledger.keep(new.number, theirs=old.theirs)
            is_decided = old.order or old.record.get("stop_reason") in ("accepted", "rejected")
            if is_decided and not order:
                self.say(f"Row {new.row.id} has changed in the input, so it needs a new review.")
            if order:
                self.say(
                    f"Row {new.row.id} has changed in the input. A person's words for it stay."
                )
                self.ledger.give(new.number, order)

    def _order_rechecks(self, rules: list[str], old_settings: Json) -> None:
        self.say(f"The rules have changed ({', '.join(rules)}), so the answers are checked again.")
        for entry in self.ledger.entries("result NOT NULL"):
            waiting = entry.order  # a recheck that takes the approval away must not be undone
            is_free = (
                not waiting
                or waiting.kind == "mend"
                or (waiting.kind == "recheck" and waiting.accept)
            )
            if not (is_free and entry.record["text"]):
                continue
            if order := under_new_rules(entry.row, entry.record, old_settings):
                self.ledger.give(entry.number, order)

    def _choose_workbook(self, edited: ReadingBack | None) -> None:
        source, output = self.source, self.output
        if not output.layout.is_workbook:
            return
        from .workbook import MOST_MEGABYTES, MOST_ROWS, TheirWorkbook

        table, kinds = (
            edited.table if edited else source.table,
            (source.path.suffix, output.path.suffix),
        )
        is_alike = kinds[0].lower() == kinds[1].lower()
        if is_alike and table and not edited:
            output.workbook = TheirWorkbook(source.path, table)
        lost = "only the rows' values, without colours, formulas, charts, images or other sheets"
        if output.workbook and output.workbook.is_too_large(self.ledger.count()):
            output.workbook = None
            self.say(
                f"The sheet has over {MOST_ROWS:,} rows or {MOST_MEGABYTES} MB, so it is streamed: "
                f"{output.path} gets {lost}."
            )
            if edited and output.digest != self.ledger.note("digest"):
                names = (output.path.with_stem(f"{output.path.stem}-saved-{n}") for n in count(1))
                self.backup = next(name for name in names if not name.exists())
        elif not output.workbook and kinds[0].lower() in WORKBOOKS:
            self.say(f"{output.path} gets {lost}. To keep those, end its name in {kinds[0]}.")
        if not output.workbook and kinds[1].lower() == ".xlsm":
            raise ValueError(f"{output.path} would have no macros. End its name in .xlsx.")
        self.ledger.keep_notes(sheet=table.form if output.workbook and table else "Answers")

    def back_up(self) -> None:
        if self.backup:
            shutil.copy2(self.output.path, self.backup)
            self.say(f"Your version is kept as {self.backup}.")
