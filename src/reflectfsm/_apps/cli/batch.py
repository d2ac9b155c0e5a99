"""`reflectfsm batch` and `reflectfsm worker`. The work on the rows is in `_apps.batch`."""

import asyncio
import json
import sys
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

import click
from click import option

from ... import Agent
from ..._kit import AgentSettings, Pool, Remote, fingerprint, refuse_pauses
from ..._support.text import printable
from ..._support.types import Json
from ..batch.columns import OutputColumns
from ..batch.disk import explaining_full_disk
from ..batch.output import Output
from ..batch.records import DOUBT, DOUBTFUL_CLAIMS, VOTES
from ..batch.run import FileBatch, Summary
from ..tables.headers import WORKBOOK_SUFFIXES
from ..tables.rows import InputFile
from .agents import build_agent, calls_per_run, ensure_model
from .dry_run import describe_dry_run
from .fields import field_names
from .flags import (
    EXISTING_FILE,
    FILE,
    Flags,
    agent_flags,
    concurrency_flag,
    json_flag,
    many_runs_flags,
    row_flags,
    source_columns_flag,
    total_budget,
)
from .output import EXIT_CODES
from .process import raise_open_file_limit, stop_signal


@click.command()
@click.argument("source", metavar="INPUT", type=EXISTING_FILE)
@option(
    "-o",
    "--output",
    required=True,
    type=FILE,
    help="The .xlsx, .csv or .jsonl file to write the answers to.",
)
@row_flags(source_columns_flag)
@option("--keep-columns", is_flag=True, help="Copy the input's columns to .csv or .jsonl output.")
@option(
    "--recheck",
    is_flag=True,
    help="Run all checks again on every finished row, even the slow or costly ones.",
)
@many_runs_flags
@option(
    "--temporal",
    metavar="ADDRESS",
    help="Run the rows on `reflectfsm worker` processes, through the Temporal server at host:port.",
)
@json_flag("the summary")
@agent_flags
def batch(source: Path, output: Path, as_json: bool, **flags: Any) -> None:
    """Answer each row of a file.

    INPUT is a .csv, .tsv, .xlsx or .jsonl file. Run the same command again to resume the batch, and
    to import the reviews and edits that people have made in the output.
    """
    stdout = sys.stdout
    with redirect_stdout(sys.stderr), explaining_full_disk(output):
        agent = build_agent(flags)
        refuse_pauses(agent, "A batch")
        settings = fingerprint(agent)
        if not (flags["temporal"] or flags["dry_run"]):
            agent = ensure_model(agent)
        work = _file_batch(agent, settings, source, output, flags)
        if flags["dry_run"]:
            click.echo(describe_dry_run(work.rehearse(), as_json), file=stdout)
            return
        raise_open_file_limit(flags["concurrency"], calls_per_run(agent))
        workers: AbstractAsyncContextManager[Remote | None] = nullcontext()
        if flags["temporal"]:
            from ..._kit.temporal import queue_for, workers_at

            workers = workers_at(flags["temporal"], queue_for(agent))
        else:
            _record_resolved_models(settings, agent)
        summary = asyncio.run(work.run(workers))
    click.echo(printable("\n".join(_summary_lines(summary, work))), err=True)
    if as_json:
        click.echo(json.dumps({**vars(summary), "usage": vars(summary.usage)}, indent=2))
    if summary.left or summary.statuses["failed"]:
        sys.exit(EXIT_CODES["failed"])
    sys.exit(EXIT_CODES["partial" if summary.statuses["partial"] else "completed"])


def _file_batch(
    agent: Agent, settings: Json, source: Path, output: Path, flags: Flags
) -> FileBatch:
    """Return the batch that the flags describe. `settings` is the agent's fingerprint."""
    agent_settings = AgentSettings(agent)
    pool = Pool(
        flags["concurrency"], agent_settings.max_retries, total_budget(flags), flags["max_wait"]
    )
    rows = InputFile(
        source,
        flags["template"],
        rules=agent_settings.rule_templates,
        draft=flags["draft"],
        sources=flags["sources"],
        id=flags["id"],
        sheet=flags["sheet"],
        encoding=flags["encoding"],
    )
    target = Output(output, _output_columns(agent_settings, output, flags))
    return FileBatch(agent, pool, rows, target, settings, flags["limit"], flags["recheck"])


def _output_columns(settings: AgentSettings, output: Path, flags: Flags) -> OutputColumns:
    extra_columns = []
    if settings.checks_claims:
        extra_columns.append(DOUBTFUL_CLAIMS)
    if settings.agreement:
        extra_columns += [VOTES, DOUBT]
    is_workbook = output.suffix.lower() in WORKBOOK_SUFFIXES
    return OutputColumns(
        is_workbook,
        field_names(flags["field"]),
        extra_columns,
        flags["keep_columns"],
        bool(flags["id"]),
    )


def _record_resolved_models(settings: Json, agent: Agent) -> None:
    """Put the names of the models that will really be called into the batch's fingerprint.

    The agent may name none and take one from the environment, which can change between runs.
    """
    models = AgentSettings(agent).models
    roles = (models.drafter, models.critic, models.improver)
    settings["models"] = [role[0].name for role in roles[: len(settings["models"])]]


def _summary_lines(summary: Summary, work: FileBatch) -> Iterator[str]:
    """Yield what the command has done, and what the user can do next."""
    counts = ", ".join(
        f"{summary.statuses[status]:,} {status}" for status in ("completed", "partial", "failed")
    )
    yield f"{summary.rows:,} rows: {counts}. They took {summary.usage}."
    yield f"The answers are in {work.output.path}. For statistics: reflectfsm report {work.traces}"
    if summary.reviewed:
        yield f"Reviews that were imported from the output: {summary.reviewed:,}."
    if summary.rechecked:
        yield f"Rows that your code now judges differently: {summary.rechecked:,}."
    for name, row_count in summary.not_rechecked.items():
        yield (
            f"Rows that keep an earlier verdict of {name}, which was too slow or costly to run "
            f"again: {row_count:,}. If its code or its files have changed, add --recheck."
        )
    if summary.offered:
        yield (
            f"Rows that are not approved under the new rules: {summary.offered:,}. Each has either "
            "failed a rule or not been judged yet, and the column feedback gives the reason. "
            "Run the same command again to have them judged, and rewritten if they fail. "
            "To keep one as it is, first write ok as its review."
        )
    if summary.stopped:
        yield f"Stopped early. {summary.stopped}"
    elif summary.first_error:
        yield summary.first_error
    if work.limit and summary.rows > summary.statuses.total():
        yield "To answer the other rows, run it again without --limit."
    if summary.left:
        yield f"Rows to do, or to try again: {summary.left:,}. Run the same command again."


@click.command()
@option("--temporal", metavar="ADDRESS", required=True, help="The Temporal server, as host:port.")
@concurrency_flag("model calls and checks")
@agent_flags
def worker(temporal: str, concurrency: int, **flags: Any) -> None:
    """Run the rows of `reflectfsm batch --temporal`.

    Give the worker the same --agent and the same agent flags as the batch.
    """
    from ..._kit.temporal import queue_for, worker_for

    raise_open_file_limit(concurrency)
    agent = build_agent(flags)
    refuse_pauses(agent, "A worker")
    queue = queue_for(agent)
    agent = ensure_model(agent)

    async def work_until_stopped() -> None:
        stop = stop_signal()
        async with await worker_for(agent, temporal, queue, concurrency):
            click.echo(f"Working on {queue} at {temporal}. Press Ctrl-C to stop.", err=True)
            await stop.wait()

    asyncio.run(work_until_stopped())
