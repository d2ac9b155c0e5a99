"""`reflectfsm revise`, and the helpers for any command that follows up on a stored run."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ... import Agent, Trace
from ..._kit import (
    AgentSettings,
    Context,
    PendingRun,
    Revision,
    follow_up,
    identity,
    is_same_check,
    placeholders_in,
    with_settings,
)
from ..._support.plain import plain
from ..._support.text import printable
from ..batch.row_finder import RowFinder
from .agents import build_agent, ensure_model
from .flags import FILE, agent_flags, batch_output_flag, json_flag
from .output import execute_with_progress, print_result_and_exit


@click.command()
@click.argument("trace", type=FILE)
@click.argument("feedback")
@agent_flags
@batch_output_flag
@click.option("--diff", is_flag=True, help="Print what changed, as a diff.")
@json_flag("the whole result")
def revise(
    trace: Path, feedback: str, batch: Path | None, diff: bool, as_json: bool, **flags: Any
) -> None:
    """Rewrite an earlier answer according to your feedback.

    This starts a new run from the answer in TRACE, and saves its trace in the same folder, unless
    there is a --trace-dir. A trace holds no code and no API key, so give the model and the checks
    again, or the --agent.
    """
    earlier = Trace.load(trace)
    if not flags["agent"] and flags["instructions"] is None:
        flags["instructions"] = earlier.spec.instructions
    with redirect_stdout(sys.stderr):
        agent = ensure_model(build_agent(flags))
        agent = with_settings(agent, trace_dir=AgentSettings(agent).trace_dir or trace.parent)
        row = find_row(trace, batch, agent)
        run = follow_up(agent, earlier, Revision(feedback), context=row, earlier_path=trace)
        warn_of_missing_checks(earlier, run)
        result = execute_with_progress(run)
        click.echo(printable(f"Trace: {run.path}"))
    print_result_and_exit(result, as_json=as_json, as_diff=diff)


def warn_of_missing_checks(earlier: Trace, run: PendingRun) -> None:
    """Print a warning for each check that the earlier run had and the new run lacks."""
    current_checks = identity(plain(run.spec))["checks"]
    for check in identity(plain(earlier.spec))["checks"]:
        if not any(is_same_check(check, current) for current in current_checks):
            warning = f"Warning: that run had the check {check['name']}, and this one does not."
            click.echo(printable(warning))


def find_row(trace: Path, batch: Path | None, agent: Agent) -> Context | None:
    """Return the batch row that a trace was made from, if the agent needs it.

    Without the row, a rule such as `--forbid "{rival}"` could never fail, so a warning is printed
    if the row is needed and not found.

    Args:
        trace: The trace's file.
        batch: The batch's output, if the user named it.
        agent: The agent that follows up on the trace.
    """
    settings = AgentSettings(agent)
    placeholders = [name for rule in settings.rule_templates for name in placeholders_in(rule)]
    if not (placeholders or settings.takes_context):
        return None
    with RowFinder(batch) as rows:
        row = rows.of(trace)
    if row is None:
        if placeholders:
            consequence = f"{{{placeholders[0]}}} stays as it is written"
        else:
            consequence = "the context is None"
        warning = (
            f"Warning: no batch has a row for this trace, so {consequence}. "
            "If a batch wrote it, name that batch's output with --batch."
        )
        click.echo(printable(warning))
    return row
