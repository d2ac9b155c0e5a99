"""The user's own `Model`, or a function of the messages."""

from collections.abc import Callable
from contextlib import aclosing
from copy import deepcopy
from functools import partial
from typing import Any

from .._core.values import Reply, Request
from .._support.errors import ModelError
from .._support.text import clipped
from .._support.threads import acall, call, in_thread, is_async
from .base import Adapter, AsyncPieces, Pieces


class Custom(Adapter):
    def __init__(self, model: Any) -> None:
        self._model = model
        self._is_function = not (hasattr(model, "complete") or hasattr(model, "acomplete"))
        self.name = str(
            getattr(model, "name", None) or getattr(model, "__name__", type(model).__name__)
        )
        self.calls_tools = not self._is_function
        self.async_only = is_async(model) if self._is_function else not hasattr(model, "complete")

    def send(self, request: Request, timeout: float, stream: bool) -> Pieces:
        if stream and (pieces := self._bound(request, timeout, "stream")):
            yield from pieces()
        else:
            yield _as_reply(call(self._whole(request, timeout, "complete")))

    async def asend(self, request: Request, timeout: float, stream: bool) -> AsyncPieces:
        if stream and (pieces := self._bound(request, timeout, "astream")):
            async with aclosing(pieces()) as source:
                async for piece in source:
                    yield piece
        elif stream and self._bound(request, timeout, "stream"):
            blocking = self.send(request, timeout, stream)
            while (piece := await in_thread(partial(next, blocking, None))) is not None:
                yield piece
        else:
            yield _as_reply(await acall(self._whole(request, timeout, "acomplete", "complete")))

    def _whole(self, request: Request, timeout: float, *methods: str) -> Callable[[], Any]:
        bound = self._bound(request, timeout, *methods)
        return bound or partial(self._model, deepcopy(list(request.messages)))

    def _bound(self, request: Request, timeout: float, *methods: str) -> Callable[[], Any] | None:
        for method in () if self._is_function else methods:
            if hasattr(self._model, method):
                return partial(getattr(self._model, method), deepcopy(request), timeout)
        return None


def _as_reply(value: object) -> Reply:
    if isinstance(value, str):
        return Reply(value)
    if isinstance(value, Reply):
        return value
    raise ModelError(f"it returned {clipped(repr(value), 80)}", kind="bad_return")
