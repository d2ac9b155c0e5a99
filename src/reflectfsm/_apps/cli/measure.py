"""`reflectfsm calibrate` and `report`, and how figures are shown."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click
from click import option

from ... import evals
from ..._kit import AgentSettings
from ..._support.text import printable
from ..._support.types import Json
from ...evals._labels import holds_decisions, traces_of
from ...evals._report import Report
from ..batch.row_finder import RowFinder
from ..tables.rows import InputFile
from ..views import sheets, tables
from .flags import (
    CONCURRENCY,
    ENCODING,
    EXIT_CODES,
    SHEET,
    SOURCES,
    agent_flags,
    build_agent,
    with_a_model,
)
from .loading import load
from .traces import PAGE, write_page

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
GRADER = option("--grader", metavar="MODULE:FUNCTION", help="Ground truth: is this text right?")


def outputs(command: F) -> F:
    command = option("--html", "page", type=PAGE, help="Also write a page with charts.")(command)
    return option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")(command)


@click.command()
@click.argument("cases", type=click.Path(exists=True, path_type=Path))
@option("--template", help='The prompt, from the columns: "Solve: {task}".')
@SOURCES
@SHEET
@ENCODING
@option("--concurrency", **CONCURRENCY, help="Cases at a time.")
@outputs
@agent_flags
def calibrate(cases: Path, as_json: bool, page: Path | None, **flags: Any) -> None:
    """Do the checks and the critic agree with people?

    CASES has the columns prompt, draft and good. Or it is a batch's output, or a folder of traces,
    that people have reviewed.
    """
    with redirect_stdout(sys.stderr):
        agent = build_agent(flags)
        judges = agent if agent.reflection and not agent.reflection.critic else with_a_model(agent)
        given = {name: flags[name] for name in ("template", "sources", "sheet", "encoding")}
        rules, own = AgentSettings(agent).rule_templates, ("draft", "good")
        labelled = (
            cases if holds_decisions(cases) else InputFile(cases, rules=rules, own=own, **given)
        )
        found = evals.calibrate(judges, labelled, concurrency=flags["concurrency"], progress=True)
    show(figures := found.to_dict(), sheets.calibration(figures), as_json, page)
    if figures["errors"] == figures["good"] + figures["bad"]:
        sys.exit(EXIT_CODES["failed"])


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@GRADER
@option("--batch", type=FILE, metavar="OUTPUT", help="Whose rows are the grader's context.")
@outputs
def report(
    folder: Path, grader: str | None, batch: Path | None, as_json: bool, page: Path | None
) -> None:
    """Sum up the traces in DIR, or those of a batch's output, and tell whether reflection pays."""
    if folder.is_file() and holds_decisions(folder):
        batch, folder = folder, traces_of(folder)
    with redirect_stdout(sys.stderr), RowFinder(batch) as cells:
        summed = Report(load(grader) if grader else None, cells)
        for path in folder.rglob("*.jsonl"):
            summed.add(path)
    figures = summed.to_dict()
    for problem in summed.skipped:
        click.echo(printable(f"Skipped {problem}"), err=True)
    if summed.superseded:
        click.echo(f"Left out: {summed.superseded:,} runs that the batch has replaced.", err=True)
    if not (figures["runs"] or figures["reviewed"]):
        raise ValueError(f"{folder} holds no traces. Give the folder that trace_dir= names.")
    show(figures, sheets.report(figures), as_json, page)


def show(figures: Json, sheet: tables.FiguresView, as_json: bool, page: Path | None) -> None:
    """The figures come first, so that a page which cannot be written loses nothing."""
    click.echo(json.dumps(figures, indent=2) if as_json else "\n".join(tables.for_terminal(sheet)))
    if page:
        from ..views.pages import figures_page

        write_page(page, figures_page(sheet))
