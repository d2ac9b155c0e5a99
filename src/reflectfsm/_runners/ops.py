"""The operations that a plan can ask a runner to carry out.

Every `until` is a deadline on the monotonic clock.
"""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from .._machine.run import Transition
from .._machine.values import Reply, Request
from .._models.base import Adapter
from .._support.deadline import Deadline

T = TypeVar("T")


@dataclass(frozen=True)
class Delta:
    """A piece of a draft's text, as a stream yields it.

    Attributes:
        text: The new text. Append it to the earlier pieces of the same draft.
        draft: The number of the draft that the text belongs to, counted from 1.
        restart: Whether to discard this draft's earlier pieces first. This happens when they turn
            out not to be part of the draft, for example after a retry or a fix.
    """

    text: str
    draft: int
    restart: bool = False


ToDeltas = Callable[[str], "list[Delta] | Plan[Reply | None]"]
"""Turns a piece of a reply into deltas, or into a plan that yields them.

If that plan returns a `Reply`, the request is cancelled, and that reply is its result.
"""


class Attempt(NamedTuple):
    """The value that a function returned, or the exception that it raised."""

    value: Any = None
    error: Exception | None = None


class Send(NamedTuple):
    """Send a request once. If `deltas` is given, stream the reply through it."""

    adapter: Adapter
    request: Request
    deadline: Deadline
    deltas: ToDeltas | None


class Apply(NamedTuple):
    """Call the user's functions."""

    functions: Sequence[Callable[[], Any]]
    until: float


class Load(NamedTuple):
    """Do slow, blocking setup, such as importing a library or loading a local model."""

    function: Callable[[], None]
    until: float


class Sleep(NamedTuple):
    """Wait for some time."""

    seconds: float


class Begin(NamedTuple):
    """Start another plan in the background. It is stopped when the plan that started it ends."""

    plan: "Plan[None]"


class Launch(NamedTuple):
    """Start a plan that calls the user's functions, where the runner calls such functions.

    On asyncio, that is in the background, as with `Begin`. The sync runner finishes it at once, in
    the caller's thread.
    """

    plan: "Plan[None]"


class Await(NamedTuple):
    """Wait until one more background plan has ended."""


Op = Send | Apply | Load | Sleep | Begin | Launch | Await

Attempts = list[Attempt] | None
"""An operation's result: one attempt for each function or request, or `None` if time ran out."""

Notice = Delta | Transition
"""A progress report from a plan. A runner passes it on to its caller."""

Plan = Generator[Op | Notice, Attempts, T]
"""A generator that yields operations and notices, and finally returns a `T`."""


def call(function: Callable[[], Any]) -> Plan[Attempt]:
    """Have the runner call one function, with no deadline."""
    attempts = yield Apply([function], math.inf)
    assert attempts is not None
    return attempts[0]


def attempt(function: Callable[[], Any]) -> Attempt:
    """Call a function now, and capture its value or its exception."""
    try:
        return Attempt(function())
    except Exception as error:
        return Attempt(error=error)
