"""`reflectfsm review`: a person's decision on one run, or on each unapproved run in a folder."""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import click
from click import option

from ... import Agent, Result, Trace, TraceError, replay
from ..._kit import Decision, follow_up, with_settings
from ..._support.text import clipped, printable
from ..._text.messages import task_text
from ..batch.decisions import AmbiguousEdit, parse_verdict
from ..batch.row_finder import RowFinder
from ..views.timeline import one_line, quoted, summary
from .agents import build_agent
from .approvals import (
    TOO_SHORT,
    ask_about_calls,
    decide,
    ids_of_first_pause,
    is_slip,
    unfinished_note,
)
from .flags import EXISTING_PATH, agent_flags, batch_output_flag, json_flag
from .output import print_result_and_exit
from .revise import find_row, warn_of_missing_checks

_QUESTION = "Type ok, no, edit, skip or quit, or your reason to reject it"
_ABBREVIATIONS = {"o": "ok", "n": "no", "e": "edit", "s": "skip", "q": "quit"}


@click.command()
@click.argument("path", metavar="TRACE|DIR", type=EXISTING_PATH)
@option("--accept", is_flag=True, help="Accept the answer, or approve all pending tool calls.")
@option("--reject", is_flag=True, help="Reject the answer, or refuse all pending tool calls.")
@option(
    "--text",
    help="Accept this text instead of the answer. It is accepted even if it fails a check.",
)
@option("--call", multiple=True, metavar="ID", help="The tool call to decide on. Repeatable.")
@option("--note", default="", help="The reason for your decision.")
@option("--by", default="", metavar="NAME", help="The name of the person who decides.")
@batch_output_flag
@json_flag("the whole result")
@agent_flags
def review(path: Path, accept: bool, reject: bool, text: str | None, **flags: Any) -> None:
    """Accept, reject or edit answers yourself, and decide on tool calls.

    This records your decision on the answer in TRACE, or asks you about each answer in DIR that is
    not approved. Each decision is saved at once, as a new trace in the run's folder. Reviewing an
    answer calls no model.

    If a run is paused, the command shows its pending tool calls and records your decision. With
    --agent, the run then continues, so it calls the approved tools and the model. A run that needs
    `context=` must be continued from Python, with `agent.resume`.
    """
    with redirect_stdout(sys.stderr):
        agent = build_agent(flags, needs_judge=False)
    if accept and reject:
        raise click.UsageError("Give --accept or --reject, not both.")
    if accept or reject or text is not None:
        if path.is_dir():
            raise click.UsageError("A decision is about one run. Name its trace, not the folder.")
        trace = Trace.load(path)
        if trace.pending or flags["call"]:
            if text is not None:
                raise click.UsageError("--text does not apply to a tool call. Leave it out.")
            verdict = True if accept else flags["note"] or False
            decisions = dict.fromkeys(flags["call"] or ids_of_first_pause(trace), verdict)
            continued = decide(agent, path, decisions, flags["by"])
            if continued is None:
                return
            print_result_and_exit(continued, as_json=flags["as_json"])
        _refuse_unfinished(path, trace)
        decision = Decision(accept=not reject, text=text, note=flags["note"], by=flags["by"])
        result = _record(agent, path, decision, flags["batch"])
        print_result_and_exit(result, as_json=flags["as_json"])
    if flags["call"]:
        raise click.UsageError("--call needs a decision. Add --accept or --reject.")

    batch_traces = Path(f"{path}.traces")
    if batch_traces.is_dir():  # The path is a batch's output.
        path = batch_traces
    if path.is_dir():
        traces = _undecided_traces(path, flags["batch"])
    else:
        _refuse_unfinished(path, Trace.load(path))
        traces = [path]
    _review_each(agent, traces, flags["by"], flags["batch"])


def _refuse_unfinished(path: Path, trace: Trace) -> None:
    if note := unfinished_note(path, trace):
        raise ValueError(note)


def _review_each(agent: Agent, traces: list[Path], reviewer: str, batch: Path | None) -> None:
    """Ask for a decision on each trace, until the person quits."""
    reviewed = 0
    with suppress(click.Abort):
        for number, trace in enumerate(traces, 1):
            click.secho(f"\n{number} of {len(traces)}: {one_line(trace.name)}", bold=True)
            earlier = replay(trace)
            if earlier.pending:
                reviewed += _review_calls(agent, trace, earlier.trace, reviewer)
                continue
            _show_answer(earlier)
            decision = _ask_for_decision(earlier.text)
            if decision is None:
                continue
            result = _record(agent, trace, decision._replace(by=reviewer), batch)
            for finding in result.findings:
                click.echo(f"  {one_line(str(finding))}")
            reviewed += 1
    click.echo(f"\nReviewed: {reviewed:,}. Left: {len(traces) - reviewed:,}.")


def _review_calls(agent: Agent, path: Path, trace: Trace, reviewer: str) -> bool:
    """Ask about a run's pending calls, also after each further pause. Return whether it is done."""
    while trace.pending:
        decisions = ask_about_calls(trace)
        if decisions is None:
            return False
        result = decide(agent, path, decisions, reviewer)
        if result is None:
            break
        trace = result.trace
        click.echo(summary(trace))
        if outcome := result.reply or result.error:
            click.echo(quoted(printable(str(outcome))))
    return True


def _record(agent: Agent, trace: Path, decision: Decision, batch: Path | None) -> Result[Any]:
    """Save the decision as a new trace in the same folder, and return its result."""
    earlier = Trace.load(trace)
    agent = with_settings(agent, trace_dir=trace.parent)
    with redirect_stdout(sys.stderr):
        run = follow_up(agent, earlier, decision, context=find_row(trace, batch, agent))
        if decision.text:
            warn_of_missing_checks(earlier, run)
        result = run.execute()
    if not (run.path and run.path.exists()):
        raise ValueError(
            f"The decision cannot be saved in {trace.parent}. Make that folder writable."
        )
    return result


def _undecided_traces(folder: Path, batch: Path | None) -> list[Path]:
    """Return the unapproved runs that nobody has reviewed or revised, with the oldest first.

    A run that has to be continued first is only mentioned.
    """
    unapproved = []
    followed_up = set()
    with RowFinder(batch) as rows:
        for path in folder.rglob("*.jsonl"):
            try:
                trace = Trace.load(path)
            except TraceError as error:
                click.echo(printable(f"Skipped {error}"), err=True)
                continue
            note = unfinished_note(path, trace)
            if note and not rows.is_superseded(path):
                click.echo(printable(f"Unfinished: {path}\n  {note}"))
            if not trace.outcome:
                continue
            followed_up.add(trace.parent)
            needs_decision = trace.outcome.status == "partial" and not trace.spec.review
            if (needs_decision or trace.pending) and not rows.is_superseded(path):
                unapproved.append((trace.started, trace.run_id, path))
    return [path for _, run_id, path in sorted(unapproved) if run_id not in followed_up]


def _show_answer(result: Result[Any]) -> None:
    findings = []
    for finding in result.findings:
        location = f' At "{clipped(finding.quote, 80)}".' if finding.quote else ""
        findings.append(f"{finding.name}: {finding.reason}{location}")
    sections = {
        "Task": clipped(task_text(result.trace.spec.prompt), 2000),
        "Answer": result.text,
        "Findings": "\n".join(findings) or result.feedback,
    }
    for label, text in sections.items():
        click.echo(f"{label}\n{quoted(printable(text))}")


def _ask_for_decision(answer: str) -> Decision | None:
    """Return the person's decision, or `None` if they skip. Raise `click.Abort` if they quit."""
    while True:
        typed = str(click.prompt(_QUESTION, default="skip", show_default=False)).strip()
        choice = _ABBREVIATIONS.get(typed.lower(), typed.lower())
        if choice == "quit":
            raise click.Abort
        if choice in ("skip", ""):
            return None
        if choice == "edit":
            edited = (click.edit(answer) or "").strip()
            if edited:
                return Decision(accept=True, text=edited)
            continue
        try:
            verdict = parse_verdict(choice)
        except AmbiguousEdit:
            continue
        if not verdict and is_slip(typed):
            click.echo(TOO_SHORT)
            continue
        if not verdict:  # Any other text is a reason to reject the answer.
            return Decision(accept=False, note=typed)
        if verdict != "redo":  # Only a batch can run a row again.
            return Decision(accept=verdict == "ok")
