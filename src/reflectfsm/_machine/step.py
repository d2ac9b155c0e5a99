"""`start` and `step`: apply an event, follow the table, and return the next effect.

Each event goes to a handler in `drafting.py`, `call_checks.py`, `tool_rounds.py` or `judging.py`.
That gives the updated run, and the trigger to fire if the work of the current state is complete.
"""

from .._support.types import evolve
from . import asking, call_checks, drafting, judging, spending, tool_rounds
from .effects import (
    AskCritic,
    AskPerson,
    CallModel,
    CheckCall,
    Effect,
    Remove,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
)
from .events import (
    Asked,
    CallEnded,
    CallStarted,
    Checked,
    Decided,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Keyed,
    NotUnderstood,
    Paused,
    Replied,
    ToolsRan,
    as_taken,
)
from .run import Handled, Run, Transition, unbegun
from .spec import Spec
from .states import State
from .strategy import Strategy
from .table import row_for
from .values import Reply


def start(spec: Spec, strategy: Strategy) -> tuple[Run, Effect | None]:
    """Return a new run and its first effect. A run that is given a draft leaves Draft at once."""
    trigger = None
    if spec.draft is not None:
        trigger = "sent_back" if spec.feedback else "drafted"
    return _follow_table(unbegun(spec), strategy, trigger)


def step(run: Run, strategy: Strategy, event: Event) -> tuple[Run, Effect | None]:
    """Return the run after this event, and the next effect, which is `None` once it is Done."""
    if run.effect is None:
        raise ValueError(f"The run is Done and takes no more events, but got {event.type}.")
    event = as_taken(event)
    if isinstance(event, Replied) and event.early:
        return _follow_table(drafting.hold_early_reply(run, strategy, event), strategy, None)
    effect = run.effect
    run, trigger = _handle(spending.charge(run, event), strategy, event)
    is_mid_round = run.awaits_tools
    if is_mid_round and isinstance(effect, RunTools) and isinstance(event, CallStarted | CallEnded):
        rest = tool_rounds.rest_of(effect, event)
        return evolve(run, effect=rest, moves=()), rest
    return _follow_table(run, strategy, trigger)


def _handle(run: Run, strategy: Strategy, event: Event) -> Handled:
    """Pass the event to its handler. It must answer the effect that the run is waiting for."""
    assert run.effect is not None
    match run.effect, event:
        case RunCheck(), Failed(fault) if strategy.person_decides:
            return judging.on_checked(run, strategy, Checked((fault.message,)))
        case _, Failed(fault):
            return evolve(run, fault=fault), "halted"
        case _, Expired():
            return run, "halted"
        case CallModel(role="drafter") as call, Replied():
            return drafting.on_reply(run, strategy, call, event)
        case Remove() as removal, Fixed():
            return drafting.on_removal(run, removal)
        case CheckCall() as check, Checked():
            return drafting.advance_round(call_checks.with_check(run, check, event))
        case CallModel() as call, Replied(reply) if call.about_calls:
            return drafting.advance_round(call_checks.with_verdict(run, strategy, reply))
        case AskPerson(), Paused():
            return run, "paused"
        case AskPerson() as question, Decided():
            return call_checks.with_decisions(run, question, event), None
        case RunTools(), CallStarted() | CallEnded() | ToolsRan():
            return tool_rounds.with_progress(run, event), None
        case RunFix(), Fixed(text):
            return judging.on_fixed(run, strategy, text)
        case RunCheck(), Checked():
            return judging.on_checked(run, strategy, event)
        case RunCheck(), Asked(request):
            return judging.on_asked(run, strategy, request)
        case CallModel(role="check"), Replied(reply):
            return asking.on_reply(run, reply)
        case RunCheck(reply=Reply()), NotUnderstood(problem):
            return judging.on_unreadable(asking.without_reply(run), problem)
        case (CallModel(), Replied() as answer) | (AskCritic(), Judged() as answer):
            return judging.on_judged(run, strategy, answer)
        case RunKey(), Keyed():
            return judging.on_judged(run, strategy, event)
    raise ValueError(f"In {run.state}, {event.type} does not answer {run.effect.type}.")


def _follow_table(run: Run, strategy: Strategy, trigger: str | None) -> tuple[Run, Effect | None]:
    """Fire triggers until the run has to wait for an effect, or is Done."""
    moves = []
    while trigger:
        row = row_for(run, strategy, trigger)
        note = _note_on(run, trigger)
        moves.append(
            Transition(run.state, row.dest, trigger, run.passes, note, row.reason, run.spec.run_id)
        )
        run = evolve(run, state=row.dest)
        if run.state is State.EVALUATE:  # a pass may need no effect, as for a repeated draft
            run, trigger = judging.advance(run, strategy)
        elif run.state is State.PARSE_ERROR:
            trigger = "retry"
        else:
            trigger = None
    effect = next_effect(run, strategy)
    return evolve(run, effect=effect, moves=tuple(moves)), effect


def _note_on(run: Run, trigger: str) -> str:
    if trigger in ("judged", "sent_back"):
        return run.drafts[-1].feedback
    return run.unreadable if trigger == "unreadable" else ""


def next_effect(run: Run, strategy: Strategy) -> Effect | None:
    """Return the effect that a run waits for. It depends on the run alone, so a run can resume."""
    if run.state is State.DONE:
        return None
    if run.writing:
        return drafting.next_effect(run, strategy)
    return judging.next_effect(run, strategy)
