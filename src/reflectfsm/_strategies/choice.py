"""Picks the strategy for a run, and binds the machine's functions to it."""

from .._machine import outcome as outcomes
from .._machine import step as steps
from .._machine import table
from .._machine.effects import CallModel, Effect
from .._machine.events import Event
from .._machine.outcome import Outcome, Shown
from .._machine.run import Run
from .._machine.spec import Spec
from .._machine.states import StopReason
from .._machine.strategy import Strategy
from .cautious import Cautious
from .reviewing import Reviewing
from .rewriting import Rewriting
from .streaming import Streaming
from .voting import Voting

_REWRITING = Rewriting()
_VOTING = Voting()
_CAUTIOUS = Cautious()
_STREAMING = Streaming()
_REVIEWING = Reviewing()


def strategy_for(spec: Spec) -> Strategy:
    """Return the strategy that these settings ask for. A `Spec` refuses to ask for two."""
    if spec.review:
        return _REVIEWING
    if spec.by_sentence:
        return _STREAMING
    if spec.agreement:
        return _VOTING
    # Typed output is repaired field by field, which is cautious in itself.
    if spec.rewrite == "cautious" and spec.reflect and spec.output_schema is None:
        return _CAUTIOUS
    return _REWRITING


def start(spec: Spec) -> tuple[Run, Effect | None]:
    """Begin a run.

    Args:
        spec: The run's settings.

    Returns:
        The new run, and the first effect to perform.
    """
    return steps.start(spec, strategy_for(spec))


def step(run: Run, event: Event) -> tuple[Run, Effect | None]:
    """Apply one event to a run. The run that is passed in does not change.

    Args:
        run: A run that is not Done.
        event: The result of performing `run.effect`.

    Returns:
        The run after the event, and the next effect, which is `None` once the run is Done.

    Raises:
        ValueError: The run is Done, or the event does not answer its effect.
    """
    return steps.step(run, strategy_for(run.spec), event)


def outcome(run: Run) -> Outcome:
    """Return what the caller gets from a run.

    Args:
        run: A run that is Done. For any other, the result is what it would give if it stopped now.
    """
    return outcomes.outcome(run, strategy_for(run.spec))


def remaining(run: Run) -> tuple[int, int, int]:
    """Return what each step lowers: the passes, this pass's effects and this round's steps left.

    Args:
        run: Any run.
    """
    return table.remaining(run, strategy_for(run.spec))


def at_once(run: Run) -> list[CallModel]:
    """Return the calls that may be in flight together, because the run is sure to need each.

    Args:
        run: Any run. The list is empty unless it is waiting for independent drafts.
    """
    return strategy_for(run.spec).calls_at_once(run)


def next_effect(run: Run) -> Effect | None:
    """Return the effect that a run waits for, as when it has been restored from a trace."""
    return steps.next_effect(run, strategy_for(run.spec))


def stop_reason_after(run: Run, event: Event) -> StopReason | None:
    """Return the reason for which this event would end the run, or `None` if it would go on."""
    after, effect = step(run, event)
    return None if effect else after.moves[-1].stop_reason


def kept(run: Run) -> int:
    """Return the index of the best draft so far."""
    return strategy_for(run.spec).kept(run)


def may_show(run: Run, ended: Outcome) -> Shown:
    """Return what a user may be shown of a run, as for an old trace that does not record it."""
    return outcomes.may_show(run, strategy_for(run.spec), ended)
