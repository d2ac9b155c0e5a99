"""The five states, the table of moves between them, why a run stops, and why every run does.

A trigger says what just happened. The first row for that trigger and state whose guard holds picks
the destination, and a row that leads to Done names the reason. `step.py` fires the triggers.

Every run ends because each step lowers `remaining(run)`, a pair of natural numbers compared in
order: the passes left, then the effects left in this pass. The second rises only when the first
falls, and once no passes are left the guards send every move to Done.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import TYPE_CHECKING, Literal, NamedTuple

from transitions import Machine

from .._strategies.removal import unsupported
from .._strategies.voting import is_agreed
from .values import is_spent

if TYPE_CHECKING:
    from .run import Run


class State(StrEnum):
    DRAFT = "Draft"
    EVALUATE = "Evaluate"
    IMPROVE = "Improve"
    PARSE_ERROR = "ParseError"
    DONE = "Done"


StopReason = Literal[
    "error", "reflection_off", "approved", "max_iterations", "parse_error", "budget",
    "no_passage", "unsupported", "tool_calls", "accepted", "rejected",
]  # fmt: skip


def failed(run: "Run") -> bool:
    return run.fault is not None


def reflection_off(run: "Run") -> bool:
    return not run.spec.reflect and bool(run.drafts)


def has_approval(run: "Run") -> bool:
    return any(draft.approved for draft in run.drafts) or is_agreed(run)


def approved(run: "Run") -> bool:
    """A draft is approved, and `min_iterations` is reached or out of reach."""
    if not has_approval(run):
        return False
    return run.judged >= run.spec.min_iterations or any(
        guard(run) for guard in (no_passes_left, budget_spent, no_passage, unsupported)
    )


def accepted(run: "Run") -> bool:
    return bool(run.spec.review and run.spec.review.accepts)


def rejected(run: "Run") -> bool:
    return bool(run.spec.review and not run.spec.review.accepts)


def no_passes_left(run: "Run") -> bool:
    return run.passes >= run.spec.max_iterations


def budget_spent(run: "Run") -> bool:
    return is_spent(run.spec.budget, run.tokens_charged, run.cost_charged)


def no_passage(run: "Run") -> bool:
    """A cautious run changes nothing but passages at fault, and no finding names one."""
    if not run.spec.is_cautious:
        return False
    judged = [draft for draft in run.drafts if draft.iteration and not draft.flaw]
    return bool(judged) and not any(finding.quote.strip() for finding in judged[-1].findings)


class Row(NamedTuple):
    source: State
    trigger: str
    guard: "Callable[[Run], bool] | None"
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
    Row(_IMPROVE,     "halted",     failed,         _DONE, "error"),
    Row(_IMPROVE,     "halted",     has_approval,   _DONE, "approved"),
    Row(_IMPROVE,     "halted",     None,           _DONE, "budget"),
)
# fmt: on


def remaining(run: "Run") -> tuple[int, int]:
    """The quantity that each step lowers: (passes left, effects left in this pass)."""
    spec = run.spec
    if run.state is State.DONE:
        return 0, 0
    effects = len(spec.fixes) + len(spec.checks) + 1  # the fixes, the checks, then the critic
    if spec.is_cautious and (run.writing or not run.drafts[-1].declined):
        effects *= 2  # and all of them again, for what is left of a draft
    if run.writing:  # before those, a request and its tools for each round, and a last request
        effects += 2 * (spec.max_tool_rounds - len(run.rounds)) + run.awaits_tools + 1
    else:
        effects -= run.drafts[-1].fixes_run + len(run.drafts[-1].checks)
    if spec.agreement:  # and each later draft may arrive early
        effects += spec.max_iterations + 1 - len(run.drafts) - len(run.early)
    return spec.max_iterations - run.passes, effects


_GUARDS = {row.guard for row in TABLE if row.guard}


def row_for(run: "Run", trigger: str) -> Row:
    """The row that `trigger` takes."""
    return _picked(run.state, trigger, frozenset([guard for guard in _GUARDS if guard(run)]))


@cache
def _picked(state: State, trigger: str, true_guards: frozenset[object]) -> Row:
    """The shared machine moves a throwaway cursor, never itself, so once for each case will do."""
    cursor = _Cursor(state, true_guards)
    _MACHINE.events[trigger].trigger(cursor, cursor)
    assert cursor.tried is not None
    return cursor.tried


@dataclass
class _Cursor:
    state: State
    true_guards: frozenset[object]
    tried: Row | None = None


def _holds(row: Row) -> Callable[[_Cursor], bool]:
    def holds(cursor: _Cursor) -> bool:
        cursor.tried = row
        return row.guard is None or row.guard in cursor.true_guards

    return holds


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
        {"trigger": row.trigger, "source": row.source, "dest": row.dest, "conditions": _holds(row)}
        for row in TABLE
    ],
)
