"""Everything before a batch's first model call. Whatever would lose the user's work stops here."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from ... import Agent
from ..._kit import AgentSettings, Context, pack_row
from ..._support.files import has_content
from ..._support.plain import dumps
from ..._support.text import digest
from ..._support.types import Json
from ..tables.rows import InputFile, InputRow
from .actions import action_for_changed_row, action_for_new_rules, needs_previous_text_column
from .columns import OutputColumns
from .human_text import HumanTextGuard
from .importing import InputImport
from .output import Output, SavedForm
from .preparing import critic_rules
from .progress import ProgressFile
from .reading_back import ReadBack
from .records import PREVIOUS_TEXT
from .schema import RelevantCells
from .terminal_reviews import import_terminal_reviews

if TYPE_CHECKING:
    from .saved_workbook import SavedWorkbook

_MAX_SHARE_REMOVED = 0.8
"""An input that lacks a larger share of the answered rows is taken for another input."""


@dataclass
class Opening:
    """Brings a progress file up to date with the output, the input and the settings.

    It neither commits the progress file nor writes the output, so a dry run can use it too.
    """

    agent: Agent
    source: InputFile
    output: Output
    progress: ProgressFile
    traces: Path
    say: Callable[[str], None]
    """Shows a message to the user."""
    backup: Path | None = None
    """Where the output is to be copied, since it holds something that the next one will not."""

    def run(self, settings: Json) -> None:
        """Do all the steps. `settings` is the agent's fingerprint.

        Raises:
            ValueError: The batch cannot continue safely. The message says what to do.
        """
        progress = self.progress
        used_columns = None if AgentSettings(self.agent).takes_context else self.source.used_columns
        relevant = self._cell_selector(used_columns)
        progress.upgrade(relevant)

        self.output.update_digest()
        read_back = self._read_back()
        decided_lines = read_back.decided if read_back else {}
        saved = self._saved_workbook(read_back)
        guard = HumanTextGuard(progress, self.source)

        old_settings = progress.settings
        changed_rules = progress.update_settings(settings | self._input_settings())
        self._report_changed_model_code()

        matched_by = relevant
        if changed_rules:  # New rules may read other columns, but they judge the same rows.
            matched_by = self._cell_selector(self._also_used_before(used_columns))
            progress.recompute_keys(matched_by)
        imported = self._import_input(matched_by, guard)
        import_terminal_reviews(progress, self.traces, decided_lines)
        self._carry_over_to_changed_rows(imported)
        self._add_previous_text_column()
        guard.reconcile(self.output.columns)
        if changed_rules:
            progress.recompute_keys(relevant)
            self._schedule_rechecks(changed_rules, old_settings)

        self.output.require_room(progress.count())
        self._prepare_output(saved, guard)
        if read_back:
            for remark in read_back.remarks:
                self.say(remark)
        self._announce_notes(decided_lines)
        self._store_notes(used_columns)

    def back_up(self) -> None:
        """Copy the output, if `run` has found that something in it would be lost otherwise."""
        if self.backup:
            shutil.copy2(self.output.path, self.backup)
            self.say(f"Your version is kept as {self.backup}.")

    # The output as people have left it

    def _read_back(self) -> ReadBack | None:
        """Read the output back, unless there is none or nobody has changed it."""
        output = self.output
        progress = self.progress
        if not has_content(output.path):
            if not progress.is_new:
                progress.clear_human_cells()
            return None
        if progress.is_new:
            raise ValueError(
                f"{output.path} exists, and no {output.path.name}.progress says that a batch wrote "
                "it. Move it away, or choose another output."
            )
        output.form = SavedForm(**json.loads(progress.note("form") or "{}"))
        # A workbook that a person once saved is always read, because it is edited in place.
        is_saved_workbook = output.columns.is_workbook and output.form.order
        if progress.note("digest") == output.digest and not is_saved_workbook:
            return None
        output_type = AgentSettings(self.agent).output_type
        columns = self._columns_as_written()
        read_back = ReadBack(output.path, columns, progress, output_type, self.source.task_columns)
        read_back.run()
        output.form = read_back.reader.form
        return read_back

    def _columns_as_written(self) -> OutputColumns:
        arguments = self.progress.note("layout")
        if arguments:
            columns = OutputColumns(*json.loads(arguments))
        else:
            columns = replace(self.output.columns, keeps_columns=True)
        for _ in columns.collect_headings(stored.row for stored in self.progress.in_order()):
            pass
        return columns

    def _saved_workbook(self, read_back: ReadBack | None) -> "SavedWorkbook | None":
        if not (read_back and self.output.columns.is_workbook):
            return None
        from .saved_workbook import SavedWorkbook

        return SavedWorkbook(self.output.path, read_back, self.progress)

    # The settings

    def _input_settings(self) -> Json:
        source = self.source
        return {"template": source.template, "draft": source.draft, "source": list(source.sources)}

    def _report_changed_model_code(self) -> None:
        """Say so, on every run, if the stored answers come from other code of the user's model."""
        today = digest(dumps(AgentSettings(self.agent).own_model_sources))
        if self.progress.note("model_code") not in (None, today) and self.progress.has_answers():
            self.say(
                "The code of your model has changed since this batch began, and the finished rows "
                "keep their answers. To have them answered anew, choose another output."
            )
        else:
            self.progress.set_notes(model_code=today)

    def _schedule_rechecks(self, rules: list[str], old_settings: Json) -> None:
        self.say(f"The rules have changed ({', '.join(rules)}), so the answers are checked again.")
        for stored in self.progress.rows("result NOT NULL"):
            old_rules = critic_rules(stored.row, old_settings)
            action = action_for_new_rules(stored.record, stored.action, old_rules)
            if action:
                self.progress.set_action(stored.number, action)

    # The input

    def _cell_selector(self, names: set[str] | None) -> RelevantCells:
        """Return a function that selects the cells of these columns. `None` means all columns."""

        def select(row: Context) -> Json:
            values = pack_row(row)
            displayed = values.pop("", {})  # The texts that a sheet shows for formatted values.
            cells = {
                name: value for name, value in values.items() if names is None or name in names
            }
            in_prompt = names or self.source.used_columns
            cells[""] = {name: text for name, text in displayed.items() if name in in_prompt}
            return cells

        return select

    def _also_used_before(self, names: set[str] | None) -> set[str] | None:
        """Return those of the columns that the last run used too. `None` means all columns."""
        note = self.progress.note("read")
        if note is None:
            return self.source.task_columns
        before = json.loads(note)
        if before is None:
            return names
        return set(before) if names is None else names.intersection(before)

    def _import_input(self, matched_by: RelevantCells, guard: HumanTextGuard) -> InputImport:
        rows = self.output.columns.collect_headings(self.source.rows())
        imported = InputImport(self.progress, matched_by)
        imported.run(self._reporting_skipped(rows), guard.may_take_over)
        guard.require_no_mix_up()
        if has_content(self.output.path):
            self._require_same_input(imported)
        return imported

    def _reporting_skipped(self, rows: Iterable[InputRow]) -> Iterator[InputRow]:
        for row in rows:
            if row.problem:
                self.say(f"Skipped. {row.problem}")
            yield row

    def _input_name(self) -> str:
        """Return a name that outlasts moving both files, or saving the input in another format."""
        return os.path.relpath(self.source.path.with_suffix(""), self.output.path.parent)

    def _require_same_input(self, imported: InputImport) -> None:
        """Allow corrected and removed rows, but not another input, which would lose answers."""
        removed, answered = imported.count_removed_answers()
        earlier_name = self.progress.note("input")
        is_one_correction = removed == 1 and earlier_name == self._input_name()
        if not removed or is_one_correction:
            return
        is_renamed = earlier_name not in (None, self._input_name())
        if is_renamed or removed > _MAX_SHARE_REMOVED * answered:
            raise ValueError(
                f"{self.output.path} holds {removed:,} answers to rows that {self.source.path} "
                "lacks or has changed, and would lose them. For another input, choose another "
                "output. To continue, move the output away, and keep it for what you have added."
            )

    def _carry_over_to_changed_rows(self, imported: InputImport) -> None:
        """Give each row that has changed in the input what people wrote for its earlier version."""
        may_have_moved = not self.source.has_ids and imported.has_added_rows()
        for old, new in imported.removed_rows():
            action = action_for_changed_row(old.record, old.action)
            if may_have_moved and (old.human_cells or (action and action.kind != "redo")):
                raise ValueError(
                    f"Row {old.row.id} has a person's words, and has changed in the input or left "
                    'it. Undo that, run with --id "{column}" to find it by, and change it then.'
                )
            if new is None:
                if action:
                    self.say(f"Row {old.row.id} has left the input, and a person's words with it.")
                continue
            self.progress.set_human_cells(new.number, old.human_cells)
            if action:
                self.say(
                    f"Row {new.row.id} has changed in the input. A person's words for it stay."
                )
                self.progress.set_action(new.number, action)
            elif old.action or old.record.get("stop_reason") in ("accepted", "rejected"):
                self.say(f"Row {new.row.id} has changed in the input, so it needs a new review.")

    # The next output

    def _add_previous_text_column(self) -> None:
        """Add the column if any row has a previous text, or is about to get one."""
        columns = self.output.columns
        with_previous = self.progress.rows(f"json_extract(result, '$.{PREVIOUS_TEXT}') NOT NULL")
        actions = (stored.action for stored in self.progress.rows("next NOT NULL") if stored.action)
        columns.has_previous = any(with_previous) or any(map(needs_previous_text_column, actions))
        if columns.has_previous and columns.result_keys[PREVIOUS_TEXT] in self.output.form.added:
            raise ValueError(
                f"{self.output.path} has a column {PREVIOUS_TEXT} of yours. Rename it."
            )

    def _prepare_output(self, saved: "SavedWorkbook | None", guard: HumanTextGuard) -> None:
        """Choose the workbook to write into, and decide whether the output needs a backup."""
        output = self.output
        is_replaced = False
        if output.columns.is_workbook:
            from .workbook_choice import choose_workbook

            is_replaced = choose_workbook(self.source, output, self.progress, saved, self.say)
        if is_replaced:
            output.form.order = []  # It is no longer as a person has saved it.
        is_in_place = saved is not None and not is_replaced  # Rows that leave the input stay in it.
        needs_copy = is_replaced or guard.is_overwritten or (guard.is_left_out and not is_in_place)
        if needs_copy and has_content(output.path) and not output.has_copy():
            self.backup = output.next_copy()

    def _announce_notes(self, lines: dict[int, int]) -> None:
        """Show in full each note that is waiting for a rewrite, whenever it was written."""
        for stored in self.progress.rows("next NOT NULL AND position NOT NULL"):
            if stored.action and stored.action.asks_for_revision:
                line = lines.get(stored.number)
                location = f"Line {line}" if line else f"Row {stored.row.id}"
                self.say(
                    f"{location}: {stored.action.note!r} is taken as a note, so the model rewrites "
                    f"the answer. The present one is kept in the column {PREVIOUS_TEXT}."
                )

    def _store_notes(self, used_columns: set[str] | None) -> None:
        trace_dir = AgentSettings(self.agent).trace_dir
        self.progress.set_notes(
            input=self._input_name(),
            digest=self.output.digest,
            state="open",
            form=dumps(self.output.form),
            traces=os.path.abspath(trace_dir) if trace_dir else "",
            read=dumps(None if used_columns is None else sorted(used_columns)),
        )
