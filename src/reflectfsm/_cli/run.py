"""`reflectfsm run`: one prompt, with live progress on stderr and the answer alone on stdout."""

import asyncio
import json
import sys
from contextlib import aclosing, closing, redirect_stdout
from pathlib import Path
from typing import Any

import click

from .._agent.agent import Agent, engine_of
from .._agent.calls import Item
from .._core.run import Transition
from .._runners.ops import Delta
from .._support.errors import ReflectionError
from .._support.text import printable
from .._trace.result import Result
from .._views.timeline import quoted, summary
from .flags import EXIT_CODES, agent_flags, build_agent, with_a_model


@click.command()
@click.argument("prompt", required=False)
@agent_flags
@click.option(
    "--draft",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A text to review and improve.",
)
@click.option("--diff", is_flag=True, help="Print what changed since the first draft, as a diff.")
@click.option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
def run(prompt: str | None, draft: Path | None, diff: bool, as_json: bool, **flags: Any) -> None:
    """Answer PROMPT, or the prompt on standard input."""
    if prompt == "-" or (prompt is None and not sys.stdin.isatty()):
        prompt = _decoded(sys.stdin.buffer.read())
    if not prompt or not prompt.strip():
        raise click.UsageError('Give a prompt: reflectfsm run "...", or on standard input.')
    with redirect_stdout(sys.stderr):  # what the user's own code prints is no part of the answer
        agent = with_a_model(build_agent(flags))
        result = _watch(agent, prompt, _decoded(draft.read_bytes()) if draft else None)
    show_result(result, as_json, diff)


def show_result(result: Result[Any], as_json: bool, diff: bool = False) -> None:
    if result.status != "failed":
        click.secho(summary(result.trace), bold=True, err=True)
    if result.status == "partial":
        click.echo(f"This answer is not approved:\n{quoted(printable(result.feedback))}", err=True)
    if result.error:
        click.echo(printable(f"Error: {result.error}"), err=True)
    if as_json:
        print(json.dumps(result.to_dict(), indent=2))
    elif result.status != "failed":
        text = result.diff() if diff else f"{result.text}\n"
        print(printable(text) if sys.stdout.isatty() else text, end="")
    sys.exit(EXIT_CODES[result.status])


def _decoded(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError:
        text = data.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").strip()


def _watch(agent: Agent, prompt: str, draft: str | None) -> Result[Any]:
    progress = _Progress()

    async def watch() -> None:
        async with aclosing(agent.astream(prompt, draft=draft)) as items:
            async for item in items:
                progress.show(item)

    try:
        if engine_of(agent).async_parts():
            asyncio.run(watch())
        else:
            with closing(agent.stream(prompt, draft=draft)) as items:
                for item in items:
                    progress.show(item)
    except ReflectionError as error:
        if error.result is None:
            raise
        progress.result = error.result
    return progress.result


class _Progress:
    result: Result[Any]

    def __init__(self) -> None:
        self._writing = False

    def show(self, item: Item) -> None:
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
                    label = "Feedback" if item.trigger == "judged" else "The verdict is unreadable"
                    click.echo(f"{label}\n{quoted(printable(note))}", err=True)
                click.secho(str(item), fg="cyan", err=True)
            case _:
                self.result = item
