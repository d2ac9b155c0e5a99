"""Calling the user's fixes, checks, critic function and keys outside a run."""

import inspect
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._agent.agent import Agent, engine_of
from .._agent.replaying import perform_again
from .._machine.effects import Effect, RunCheck, RunFix
from .._machine.events import Checked, Event, Failed, Fixed
from .._machine.evidence import only
from .._models.resolve import Models
from .._runners import aio
from .._runners.ops import Plan
from .._runners.pacing.retries import Retries
from .._runners.perform import Performer
from .._support.errors import ReflectionError
from .._user.check import Check
from .._user.fix import Fix
from .._user.output_type import OutputType

_SCHEMA_KEYWORDS = (
    "type",
    "properties",
    "items",
    "enum",
    "const",
    "$ref",
    "anyOf",
    "oneOf",
    "allOf",
)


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
    def names_of_asking_checks(self) -> set[str]:
        """The names of the checks that ask a model."""
        return {check.name for check in self._performer.checks if check.llm is not None}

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


def require_output_type(kind: Any) -> None:
    """Raise `TypeError` or `ValueError` unless a value is a type or a JSON Schema."""
    is_schema = isinstance(kind, dict) and not kind.keys().isdisjoint(_SCHEMA_KEYWORDS)
    # pydantic would also take `None` or a function, and any dict is a schema that allows anything.
    if kind is None or inspect.isroutine(kind) or (isinstance(kind, dict) and not is_schema):
        raise TypeError(
            f"This {type(kind).__name__} is not a type. Name a class, such as a BaseModel, or a "
            "JSON Schema."
        )
    OutputType(kind)


async def apply_fixes(fixes: Sequence[Fix], text: str) -> str:
    """Return the text after each of the fixes, called as a run calls them.

    Raises:
        ReflectionError: A fix failed.
    """
    performer = _performer_for(fixes=tuple(fixes))
    for index in range(len(fixes)):
        event = (await aio.finish(performer.perform(RunFix(index, text), math.inf))).event
        if isinstance(event, Failed):
            raise ReflectionError(event.fault.message)
        assert isinstance(event, Fixed)
        text = event.text
    return text


async def run_check(check: Check, text: str, *, prompt: str, original: str) -> Checked:
    """Return what a check finds in a text, called as a run calls it. Its exception is passed on.

    Args:
        check: The check.
        text: The text to check.
        prompt: The task that the text is to fulfil.
        original: The text that it was made from, which is also its only source.
    """
    sources = {"original": original}
    given = {
        "prompt": prompt,
        "original": original,
        "sources": sources,
        "evidence": only(sources),
    }
    performer = _performer_for(checks=(check,))
    event = (await aio.finish(performer.perform(RunCheck(0, text, given=given), math.inf))).event
    if isinstance(event, Failed):
        raise performer.cause or ReflectionError(event.fault.message)
    assert isinstance(event, Checked)
    return event


def _performer_for(fixes: tuple[Fix, ...] = (), checks: tuple[Check, ...] = ()) -> Performer:
    """Return a performer that has these functions and no model."""
    return Performer(
        models=Models((), (), ()),
        judge=None,
        otherwise=None,
        fixes=fixes,
        checks=checks,
        tools={},
        output_type=None,
        context=None,
        timeout=math.inf,
        retries=Retries(0),
    )
