"""Defines what a model must offer: `Model` for users' own, and `Adapter` inside the library."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator, Mapping
from typing import Any, Protocol, Self

from .._machine.values import Reply, Request
from .._support.deadline import Deadline
from .._support.types import Json, evolve
from .adaptations import CUT, SCHEMA
from .endpoint import overlaid
from .preferences import preferences_in

Pieces = Generator[str | Reply, None, None]
AsyncPieces = AsyncGenerator[str | Reply, None]

_MAX_REMEMBERED_SCHEMAS = 100
_MAX_REMEMBERED_OPTIONS = 100


class Model(Protocol):
    """The protocol for a model of your own. Pass an instance as `Agent(llm=...)`.

    Each call makes one attempt, and the library does the retrying. Only `complete` is required. A
    model may also have these members:

    - `name`: The name that traces and errors show. By default, it is the name of the class.
    - `async def acomplete`: Async calls use it in place of `complete`, with the same arguments.
    - `stream` and `astream`: They take the same arguments, yield pieces of text, and finally yield
      the `Reply`.
    - `one_by_one`: If it is `True`, a run never makes two calls to the model at once.
    """

    def complete(self, request: Request, timeout: float) -> Reply:
        """Make one attempt to answer a request.

        Args:
            request: The messages, and any schema, tools and options that go with them.
            timeout: The seconds that this attempt may take.

        Returns:
            The model's reply.

        Raises:
            ModelError: If the attempt fails. Its `kind` decides whether it is retried.
        """


class Adapter(ABC):
    """The interface through which the runners call every kind of model."""

    name: str
    provider = "custom"
    secrets: tuple[str, ...] = ()
    calls_tools = True
    async_only = False
    one_by_one = False
    """Whether a run must avoid making two calls to it at once."""
    takes_options = True
    _options: Mapping[str, Any] = {}
    loaded = True
    route = "your own code"
    adaptations: frozenset[str] = frozenset()
    """The adaptations that this model is known to need, or, on a copy, that one call gets."""
    _refused_schemas: tuple[Json, ...] = ()
    _refused_options: tuple[tuple[str, object], ...] = ()

    @property
    def address(self) -> str | None:
        """Return the model's URL, if the user has set one."""
        return None

    def options_with(self, asked: Mapping[str, Any]) -> Json:
        """Return the model's options, overridden by those of one call."""
        return overlaid(self._options, asked)

    def needs(self, request: Request) -> frozenset[str]:
        """Return the names of the adaptations that this request is known to need."""
        preferences = preferences_in(request)
        needed = {name for name in preferences if preferences[name] in self._refused_options}
        if request.schema in self._refused_schemas:
            needed.add(SCHEMA)
        return self.adaptations | needed

    def learn(self, names: frozenset[str], request: Request) -> None:
        """Remember that these adaptations made a rejected request succeed."""
        preferences = preferences_in(request)
        self.adaptations |= names - {SCHEMA, CUT, *preferences}
        # The model may still accept other values of an option that it has refused.
        refused = [preferences[name] for name in preferences if name in names]
        self._refused_options = (*self._refused_options, *refused)[-_MAX_REMEMBERED_OPTIONS:]
        if SCHEMA in names and request.schema:  # The model may still accept other schemas.
            self._refused_schemas = (
                *self._refused_schemas[-_MAX_REMEMBERED_SCHEMAS:],
                request.schema,
            )

    def body(self, request: Request, stream: bool) -> Json:
        """Return at least the parts of the request's body that adaptations can change."""
        return {"messages": [], **({"response_format": request.schema} if request.schema else {})}

    def for_one_call(self, context: Any) -> Self:
        """Return a copy that can hold the context and the state of one call's attempts."""
        return evolve(self)

    def sibling(self, name: str) -> "Adapter | str":
        """Return the model `name`, with this endpoint and key if its provider is the same."""
        return name

    def load(self) -> None:
        """Do any slow setup. It is called while `loaded` is false, and has no timeout."""
        self.loaded = True

    @abstractmethod
    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces:
        """Make one attempt. Yield pieces of text if it streams, and finally the `Reply`."""

    @abstractmethod
    def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces:
        """Do the same as `send`, without blocking the event loop."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"
