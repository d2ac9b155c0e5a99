"""Works through a file's rows, and goes on where an earlier try stopped."""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractAsyncContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path

from tqdm import tqdm

from ..._agent.engine import Engine
from ..._machine.events import Failed
from ..._machine.values import Usage
from ..._runners.job import Job, Remote
from ..._runners.ops import Plan
from ..._runners.pacing.scheduler import Scheduler
from ..._support.errors import TraceError
from ..._support.plain import dumps
from ..._support.text import printable
from ..._support.types import Json
from ..._trace.trace import LaterFormat
from ..tables.rows import InputFile
from . import orders
from .opening import Opening
from .output import Output
from .progress import ProgressFile, StoredRow
from .rechecking import Rechecked, Rechecker
from .records import record_of_bad_row, usage_in

_SETTLED = """position NOT NULL AND result NOT NULL
    AND (finished AND next IS NULL OR json_extract(next, '$[0]') = 'mend')"""


@dataclass
class Summary:
    statuses: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    rows: int = 0
    left: int = 0
    """Rows that the same command would work on."""
    stopped: str = ""
    first_error: str = ""
    reviewed: int = 0
    """Rows on which a person's decision was taken in by this go."""
    offered: int = 0
    """Rows that new rules do not approve, and that the same command would rewrite."""
    rechecked: int = 0
    """Rows whose result changed because the code of a check, a fix, a critic or a key did."""
    not_rechecked: dict[str, int] = field(default_factory=dict)
    """For each function that was too slow or costly to run again, the number of those rows."""


@dataclass
class FileBatch:
    engine: Engine
    scheduler: Scheduler
    source: InputFile
    output: Output
    settings: Json
    limit: int | None = None
    rechecks_all: bool = False

    def __post_init__(self) -> None:
        self._rechecker = Rechecker(
            self.engine,
            self.settings,
            self.traces,
            self.scheduler.concurrency,
            is_thorough=self.rechecks_all,
        )

    @property
    def traces(self) -> Path:
        return self.engine.trace_dir or Path(f"{self.output.path}.traces")

    async def run(self, workers: AbstractAsyncContextManager[Remote | None]) -> Summary:
        output, summary = self.output, Summary()
        output.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(ProgressFile(Path(f"{output.path}.progress"))) as ledger:
            with output.unless_open():
                self._open(ledger).back_up()
            ledger.commit()
            try:
                await self._recheck(ledger, summary, ledger.entries(_SETTLED))
                await self._without_calls(ledger, summary)
                if not output.layout.is_workbook:
                    self._write(ledger, finished_only=True)
                elif output.has_new_rows:  # Or, after a crash, the old cells would look like edits.
                    self._write(ledger)
                async with workers as remote:
                    resumed = await self._work(ledger, remote)
                if resumed:  # their first steps were answered by the code of an earlier run
                    entries = (e for e in ledger.entries(_SETTLED) if e.number in resumed)
                    await self._recheck(ledger, summary, entries)
                    await self._without_calls(ledger, summary)
            finally:
                self._write(ledger)  # in the input's order
                ledger.keep_notes(state="closed")
            return self._summed(ledger, summary)

    def _open(self, ledger: ProgressFile) -> Opening:
        if self.output.path.exists() and self.output.path.samefile(self.source.path):
            raise ValueError(f"{self.output.path} is the input. Choose another output.")
        opening = Opening(self.engine, self.source, self.output, ledger, self.traces, _say)
        opening.run(self.settings)
        return opening

    def _write(self, ledger: ProgressFile, *, finished_only: bool = False) -> None:
        if self.output.is_changed():
            ledger.keep_notes(state="closed")
            raise ValueError(
                f"{self.output.path} was changed while the batch ran, and is left as it is. Run "
                "the same command again: it reads your changes back, and the answers are kept."
            )
        self.output.rewrite(ledger.in_order(finished_only=finished_only))
        with ledger.at_once():
            ledger.keep_notes(
                digest=self.output.digest, layout=dumps(self.output.layout.settings())
            )
            ledger.forget("seen")

    def rehearse(self) -> Iterator[tuple[str, list[Job]]]:
        """The runs that `run` would make calls for, by a copy of the progress. It calls nothing."""
        with copy_of_progress(self.output.path) as ledger:
            self._open(ledger)
            for _, _, row, _, order, *_ in ledger.unfinished(self.limit):
                is_free = order and order.kind in orders.NEED_NO_CALL
                if order and is_free:
                    order = orders.following(order, {"status": "completed"})
                if order or not is_free:
                    yield row.id, [orders.job_for(self.engine, row, order, "", self.traces)]

    async def _recheck(
        self, ledger: ProgressFile, summary: Summary, entries: Iterable[StoredRow]
    ) -> None:
        """Hold finished rows to today's code, which may have changed under the same settings."""
        name = ledger.name

        def plan(entry: StoredRow) -> Plan[None]:
            found = yield from self._rechecker.under_todays_code(name, entry)
            if isinstance(found, Rechecked):
                _store(ledger, summary, entry.number, *found)
                summary.rechecked += 1
            elif found:
                ledger.give(entry.number, found)

        if self._rechecker.has_code:
            await self.scheduler.awork_through(plan, entries)

    async def _without_calls(self, ledger: ProgressFile, summary: Summary) -> None:
        """Decisions and rechecks, whatever the limit and the budget."""

        def plan(entry: StoredRow) -> Plan[None]:
            order = entry.order
            assert order is not None
            if order.kind == "recheck":
                record, following = yield from self._rechecker.as_ordered(ledger.name, entry, order)
            else:
                result = yield from self._job(ledger.name, entry).plan()
                record = orders.record_after(order, entry.row, result)
                following = orders.following(order, record)
                summary.reviewed += not order.is_repeat
            _store(ledger, summary, entry.number, record, following)

        ordered = ledger.entries("next NOT NULL AND position NOT NULL")
        due = (
            entry for entry in ordered if entry.order and entry.order.kind in orders.NEED_NO_CALL
        )
        await self.scheduler.awork_through(plan, due)

    async def _work(self, ledger: ProgressFile, remote: Remote | None) -> set[int]:
        """Return the numbers of the rows that went on from the trace of an earlier run."""
        scheduler, done, approved = self.scheduler, ledger.count(finished_only=True), 0
        interval, name = 0.2 if sys.stderr.isatty() else 30, ledger.name
        total = done + ledger.left(self.limit)
        bar = tqdm(total=total, initial=done, unit="row", mininterval=interval)
        scheduler.outages.tell = _say
        cut_short: dict[str, int] = {}
        begun: set[int] = set()
        resumed: set[int] = set()

        def plan(entry: StoredRow) -> Plan[None]:
            nonlocal approved
            number, row = entry.number, entry.row
            try:
                job = self._job(name, entry, remote)
            except ValueError as error:
                problem = f"Line {row.line}: {error}"
                record, finished = record_of_bad_row(row._replace(problem=problem)), False
                if entry.order:
                    _say(problem)
            else:
                if job.recorder.trace.steps and number not in begun:
                    resumed.add(number)
                if entry.record.get("error"):
                    scheduler.outages.failed_before(job.recorder.run.spec.run_id)
                result = yield from scheduler.attempt(job)
                record = orders.record_after(entry.order, row, result)
                finished = not result.trace.was_cut_short
                if not finished:
                    cut_short[result.run_id] = number
                    begun.add(number)
                approved += result.approved
            if ledger.save(number, record, finished=finished) and finished:
                append(entry._replace(record=record, order=None))  # any other may get another go
            bar.set_postfix_str(f"{approved:,} approved, {scheduler.usage}", refresh=False)
            bar.update(finished)

        def rounds() -> Iterator[Iterable[StoredRow]]:
            yield ledger.unfinished(self.limit)
            for runs in scheduler.retries():
                numbers = {cut_short.get(run) for run in runs}
                yield (due for due in ledger.unfinished(self.limit) if due.number in numbers)

        with bar, self.output.appending() as append:
            for rows in rounds():
                await scheduler.awork_through(
                    plan, takewhile(lambda _: not scheduler.refusal(), rows)
                )
        return resumed

    def _job(self, batch: str, entry: StoredRow, remote: Remote | None = None) -> Job:
        """A row's trace is its progress, so that only a call in flight is ever paid twice."""
        row, order = entry.row, entry.order
        run_id = f"{batch}-{entry.number}" + (f"-{order.mark}" if order else "")
        names = (f"{run_id}{f'-again-{n}' * bool(n)}" for n in count())
        while (path := self.traces / f"{(name := next(names))}.jsonl").exists():
            if order and order.kind in orders.NEED_NO_CALL:
                break
            try:
                return replace(self.engine.reopen(path, row.context, None), remote=remote)
            except LaterFormat:
                raise
            except TraceError as error:
                _say(f"Row {row.id} starts afresh in a new trace, and the old one stays. {error}")
        job = orders.job_for(self.engine, row, order, name, self.traces)
        return replace(job, path=path, remote=remote)

    def _summed(self, ledger: ProgressFile, summary: Summary) -> Summary:
        summary.rows, summary.left = ledger.count(), ledger.left(self.limit)
        summary.not_rechecked = dict(self._rechecker.skipped)
        for record in (entry.record for entry in ledger.in_order() if entry.record):
            summary.statuses[record["status"]] += 1
            summary.usage += usage_in(record)
            if record["error"] and record["run_id"] and not summary.first_error:
                summary.first_error = f"Row {record['id']}: {record['error']}"
        if summary.left and (refusal := self.scheduler.refusal()):
            spent = "The total budget is spent."
            summary.stopped = refusal.fault.message if isinstance(refusal, Failed) else spent
        return summary


def _store(
    ledger: ProgressFile,
    summary: Summary,
    number: int,
    record: Json,
    following: orders.Order | None,
) -> None:
    """A rewrite is only offered, so that it waits for the next run of the command."""
    is_offer = following is not None and following.kind == "mend"
    with ledger.at_once():
        ledger.save(number, record, finished=True)
        if following:
            ledger.give(number, following, is_due=not is_offer)
    summary.offered += is_offer


@contextmanager
def copy_of_progress(output: Path) -> Iterator[ProgressFile]:
    """To read, or to try things on, even while its batch runs."""
    with tempfile.TemporaryDirectory() as scratch:
        for ending in ("progress", "progress-wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{output}.{ending}", Path(scratch, ending))
        with closing(ProgressFile(Path(scratch, "progress"))) as ledger:
            yield ledger


def _say(text: str) -> None:
    tqdm.write(printable(text), file=sys.stderr)
