"""Works through a file's rows, and goes on where an earlier try stopped."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import AbstractAsyncContextManager, closing, suppress
from dataclasses import dataclass, field, replace
from itertools import count, takewhile
from pathlib import Path

from tqdm import tqdm

from .._agent.engine import Engine
from .._core.signals import Failed
from .._core.values import Json, Usage
from .._runners.job import Job, Remote
from .._runners.ops import Plan
from .._scheduling.scheduler import Scheduler
from .._support.errors import TraceError
from .._support.files import has_content
from .._support.text import printable
from .._tables.rows import Row, Source
from .._trace.trace import LaterFormat
from .._user.cells import Context, packed
from .ledger import Due, Ledger
from .output import Output, record_of, record_of_bad_row

_MOSTLY = 0.8
_MOVE_IT = (
    "It is left as it is. Rename it to keep your changes, or delete it, and run the same command "
    "again: the answers so far are safe in the progress file."
)


@dataclass
class Summary:
    statuses: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    rows: int = 0
    left: int = 0
    """Rows that the same command would work on."""
    stopped: str = ""
    first_error: str = ""


@dataclass
class FileBatch:
    engine: Engine
    scheduler: Scheduler
    source: Source
    output: Output
    settings: Json
    limit: int | None = None

    @property
    def traces(self) -> Path:
        return self.engine.trace_dir or Path(f"{self.output.path}.traces")

    @property
    def _input_name(self) -> str:
        """It stays the same when both files are moved, or the input is saved in another format."""
        return os.path.relpath(self.source.path.with_suffix(""), self.output.path.parent)

    async def run(self, workers: AbstractAsyncContextManager[Remote | None]) -> Summary:
        output = self.output
        output.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(Ledger(Path(f"{output.path}.progress"))) as ledger:
            name = self._open(ledger)
            ledger.keep_notes(input=self._input_name, digest=output.digest, state="open")
            ledger.commit()
            try:
                if not output.is_workbook:
                    self._write(ledger, finished_only=True)
                async with workers as remote:
                    await self._work(ledger, name, remote)
            finally:
                self._write(ledger)  # in the input's order
                ledger.keep_notes(state="closed")
            return self._summary(ledger)

    def _write(self, ledger: Ledger, *, finished_only: bool = False) -> None:
        if self.output.is_changed():
            ledger.keep_notes(state="closed")
            raise ValueError(f"{self.output.path} was changed while the batch ran. {_MOVE_IT}")
        self.output.rewrite(ledger.records(finished_only=finished_only))
        ledger.keep_notes(digest=self.output.digest)

    def rehearse(self) -> Iterator[tuple[Row, Job]]:
        """The runs that `run` would begin, by a copy of the progress. It calls nothing."""
        with tempfile.TemporaryDirectory() as scratch:
            for ending in ("progress", "progress-wal"):
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{self.output.path}.{ending}", Path(scratch, ending))
            with closing(Ledger(Path(scratch, "progress"))) as ledger:
                self._open(ledger)
                for _, row, _ in ledger.unfinished(self.limit):
                    yield row, self._begin(row, "")

    def _open(self, ledger: Ledger) -> str:
        """Whatever would cost the user something is refused here, before any call."""
        source, sees_all = self.source, self.engine.takes_context()
        self.output.read()
        is_ours = not has_content(self.output.path) or self._wrote_the_output(ledger)

        def depends(row: Context) -> Json:
            cells = packed(row)
            shown = {name: text for name, text in cells.pop("", {}).items() if name in source.read}
            return {n: v for n, v in cells.items() if sees_all or n in source.read} | {"": shown}

        settings = self.settings | {"template": source.template, "draft": source.draft}
        settings["source"] = list(source.sources)
        name = ledger.open(_telling(self.output.noting(source.rows())), settings, depends)
        if not is_ours:
            raise ValueError(
                f"{self.output.path} was changed since this batch wrote it. {_MOVE_IT}"
            )
        if has_content(self.output.path):
            self._require_same_input(ledger)
        self.output.require_room(ledger.count())
        return name

    def _wrote_the_output(self, ledger: Ledger) -> bool:
        output = self.output
        if ledger.is_new:
            raise ValueError(
                f"{output.path} exists, and no {output.path.name}.progress says that a batch wrote "
                "it. Move it away, or choose another output."
            )
        if ledger.note("digest") == output.digest:
            return True
        # A go that was killed has noted no digest of its end, and nor has an earlier release.
        return ledger.note("state") != "closed" and output.holds_only(ledger.rows(), ledger.records)

    def _require_same_input(self, ledger: Ledger) -> None:
        """Rows may be corrected and removed. Another input's would drive out the answers."""
        lacking, answered = ledger.answers_left_out()
        earlier, mostly = ledger.note("input"), lacking > _MOSTLY * answered
        is_renamed = earlier not in (None, self._input_name)
        is_one_correction = lacking == 1 and earlier == self._input_name
        if lacking and (is_renamed or mostly) and not is_one_correction:
            raise ValueError(
                f"{self.output.path} holds {lacking:,} answers to rows that {self.source.path} "
                "lacks, and would lose them. For another input, choose another output. To go on "
                "without those rows, move the output away first."
            )

    def _left(self, ledger: Ledger) -> int:
        return sum(1 for _ in ledger.unfinished(self.limit))

    async def _work(self, ledger: Ledger, name: str, remote: Remote | None) -> None:
        scheduler, done, approved = self.scheduler, ledger.count(finished_only=True), 0
        interval = 0.2 if sys.stderr.isatty() else 30
        bar = tqdm(total=done + self._left(ledger), initial=done, unit="row", mininterval=interval)
        scheduler.outages.tell = _say
        cut_short: dict[str, int] = {}

        def plan(due: Due) -> Plan[None]:
            nonlocal approved
            number, row, has_failed = due
            try:
                job = replace(self._job(f"{name}-{number}", row), remote=remote)
            except ValueError as error:
                problem = f"Line {row.line}: {error}"
                record, finished = record_of_bad_row(row._replace(problem=problem)), False
            else:
                if has_failed:
                    scheduler.outages.failed_before(job.recorder.run.spec.run_id)
                result = yield from scheduler.attempt(job)
                record, finished = record_of(row, result), not result.trace.was_cut_short
                cut_short.update({} if finished else {result.run_id: number})
                approved += result.approved
            if ledger.save(number, record, finished=finished) and finished:
                append(row, record)  # any other may get another go, and is there by the end
            bar.set_postfix_str(f"{approved:,} approved, {scheduler.usage}", refresh=False)
            bar.update(finished)

        def rounds() -> Iterator[Iterable[Due]]:
            yield ledger.unfinished(self.limit)
            for runs in scheduler.retries():
                numbers = {cut_short.get(run) for run in runs}
                yield (due for due in ledger.unfinished(self.limit) if due.number in numbers)

        with bar, self.output.appending() as append:
            for rows in rounds():
                await scheduler.awork_through(
                    plan, takewhile(lambda _: not scheduler.refusal(), rows)
                )

    def _job(self, run_id: str, row: Row) -> Job:
        """A row's trace is its progress, so that only a call in flight is ever paid twice."""
        engine, names = self.engine, (f"{run_id}{f'-again-{n}' * bool(n)}" for n in count())
        while (path := self.traces / f"{(name := next(names))}.jsonl").exists():
            try:
                return engine.reopen(path, row.context, None)
            except LaterFormat:
                raise
            except TraceError as error:
                _say(f"Row {row.id} starts afresh in a new trace, and the old one stays. {error}")
        return replace(self._begin(row, name), path=path)

    def _begin(self, row: Row, run_id: str) -> Job:
        options = {"context": row.context, "metadata": {"id": row.id}, "draft": row.draft}
        return self.engine.begin(row.prompt, options | {"sources": row.sources}, run_id)

    def _summary(self, ledger: Ledger) -> Summary:
        summary = Summary(rows=ledger.count(), left=self._left(ledger))
        for _, record in ledger.records():
            summary.statuses[record["status"]] += 1
            summary.usage += Usage(*(record[name] for name in vars(summary.usage)))
            if record["error"] and record["run_id"] and not summary.first_error:
                summary.first_error = f"Row {record['id']}: {record['error']}"
        if summary.left and (refusal := self.scheduler.refusal()):
            spent = "The total budget is spent."
            summary.stopped = refusal.fault.message if isinstance(refusal, Failed) else spent
        return summary


def _telling(rows: Iterable[Row]) -> Iterator[Row]:
    for row in rows:
        if row.problem:
            _say(f"Skipped. {row.problem}")
        yield row


def _say(text: str) -> None:
    tqdm.write(printable(text), file=sys.stderr)
