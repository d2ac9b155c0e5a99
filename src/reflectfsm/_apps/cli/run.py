"""`reflectfsm run`: one prompt, with live progress on stderr and the answer alone on stdout."""

import json
import re
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ... import Agent, Delta, Result, Trace, Transition
from ..._kit import (
    AgentSettings,
    Context,
    PendingRun,
    Revision,
    StreamItem,
    follow_up,
    identity,
    is_same_check,
    placeholders_in,
    prepare,
    with_settings,
)
from ..._support.encoding import decoded
from ..._support.plain import plain
from ..._support.text import printable
from ..._text.diffs import unified_diff
from ..batch.row_finder import RowFinder
from ..views.timeline import quoted, summary, usage_per_model
from .flags import (
    ENCODING,
    EXIT_CODES,
    OTHERWISE,
    SOURCE_FILES,
    agent_flags,
    build_agent,
    with_a_model,
)

_LINE_END = re.compile(r"\r\n?|\n")

BATCH = click.option(
    "--batch",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="OUTPUT",
    help="The batch that wrote TRACE, if that is not beside it. Its row is the context.",
)


@click.command()
@click.argument("prompt", required=False)
@agent_flags
@click.option(
    "--draft",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A text to review and improve.",
)
@SOURCE_FILES
@OTHERWISE
@ENCODING
@click.option("--diff", is_flag=True, help="Print what changed since the first draft, as a diff.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
def run(prompt: str | None, draft: Path | None, diff: bool, as_json: bool, **flags: Any) -> None:
    """Answer PROMPT, or the prompt on standard input."""
    if prompt == "-" or (prompt is None and not sys.stdin.isatty()):
        prompt = _decoded(sys.stdin.buffer.read(), "The input", flags).replace("\r\n", "\n").strip()
    if not prompt or not prompt.strip():
        raise click.UsageError('Give a prompt: reflectfsm run "...", or on standard input.')
    with redirect_stdout(sys.stderr):  # what the user's own code prints is no part of the answer
        agent = with_a_model(build_agent(flags))
        text = _decoded(draft.read_bytes(), draft, flags) if draft else None
        options = {"draft": text, "sources": sources_in(flags) or None}
        result = _watch(prepare(agent, prompt, options))
    show_result(result, as_json, diff, text)


def sources_in(flags: dict[str, Any]) -> dict[str, str]:
    """Each is named as its file is, with its folder if two would be named alike."""
    paths = dict.fromkeys(flags["sources"])
    are_distinct = len({path.name for path in paths}) == len(paths)
    names = (path.name if are_distinct else path.as_posix() for path in paths)
    return {
        name.replace("[", "(").replace("]", ")"): _decoded(path.read_bytes(), path, flags)
        for name, path in zip(names, paths, strict=True)
    }


@click.command()
@click.argument("trace", type=click.Path(dir_okay=False, path_type=Path))
@click.argument("feedback")
@agent_flags
@BATCH
@click.option("--diff", is_flag=True, help="Print what changed, as a diff.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
def revise(
    trace: Path, feedback: str, batch: Path | None, diff: bool, as_json: bool, **flags: Any
) -> None:
    """Rewrite the answer in TRACE after FEEDBACK, in a new run whose trace is saved beside it.

    A trace holds no code and no key, so name the model and the checks again, or the --agent.
    """
    old = Trace.load(trace)
    if not flags["agent"] and flags["instructions"] is None:
        flags["instructions"] = old.spec.instructions
    with redirect_stdout(sys.stderr):
        agent = with_a_model(build_agent(flags))
        agent = with_settings(agent, trace_dir=AgentSettings(agent).trace_dir or trace.parent)
        job = follow_up(agent, old, Revision(feedback), context=row_of(trace, batch, agent))
        warn_of_lacking_checks(old, job)
        result = _watch(job)
        click.echo(printable(f"Trace: {job.path}"))
    show_result(result, as_json, diff)


def warn_of_lacking_checks(old: Trace, job: PendingRun) -> None:
    ours = identity(plain(job.spec))["checks"]
    for check in identity(plain(old.spec))["checks"]:
        if not any(is_same_check(check, other) for other in ours):
            click.echo(
                printable(f"Warning: that run had the check {check['name']}, and this has not.")
            )


def row_of(trace: Path, batch: Path | None, agent: Agent) -> Context | None:
    """Without its row, a rule such as --forbid "{rival}" could not fail."""
    settings = AgentSettings(agent)
    names = [name for rule in settings.rule_templates for name in placeholders_in(rule)]
    if not (names or settings.takes_context):
        return None
    with RowFinder(batch) as cells:
        row = cells.of(trace)
    if row is None:
        lost = f"{{{names[0]}}} stays as it is written" if names else "the context is None"
        hint = "If a batch wrote it, name that batch's output with --batch."
        click.echo(printable(f"Warning: no batch has a row for this trace, so {lost}. {hint}"))
    return row


def show_result(
    result: Result[Any], as_json: bool, diff: bool = False, file: str | None = None
) -> None:
    """`file` is the text of the file that the run began with."""
    if result.status != "failed":
        click.secho(summary(result.trace), bold=True, err=True)
        for share in usage_per_model(result.trace):
            click.echo(printable(share), err=True)
    if result.status == "partial":
        click.echo(f"This answer is not approved:\n{quoted(printable(result.feedback))}", err=True)
    if result.error:
        click.echo(printable(f"Error: {result.error}"), err=True)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    elif result.status != "failed":
        text = result.text if result.reply is None or diff else result.reply
        text = _saved_like(file, text) if file else text
        if diff:
            text = unified_diff(file, text) if file else result.diff()
        elif not (file and file.endswith(("\n", "\r"))):
            text += "\n"
        if sys.stdout.isatty():
            print(printable(text.replace("\r\n", "\n").removesuffix("\n")))
        else:
            click.echo(text.encode(errors="backslashreplace"), nl=False)
    sys.exit(EXIT_CODES[result.status])


def _decoded(data: bytes, name: object, flags: dict[str, Any]) -> str:
    return decoded(data, name, flags["encoding"])[0].removeprefix("\ufeff")


def _saved_like(original: str, text: str) -> str:
    """With its line ends, and its final newline or none. Spliced text has them already."""
    ends, tail = set(_LINE_END.findall(original)), original[len(original.rstrip("\r\n")) :]
    text = _LINE_END.sub(ends.pop(), text) if len(ends) == 1 else text
    return text.rstrip("\r\n") + tail


def _watch(pending: PendingRun) -> Result[Any]:
    progress = _Progress("Votes" if pending.spec.agreement else "Feedback")
    pending.watch(progress.show)
    return progress.result


class _Progress:
    result: Result[Any]

    def __init__(self, noted: str) -> None:
        self._writing, self._noted = False, noted

    def show(self, item: StreamItem) -> None:
        if self._writing and (not isinstance(item, Delta) or item.restart):
            click.echo(err=True)
            self._writing = False
        match item:
            case Delta(text, number):
                if not self._writing:
                    click.echo(
                        click.style(f"Draft {number}", bold=True) + "\n  | ", nl=False, err=True
                    )
                click.echo(quoted(printable(text)).removeprefix("  | "), nl=False, err=True)
                self._writing = True
            case Transition(note=note):
                if note:
                    is_unreadable = item.trigger == "unreadable"
                    label = "The verdict is unreadable" if is_unreadable else self._noted
                    click.echo(f"{label}\n{quoted(printable(note))}", err=True)
                click.secho(str(item), fg="cyan", err=True)
            case _:
                self.result = item
