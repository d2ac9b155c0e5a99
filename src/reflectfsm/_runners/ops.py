"""The things that a runner can do. `until` is a time on the monotonic clock."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from .._machine.run import Transition
from .._machine.values import Request
from .._models.base import Adapter
from .._support.deadline import Deadline

T = TypeVar("T")


@dataclass(frozen=True)
class Delta:
    """A piece of draft number `draft`, counted from 1.

    With `restart`, drop this draft's earlier pieces: they turned out to be no part of it.
    """

    text: str
    draft: int
    restart: bool = False


class Attempt(NamedTuple):
    """What a function returned, or else raised."""

    value: Any = None
    error: Exception | None = None


class Send(NamedTuple):
    """Make one attempt at a request, and pass on what `deltas` makes of its text."""

    adapter: Adapter
    request: Request
    deadline: Deadline
    deltas: Callable[[str], list[Delta]] | None


class Apply(NamedTuple):
    """Call the user's functions."""

    functions: Sequence[Callable[[], Any]]
    until: float


class Load(NamedTuple):
    """Do slow, blocking set-up."""

    function: Callable[[], None]
    until: float


class Sleep(NamedTuple):
    seconds: float


class Begin(NamedTuple):
    """Carry out another plan meanwhile. It is stopped when this one ends."""

    plan: "Plan[None]"


class Await(NamedTuple):
    """Wait until one of the plans that were begun, and not yet awaited, has ended."""


Op = Send | Apply | Load | Sleep | Begin | Await
Attempts = list[Attempt] | None
"""What an op gives: one for each thing that it tried, or `None` if the time ran out."""
Notice = Delta | Transition
"""What a plan tells its caller. A runner passes it on."""
Plan = Generator[Op | Notice, Attempts, T]


def call(function: Callable[[], Any]) -> Plan[Attempt]:
    """One function, with no deadline."""
    attempts = yield Apply([function], math.inf)
    assert attempts is not None
    return attempts[0]


def attempt(function: Callable[[], Any]) -> Attempt:
    try:
        return Attempt(function())
    except Exception as error:
        return Attempt(error=error)
