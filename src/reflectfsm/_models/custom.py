"""The user's own `Model`, or a function of the messages."""

import asyncio
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import aclosing, suppress
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self

from .._machine.values import Reply, Request
from .._support.deadline import Deadline
from .._support.errors import ModelError
from .._support.text import clipped
from .._support.threads import awaited, call, exits_as_errors, is_async, spawn, wrap_for_thread
from . import wire
from .base import Adapter, AsyncPieces, Pieces

_SDKS = {
    *("anthropic", "cohere", "crewai", "google", "groq", "langchain_core", "litellm"),
    *("llama_index", "mistralai", "ollama", "openai", "together"),
}
_HOLD_AN_ANSWER = {"candidates", "choices", "content", "message", "output"}


class Custom(Adapter):
    def __init__(self, model: Any) -> None:
        self._model = model
        self._is_function = not (hasattr(model, "complete") or hasattr(model, "acomplete"))
        self.name = str(
            getattr(model, "name", None) or getattr(model, "__name__", type(model).__name__)
        )
        self.one_by_one = getattr(model, "one_by_one", None) is True
        self.calls_tools = self.takes_options = not self._is_function
        self.async_only = is_async(model) if self._is_function else not hasattr(model, "complete")
        self._takes_context = self._is_function and "context" in _parameters(model)[1:]
        self._running: Future[Any] | None = None

    def for_one_call(self, context: Any) -> Self:
        own = copy(self)
        own._model = partial(self._model, context=context) if self._takes_context else self._model
        return own

    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces:
        if stream and (pieces := self._bound(request, timeout, "stream")):
            with exits_as_errors():
                yield from pieces()
        else:
            yield _as_reply(call(self._whole(request, timeout, "complete")), request)

    async def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces:
        if stream and (pieces := self._bound(request, timeout, "astream")):
            with exits_as_errors():
                async with aclosing(pieces()) as source:
                    async for piece in source:
                        yield piece
        elif stream and self._bound(request, timeout, "stream"):
            if self._running:  # of the attempt before, whose stream cannot be taken up again
                with suppress(Exception):
                    await self._on_thread(str)
            following = partial(next, self.send(request, timeout, stream), None)
            while (piece := await self._on_thread(following)) is not None:
                yield piece
        else:
            whole = self._whole(request, timeout, "acomplete", "complete")
            value = whole() if is_async(whole) else await self._on_thread(whole)
            yield _as_reply(await awaited(value), request)

    async def _on_thread(self, work: Callable[[], Any]) -> Any:
        """A thread cannot be stopped. So after a timeout, a retry waits on for the work that is
        running and starts no twin of it, which would refund the order a second time."""
        running = self._running = self._running or spawn(wrap_for_thread(work))
        with suppress(Exception):  # a cancellation passes, and leaves it for the next attempt
            await asyncio.wrap_future(running)
        self._running = None
        return running.result()

    def _whole(self, request: Request, timeout: Deadline, *methods: str) -> Callable[[], Any]:
        bound = self._bound(request, timeout, *methods)
        return bound or partial(self._model, deepcopy(list(request.messages)))

    def _bound(
        self, request: Request, timeout: Deadline, *methods: str
    ) -> Callable[[], Any] | None:
        for method in () if self._is_function else methods:
            if hasattr(self._model, method):
                return partial(getattr(self._model, method), deepcopy(request), timeout.seconds)
        return None


def _parameters(function: Callable[..., Any]) -> list[str]:
    with suppress(ValueError):  # some builtins have no signature
        return list(inspect.signature(function).parameters)
    return []


def _as_reply(value: Any, request: Request) -> Reply:
    if isinstance(value, Reply):
        return value
    if hasattr(value, "usage_metadata") and hasattr(value, "content"):  # LangChain's message
        ended = getattr(value, "response_metadata", {})
        reason = ended.get("finish_reason") or ended.get("stop_reason") or ended.get("done_reason")
        return replace(_as_reply(value.content, request), finish=wire.finish(reason))
    if getattr(value, "object", None) == "chat.completion" and hasattr(value, "model_dump"):
        return wire.reply(value.model_dump(), request)
    if hasattr(value, "model_dump_json"):
        if _is_envelope(value):
            said = f"it returned a whole {type(value).__name__}, and not the answer that is in it"
            raise ModelError(said, kind="bad_return")
        return Reply(value.model_dump_json(by_alias=True))
    parts = [value] if isinstance(value, str) else value
    if isinstance(parts, list) and None not in (texts := [_text_in(part) for part in parts]):
        return Reply("".join(filter(None, texts)))
    raise ModelError(f"it returned {clipped(repr(value), 80)}", kind="bad_return")


def _is_envelope(value: Any) -> bool:
    """An SDK's response or message, as against an object of the user's own type."""
    package = type(value).__module__.partition(".")[0]
    names = set(getattr(type(value), "model_fields", ()))
    is_turn = getattr(value, "role", None) in ("assistant", "model") and names & {
        "content",
        "parts",
    }
    is_billed = names & {"usage", "usage_metadata"} and names & _HOLD_AN_ANSWER
    return bool(package in _SDKS or is_turn or is_billed)


def _text_in(part: object) -> str | None:
    """Reasoning and images hold none. `None` is for what is no content part."""
    match part:
        case str(text) | {"type": "text" | "output_text", "text": str(text)}:
            return text
        case {"type": str(kind)} if kind != "text":
            return ""
    return None
