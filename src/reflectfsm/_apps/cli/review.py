"""`reflectfsm review`: a person's decision on one run, or on each unapproved run of a folder."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import click
from click import option

from ... import Agent, Result, Trace, replay
from ..._kit import Decision, follow_up, with_settings
from ..._support.errors import TraceError
from ..._support.text import clipped, printable
from ..._text.messages import task_text
from ..batch.decisions import AmbiguousEdit, parse_verdict
from ..batch.row_finder import RowFinder
from ..views.timeline import one_line, quoted
from .flags import agent_flags, build_agent
from .run import BATCH, row_of, show_result, warn_of_lacking_checks

_ASK = "ok, no, edit, skip, quit, or why not"
_LETTERS = {"o": "ok", "n": "no", "e": "edit", "s": "skip", "q": "quit"}


@click.command()
@click.argument("path", metavar="TRACE|DIR", type=click.Path(exists=True, path_type=Path))
@option("--accept", is_flag=True, help="The answer is good.")
@option("--reject", is_flag=True, help="It is not.")
@option("--text", help="Your own wording, to accept in its place. The checks report on it.")
@option("--note", default="", help="Why.")
@option("--by", default="", metavar="NAME", help="Who decides.")
@BATCH
@option("--json", "as_json", is_flag=True, help="Print the whole result as JSON.")
@agent_flags
def review(path: Path, accept: bool, reject: bool, text: str | None, **flags: Any) -> None:
    """Record a decision on the answer in TRACE, or walk through those in DIR that are not approved.

    Each is saved at once, as a trace beside the run's. No model is asked.
    """
    with redirect_stdout(sys.stderr):
        agent = build_agent(flags, needs_judge=False)
    if accept and reject:
        raise click.UsageError("Give --accept or --reject, not both.")
    if accept or reject or text is not None:
        if path.is_dir():
            raise click.UsageError("A decision is about one run. Name its trace, not the folder.")
        decision = Decision(not reject, text, flags["note"], flags["by"])
        return show_result(_record(agent, path, decision, flags["batch"]), flags["as_json"])
    path = folder if (folder := Path(f"{path}.traces")).is_dir() else path  # a batch's output
    due = list(_undecided(path, flags["batch"])) if path.is_dir() else [path]
    return _walk(agent, due, flags)


def _walk(agent: Agent, due: list[Path], flags: dict[str, Any]) -> None:
    done = 0
    with suppress(click.Abort):
        for number, file in enumerate(due, 1):
            click.secho(f"\n{number} of {len(due)}: {one_line(file.name)}", bold=True)
            if decided := _asked(replay(file)):
                result = _record(agent, file, decided._replace(by=flags["by"]), flags["batch"])
                click.echo("".join(f"  {one_line(str(f))}\n" for f in result.findings), nl=False)
                done += 1
    click.echo(f"\nReviewed: {done:,}. Left: {len(due) - done:,}.")


def _record(agent: Agent, path: Path, decision: Decision, batch: Path | None) -> Result[Any]:
    old = Trace.load(path)
    agent = with_settings(agent, trace_dir=path.parent)
    with redirect_stdout(sys.stderr):
        job = follow_up(agent, old, decision, context=row_of(path, batch, agent))
        if decision.text:
            warn_of_lacking_checks(old, job)
        result = job.execute()
    if not (job.path and job.path.exists()):
        raise ValueError(f"The decision cannot be saved in {path.parent}. Make that writable.")
    return result


def _undecided(folder: Path, batch: Path | None) -> Iterator[Path]:
    """Oldest first. A run that another follows has been reviewed or revised."""
    unapproved, followed = [], set()
    with RowFinder(batch) as cells:
        for path in folder.rglob("*.jsonl"):
            try:
                trace = Trace.load(path)
            except TraceError as error:
                click.echo(printable(f"Skipped {error}"), err=True)
                continue
            followed.add(trace.parent if trace.outcome else None)
            is_open = trace.outcome and trace.outcome.status == "partial" and not trace.spec.review
            if is_open and not cells.is_superseded(path):
                unapproved.append((trace.started, trace.run_id, path))
    return (path for _, run_id, path in sorted(unapproved) if run_id not in followed)


def _asked(result: Result[Any]) -> Decision | None:
    """Raises `click.Abort` when the person leaves."""
    found = [
        f"{f.name}: {f.reason}" + (f' At "{clipped(f.quote, 80)}".' if f.quote else "")
        for f in result.findings
    ]
    shown = {"Task": clipped(task_text(result.trace.spec.prompt), 2000), "Answer": result.text}
    for label, text in (shown | {"Findings": "\n".join(found) or result.feedback}).items():
        click.echo(f"{label}\n{quoted(printable(text))}")
    while True:
        words = str(click.prompt(_ASK, default="skip", show_default=False)).strip()
        match _LETTERS.get(words.lower(), words.lower()):
            case "quit":
                raise click.Abort
            case "skip" | "":
                return None
            case "edit":
                if edited := (click.edit(result.text) or "").strip():
                    return Decision(True, edited)
            case word:
                with suppress(AmbiguousEdit):
                    if (verdict := parse_verdict(word)) != "redo":
                        return Decision(verdict == "ok", None, "" if verdict else words)
