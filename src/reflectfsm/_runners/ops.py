"""The four things that a runner can do. `until` is a time on the monotonic clock."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from .._core.values import Request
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
    """Make one attempt at a request. Gives an `Attempt`; yields what `deltas` makes of its text."""

    adapter: Adapter
    request: Request
    deadline: Deadline
    deltas: Callable[[str], list[Delta]] | None


class Apply(NamedTuple):
    """Call the user's functions. Gives an `Attempt` for each, or `None` if time ran out."""

    functions: Sequence[Callable[[], Any]]
    until: float


class Load(NamedTuple):
    """Do slow, blocking set-up. Gives an `Attempt`, or `None` if time ran out."""

    function: Callable[[], None]
    until: float


class Sleep(NamedTuple):
    seconds: float


Plan = Generator[Any, Any, T]
"""Yields ops, and is sent what they give. Whatever else it yields goes on to the caller."""


def attempt(function: Callable[[], Any]) -> Attempt:
    try:
        return Attempt(function())
    except Exception as error:
        return Attempt(error=error)
