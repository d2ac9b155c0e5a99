"""`reflectfsm trace`, whose commands read the traces of runs."""

from pathlib import Path

import click

from ... import Trace
from ... import replay as replay_trace
from ..views import diagram, timeline
from .flags import FILE, json_flag
from .html_files import HTML_FILE, write_page
from .output import print_result_and_exit
from .rerun import rerun


@click.group(commands=[rerun])
def trace() -> None:
    """Inspect the trace of a run, or try new rules on stored runs."""


@trace.command()
@click.argument("file", type=FILE)
def show(file: Path) -> None:
    """Print a run's timeline.

    It has the drafts, their diffs, the feedback, and the tokens, cost and time of each step.
    """
    for line in timeline.for_terminal(Trace.load(file)):
        click.echo(line)


@trace.command()
@click.argument("file", type=FILE)
@json_flag("the whole result")
def replay(file: Path, as_json: bool) -> None:
    """Print a run's result again.

    The result is computed from the recorded events. No model is called.
    """
    print_result_and_exit(replay_trace(file), as_json=as_json)


@trace.command()
@click.argument("file", type=FILE)
def mermaid(file: Path) -> None:
    """Print the state diagram with a run's path marked."""
    click.echo(diagram.mermaid(Trace.load(file).transitions), nl=False)


@trace.command()
@click.argument("file", type=FILE)
@click.option("-o", "--output", type=HTML_FILE, required=True, help="The HTML file to write.")
def html(file: Path, output: Path) -> None:
    """Write a run as a web page that works offline.

    The page has the state diagram, the diffs and the exact requests. The page of a revision links
    to that of the earlier run, which is written to the same folder if it is not there yet.
    """
    from ..views.pages import trace_page

    current = Trace.load(file)
    write_page(output, trace_page(current))
    # A parent's id becomes a file name, so it must not be a path.
    while current.parent and current.parent.replace("-", "").isalnum():
        parent_trace = file.with_name(f"{current.parent}.jsonl")
        parent_page = output.with_name(f"{current.parent}.html")
        if not parent_trace.exists() or parent_page.exists():
            break
        current = Trace.load(parent_trace)
        write_page(parent_page, trace_page(current))
