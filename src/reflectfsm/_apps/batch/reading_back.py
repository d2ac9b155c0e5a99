"""Stores what people have done to a batch's output in its progress file. In doubt, it stops."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

from ..._kit import OutputType, as_text
from ..._support.types import Json
from ..tables.formats import for_text_file
from ..tables.sameness import is_continued, is_same_value, normalize_cell_text
from .columns import OutputColumns, cell_value
from .decisions import AmbiguousEdit, RowEdits, action_for_edits, parse_verdict
from .output_reader import OutputLine, OutputReader
from .progress import ProgressFile
from .records import NOT_IN_INPUT, PREVIOUS_TEXT, REVIEW, RowRecord
from .schema import StoredRow

_MAX_PROBLEMS_SHOWN = 10
_READ_ONLY_COLUMNS = ("status", "feedback", "stop_reason", "error", PREVIOUS_TEXT)
_SORT_ADVICE = "Undo the sort, and sort all the columns together."


class ReadBack:
    """One reading of an output. `run` does it, and the attributes then say what was found.

    Args:
        path: The output.
        columns: The columns that it was written with.
        progress: The batch's progress file, which gets the decisions and people's cells.
        output_type: The type that an edited answer must fit, if there is one.
        prompt_columns: The names of the input's columns that the model reads.
    """

    def __init__(
        self,
        path: Path,
        columns: OutputColumns,
        progress: ProgressFile,
        output_type: OutputType | None,
        prompt_columns: set[str],
    ) -> None:
        self._path = path
        self._progress = progress
        self._output_type = output_type
        self._prompt_keys = [
            key for key in columns.input_headings if key.rpartition(" ")[0] in prompt_columns
        ]
        self._text_edits: dict[int, tuple[str, str]] = {}
        """The old and the new answer of each line that was edited without a review."""
        self.columns = columns
        sheet = progress.note("sheet") if columns.is_workbook else None
        self.reader = OutputReader(path, columns, sheet)
        self.lines: dict[int, int] = {}
        """The line of each row that was found, by the row's number."""
        self.decided: dict[int, int] = {}
        """The part of `lines` in which a person has made a decision."""
        self.unmatched: list[OutputLine] = []
        """A workbook's lines that belong to no stored row."""
        self.not_in_input: set[int] = set()
        """A workbook's lines that are marked as no longer in the input."""
        self.remarks: list[str] = []
        """Messages on how cells were understood that a person may have meant otherwise."""

    def run(self) -> None:
        """Read every line. Raise one `ValueError` that lists the lines which are ambiguous."""
        problems = []
        for line in self.reader.lines(was_closed=self._progress.note("state") == "closed"):
            try:
                self._read_line(line)
            except AmbiguousEdit as error:
                problems.append(f"Line {line.number}: {error}")
        problems += [
            f"Line {number}: it has the text of another row. Undo the sort or the paste, or write "
            "ok beside it."
            for number in self._lines_with_moved_text()
        ]
        if not problems:
            return
        message = [f"{self._path} cannot be read back. Nothing was changed, and no call was made."]
        message += problems[:_MAX_PROBLEMS_SHOWN]
        if len(problems) > _MAX_PROBLEMS_SHOWN:
            message.append(f"And {len(problems) - _MAX_PROBLEMS_SHOWN:,} more.")
        raise ValueError("\n".join(message))

    def _lines_with_moved_text(self) -> list[int]:
        """Return the lines whose new answer is one that exactly one other row had and has lost."""
        replaced = {old for old, _ in self._text_edits.values()}
        moved = {number: new for number, (_, new) in self._text_edits.items() if new in replaced}
        if not moved:
            return []
        answers = (stored.record.get("text", "") for stored in self._progress.in_order())
        counts = Counter(map(normalize_cell_text, answers))
        return [number for number, text in moved.items() if counts[text] == 1]

    def _read_line(self, line: OutputLine) -> None:
        if line.problem:
            raise AmbiguousEdit(f"{line.problem}.")
        if self.reader.text(line, "status") == NOT_IN_INPUT:
            self.not_in_input.add(line.number)
        stored = self._find_row(line)
        if stored is None:
            if self.columns.is_workbook:
                self.unmatched.append(line)
            return
        first_line = self.lines.setdefault(stored.number, line.number)
        if first_line != line.number:
            raise AmbiguousEdit(f"it is the row of line {first_line} again. Delete one.")
        is_prompt_edited = self._store_human_cells(line, stored)
        versions = self._possible_records(line, stored)
        self._require_reports_unchanged(line, versions)
        edits = self._edits(line, versions)
        if is_prompt_edited and edits.review and parse_verdict(edits.review) in ("redo", ""):
            raise AmbiguousEdit(
                "a cell of its prompt was changed here, and the model reads only the input. "
                "Clear the review, and make the change in the input."
            )
        if edits.review or edits.text is not None or edits.fields:
            self._store_decision(line, stored, versions[0], edits)

    # Which row a line shows

    def _find_row(self, line: OutputLine) -> StoredRow | None:
        """Find the row by its run's id, which no spreadsheet reformats, or else by its own id."""
        run_id = self.reader.text(line, "run_id")
        row_id = self.reader.text(line, "id")
        by_run = self._progress.row_of_run(run_id)
        by_id = self._progress.row_with_id(row_id)
        if by_run:
            can_compare = by_id is not None and by_run.position is not None
            if can_compare and not is_same_value(row_id, by_run.row.id, decimal_comma=True):
                raise AmbiguousEdit(
                    f"it has the id of one row and the answer of another. {_SORT_ADVICE}"
                )
            return by_run
        has_text = any(self.reader.text(line, name) for name in ("text", REVIEW))
        if run_id and has_text:
            raise AmbiguousEdit(
                "its run_id is none of this batch's. Undo the change, or delete the row."
            )
        if line.number in self.not_in_input and not has_text:  # Another row may have its id now.
            return None
        stored = by_id or self._rows_by_reformatted_id.get(_reformat_id(row_id))
        if stored:
            return stored
        if has_text or not (self.columns.is_workbook or self.reader.text(line, "status")):
            raise AmbiguousEdit(
                f"no row has the id {row_id!r}. Add rows to the input, not to the output."
            )
        return None

    @cached_property
    def _rows_by_reformatted_id(self) -> dict[str, StoredRow | None]:
        """The rows whose ids a spreadsheet may change. An id that two would share has `None`."""
        rows: dict[str, StoredRow | None] = {}
        for stored in self._progress.in_order():
            reformatted = _reformat_id(stored.row.id)
            if reformatted != stored.row.id:
                rows[reformatted] = None if reformatted in rows else stored
        return rows

    def _possible_records(self, line: OutputLine, stored: StoredRow) -> list[RowRecord]:
        """Return the records that this line may have been written from, or was last read as."""
        pending: RowRecord = {REVIEW: stored.action.review_cell if stored.action else ""}
        records = [pending | record for record in (stored.seen, stored.record) if record]
        run_id = self.reader.text(line, "run_id")
        if not run_id:
            if not (records and self.reader.text(line, "status")):
                records.append({})  # The line was written before the row had a run.
            return records
        records = [record for record in records if record.get("run_id") == run_id]
        if not records:
            raise AmbiguousEdit(
                "it has an older answer than this batch last wrote, as in an old copy. "
                "Move this file away: the same command then writes the latest."
            )
        return records

    # The result columns

    def _is_edited(self, line: OutputLine, name: str, versions: list[RowRecord]) -> bool:
        key = self.columns.result_keys[name]
        if key not in line.texts:
            return False
        written = (cell_value(record, name) for record in versions)
        return not any(self.reader.is_unchanged(line, key, value) for value in written)

    def _require_reports_unchanged(self, line: OutputLine, versions: list[RowRecord]) -> None:
        """Refuse text in a column that only reports, since it would be overwritten."""
        for name in (*_READ_ONLY_COLUMNS, *self.columns.judge_columns):
            if name not in self.columns.result_keys or not self._is_edited(line, name, versions):
                continue
            if self.reader.text(line, name) not in ("", NOT_IN_INPUT):
                review = self.columns.result_headings[REVIEW]
                raise AmbiguousEdit(
                    f"its {name} has been changed. Undo that, and write in {review}."
                )

    def _edits(self, line: OutputLine, versions: list[RowRecord]) -> RowEdits:
        review = self.reader.text(line, REVIEW) if self._is_edited(line, REVIEW, versions) else ""
        edited = {}
        for name in ("text", *(f".{field}" for field in self.columns.fields)):
            if self._is_edited(line, name, versions):
                edited[name] = self._edited_text(line, name, cell_value(versions[0], name))
            elif self.columns.result_keys[name] in line.texts:
                self._remark_on_spelling(line, name, [cell_value(one, name) for one in versions])
        text = edited.pop("text", None)
        fields = {name.removeprefix("."): cell for name, cell in edited.items()}
        return RowEdits(review, text, fields)

    def _edited_text(self, line: OutputLine, name: str, written: Any) -> str:
        """Return a cell's text. Where text was written, it is what a person sees: 50%, not 0.5."""
        text = self.reader.text(line, name)
        value = line.values[self.columns.result_keys[name]]
        if is_continued(text):
            raise AmbiguousEdit(
                f"its {self.columns.result_headings[name]} is only the first piece of a long text. "
                "Undo the edit, and give the whole text with reflectfsm review TRACE --text."
            )
        is_formatted = self.columns.is_workbook and isinstance(value, list)
        return for_text_file(value) if is_formatted and isinstance(written, str) else text

    def _remark_on_spelling(self, line: OutputLine, name: str, written: list[Any]) -> None:
        """Mention a change such as 2.10 to 2.1, which a spreadsheet makes, and so may a person."""
        if is_continued(self.reader.text(line, name)):
            return
        text = self._edited_text(line, name, written[0])
        if text and all(
            isinstance(old, str) and normalize_cell_text(old) != text for old in written
        ):
            self.remarks.append(
                f"Line {line.number}: {text!r:.60} is taken for a spreadsheet's spelling of "
                f"{written[0]!r:.60}, which is restored. If the edit is yours, give it with "
                "reflectfsm review TRACE --text."
            )

    def _store_decision(
        self, line: OutputLine, stored: StoredRow, shown: RowRecord, edits: RowEdits
    ) -> None:
        """Store the action that the edits ask for. `shown` is the record that the person saw."""
        if stored.row.problem:
            raise AmbiguousEdit(f"the input's row is skipped. {stored.row.problem} Fix that first.")
        action = action_for_edits(
            edits, shown, self._output_type, decimal_comma=self.reader.has_decimal_comma
        )
        if action.accept and action.text is None and shown["text"] != stored.record.get("text"):
            action = action._replace(text=shown["text"])  # They accepted the text that they saw.
        self._progress.set_action(stored.number, action._replace(before=stored.record))
        self.decided[stored.number] = line.number
        now_shown: RowRecord = {
            "text": self.reader.text(line, "text"),
            REVIEW: self.reader.text(line, REVIEW),
            "fields": shown.get("fields", {}) | edits.fields,
        }
        self._progress.set_seen(stored.number, shown | now_shown)
        if edits.text and not edits.review:
            self._text_edits[line.number] = normalize_cell_text(shown.get("text", "")), edits.text

    # The input's columns, and those that people have added

    def _store_human_cells(self, line: OutputLine, stored: StoredRow) -> bool:
        """Store the cells that people added or changed. Return whether the prompt reads any."""
        inputs = self.columns.input_cells(stored.row)
        typed_in = (key for key in inputs if key in line.values and key not in line.formulas)
        changed = [key for key in typed_in if not self.reader.is_unchanged(line, key, inputs[key])]
        is_prompt_edited = not set(changed).isdisjoint(self._prompt_keys)
        if is_prompt_edited and self._prompt_hash(line.values) in self._prompt_hashes:
            raise AmbiguousEdit(
                f"it has the cells of one row and the answer of another. {_SORT_ADVICE}"
            )
        added_columns = self.reader.form.added
        added = [key for key in added_columns if line.texts.get(key)]
        newly_added = [key for key in added if key not in stored.human_cells]
        if newly_added and self._has_lost_review_column():
            raise AmbiguousEdit(
                f"there is no column {self.columns.result_headings[REVIEW]}, and "
                f"{added_columns[newly_added[0]]!r} is new. "
                "Rename that back, or add the missing one."
            )
        cells = {key: [inputs.get(key), line.values[key]] for key in (*changed, *added)}
        if cells != stored.human_cells:
            self._progress.set_human_cells(stored.number, cells)
        return is_prompt_edited

    def _has_lost_review_column(self) -> bool:
        is_missing = self.columns.result_keys[REVIEW] not in self.reader.form.order
        # The releases that stored no layout did not write that column.
        return is_missing and bool(self._progress.note("layout"))

    def _prompt_hash(self, cells: Json) -> int:
        texts = (as_text(for_text_file(cells.get(key))).strip() for key in self._prompt_keys)
        return hash(tuple(texts))

    @cached_property
    def _prompt_hashes(self) -> set[int]:
        rows = self._progress.in_order()
        return {self._prompt_hash(self.columns.input_cells(stored.row)) for stored in rows}


def _reformat_id(row_id: str) -> str:
    """Return an id without what a spreadsheet may change: leading zeros and letter case."""
    return row_id.lstrip("0").casefold()
