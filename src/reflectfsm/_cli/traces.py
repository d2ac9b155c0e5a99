"""`reflectfsm trace ...` and `reflectfsm report`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path

import click

from .._support.text import printable
from .._trace.result import replay as replayed
from .._trace.trace import Trace, write_private
from .._views import diagram, tables, timeline
from .._views.report import Report
from .flags import load
from .run import show_result

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def trace() -> None:
    """Look at one run's trace."""


@trace.command()
@click.argument("file", type=_FILE)
def show(file: Path) -> None:
    """The timeline: drafts, diffs, feedback, tokens, cost and time."""
    for line in timeline.for_terminal(Trace.load(file)):
        click.echo(line)


@trace.command()
@click.argument("file", type=_FILE)
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
def replay(file: Path, as_json: bool) -> None:
    """The result again, from the recorded events and with no model."""
    show_result(replayed(file), as_json)


@trace.command()
@click.argument("file", type=_FILE)
def mermaid(file: Path) -> None:
    """The state diagram, with this run's path marked."""
    click.echo(diagram.mermaid(Trace.load(file).transitions), nl=False)


@trace.command()
@click.argument("file", type=_FILE)
@click.option("-o", "--output", type=_FILE, required=True, help="The page to write.")
def html(file: Path, output: Path) -> None:
    """One page that works offline: the diagram, diffs and exact requests."""
    from .._views.pages import trace_page

    _write_page(output, trace_page(Trace.load(file)))


@click.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option("--grader", metavar="MODULE:FUNCTION", help="Ground truth: is this text right?")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--html", "page", type=_FILE, help="Also write a page with charts.")
def report(folder: Path, grader: str | None, as_json: bool, page: Path | None) -> None:
    """Sum up the traces in DIR, and tell whether reflection pays."""
    with redirect_stdout(sys.stderr):
        summed = Report(load(grader) if grader else None)
        for path in folder.rglob("*.jsonl"):
            summed.add(path)
    figures = summed.to_dict()
    for problem in summed.skipped:
        click.echo(printable(f"Skipped {problem}"), err=True)
    if not figures["runs"]:
        raise ValueError(f"{folder} holds no traces. Give the folder that trace_dir= names.")
    headline, found = tables.headline(figures), tables.tables(figures)
    if page:
        from .._views.pages import report_page

        _write_page(page, report_page(headline, found))
    if as_json:
        click.echo(json.dumps(figures, indent=2))
    else:
        click.echo("\n".join([headline, *(ln for t in found for ln in tables.for_terminal(t))]))


def _write_page(path: Path, page: str) -> None:
    if path.suffix.lower() == ".jsonl":
        raise click.UsageError(f"{path} is a trace's name. End the page's name in .html.")
    write_private(path, page)
    click.echo(f"Wrote {path}", err=True)
