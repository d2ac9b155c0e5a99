"""Prints what the commands share: a run's progress and result, figures, and the exit code."""

import json
import re
import sys
from pathlib import Path
from typing import Any, NoReturn

import click

from ... import Delta, Result, Transition
from ..._kit import PendingRun, StreamItem
from ..._support.text import printable
from ..._support.types import Json
from ..._text.diffs import unified_diff
from ..views.figures import FiguresView, for_terminal
from ..views.timeline import quoted, quoted_call, summary, usage_per_model
from .flags import combine, json_flag
from .html_files import HTML_FILE, write_page

EXIT_CODES = {"completed": 0, "failed": 1, "partial": 3, "tool_calls": 0, "awaiting_approval": 3}
"""The exit code for each status of a run."""

figures_flags = combine(
    json_flag("the figures"),
    click.option("--html", "page", type=HTML_FILE, help="Also write a web page with charts."),
)
"""The flags whose values `print_figures` takes."""

_LINE_END = re.compile(r"\r\n?|\n")
_QUOTE_PREFIX = "  | "


def execute_with_progress(run: PendingRun) -> Result[Any]:
    """Execute the run, and show its drafts, feedback and transitions on stderr as they come."""
    progress = _Progress(note_label="Votes" if run.spec.agreement else "Feedback")
    run.watch(progress.show)
    return progress.result


class _Progress:
    """Prints the items of a run's stream, and keeps the result that comes last."""

    result: Result[Any]

    def __init__(self, note_label: str) -> None:
        self._note_label = note_label
        self._is_in_draft = False

    def show(self, item: StreamItem) -> None:
        continues_draft = isinstance(item, Delta) and not item.restart
        if self._is_in_draft and not continues_draft:
            click.echo(err=True)
            self._is_in_draft = False
        match item:
            case Delta(text, draft_number):
                self._show_text(text, draft_number)
            case Transition():
                self._show_transition(item)
            case _:
                self.result = item

    def _show_text(self, text: str, draft_number: int) -> None:
        if not self._is_in_draft:
            heading = click.style(f"Draft {draft_number}", bold=True)
            click.echo(f"{heading}\n{_QUOTE_PREFIX}", nl=False, err=True)
            self._is_in_draft = True
        click.echo(quoted(printable(text)).removeprefix(_QUOTE_PREFIX), nl=False, err=True)

    def _show_transition(self, transition: Transition) -> None:
        if transition.note:
            is_unreadable = transition.trigger == "unreadable"
            label = "The verdict is unreadable" if is_unreadable else self._note_label
            click.echo(f"{label}\n{quoted(printable(transition.note))}", err=True)
        click.secho(str(transition), fg="cyan", err=True)


def print_result_and_exit(
    result: Result[Any], *, as_json: bool, as_diff: bool = False, draft: str | None = None
) -> NoReturn:
    """Print a summary on stderr and the answer on stdout, and exit with the result's code.

    Args:
        result: The result of a run.
        as_json: Whether to print the whole result as JSON instead of the answer.
        as_diff: Whether to print the answer as a diff from the first draft.
        draft: The text of the file that was the first draft, if there was one.
    """
    if result.status != "failed":
        click.secho(summary(result.trace), bold=True, err=True)
        for line in usage_per_model(result.trace):
            click.echo(printable(line), err=True)
    if result.status == "partial":
        click.echo(f"This answer is not approved:\n{quoted(printable(result.feedback))}", err=True)
    for call in result.pending:
        click.echo(f"This call needs approval:\n{quoted_call(call)}", err=True)
    if result.pending:
        where = f"`reflectfsm review {result.path}`" if result.path else "--trace-dir, and `review`"
        click.echo(printable(f"To decide on it, use {where}."), err=True)
    if result.error:
        click.echo(printable(f"Error: {result.error}"), err=True)

    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    elif result.status != "failed" and not result.pending:
        text = _diff(result, draft) if as_diff else _answer(result, draft)
        if sys.stdout.isatty():
            print(printable(text.replace("\r\n", "\n").removesuffix("\n")))
        else:
            click.echo(text.encode(errors="backslashreplace"), nl=False)
    sys.exit(EXIT_CODES[result.status])


def _diff(result: Result[Any], draft: str | None) -> str:
    if draft:
        return unified_diff(draft, _with_line_ends_of(draft, result.text))
    return result.diff()


def _answer(result: Result[Any], draft: str | None) -> str:
    """Return the text to print, which ends with a line end."""
    text = result.text if result.reply is None else result.reply
    if not draft:
        return text + "\n"
    text = _with_line_ends_of(draft, text)
    return text if draft.endswith(("\n", "\r")) else text + "\n"


def _with_line_ends_of(original: str, text: str) -> str:
    """Return the text with the original's kind of line end, and as many of them at its end.

    If the original mixes several kinds, the text is left alone: spliced text already has them.
    """
    line_ends = set(_LINE_END.findall(original))
    if len(line_ends) == 1:
        text = _LINE_END.sub(line_ends.pop(), text)
    trailing = original[len(original.rstrip("\r\n")) :]
    return text.rstrip("\r\n") + trailing


def print_figures(figures: Json, view: FiguresView, as_json: bool, page: Path | None) -> None:
    """Print the figures of a measurement, and then write their page.

    In this order, nothing is lost if the page cannot be written.

    Args:
        figures: The figures, as JSON data.
        view: The same figures, as tables and charts.
        as_json: Whether to print JSON instead of tables.
        page: The HTML file to write, if any.
    """
    if as_json:
        click.echo(json.dumps(figures, indent=2))
    else:
        click.echo("\n".join(for_terminal(view)))
    if page:
        from ..views.pages import figures_page

        write_page(page, figures_page(view))
