"""What a model must offer: `Model` for users, `Adapter` within the library."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator
from typing import Protocol

from .._core.values import Reply, Request

Pieces = Generator[str | Reply, None, None]
AsyncPieces = AsyncGenerator[str | Reply, None]


class Model(Protocol):
    """A model of your own. It makes one attempt; the library retries.

    It may also have a `name`, an `async def acomplete`, and `stream` or `astream`, which yield
    pieces of text and then the `Reply`. All take the arguments of `complete`.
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
    loaded = True
    takes_schema = True
    """Cleared once the provider has refused `response_format` and answered without it."""

    def load(self) -> None:
        """Do slow set-up, once, while `loaded` is false. `timeout` does not apply to it."""
        self.loaded = True

    @abstractmethod
    def send(self, request: Request, timeout: float, stream: bool) -> Pieces: ...

    @abstractmethod
    def asend(self, request: Request, timeout: float, stream: bool) -> AsyncPieces: ...

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"
