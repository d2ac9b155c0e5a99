"""The part of `reflectfsm review` that takes decisions on the tool calls of a paused run."""

import shlex
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

from ... import Agent, Result, Trace
from ..._kit import AgentSettings, decide_on_calls, resumed
from ..._support.text import clipped, printable
from ..._text.messages import task_text
from ...machine import Decided
from ..views.timeline import one_line, quoted, quoted_call

TOO_SHORT = "That is no choice, and too short for a reason."
_TURNS_SHOWN = 6
_QUESTION = "Type ok to run it, no, skip or quit, or your reason to refuse it"


def ids_of_first_pause(trace: Trace) -> list[str]:
    """Return the ids of the pending calls, if there can be no doubt that a decision means them.

    After an earlier pause, a command that is run twice would approve a call that nobody has seen.
    """
    ids = [call.id for call in trace.pending]
    if any(isinstance(step.event, Decided) for step in trace.steps):
        options = " ".join(f"--call {printable(call_id)}" for call_id in ids)
        raise click.UsageError(
            "This run has paused again since the last decision. See its new calls with "
            f"`reflectfsm trace show`, and name them: {options}."
        )
    return ids


def ask_about_calls(trace: Trace) -> dict[str, bool | str] | None:
    """Return the decision on each pending call, or `None` for a skip. Quitting raises `Abort`."""
    task = task_text(trace.spec.prompt[-_TURNS_SHOWN:])
    click.echo(f"Task\n{quoted(printable(clipped(task, 4000)))}")
    for result in (result for step in trace.standing for result in step.results):
        outcome = quoted(printable(clipped(result.text, 1000)))
        click.echo(f"Earlier call ({result.outcome})\n{quoted_call(result.call)}\n{outcome}")
    decisions: dict[str, bool | str] = {}
    for call in trace.pending:
        click.echo(f"Call {one_line(call.id)}\n{quoted_call(call)}")
        decision = _ask_about_call()
        if decision is None:
            return None
        decisions[call.id] = decision
    return decisions


def _ask_about_call() -> bool | str | None:
    while True:
        typed = str(click.prompt(_QUESTION, default="skip", show_default=False)).strip()
        match typed.lower():
            case "quit" | "q":
                raise click.Abort
            case "skip" | "s" | "":
                return None
            case "ok" | "o" | "yes" | "y":
                return True
            case "no" | "n":
                return False
            case "edit" | "e":
                click.echo("A call cannot be edited. Refuse it, and say what you want instead.")
            case _ if is_slip(typed):
                click.echo(TOO_SHORT)
            case _:
                return typed


def is_slip(typed: str) -> bool:
    """Return whether a text is too short to be a reason. Two Chinese characters can be one."""
    return len(typed) <= (2 if typed.isascii() else 1)


def unfinished_note(path: Path, trace: Trace) -> str | None:
    """Return how to continue a run that has to go on before it can be reviewed, if it is one."""
    decided = [step.event for step in trace.standing if isinstance(step.event, Decided)]
    has_no_answer = trace.was_cut_short and trace.outcome and trace.outcome.kept is None
    if trace.outcome and not (decided and has_no_answer):
        return None
    in_code = f"call agent.resume({str(path)!r}) with its context= and output_type=, if it has any"
    if not decided:
        return f"This run was interrupted, or is still running. To continue it, {in_code}."
    if isinstance(trace.steps[-1].event, Decided):
        state = "it has not been continued since"
    else:
        state = "it was interrupted after that, or is still running"
    note = f"This run's tool calls are already decided, and {state}. To continue it, {in_code}."
    if trace.spec.needs_context:
        return note
    call_id, decision = next(iter(decided[-1].decisions.items()))
    flag = "--accept" if decision is True else "--reject"
    command = shlex.join(["reflectfsm", "review", str(path), flag, "--call", call_id])
    return f"{note} Or run: {command} --agent MODULE:VARIABLE"


def decide(
    agent: Agent, path: Path, decisions: dict[str, bool | str], by: str
) -> Result[Any] | None:
    """Record the decisions. Continue the run and return its result, if this agent can do that."""
    settings = AgentSettings(agent)
    # A trace does not store the context, so only the user's own program can supply it.
    can_continue = settings.has_tools and not settings.takes_context
    spec = Trace.load(path).spec
    if spec.needs_context or (spec.output_schema and not settings.output_type):
        can_continue = False
    with redirect_stdout(sys.stderr):
        if can_continue:
            return resumed(agent, path, decisions, by, "--call")
        decide_on_calls(path, decisions, by, "--call")
    message = (
        "The decision is recorded, and this command ran no call. To continue the run, call "
        f"agent.resume({str(path)!r}) with its context= and output_type=, if it has any."
    )
    click.echo(printable(message), err=True)
    return None
