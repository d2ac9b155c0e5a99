"""The five states, the table of moves between them, and why every run ends.

A trigger says what just happened. The first row for that trigger and state whose guard holds
picks the destination. `step.py` turns events into triggers and asks for the next effect.

Every run ends because each step lowers `remaining(run)`, a pair of natural numbers compared in
order: the passes left, then the effects left in this pass. The second rises only when the first
falls, and once no passes are left the guards send every move to Done.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from transitions import Machine

from .run import Run, State
from .signals import RunTools
from .values import is_spent


def reflection_off(run: Run) -> bool:
    return not run.spec.reflect


def failed(run: Run) -> bool:
    return run.fault is not None


def approved(run: Run) -> bool:
    return run.any_approved and run.judged >= run.spec.min_iterations


def no_passes_left(run: Run) -> bool:
    return run.passes >= run.spec.max_iterations


def budget_spent(run: Run) -> bool:
    return is_spent(run.spec.budget, run.tokens_charged, run.usage.cost)


class Row(NamedTuple):
    source: State
    trigger: str
    guard: Callable[[Run], bool] | None
    dest: State


# fmt: off
TABLE = (
    Row(State.DRAFT,       "drafted",    reflection_off, State.DONE),
    Row(State.DRAFT,       "drafted",    None,           State.EVALUATE),
    Row(State.DRAFT,       "halted",     None,           State.DONE),
    Row(State.EVALUATE,    "judged",     failed,         State.DONE),
    Row(State.EVALUATE,    "judged",     approved,       State.DONE),
    Row(State.EVALUATE,    "judged",     no_passes_left, State.DONE),
    Row(State.EVALUATE,    "judged",     budget_spent,   State.DONE),
    Row(State.EVALUATE,    "judged",     None,           State.IMPROVE),
    Row(State.EVALUATE,    "unreadable", None,           State.PARSE_ERROR),
    Row(State.EVALUATE,    "halted",     None,           State.DONE),
    Row(State.PARSE_ERROR, "retry",      failed,         State.DONE),
    Row(State.PARSE_ERROR, "retry",      no_passes_left, State.DONE),
    Row(State.PARSE_ERROR, "retry",      budget_spent,   State.DONE),
    Row(State.PARSE_ERROR, "retry",      None,           State.EVALUATE),
    Row(State.IMPROVE,     "drafted",    None,           State.EVALUATE),
    Row(State.IMPROVE,     "halted",     None,           State.DONE),
)
# fmt: on


def remaining(run: Run) -> tuple[int, int]:
    """The quantity that each step lowers: (passes left, effects left in this pass)."""
    spec = run.spec
    if run.state is State.DONE:
        return 0, 0
    effects = len(spec.checks) + 1  # the checks, then the critic
    if run.writing:  # before those, a request and its tools for each round, and a last request
        rounds = spec.max_tool_rounds - len(run.rounds)
        effects += 2 * rounds + isinstance(run.effect, RunTools) + 1
    else:
        effects -= len(run.drafts[-1].checks)
    return spec.max_iterations - run.passes, effects


def destination(run: Run, trigger: str) -> State:
    """Where `trigger` takes this run. The shared machine moves a throwaway cursor, never itself."""
    cursor = _Cursor(run.state)
    _MACHINE.events[trigger].trigger(cursor, run)
    return cursor.state


@dataclass
class _Cursor:
    state: State


def _is_not_ours(record: logging.LogRecord) -> bool:
    """transitions logs each move itself, under the machine's name. Other machines still may."""
    return not (isinstance(record.args, tuple) and record.args[:1] == ("reflectfsm: ",))


logging.getLogger("transitions.core").addFilter(_is_not_ours)

_MACHINE = Machine(
    name="reflectfsm",
    model=None,
    states=State,
    initial=State.DRAFT,
    auto_transitions=False,
    transitions=[
        {"trigger": row.trigger, "source": row.source, "dest": row.dest, "conditions": row.guard}
        for row in TABLE
    ],
)
