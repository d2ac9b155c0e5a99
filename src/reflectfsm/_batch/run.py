"""Works through a file's rows, and goes on where an earlier try stopped."""

import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, closing
from dataclasses import dataclass, field
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from tqdm import tqdm

from .._agent.batch import Batch
from .._agent.engine import Job
from .._core.signals import Failed
from .._core.values import Json, Usage
from .._support.errors import TraceError
from .._support.text import printable
from .._trace.result import Result
from .._trace.trace import LaterFormat
from .ledger import Ledger
from .output import Output, record_of, record_of_bad_row
from .rows import Row, read_rows

Driver = Callable[[Job], Awaitable[Result[Any]]]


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
    batch: Batch
    source: Path
    target: Path
    template: str | None
    settings: Json

    @property
    def traces(self) -> Path:
        return self.batch.engine.trace_dir or Path(f"{self.target}.traces")

    async def run(self, driver: AbstractAsyncContextManager[Driver]) -> Summary:
        output = Output(self.target)
        self.target.parent.mkdir(parents=True, exist_ok=True)
        with closing(Ledger(Path(f"{self.target}.progress"))) as ledger:
            if ledger.is_new and self.target.exists() and self.target.stat().st_size:
                raise ValueError(
                    f"{self.target} exists, and no {ledger.path.name} says that a batch wrote it. "
                    "Move it away, or choose another output."
                )
            settings = self.settings | {"template": self.template}
            name = ledger.open(lambda: read_rows(self.source, self.template), settings)
            for record in ledger.records(finished_only=True):
                if record["run_id"] is None:
                    print(printable(f"Skipped. {record['error']}"), file=sys.stderr)
            try:
                output.rewrite(ledger.records(finished_only=True))
                async with driver as drive:
                    await self._work(ledger, name, output, drive)
            finally:
                output.rewrite(ledger.records())  # in the input's order
            return self._summary(ledger)

    async def _work(self, ledger: Ledger, name: str, output: Output, drive: Driver) -> None:
        done, approved = ledger.count(finished_only=True), 0
        interval = 0.2 if sys.stderr.isatty() else 30
        bar = tqdm(total=ledger.count(), initial=done, unit="row", mininterval=interval)

        async def work(entry: tuple[int, Row]) -> None:
            nonlocal approved
            position, row = entry
            try:
                job = self._job(f"{name}-{position}", row)
            except ValueError as error:
                problem = f"Line {row.line}: {error}"
                record, finished = record_of_bad_row(row._replace(problem=problem)), False
            else:
                result = await drive(job)
                record, finished = record_of(row, result), not result.trace.was_cut_short
                approved += result.approved
            ledger.save(position, record, finished=finished)
            append(record)
            bar.set_postfix_str(f"{approved:,} approved, {self.batch.usage}", refresh=False)
            bar.update()

        with bar, output.appending() as append:
            rows = takewhile(lambda _: self.batch.refusal() is None, ledger.unfinished())
            await self.batch.each(rows, work)

    def _job(self, run_id: str, row: Row) -> Job:
        """A row's trace is its progress, so that only a call in flight is ever paid twice."""
        engine, names = self.batch.engine, (f"{run_id}{f'-again-{n}' * bool(n)}" for n in count())
        while (path := self.traces / f"{(name := next(names))}.jsonl").exists():
            try:
                return engine.reopen(path, row.context, None)
            except LaterFormat:
                raise
            except TraceError as error:
                afresh = (
                    f"Row {row.id} starts afresh in a new trace, and the old one stays. {error}"
                )
                tqdm.write(printable(afresh), file=sys.stderr)
        options = {"context": row.context, "metadata": {"id": row.id}}
        return engine.begin(row.prompt, options, name)._replace(path=path)

    def _summary(self, ledger: Ledger) -> Summary:
        summary = Summary(rows=ledger.count())
        summary.left = summary.rows - ledger.count(finished_only=True)
        for record in ledger.records():
            summary.statuses[record["status"]] += 1
            summary.usage += Usage(*(record[name] for name in vars(summary.usage)))
            if record["error"] and record["run_id"] and not summary.first_error:
                summary.first_error = f"Row {record['id']}: {record['error']}"
        if summary.left and (refusal := self.batch.refusal()):
            spent = "The total budget is spent."
            summary.stopped = refusal.fault.message if isinstance(refusal, Failed) else spent
        return summary
