"""`reflectfsm eval`, `calibrate` and `report`."""

import json
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, TypeVar

import click
from click import option

from .. import evals
from .._agent.agent import Agent, engine_of
from .._batch.ledger import Cells
from .._core.values import Json
from .._support.text import printable
from .._tables.rows import Source
from .._views import sheets, tables
from ..evals._report import Report
from .flags import (
    CONCURRENCY,
    ENCODING,
    EXIT_CODES,
    SHEET,
    SOURCES,
    agent_flags,
    build_agent,
    loaded_agent,
    pairs,
    with_a_model,
)
from .loading import load
from .traces import PAGE, write_page

F = TypeVar("F", bound=Callable[..., Any])

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_grader = option("--grader", metavar="MODULE:FUNCTION", help="Ground truth: is this text right?")


def _outputs(command: F) -> F:
    command = option("--html", "page", type=PAGE, help="Also write a page with charts.")(command)
    return option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")(command)


def _cases(command: F) -> F:
    command = option("--concurrency", **CONCURRENCY, help="Cases at a time.")(command)
    command = option("--template", help='The prompt, from the columns: "Solve: {task}".')(command)
    return click.argument("cases", type=_FILE)(SOURCES(SHEET(ENCODING(command))))


def _source(cases: Path, agent: Agent, flags: dict[str, Any], *own: str) -> Source:
    given = {name: flags[name] for name in ("template", "sources", "sheet", "encoding")}
    return Source(cases, rules=engine_of(agent).rules(), own=own, **given)


@click.command("eval")
@_cases
@_grader
@option("--against", multiple=True, metavar="NAME=MODULE:NAME", help="Another agent. Repeatable.")
@_outputs
@agent_flags
def evaluate(
    cases: Path, grader: str | None, as_json: bool, page: Path | None, **flags: Any
) -> None:
    """Is the agent better than asking again, on the rows of CASES (.csv, .tsv, .xlsx or .jsonl)?"""
    with redirect_stdout(sys.stderr):
        flags["against"] = [a if "=" in a else f"{a}={a}" for a in flags["against"]]
        others = {
            n: loaded_agent(place) for n, place in pairs(flags, "against", "NAME=MODULE:NAME")
        }
        agent, truth = with_a_model(build_agent(flags)), load(grader) if grader else None
        figures = evals.compare(
            agent, _source(cases, agent, flags), truth, others, **_working(flags)
        ).to_dict()
    _show(figures, sheets.comparison(figures), as_json, page)
    if figures["arms"]["agent"]["errors"] == figures["arms"]["agent"]["cases"]:
        sys.exit(EXIT_CODES["failed"])


@click.command()
@_cases
@_outputs
@agent_flags
def calibrate(cases: Path, as_json: bool, page: Path | None, **flags: Any) -> None:
    """Do the checks and the critic agree with you? CASES has the columns prompt, draft and good."""
    with redirect_stdout(sys.stderr):
        agent = build_agent(flags)
        judges = agent if agent.reflection and not agent.reflection.critic else with_a_model(agent)
        labelled = _source(cases, agent, flags, "draft", "good")
        figures = evals.calibrate(judges, labelled, **_working(flags)).to_dict()
    _show(figures, sheets.calibration(figures), as_json, page)
    if figures["errors"] == figures["good"] + figures["bad"]:
        sys.exit(EXIT_CODES["failed"])


def _working(flags: dict[str, Any]) -> dict[str, Any]:
    return {"concurrency": flags["concurrency"], "progress": True}


@click.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@_grader
@option("--batch", type=_FILE, metavar="OUTPUT", help="Whose rows are the grader's context.")
@_outputs
def report(
    folder: Path, grader: str | None, batch: Path | None, as_json: bool, page: Path | None
) -> None:
    """Sum up the traces in DIR, and tell whether reflection pays."""
    with redirect_stdout(sys.stderr), Cells(batch) as cells:
        summed = Report(load(grader) if grader else None, cells)
        for path in folder.rglob("*.jsonl"):
            summed.add(path)
    figures = summed.to_dict()
    for problem in summed.skipped:
        click.echo(printable(f"Skipped {problem}"), err=True)
    if summed.superseded:
        click.echo(f"Left out: {summed.superseded:,} runs that the batch has replaced.", err=True)
    if not figures["runs"]:
        raise ValueError(f"{folder} holds no traces. Give the folder that trace_dir= names.")
    _show(figures, sheets.report(figures), as_json, page)


def _show(figures: Json, sheet: tables.Sheet, as_json: bool, page: Path | None) -> None:
    """The figures come first, so that a page which cannot be written loses nothing."""
    click.echo(json.dumps(figures, indent=2) if as_json else "\n".join(tables.for_terminal(sheet)))
    if page:
        from .._views.pages import sheet_page

        write_page(page, sheet_page(sheet))
