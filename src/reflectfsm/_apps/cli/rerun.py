"""`reflectfsm trace rerun`, which tries an agent's current rules on stored runs."""

import inspect
import os
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import click

from ... import ReflectionError, Trace, _kit, replay
from ..._support.text import describe_error, printable
from ..._support.threads import exits_as_errors
from .agents import load_agent
from .loading import load_object

_CHANGED_EXIT_CODE = 3


@click.command()
@click.argument("place", metavar="FILE_OR_FOLDER", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--agent",
    "reference",
    metavar="MODULE:VARIABLE",
    required=True,
    help="The Agent with your rules.",
)
@click.option(
    "--context",
    "context_reference",
    metavar="MODULE:VARIABLE",
    help="The context for your functions, or a function from a Trace to that context.",
)
@click.option(
    "--output-type",
    "type_reference",
    metavar="MODULE:VARIABLE",
    help="The output type of the runs that had one.",
)
def rerun(
    place: Path, reference: str, context_reference: str | None, type_reference: str | None
) -> None:
    """List the stored runs that an agent's current rules would change.

    Each run is repeated with its recorded replies and tool results, so no model and no tool is
    called. A trace that cannot be rerun is named and skipped. The exit code is 3 if a run changes.
    """
    from tqdm import tqdm

    stdout = sys.stdout
    same = 0
    changed = 0
    skipped = 0
    with redirect_stdout(sys.stderr):  # What the user's code prints must not mix with the list.
        agent = load_agent(reference)
        context = load_object(context_reference) if context_reference else None
        output_type = _load_output_type(type_reference) if type_reference else None
        total = sum(1 for _ in _files_in(place))
        for path in tqdm(_files_in(place), total=total, unit="run", disable=None, leave=False):
            try:
                trace = Trace.load(path)
                kind = output_type if trace.spec.output_schema is not None else None
                its_context = context
                if inspect.isroutine(context) or isinstance(context, partial):
                    replay(trace)  # A damaged trace is skipped before the user's function sees it.
                    its_context = _call_for_context(context, trace, context_reference, path)
                outcome = _kit.rerun(agent, trace, its_context, kind)
            except click.ClickException:
                raise
            except Exception as error:  # A damaged trace can hold anything.
                problem = _describe(error).removeprefix(f"{path}: ")
                tqdm.write(_one_line(f"Skipped {path}: {problem}"), file=sys.stderr)
                skipped += 1
                continue
            if outcome.same:
                same += 1
                continue
            changed += 1
            lines = [_one_line(path), *(f"  {_one_line(change)}" for change in outcome.changes)]
            tqdm.write("\n".join(lines), file=stdout)
    if not (same or changed):
        raise ValueError(
            f"{place} holds no trace that can be rerun. Give the folder that trace_dir= names."
        )
    note = f" Skipped: {skipped:,}." if skipped else ""
    click.echo(f"{changed:,} of {same + changed:,} runs would change.{note}", err=True)
    sys.exit(_CHANGED_EXIT_CODE if changed else 0)


def _files_in(place: Path) -> Iterator[str]:
    """Yield the file itself, or the path of each trace file in and below a folder."""
    if not place.is_dir():
        yield str(place)
    for folder, subfolders, names in os.walk(place):
        subfolders.sort()
        yield from (os.path.join(folder, name) for name in sorted(names) if name.endswith(".jsonl"))


def _load_output_type(reference: str) -> Any:
    kind = load_object(reference)
    try:
        _kit.require_output_type(kind)
    except (TypeError, ValueError) as error:
        raise click.UsageError(_one_line(f"--output-type {reference}: {error}")) from None
    return kind


def _call_for_context(function: Any, trace: Trace, reference: str | None, path: str) -> Any:
    """Return a run's context. A failure ends the command, since it is no fault of the trace."""
    try:
        with exits_as_errors():
            return function(trace)
    except Exception as error:
        message = (
            f"The --context function {reference} raised {describe_error(error)} for {path}. "
            "It must take a Trace, and return the context of every run."
        )
        raise click.ClickException(_one_line(message)) from None


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, ReflectionError | ValueError) else describe_error(error)


def _one_line(text: str) -> str:
    return printable(" ".join(text.splitlines()))
