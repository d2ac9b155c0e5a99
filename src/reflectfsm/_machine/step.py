"""`start` and `step`: hand an event to its handler, let the table pick the moves, and ask again.

A handler gives the run with the event taken in, and the trigger to fire, if any.
"""

from .._support.types import evolve
from . import drafting, judging, spending, tool_rounds
from .effects import AskCritic, CallModel, Effect, Remove, RunCheck, RunFix, RunKey, RunTools
from .events import (
    Checked,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Keyed,
    Replied,
    ToolsRan,
    as_taken,
)
from .run import Run, Spec, Transition, unbegun
from .table import State, row_for


def start(spec: Spec) -> tuple[Run, Effect | None]:
    """The run before anything has happened, and its first effect."""
    supplied = "sent_back" if spec.feedback else "drafted"
    return _settled(unbegun(spec), None if spec.draft is None else supplied)


def step(run: Run, event: Event) -> tuple[Run, Effect | None]:
    """The run after `event`, and the effect to perform next: `None` once it is Done."""
    if run.effect is None:
        raise ValueError(f"The run is Done and takes no more events, but got {event.type}.")
    event = as_taken(event)
    if isinstance(event, Replied) and event.early:
        return _settled(drafting.arrived_early(run, event), None)
    return _settled(*_handled(spending.charged(run, event), event))


def _handled(run: Run, event: Event) -> tuple[Run, str | None]:
    assert run.effect is not None
    match run.effect, event:
        case RunCheck(), Failed(fault) if run.spec.review:  # a broken check overrules nobody
            return judging.checked(run, Checked((fault.message,)))
        case _, Failed(fault):
            return evolve(run, fault=fault), "halted"
        case _, Expired():
            return run, "halted"
        case CallModel(role="drafter") as call, Replied(reply):
            return drafting.replied(run, call, reply)
        case Remove() as removal, Fixed():
            return drafting.removed(run, removal)
        case RunTools(calls), ToolsRan(results) if len(results) == len(calls):
            return tool_rounds.with_results(run, event), None
        case RunFix(), Fixed(text):
            return judging.fixed(run, text)
        case RunCheck(), Checked():
            return judging.checked(run, event)
        case CallModel(role="critic"), Replied(reply):
            return judging.critic_replied(run, reply)
        case RunKey(), Keyed(answer):
            return judging.keyed(run, answer)
        case AskCritic(), Judged(verdict):
            return judging.function_judged(run, verdict)
    raise ValueError(f"In {run.state}, {event.type} does not answer {run.effect.type}.")


def _settled(run: Run, trigger: str | None) -> tuple[Run, Effect | None]:
    """Move until the run has to wait, or is Done."""
    moves = []
    while trigger:
        row = row_for(run, trigger)
        about = run.passes, judging.note(run, trigger), row.reason, run.spec.run_id
        moves.append(Transition(run.state, row.dest, trigger, *about))
        run, trigger = evolve(run, state=row.dest), None
        if run.state is State.EVALUATE:
            run, trigger = judging.advanced(run)
        elif run.state is State.PARSE_ERROR:
            trigger = "retry"
    effect = awaited(run)
    return evolve(run, effect=effect, moves=tuple(moves)), effect


def awaited(run: Run) -> Effect | None:
    """The effect that a run waits for, given only where it stands."""
    if run.state is State.DONE:
        return None
    return drafting.awaited(run) if run.writing else judging.awaited(run)
