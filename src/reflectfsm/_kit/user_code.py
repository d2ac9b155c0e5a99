"""Calling the user's fixes, checks, critic function and keys outside a run."""

from typing import Any, NamedTuple

from .._agent.agent import Agent, engine_of
from .._agent.replaying import perform_again
from .._machine.effects import Effect
from .._machine.events import Event
from .._runners.ops import Plan


class TimedEvent(NamedTuple):
    """The answer of one of the user's functions, and how many seconds it took."""

    event: Event
    seconds: float


class UserCode:
    """An agent's fixes, checks, critic function and keys, to be called again on stored steps.

    Args:
        agent: The agent. The fixes and checks of its output type are included.
        context: The value for the functions that take `context`.
    """

    def __init__(self, agent: Agent, context: Any = None) -> None:
        self._performer = engine_of(agent).performer(context, None)

    @property
    def fix_names(self) -> list[str]:
        """The names of the fixes. `RunFix.index` is a position in this list."""
        return [fix.name for fix in self._performer.fixes]

    @property
    def check_names(self) -> list[str]:
        """The names of the checks. `RunCheck.index` is a position in this list."""
        return [check.name for check in self._performer.checks]

    @property
    def has_critic_function(self) -> bool:
        """Whether the critic is a function."""
        return self._performer.judge is not None

    @property
    def has_key_function(self) -> bool:
        """Whether a way of the `Agreement` has a key function."""
        return any(self._performer.keys)

    def load(self) -> Plan[None]:
        """Load the models that the checks use, so that loading counts toward no deadline."""
        return self._performer.load()

    def perform(self, effect: Effect, seconds: float | None = None) -> Plan[TimedEvent]:
        """Call the function that answers the effect of one of a trace's `code_steps`.

        Args:
            effect: A `RunFix`, `RunCheck`, `AskCritic` or `RunKey`.
            seconds: The time limit, if there is one.
        """
        performed = yield from perform_again(self._performer, effect, seconds)
        return TimedEvent(performed.event, performed.seconds)
