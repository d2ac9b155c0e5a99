"""`reflectfsm trace ...`."""

from pathlib import Path
from typing import Any

import click

from ... import Trace
from ... import replay as replayed
from ..._support.files import has_content, write_private
from ..._support.text import digest, printable
from ..views import diagram, timeline
from .run import show_result


class _Page(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if Path(value).suffix.lower() in (".jsonl", ".csv", ".tsv", ".xlsx"):
            self.fail(f"{value} is the name of a trace or of data. End the page's in .html.", param)
        if has_content(value) and not _is_our_page(Path(value).read_bytes()):
            fix = "Delete it, or choose another name."
            self.fail(printable(f"{value} exists, and is not a page as we wrote it. {fix}"), param)
        return super().convert(value, param, ctx)


_FILE = click.Path(dir_okay=False, path_type=Path)
PAGE = _Page(dir_okay=False, path_type=Path)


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
@click.option("-o", "--output", type=PAGE, required=True, help="The page to write.")
def html(file: Path, output: Path) -> None:
    """One page that works offline: the diagram, diffs and exact requests.

    A revised run links to its parent's page, which is written beside it if it is not there.
    """
    from ..views.pages import trace_page

    shown = Trace.load(file)
    write_page(output, trace_page(shown))
    while shown.parent and shown.parent.replace("-", "").isalnum():  # so that its link leads there
        source, page = file.with_name(f"{shown.parent}.jsonl"), f"{shown.parent}.html"
        if not source.exists() or output.with_name(page).exists():
            break
        shown = Trace.load(source)
        write_page(output.with_name(page), trace_page(shown))


def write_page(path: Path, page: str) -> None:
    page = page.encode(errors="backslashreplace").decode()
    write_private(path, page + _seal(page))
    click.echo(f"Wrote {path}", err=True)


def _seal(page: str) -> str:
    """The last line, by which we know a page that nobody has changed."""
    return f"<!-- reflectfsm {digest(page)} -->\n"


def _is_our_page(data: bytes) -> bool:
    text, length = data.decode(errors="replace"), len(_seal(""))
    return text[-length:] == _seal(text[:-length])
