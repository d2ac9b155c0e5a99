"""What a model must offer: `Model` for users, `Adapter` within the library."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator, Mapping
from typing import Any, Protocol, Self

from .._machine.values import Reply, Request
from .._support.deadline import Deadline
from .._support.types import Json, evolve
from .adaptations import CUT, SCHEMA
from .endpoint import overlaid

Pieces = Generator[str | Reply, None, None]
AsyncPieces = AsyncGenerator[str | Reply, None]

_MOST_REFUSALS = 100


class Model(Protocol):
    """A model of your own. It makes one attempt; the library retries.

    It may also have a `name`, an `async def acomplete`, and `stream` or `astream`, which yield
    pieces of text and then the `Reply`. All take the arguments of `complete`. With
    `one_by_one = True`, no run calls it twice at once.
    """

    def complete(self, request: Request, timeout: float) -> Reply:
        """Answer within `timeout` seconds, or raise `ModelError`."""


class Adapter(ABC):
    """One attempt at a request yields pieces of text, if it streams, and then the `Reply`."""

    name: str
    provider = "custom"
    secrets: tuple[str, ...] = ()
    calls_tools = True
    async_only = False
    one_by_one = False
    """A run must not make two calls to it at once."""
    takes_options = True
    _options: Mapping[str, Any] = {}
    loaded = True
    route = "your own code"
    adaptations: frozenset[str] = frozenset()
    """Those that this model is known to need. On the copy for one call: those that it gets."""
    _refused_schemas: tuple[Json, ...] = ()

    @property
    def address(self) -> str | None:
        """Its URL, if the user has set one."""
        return None

    def options_with(self, asked: Mapping[str, Any]) -> Json:
        """Its own options, under those of a call."""
        return overlaid(self._options, asked)

    def needs(self, request: Request) -> frozenset[str]:
        refused = request.schema in self._refused_schemas
        return self.adaptations | {SCHEMA} if refused else self.adaptations

    def learn(self, names: frozenset[str], request: Request) -> None:
        """With these, a request that was refused has been answered."""
        self.adaptations |= names - {SCHEMA, CUT}
        if SCHEMA in names and request.schema:  # one schema says nothing of another
            self._refused_schemas = (*self._refused_schemas[-_MOST_REFUSALS:], request.schema)

    def body(self, request: Request, stream: bool) -> Json:
        """As much of the request as adaptations can change."""
        return {"messages": [], **({"response_format": request.schema} if request.schema else {})}

    def for_one_call(self, context: Any) -> Self:
        """What makes the attempts of one call, which may have to know of it or of each other."""
        return evolve(self)

    def sibling(self, name: str) -> "Adapter | str":
        """Another model, with this one's endpoint and key if it is of the same provider."""
        return name

    def load(self) -> None:
        """Do slow set-up, once, while `loaded` is false. `timeout` does not apply to it."""
        self.loaded = True

    @abstractmethod
    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces: ...

    @abstractmethod
    def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces: ...

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"
