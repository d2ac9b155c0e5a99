"""The transitions between the five states, and why every run ends.

Theory of operation
===================

A *run* answers one prompt. The machine does no work itself. It returns an *effect*, such as "send
this request" or "run that check". A runner performs the effect, and passes the result back as an
*event*. `step.py` turns each event into the next effect, until the run is Done.

A run is always in one of five states:

    Draft       The model writes the first draft. It may call tools first.
    Evaluate    The draft goes through the fixes, then the checks, then a judge, such as a critic.
    Improve     The model writes another draft. It may call tools again.
    ParseError  The judge's reply was unreadable. The run moves on at once, and never waits here.
    Done        The run has ended, and `outcome.py` says what the caller gets.

The usual path is Draft -> Evaluate -> Improve -> Evaluate -> ... -> Done. One visit to Evaluate is
a *pass*. It ends with a judgement or with an unreadable reply, and both use up one of the
`max_iterations` passes.

Most events, such as a tool's result or one check of several, leave the run in its state. An event
that completes the work of a state fires a *trigger*:

    drafted     A draft is ready to be judged.
    sent_back   The run was given a draft together with a person's feedback on it.
    called      The model called tools that the caller has to run.
    paused      A tool call needs a person's approval, and nobody has decided yet.
    judged      A pass ended with a judgement.
    unreadable  A pass ended with a reply that could not be read.
    retry       Fired on entering ParseError.
    halted      An error, the deadline or the budget interrupted the work.

`TABLE` then picks the destination. Of the rows for the current state and that trigger, the first
whose *guard* is true wins. A row that leads to Done names the stop reason.

Tool calls are checked, judged, approved and run without leaving Draft or Improve, as
`call_checks.py` describes. A pause ends the run. `resume` sets that last step aside, as it does
after an error, and gives the person's decision in its place. So no row leads out of Done.

How a draft is requested, who judges it and which draft is the best are not decided here. The
machine asks the run's `Strategy`, which `strategy.py` describes.

Why every run ends
==================

`remaining` gives three natural numbers: the passes left, the effects left in this pass, and the
steps left in the current round of tool calls. Every step lowers the triple, compared in that order.

Within a round, each event uses up one step, since each call meets each of its judges at most once,
starts at most once and ends once. The third number rises only when a reply begins a round, which
lowers the second. Any other event within a pass also uses up one of a fixed number of effects,
since the rounds, the fixes and the checks are all limited. The second number rises only when a pass
ends, which lowers the first. The only ways from one pass to the next are the last rows for "judged"
and for "retry", and `no_passes_left` stands before each.

`reflectfsm.testing.verify` feeds the machine every kind of event in every state that a config can
reach, and checks at each step that this measure has fallen.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from transitions import Machine

from . import asking, call_checks
from .run import Run
from .spending import is_over_budget
from .states import EarlyStop, State, StopReason
from .strategy import Strategy

Guard = Callable[[Run, Strategy], bool]


def failed(run: Run, strategy: Strategy) -> bool:
    """A model or one of the user's functions has failed."""
    return run.fault is not None


def reflection_off(run: Run, strategy: Strategy) -> bool:
    """There is a draft, and the run is not to judge it."""
    return not run.spec.reflect and bool(run.drafts)


def has_approval(run: Run, strategy: Strategy) -> bool:
    """A draft is approved, even if `min_iterations` has not been reached."""
    return strategy.has_approval(run)


def approved(run: Run, strategy: Strategy) -> bool:
    """The run may stop as approved: it has an approval, and no further pass is owed or possible."""
    if not strategy.has_approval(run):
        return False
    return (
        run.judged >= run.spec.min_iterations
        or no_passes_left(run, strategy)
        or budget_spent(run, strategy)
        or strategy.stop_reason(run) is not None
    )


def no_passes_left(run: Run, strategy: Strategy) -> bool:
    """All of the `max_iterations` passes are used up."""
    return run.passes >= run.spec.max_iterations


def budget_spent(run: Run, strategy: Strategy) -> bool:
    """The run has spent its tokens or its money."""
    return is_over_budget(run)


def _strategy_stops(reason: EarlyStop) -> Guard:
    """Return a guard that is true when the strategy gives this reason to stop."""

    def guard(run: Run, strategy: Strategy) -> bool:
        return strategy.stop_reason(run) == reason

    guard.__name__ = reason
    return guard


accepted = _strategy_stops("accepted")  # by a person
rejected = _strategy_stops("rejected")  # by a person
no_passage = _strategy_stops("no_passage")  # no finding says which text to change
unsupported = _strategy_stops("unsupported")  # a claim can be neither repaired nor removed


class Row(NamedTuple):
    """One transition. A row without a guard is taken if no row above it was."""

    source: State
    trigger: str
    guard: Guard | None
    dest: State
    reason: StopReason | None = None
    """Why the run stops, if `dest` is Done."""


_DRAFT, _EVALUATE, _IMPROVE, _PARSE_ERROR, _DONE = State

# fmt: off
TABLE = (
    Row(_DRAFT,       "drafted",    reflection_off, _DONE, "reflection_off"),
    Row(_DRAFT,       "drafted",    None,           _EVALUATE),
    Row(_DRAFT,       "sent_back",  None,           _IMPROVE),
    Row(_DRAFT,       "called",     None,           _DONE, "tool_calls"),
    Row(_DRAFT,       "paused",     None,           _DONE, "awaiting_approval"),
    Row(_DRAFT,       "halted",     failed,         _DONE, "error"),
    Row(_DRAFT,       "halted",     reflection_off, _DONE, "reflection_off"),
    Row(_DRAFT,       "halted",     None,           _DONE, "budget"),
    Row(_EVALUATE,    "judged",     failed,         _DONE, "error"),
    Row(_EVALUATE,    "judged",     accepted,       _DONE, "accepted"),
    Row(_EVALUATE,    "judged",     rejected,       _DONE, "rejected"),
    Row(_EVALUATE,    "judged",     approved,       _DONE, "approved"),
    Row(_EVALUATE,    "judged",     no_passes_left, _DONE, "max_iterations"),
    Row(_EVALUATE,    "judged",     budget_spent,   _DONE, "budget"),
    Row(_EVALUATE,    "judged",     no_passage,     _DONE, "no_passage"),
    Row(_EVALUATE,    "judged",     unsupported,    _DONE, "unsupported"),
    Row(_EVALUATE,    "judged",     None,           _IMPROVE),
    Row(_EVALUATE,    "unreadable", None,           _PARSE_ERROR),
    Row(_EVALUATE,    "halted",     failed,         _DONE, "error"),
    Row(_EVALUATE,    "halted",     has_approval,   _DONE, "approved"),
    Row(_EVALUATE,    "halted",     None,           _DONE, "budget"),
    Row(_PARSE_ERROR, "retry",      failed,         _DONE, "error"),
    Row(_PARSE_ERROR, "retry",      approved,       _DONE, "approved"),
    Row(_PARSE_ERROR, "retry",      no_passes_left, _DONE, "parse_error"),
    Row(_PARSE_ERROR, "retry",      budget_spent,   _DONE, "budget"),
    Row(_PARSE_ERROR, "retry",      None,           _EVALUATE),
    Row(_IMPROVE,     "drafted",    None,           _EVALUATE),
    Row(_IMPROVE,     "paused",     None,           _DONE, "awaiting_approval"),
    Row(_IMPROVE,     "halted",     failed,         _DONE, "error"),
    Row(_IMPROVE,     "halted",     has_approval,   _DONE, "approved"),
    Row(_IMPROVE,     "halted",     None,           _DONE, "budget"),
)
"""Every allowed transition. For a state and a trigger, the first row whose guard holds wins."""
# fmt: on


def remaining(run: Run, strategy: Strategy) -> tuple[int, int, int]:
    """Return what each step lowers: the passes, this pass's effects and this round's steps left."""
    if run.state is State.DONE:
        return 0, 0, 0
    spec = run.spec
    effects = spec.effects_in_evaluate + strategy.extra_effects(run)
    if run.writing:
        # Each tool round takes a request. One more request gets the draft.
        effects += spec.max_tool_rounds - len(run.rounds) + 1
    else:
        draft = run.drafts[-1]
        effects -= draft.fixes_run + len(draft.checks) + asking.effects_used(run)
    steps = call_checks.steps_left(run) if run.awaits_tools else 0
    return spec.max_iterations - run.passes, effects, steps


def row_for(run: Run, strategy: Strategy, trigger: str) -> Row:
    """Return the row that this trigger takes from the run's state."""
    true_guards = [guard for guard in _guards_of(run.state, trigger) if guard(run, strategy)]
    return _fire(run.state, trigger, frozenset(true_guards))


# The rest of this file hands TABLE to the `transitions` package, which picks the row.


@cache
def _guards_of(state: State, trigger: str) -> list[Guard]:
    rows = [row for row in TABLE if (row.source, row.trigger) == (state, trigger)]
    return [row.guard for row in rows if row.guard]


@dataclass
class _Cursor:
    """The object that `transitions` moves, so that the shared machine itself never changes."""

    state: State
    true_guards: frozenset[Guard]
    last_tried: Row | None = None


@cache
def _fire(state: State, trigger: str, true_guards: frozenset[Guard]) -> Row:
    cursor = _Cursor(state, true_guards)
    # The cursor is both the model that moves and the argument of the conditions. They are tried in
    # order until one is true, so the last row tried is the one taken.
    _MACHINE.events[trigger].trigger(cursor, cursor)
    assert cursor.last_tried is not None
    return cursor.last_tried


def _condition_for(row: Row) -> Callable[[_Cursor], bool]:
    def condition(cursor: _Cursor) -> bool:
        cursor.last_tried = row
        return row.guard is None or row.guard in cursor.true_guards

    return condition


def _is_from_another_machine(record: logging.LogRecord) -> bool:
    """Drop the records in which `transitions` logs our moves. The runners log them instead."""
    return not (isinstance(record.args, tuple) and record.args[:1] == ("reflectfsm: ",))


logging.getLogger("transitions.core").addFilter(_is_from_another_machine)

_MACHINE = Machine(
    name="reflectfsm",
    model=None,
    states=State,
    initial=State.DRAFT,
    auto_transitions=False,
    transitions=[
        {
            "trigger": row.trigger,
            "source": row.source,
            "dest": row.dest,
            "conditions": _condition_for(row),
        }
        for row in TABLE
    ],
)
