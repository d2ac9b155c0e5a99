"""`reflectfsm calibrate` and `reflectfsm report`. Their statistics are in `evals`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click
from click import option

from ... import Agent, evals
from ..._kit import AgentSettings
from ..._support.text import printable
from ...evals._labels import holds_decisions, traces_of
from ...evals._report import Report
from ..batch.row_finder import RowFinder
from ..tables.rows import InputFile
from ..views import measurements
from .agents import build_agent, ensure_model
from .flags import (
    EXISTING_FILE,
    EXISTING_PATH,
    Flags,
    agent_flags,
    concurrency_flag,
    encoding_flag,
    grader_flag,
    sheet_flag,
    source_columns_flag,
)
from .loading import load_object
from .output import EXIT_CODES, figures_flags, print_figures


@click.command()
@click.argument("cases", type=EXISTING_PATH)
@option("--template", help='The prompt, with columns in braces: "Solve {Task}".')
@source_columns_flag
@sheet_flag
@encoding_flag
@concurrency_flag("cases")
@figures_flags
@agent_flags
def calibrate(cases: Path, as_json: bool, page: Path | None, **flags: Any) -> None:
    """Compare the checks and the critic with people's verdicts.

    CASES is a file with the columns prompt, draft and good. It can also be a batch's output, or a
    folder of traces, that people have reviewed.
    """
    with redirect_stdout(sys.stderr):
        agent = build_agent(flags)
        if agent.reflection is None or agent.reflection.critic:
            agent = ensure_model(agent)
        labelled = _labelled_cases(cases, agent, flags)
        result = evals.calibrate(agent, labelled, concurrency=flags["concurrency"], progress=True)
    figures = result.to_dict()
    print_figures(figures, measurements.calibration(figures), as_json, page)
    if figures["errors"] == figures["good"] + figures["bad"]:
        sys.exit(EXIT_CODES["failed"])


def _labelled_cases(path: Path, agent: Agent, flags: Flags) -> Path | InputFile:
    """Return the path itself if it holds people's reviews, or else the rows of that file."""
    if holds_decisions(path):
        return path
    return InputFile(
        path,
        flags["template"],
        rules=AgentSettings(agent).rule_templates,
        extra_columns=("draft", "good"),
        sources=flags["sources"],
        sheet=flags["sheet"],
        encoding=flags["encoding"],
    )


@click.command()
@click.argument("folder", metavar="DIR", type=EXISTING_PATH)
@grader_flag
@option(
    "--batch",
    type=EXISTING_FILE,
    metavar="OUTPUT",
    help="The output of the batch that wrote the traces. Each row is the grader's context.",
)
@figures_flags
def report(
    folder: Path, grader: str | None, batch: Path | None, as_json: bool, page: Path | None
) -> None:
    """Summarise stored runs, and show whether reflection helps.

    DIR is a folder of traces, or a batch's output. No model is called.
    """
    if folder.is_file() and holds_decisions(folder):
        batch = folder
        folder = traces_of(batch)
    with redirect_stdout(sys.stderr), RowFinder(batch) as rows:
        totals = Report(load_object(grader) if grader else None, rows)
        for path in sorted(folder.rglob("*.jsonl")):
            totals.add(path)
    figures = totals.to_dict()
    for problem in totals.skipped:
        click.echo(printable(f"Skipped {problem}"), err=True)
    if totals.superseded:
        click.echo(f"Left out: {totals.superseded:,} runs that the batch has replaced.", err=True)
    if not (figures["runs"] or figures["reviewed"]):
        raise ValueError(f"{folder} holds no traces. Give the folder that trace_dir= names.")
    print_figures(figures, measurements.report(figures), as_json, page)
