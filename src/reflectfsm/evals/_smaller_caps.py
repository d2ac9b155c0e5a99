"""Works out what a run would have answered, and spent, with a smaller `max_iterations`."""

from collections.abc import Iterator
from typing import NamedTuple

from .. import Trace, Usage
from .._kit import Step, final_drafts, recall
from .._support.types import evolve
from ..machine import CallModel, Draft, State, outcome
from ._withheld import is_withheld


class EarlierStop(NamedTuple):
    """How a run would have ended with `max_iterations` as its cap."""

    max_iterations: int
    kept: Draft
    is_withheld: bool
    spent: Usage


def earlier_stops(trace: Trace) -> Iterator[EarlierStop]:
    """Yield a stop for each pass after which the run went on, and that a cap could have been.

    The machine's own rule chooses the best draft, from the run as it stood after that pass.
    """
    agreement = trace.spec.agreement
    smallest_cap = agreement.lead if agreement else 1
    passes = 0
    spent = Usage()
    for number, step in enumerate(trace.steps, 1):
        spent += _usage_in_turn(step)
        if not _ends_pass_and_goes_on(step):
            continue
        passes += 1
        if passes >= smallest_cap:
            run = recall(evolve(trace, steps=trace.steps[:number]))
            ended = outcome(run)
            kept = Draft("") if ended.kept is None else final_drafts(run, ended)[ended.kept]
            yield EarlierStop(passes, kept, is_withheld(run, ended), spent)


def _usage_in_turn(step: Step) -> Usage:
    """Return what a step spent. A reply that arrived early counts when its draft is made."""
    if isinstance(step.effect, CallModel) and step.effect.known:
        return Usage.of(step.effect.known.reply)
    return Usage() if step.is_early else step.usage


def _ends_pass_and_goes_on(step: Step) -> bool:
    if step.set_aside:
        return False
    ends_pass = any(move.trigger in ("judged", "unreadable") for move in step.transitions)
    return ends_pass and step.transitions[-1].dest in (State.IMPROVE, State.EVALUATE)
