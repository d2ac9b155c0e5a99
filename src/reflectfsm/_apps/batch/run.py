"""Works through a file's rows, and continues where an earlier run of the command stopped."""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractAsyncContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ... import Agent, Result, Usage
from ..._kit import AgentSettings, CannotResume, PendingRun, Plan, Pool, Remote
from ..._support.plain import dumps
from ..._support.text import printable
from ..._support.types import Json
from ..tables.rows import InputFile
from .actions import REPAIR, Action, next_action, record_after
from .opening import Opening
from .output import Output
from .preparing import prepare_action
from .progress import ProgressFile
from .rechecking import Rechecked, Rechecker
from .records import RowRecord, record_from_result, record_of_skipped_row, usage_of
from .schema import StoredRow, run_id_for

# A row is settled if it has a result, and at most an offer to rewrite it is pending.
_IS_SETTLED = f"""position NOT NULL AND result NOT NULL
    AND (finished AND next IS NULL OR json_extract(next, '$[0]') = '{REPAIR}')"""


@dataclass
class Summary:
    """The state of a batch after one run of the command. `--json` prints these fields."""

    statuses: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    rows: int = 0
    left: int = 0
    """The rows that the same command would work on."""
    stopped: str = ""
    """Why the batch stopped early, if it did."""
    first_error: str = ""
    reviewed: int = 0
    """The rows for which this run imported a person's decision."""
    offered: int = 0
    """The rows that fail new rules or are not yet judged by them. The next run takes them up."""
    rechecked: int = 0
    """The rows whose result changed because the code of a check, a fix, a critic or a key did."""
    not_rechecked: dict[str, int] = field(default_factory=dict)
    """For each function that was too slow or costly to run again, the number of those rows."""


@dataclass
class FileBatch:
    """A batch from an input file to an output file.

    Args:
        agent: The agent that answers the rows.
        pool: Sets the concurrency, the pace and the total budget.
        source: The input.
        output: The output. The progress file is beside it.
        settings: The agent's fingerprint.
        limit: If given, only this many rows from the top of the input are answered.
        rechecks_all: Whether even slow or paid checks run again on every finished row.
    """

    agent: Agent
    pool: Pool
    source: InputFile
    output: Output
    settings: Json
    limit: int | None = None
    rechecks_all: bool = False

    def __post_init__(self) -> None:
        self.traces = AgentSettings(self.agent).trace_dir or Path(f"{self.output.path}.traces")
        self._rechecker = Rechecker(
            self.agent,
            self.settings,
            self.traces,
            self.pool.concurrency,
            is_thorough=self.rechecks_all,
        )

    async def run(self, workers: AbstractAsyncContextManager[Remote | None]) -> Summary:
        """Do all the work that is due. `workers` connects to Temporal, or gives `None`."""
        output = self.output
        summary = Summary()
        output.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(ProgressFile(Path(f"{output.path}.progress"))) as progress:
            with output.refusing_if_open():
                self._open(progress).back_up()
            progress.commit()
            try:
                await self._recheck(progress, summary, progress.rows(_IS_SETTLED))
                await self._do_free_actions(progress, summary)
                if not output.columns.is_workbook:
                    self._write(progress, finished_only=True)
                elif output.has_new_input_cells:  # After a crash, old cells would look like edits.
                    self._write(progress)
                async with workers as remote:
                    resumed = await self._answer_rows(progress, remote)
                if resumed:  # Their first steps were answered by the code of an earlier run.
                    rows = (row for row in progress.rows(_IS_SETTLED) if row.number in resumed)
                    await self._recheck(progress, summary, rows)
                    await self._do_free_actions(progress, summary)
            finally:
                self._write(progress)  # This puts the appended rows in the input's order.
                progress.set_notes(state="closed")
            self._add_totals(progress, summary)
            return summary

    def rehearse(self) -> Iterator[tuple[str, list[PendingRun]]]:
        """Yield the id and the run of each row that `run` would call a model for.

        It works on a copy of the progress file, and calls nothing.
        """
        with copy_of_progress(self.output.path) as progress:
            self._open(progress)
            for stored in progress.unfinished(self.limit):
                action = stored.action
                if action and not action.rule.calls_model:
                    action = next_action(action, {"status": "completed"})
                    if action is None:
                        continue
                yield stored.row.id, [prepare_action(self.agent, stored.row, action, self.traces)]

    def _open(self, progress: ProgressFile) -> Opening:
        if self.output.path.exists() and self.output.path.samefile(self.source.path):
            raise ValueError(f"{self.output.path} is the input. Choose another output.")
        opening = Opening(self.agent, self.source, self.output, progress, self.traces, _say)
        opening.run(self.settings)
        return opening

    def _write(self, progress: ProgressFile, *, finished_only: bool = False) -> None:
        output = self.output
        if output.is_changed():
            progress.set_notes(state="closed")
            raise ValueError(
                f"{output.path} was changed while the batch ran, and is left as it is. Run "
                "the same command again: it reads your changes back, and the answers are kept."
            )
        output.rewrite(progress.in_order(finished_only=finished_only))
        with progress.transaction():
            progress.set_notes(digest=output.digest, layout=dumps(output.columns.arguments()))
            progress.clear_seen()

    async def _recheck(
        self, progress: ProgressFile, summary: Summary, rows: Iterable[StoredRow]
    ) -> None:
        """Check finished rows with today's code, which may have changed under the same settings."""
        batch_id = progress.batch_id

        def work(stored: StoredRow) -> Plan[None]:
            found = yield from self._rechecker.with_current_code(batch_id, stored)
            if isinstance(found, Rechecked):
                _finish_row(progress, summary, stored.number, found.record, found.offer)
                summary.rechecked += 1
            elif found:
                progress.set_action(stored.number, found)

        if self._rechecker.has_code:
            await self.pool.awork_through(work, rows)

    async def _do_free_actions(self, progress: ProgressFile, summary: Summary) -> None:
        """Carry out the actions that call no model, whatever the limit and the budget."""
        batch_id = progress.batch_id

        def work(stored: StoredRow) -> Plan[None]:
            action = stored.action
            assert action is not None
            if action.kind == "recheck":
                record, following = yield from self._rechecker.carry_out(batch_id, stored, action)
            else:
                # A review is free, so it is done again and never resumed.
                run_id = run_id_for(batch_id, stored.number, action)
                run = prepare_action(self.agent, stored.row, action, self.traces, run_id=run_id)
                result = yield from run.writing_to(self.traces / f"{run_id}.jsonl").plan()
                record = _record_for(stored, result)
                following = next_action(action, record)
                if not action.is_repeat:
                    summary.reviewed += 1
            _finish_row(progress, summary, stored.number, record, following)

        pending = progress.rows("next NOT NULL AND position NOT NULL")
        free = (row for row in pending if row.action and not row.action.rule.calls_model)
        await self.pool.awork_through(work, free)

    async def _answer_rows(self, progress: ProgressFile, remote: Remote | None) -> set[int]:
        """Run the unfinished rows. Return the numbers of those resumed from an earlier command."""
        pool = self.pool
        pool.report_waits_to(_say)
        batch_id = progress.batch_id
        bar = _progress_bar(progress, self.limit)
        approved = 0
        interrupted: set[int] = set()
        resumed: set[int] = set()

        def save(stored: StoredRow, record: RowRecord, *, finished: bool) -> None:
            is_saved = progress.save_record(stored.number, record, finished=finished)
            if is_saved and finished:  # An unfinished row may be tried again, so it is not written.
                append(stored._replace(record=record, action=None))
            bar.set_postfix_str(f"{approved:,} approved, {pool.usage}", refresh=False)
            bar.update(1 if finished else 0)

        def work(stored: StoredRow) -> Plan[Result[Any] | None]:
            nonlocal approved
            is_retry = stored.number in interrupted
            if is_retry:
                if pool.is_stopped:
                    return None
                stored = progress.first_row("number = ?", stored.number) or stored
            try:
                run = self._resume_or_begin(batch_id, stored).on_workers(remote)
            except ValueError as error:
                row = stored.row._replace(problem=f"Line {stored.row.line}: {error}")
                if stored.action:
                    _say(row.problem)
                save(stored, record_of_skipped_row(row), finished=False)
                return None
            if run.trace.steps and not is_retry:
                resumed.add(stored.number)
            result = yield from pool.attempt(run, failed_before=bool(stored.record.get("error")))
            if result.approved:
                approved += 1
            save(stored, _record_for(stored, result), finished=not result.trace.was_cut_short)
            if not result.trace.was_cut_short:
                return None
            interrupted.add(stored.number)
            return result  # The pool tries it again, if an outage was the cause.

        with bar, self.output.appending() as append:
            rows = takewhile(lambda _: not pool.is_stopped, progress.unfinished(self.limit))
            await pool.awork_through(work, rows)
        return resumed

    def _resume_or_begin(self, batch_id: str, stored: StoredRow) -> PendingRun:
        """Return the row's run. Its trace is resumed, so only a call in flight is paid twice."""
        first_id = run_id_for(batch_id, stored.number, stored.action)
        run_id = first_id
        restarts = 0
        while True:
            path = self.traces / f"{run_id}.jsonl"
            try:
                return prepare_action(
                    self.agent, stored.row, stored.action, self.traces, run_id=run_id, path=path
                )
            except CannotResume as error:
                _say(
                    f"Row {stored.row.id} starts afresh in a new trace, and the old one stays. "
                    f"{error}"
                )
            restarts += 1
            run_id = f"{first_id}-again-{restarts}"

    def _add_totals(self, progress: ProgressFile, summary: Summary) -> None:
        summary.rows = progress.count()
        summary.left = progress.count_unfinished(self.limit)
        summary.not_rechecked = dict(self._rechecker.skipped)
        for record in (stored.record for stored in progress.in_order() if stored.record):
            summary.statuses[record["status"]] += 1
            summary.usage += usage_of(record)
            if record["error"] and record["run_id"] and not summary.first_error:
                summary.first_error = f"Row {record['id']}: {record['error']}"
        if summary.left:
            summary.stopped = self.pool.stop_message


@contextmanager
def copy_of_progress(output: Path) -> Iterator[ProgressFile]:
    """Open a temporary copy of an output's progress file, which works even while its batch runs."""
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("progress", "progress-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{output}.{suffix}", Path(folder, suffix))
        with closing(ProgressFile(Path(folder, "progress"))) as progress:
            yield progress


def _record_for(stored: StoredRow, result: Result[Any]) -> RowRecord:
    new = record_from_result(stored.row, result)
    return record_after(stored.action, new, is_approved=result.approved)


def _finish_row(
    progress: ProgressFile,
    summary: Summary,
    number: int,
    record: RowRecord,
    following: Action | None,
) -> None:
    """Store a row's record together with the action that follows."""
    with progress.transaction():
        progress.save_record(number, record, finished=True)
        if following:
            progress.set_action(number, following, is_due=not following.rule.is_offer)
    if following and following.rule.is_offer:
        summary.offered += 1


def _progress_bar(progress: ProgressFile, limit: int | None) -> "tqdm[Any]":
    done = progress.count(finished_only=True)
    total = done + progress.count_unfinished(limit)
    seconds_between_updates = 0.2 if sys.stderr.isatty() else 30
    return tqdm(total=total, initial=done, unit="row", mininterval=seconds_between_updates)


def _say(text: str) -> None:
    tqdm.write(printable(text), file=sys.stderr)
