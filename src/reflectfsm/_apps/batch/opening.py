"""All that comes before a batch's first call. Whatever would cost the user something stops here."""

import json
import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..._agent.engine import Engine
from ..._support.files import has_content
from ..._support.plain import dumps
from ..._support.text import digest
from ..._support.types import Json
from ..._user.cells import Context, pack_row
from ..._user.parameters import source_of
from ..tables.rows import InputFile, InputRow
from .adopting import adopt
from .columns import OutputColumns
from .orders import carried_over, earlier_texts, under_new_rules
from .output import Form, Output
from .people import Writing
from .progress import Depends, ProgressFile
from .reading_back import ReadingBack
from .records import PREVIOUS

if TYPE_CHECKING:
    from .merging import SavedWorkbook

_MOSTLY = 0.8


@dataclass
class Opening:
    engine: Engine
    source: InputFile
    output: Output
    ledger: ProgressFile
    traces: Path
    say: Callable[[str], None]
    backup: Path | None = None
    """Where the output is to be copied, since it holds something that the next one will not."""

    def run(self, settings: Json) -> None:
        source, ledger, output = self.source, self.ledger, self.output
        read = None if self.engine.takes_context() else source.read
        depends = self._depending_on(read)
        ledger.upgrade(depends)
        output.read()
        edited = self._read_back()
        saved, writing = self._saved_workbook(edited), Writing(ledger, source)
        settings = settings | {"template": source.template, "draft": source.draft}
        old_settings = ledger.settings
        rules = ledger.settle(settings | {"source": list(source.sources)})
        self._report_changed_model_code()
        # New rules may read other columns, and the rows that they judge are the same rows.
        matched_by = self._depending_on(self._read_before_too(read)) if rules else depends
        if rules:
            ledger.rekey(matched_by)
        rows = self._telling(output.layout.noting(source.rows()))
        ledger.take_in(rows, matched_by, writing.may_pass_to)
        writing.follow_rows()
        if has_content(output.path):
            self._require_same_input()
        adopt(ledger, self.traces, edited.decided if edited else {})
        self._carry_over()
        self._make_room_for_previous_texts()
        writing.settle(output.layout)
        if rules:
            ledger.rekey(depends)
            self._order_rechecks(rules, old_settings)
        output.require_room(ledger.count())
        self._prepare_output(saved, writing)
        for remark in edited.remarks if edited else ():
            self.say(remark)
        self._announce_notes(edited.decided if edited else {})
        traces = os.path.abspath(self.engine.trace_dir) if self.engine.trace_dir else ""
        notes = {"input": self._input_name, "digest": output.digest, "state": "open"}
        ledger.keep_notes(**notes, form=dumps(output.form), traces=traces)
        ledger.keep_notes(read=dumps(None if read is None else sorted(read)))

    def _report_changed_model_code(self) -> None:
        """Say so, on every run, if the stored answers come from other code of the user's model."""
        models = [model for model in self.engine.model_members() if not isinstance(model, str)]
        own = [m for m in models if not getattr(m, "__module__", "").startswith("reflectfsm.")]
        today = digest(dumps([source_of(model) for model in own]))
        has_answers = any(self.ledger.entries("json_extract(result, '$.text') != ''"))
        if has_answers and self.ledger.note("model_code") not in (None, today):
            self.say(
                "The code of your model has changed since this batch began, and the finished rows "
                "keep their answers. To have them answered anew, choose another output."
            )
        else:
            self.ledger.keep_notes(model_code=today)

    def _announce_notes(self, lines: dict[int, int]) -> None:
        """Show in full each note that is waiting for a rewrite, whenever it was written."""
        for entry in self.ledger.entries("next NOT NULL AND position NOT NULL"):
            if entry.order and entry.order.note and not entry.order.by:
                line = lines.get(entry.number)
                where = f"Line {line}" if line else f"Row {entry.row.id}"
                self.say(
                    f"{where}: {entry.order.note!r} is taken as a note, so the model rewrites "
                    f"the answer. The present one is kept in the column {PREVIOUS}."
                )

    def _read_before_too(self, read: set[str] | None) -> set[str] | None:
        """`None` is every column."""
        if (noted := self.ledger.note("read")) is None:
            return self.source.in_task
        before = json.loads(noted)
        return read if before is None else {n for n in before if read is None or n in read}

    def _depending_on(self, names: set[str] | None) -> Depends:
        def depends(row: Context) -> Json:
            cells = pack_row(row)
            shown = {
                n: text for n, text in cells.pop("", {}).items() if n in (names or self.source.read)
            }
            return {n: v for n, v in cells.items() if names is None or n in names} | {"": shown}

        return depends

    def _telling(self, rows: Iterable[InputRow]) -> Iterator[InputRow]:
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
        old = (
            OutputColumns(*json.loads(noted))
            if noted
            else replace(output.layout, keeps_columns=True)
        )
        deque(old.noting(entry.row for entry in ledger.in_order()), maxlen=0)
        typed = self.engine.performer(None, None).output_type
        reading = ReadingBack(output.path, old, ledger, typed, self.source.in_task)
        reading.run()
        output.form = reading.form
        return reading

    def _saved_workbook(self, edited: ReadingBack | None) -> "SavedWorkbook | None":
        if not (edited and self.output.layout.is_workbook):
            return None
        from .merging import SavedWorkbook

        return SavedWorkbook.of(self.output.path, edited, self.ledger)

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
            if may_have_moved and (old.theirs or (order and order.kind != "redo")):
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

    def _make_room_for_previous_texts(self) -> None:
        output = self.output
        has_some = f"json_extract(result, '$.{PREVIOUS}') NOT NULL"
        orders = (entry.order for entry in self.ledger.entries("next NOT NULL"))
        output.layout.has_previous = any(self.ledger.entries(has_some)) or any(
            order and (order.words or order.note or earlier_texts(order.kind, order.before, ""))
            for order in orders
        )
        if output.layout.has_previous and output.layout.keys[PREVIOUS] in output.form.added:
            raise ValueError(f"{output.path} has a column {PREVIOUS} of yours. Rename it.")

    def _prepare_output(self, saved: "SavedWorkbook | None", writing: Writing) -> None:
        output, is_replaced = self.output, False
        if output.layout.is_workbook:
            from .choosing import choose_workbook

            is_replaced = choose_workbook(self.source, output, self.ledger, saved, self.say)
        if is_replaced:
            output.form.order = []  # It is no longer as a person has saved it.
        is_in_place = saved is not None and not is_replaced  # Rows that leave stay in it.
        needs_copy = (
            is_replaced or writing.is_overwritten or (writing.is_left_out and not is_in_place)
        )
        if needs_copy and has_content(output.path) and not output.existing_copy():
            self.backup = output.next_copy()

    def back_up(self) -> None:
        if self.backup:
            shutil.copy2(self.output.path, self.backup)
            self.say(f"Your version is kept as {self.backup}.")
