"""`reflectfsm batch` and `reflectfsm worker`."""

import asyncio
import json
import signal
import sys
from contextlib import AbstractAsyncContextManager, nullcontext, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import click
from click import option

from .._agent.agent import engine_of
from .._agent.batch import Batch
from .._batch.run import Driver, FileBatch, Summary
from .._runners import aio
from .._support.text import printable
from .flags import (
    CONCURRENCY,
    EXIT_CODES,
    agent_flags,
    build_agent,
    total_budget,
    total_flags,
    with_a_model,
)


@click.command()
@click.argument(
    "source", metavar="INPUT", type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .jsonl or .csv file.",
)
@option("--template", help='The prompt, from the columns: "Translate: {title}".')
@option("--concurrency", **CONCURRENCY, help="Rows at a time.")
@total_flags
@option("--temporal", metavar="ADDRESS", help="Run the rows on workers, through this server.")
@option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@agent_flags
def batch(source: Path, output: Path, template: str | None, as_json: bool, **flags: Any) -> None:
    """Answer each row of INPUT (.csv, .tsv, .xlsx or .jsonl). Run it again to resume."""
    with redirect_stdout(sys.stderr):
        agent, address = build_agent(flags), flags["temporal"]
        settings = engine_of(agent).signature()
        engine = engine_of(agent if address else with_a_model(agent))
        many = Batch(engine, flags["concurrency"], total_budget(flags))
        driver: AbstractAsyncContextManager[Driver]
        if address:
            from .._temporal import task_queue
            from .._temporal.client import on_temporal

            driver = on_temporal(address, task_queue(settings), many)
        else:
            driver = nullcontext(lambda job: aio.finish(many.plan(job)))
            settings["models"] = [
                part[0].name for part in engine.models()[: len(settings["models"])]
            ]
        work = FileBatch(many, source, output, template, settings)
        summary = asyncio.run(work.run(driver))
    _tell(summary, work)
    if as_json:
        click.echo(json.dumps({**vars(summary), "usage": vars(summary.usage)}, indent=2))
    if summary.left or summary.statuses["failed"]:
        sys.exit(EXIT_CODES["failed"])
    sys.exit(EXIT_CODES["partial" if summary.statuses["partial"] else "completed"])


def _tell(summary: Summary, work: FileBatch) -> None:
    counts = [
        f"{summary.statuses[status]:,} {status}" for status in ("completed", "partial", "failed")
    ]
    lines = [f"{summary.rows:,} rows: {', '.join(counts)}. {summary.usage}."]
    lines.append(f"The answers are in {work.target}. For more: reflectfsm report {work.traces}")
    if summary.stopped or summary.first_error:
        lines.append(
            f"Stopped early. {summary.stopped}" if summary.stopped else summary.first_error
        )
    if summary.left:
        lines.append(f"Rows to do, or to try again: {summary.left:,}. Run the same command again.")
    click.echo(printable("\n".join(lines)), err=True)


@click.command()
@option("--temporal", metavar="ADDRESS", required=True, help="The Temporal server, as host:port.")
@option("--concurrency", **CONCURRENCY, help="Calls and checks at a time.")
@agent_flags
def worker(temporal: str, concurrency: int, **flags: Any) -> None:
    """Serve `reflectfsm batch --temporal`. Give it the batch's --agent and flags."""
    from .._temporal import connect, task_queue
    from .._temporal.worker import worker as make_worker

    agent = build_agent(flags)
    queue, engine = task_queue(engine_of(agent).signature()), engine_of(with_a_model(agent))

    async def serve() -> None:
        stop = asyncio.Event()
        for signum in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # on Windows
                asyncio.get_running_loop().add_signal_handler(signum, stop.set)
        async with make_worker(await connect(temporal), engine, queue, concurrency):
            click.echo(f"Working on {queue} at {temporal}. Ctrl-C stops.", err=True)
            await stop.wait()

    asyncio.run(serve())
