"""`reflectfsm batch` and `reflectfsm worker`."""

import asyncio
import json
import sys
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import click
from click import option

from ..._agent.agent import engine_of
from ..._machine.effects import CallModel
from ..._machine.spending import most_calls
from ..._runners.job import Job, Remote
from ..._runners.pacing.scheduler import Scheduler
from ..._strategies.prompts import drafter_messages
from ..._support.text import printable
from ..._text.messages import text_of
from ..batch.columns import OutputColumns
from ..batch.disk import explaining_full_disk
from ..batch.output import Output
from ..batch.records import DOUBT, DOUBTFUL_CLAIMS, VOTES
from ..batch.run import FileBatch, Summary
from ..tables.headers import WORKBOOK_SUFFIXES
from ..tables.rows import InputFile
from ..views.timeline import one_line, quoted
from . import fields
from .flags import (
    CONCURRENCY,
    EXIT_CODES,
    agent_flags,
    build_agent,
    row_flags,
    total_budget,
    with_a_model,
    work_flags,
)
from .process import allow_files, stop_signal

_PROMPTS_SHOWN = 3


@click.command()
@click.argument(
    "source", metavar="INPUT", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="An .xlsx, .csv or .jsonl file.",
)
@row_flags
@option("--keep-columns", is_flag=True, help="Add the input's to .csv or .jsonl output.")
@option("--recheck", is_flag=True, help="Run even slow or paid checks again on every finished row.")
@work_flags
@option("--temporal", metavar="ADDRESS", help="Run the rows on workers, through this server.")
@option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@agent_flags
def batch(source: Path, output: Path, template: str | None, as_json: bool, **flags: Any) -> None:
    """Answer each row of INPUT (.csv, .tsv, .xlsx or .jsonl).

    Run it again to resume, and to take in what people have changed in the output.
    """
    stdout = sys.stdout
    with redirect_stdout(sys.stderr), explaining_full_disk(output):
        agent, address = build_agent(flags), flags["temporal"]
        settings = engine_of(agent).signature()
        engine = engine_of(agent if address or flags["dry_run"] else with_a_model(agent))
        limits = engine.max_retries, total_budget(flags), flags["max_wait"]
        scheduler = Scheduler(flags["concurrency"], *limits)
        of_file = {name: flags[name] for name in ("draft", "sources", "sheet", "encoding", "id")}
        rows = InputFile(source, template, rules=engine.rules(), **of_file)
        own = [DOUBTFUL_CLAIMS] * engine.checks_claims() + [VOTES, DOUBT] * bool(engine.agreement)
        columns = fields.names(flags["field"]), own, flags["keep_columns"], bool(flags["id"])
        target = Output(output, OutputColumns(output.suffix.lower() in WORKBOOK_SUFFIXES, *columns))
        work = FileBatch(
            engine, scheduler, rows, target, settings, flags["limit"], flags["recheck"]
        )
        if flags["dry_run"]:
            return click.echo(rehearsal(work.rehearse(), as_json), file=stdout)
        allow_files(flags["concurrency"], engine.agreement.lead if engine.agreement else 1)
        workers: AbstractAsyncContextManager[Remote | None] = nullcontext()
        if address:
            from ..._kit.temporal import queue_for, workers_at

            workers = workers_at(address, queue_for(agent))
        else:
            models = engine.models()
            parts = models.drafter, models.critic, models.improver
            settings["models"] = [part[0].name for part in parts[: len(settings["models"])]]
        summary = asyncio.run(work.run(workers))
    _tell(summary, work)
    if as_json:
        click.echo(json.dumps({**vars(summary), "usage": vars(summary.usage)}, indent=2))
    if summary.left or summary.statuses["failed"]:
        sys.exit(EXIT_CODES["failed"])
    sys.exit(EXIT_CODES["partial" if summary.statuses["partial"] else "completed"])


def rehearsal(jobs: Iterable[tuple[str, list[Job]]], as_json: bool) -> str:
    """Of each row's name and runs."""
    rows, calls, prompts = 0, 0, {}
    for name, own in jobs:
        run = own[0].recorder.run
        rows, calls = rows + 1, calls + sum(most_calls(job.recorder.run.spec) for job in own)
        if rows <= _PROMPTS_SHOWN:
            first = run.effect.request.messages if isinstance(run.effect, CallModel) else ()
            prompts[name] = "\n\n".join(map(text_of, first or drafter_messages(run, None)))
    if as_json:
        return json.dumps({"rows": rows, "calls": calls, "prompts": prompts}, indent=2)
    shown = [
        f"Row {one_line(name)}:\n{quoted(printable(text))}\n" for name, text in prompts.items()
    ]
    return "\n".join([*shown, f"{rows:,} rows to do, in {calls:,} calls at most. None was made."])


def _tell(summary: Summary, work: FileBatch) -> None:
    counts = [
        f"{summary.statuses[status]:,} {status}" for status in ("completed", "partial", "failed")
    ]
    lines = [f"{summary.rows:,} rows: {', '.join(counts)}. {summary.usage} went into them."]
    lines.append(
        f"The answers are in {work.output.path}. For more: reflectfsm report {work.traces}"
    )
    if summary.reviewed:
        lines.append(f"People's decisions that were taken in: {summary.reviewed:,}.")
    if summary.rechecked:
        lines.append(f"Rows that your code now judges differently: {summary.rechecked:,}.")
    for name, rows in summary.not_rechecked.items():
        lines.append(
            f"Rows that keep an earlier verdict of {name}, which was too slow or costly to run "
            f"again: {rows:,}. If its code or its files have changed, add --recheck."
        )
    if summary.offered:
        lines.append(
            f"Rows that the new rules do not approve: {summary.offered:,}. To have them rewritten, "
            "run the same command again. To keep one as it is, first write ok as its review."
        )
    if summary.stopped or summary.first_error:
        lines.append(
            f"Stopped early. {summary.stopped}" if summary.stopped else summary.first_error
        )
    if work.limit and summary.rows > summary.statuses.total():
        lines.append("For the other rows, run it again without --limit.")
    if summary.left:
        lines.append(f"Rows to do, or to try again: {summary.left:,}. Run the same command again.")
    click.echo(printable("\n".join(lines)), err=True)


@click.command()
@option("--temporal", metavar="ADDRESS", required=True, help="The Temporal server, as host:port.")
@option("--concurrency", **CONCURRENCY, help="Calls and checks at a time.")
@agent_flags
def worker(temporal: str, concurrency: int, **flags: Any) -> None:
    """Serve `reflectfsm batch --temporal`. Give it the batch's --agent and flags."""
    from ..._kit.temporal import queue_for, worker_for

    allow_files(concurrency)
    agent = build_agent(flags)
    queue = queue_for(agent)
    agent = with_a_model(agent)

    async def serve() -> None:
        stop = stop_signal()
        async with await worker_for(agent, temporal, queue, concurrency):
            click.echo(f"Working on {queue} at {temporal}. Ctrl-C stops.", err=True)
            await stop.wait()

    asyncio.run(serve())
