"""Adapts the user's own `Model`, or a plain function that takes the messages."""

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

# An object from one of these packages is a response, and never the user's own output type.
_SDKS = {
    *("anthropic", "cohere", "crewai", "google", "groq", "langchain_core", "litellm"),
    *("llama_index", "mistralai", "ollama", "openai", "together"),
}
_ANSWER_FIELDS = {"candidates", "choices", "content", "message", "output"}


class Custom(Adapter):
    """The adapter for a `Model` or a function."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._is_function = not (hasattr(model, "complete") or hasattr(model, "acomplete"))
        self.name = str(
            getattr(model, "name", None) or getattr(model, "__name__", type(model).__name__)
        )
        self.one_by_one = getattr(model, "one_by_one", None) is True
        self.calls_tools = not self._is_function
        self.takes_options = not self._is_function
        self.async_only = is_async(model) if self._is_function else not hasattr(model, "complete")
        self._takes_context = self._is_function and "context" in _parameters(model)[1:]
        self._running: Future[Any] | None = None

    def for_one_call(self, context: Any) -> Self:
        adapter = copy(self)
        if self._takes_context:
            adapter._model = partial(self._model, context=context)
        return adapter

    def send(self, request: Request, timeout: Deadline, stream: bool) -> Pieces:
        if stream and (pieces := self._method_call(request, timeout, "stream")):
            with exits_as_errors():
                yield from pieces()
        else:
            yield _as_reply(call(self._completion_call(request, timeout, "complete")), request)

    async def asend(self, request: Request, timeout: Deadline, stream: bool) -> AsyncPieces:
        if stream and (pieces := self._method_call(request, timeout, "astream")):
            with exits_as_errors():
                async with aclosing(pieces()) as source:
                    async for piece in source:
                        yield piece
        elif stream and self._method_call(request, timeout, "stream"):
            if self._running:  # Wait for the last attempt, whose stream cannot be resumed.
                with suppress(Exception):
                    await self._on_thread(str)
            next_piece = partial(next, self.send(request, timeout, stream), None)
            while (piece := await self._on_thread(next_piece)) is not None:
                yield piece
        else:
            complete = self._completion_call(request, timeout, "acomplete", "complete")
            value = complete() if is_async(complete) else await self._on_thread(complete)
            yield _as_reply(await awaited(value), request)

    async def _on_thread(self, work: Callable[[], Any]) -> Any:
        """Run `work` on a thread, or keep waiting for the work that an earlier attempt started.

        A thread cannot be stopped. If a retry after a timeout started the work again, its side
        effects, such as refunding an order, would happen twice.
        """
        if self._running is None:
            self._running = spawn(wrap_for_thread(work))
        running = self._running
        # A cancellation is not suppressed, so it leaves `_running` set for the next attempt.
        with suppress(Exception):
            await asyncio.wrap_future(running)
        self._running = None
        return running.result()

    def _completion_call(
        self, request: Request, timeout: Deadline, *methods: str
    ) -> Callable[[], Any]:
        """Return a call that gets the complete reply, from one of `methods` or the function."""
        bound = self._method_call(request, timeout, *methods)
        return bound or partial(self._model, deepcopy(list(request.messages)))

    def _method_call(
        self, request: Request, timeout: Deadline, *methods: str
    ) -> Callable[[], Any] | None:
        """Return a call to the first of `methods` that the model has, or `None`."""
        if self._is_function:
            return None
        for method in methods:
            if hasattr(self._model, method):
                return partial(getattr(self._model, method), deepcopy(request), timeout.seconds)
        return None


def _parameters(function: Callable[..., Any]) -> list[str]:
    with suppress(ValueError):  # Some built-in functions have no signature.
        return list(inspect.signature(function).parameters)
    return []


def _as_reply(value: Any, request: Request) -> Reply:
    """Convert what the user's model returned to a `Reply`, or raise `ModelError`."""
    if isinstance(value, Reply):
        return value
    if hasattr(value, "usage_metadata") and hasattr(value, "content"):  # LangChain's message
        metadata = getattr(value, "response_metadata", {})
        reason = (
            metadata.get("finish_reason")
            or metadata.get("stop_reason")
            or metadata.get("done_reason")
        )
        return replace(_as_reply(value.content, request), finish=wire.finish(reason))
    if getattr(value, "object", None) == "chat.completion" and hasattr(value, "model_dump"):
        return wire.reply(value.model_dump(), request)
    if hasattr(value, "model_dump_json"):
        if _is_envelope(value):
            problem = (
                f"it returned a whole {type(value).__name__}, and not the answer that is in it"
            )
            raise ModelError(problem, kind="bad_return")
        return Reply(value.model_dump_json(by_alias=True))
    parts = [value] if isinstance(value, str) else value
    if isinstance(parts, list):
        texts = [_text_in(part) for part in parts]
        if None not in texts:
            return Reply("".join(filter(None, texts)))
    raise ModelError(f"it returned {clipped(repr(value), 80)}", kind="bad_return")


def _is_envelope(value: Any) -> bool:
    """Return whether this is an SDK's response or message, and not the user's own type."""
    package = type(value).__module__.partition(".")[0]
    names = set(getattr(type(value), "model_fields", ()))
    is_turn = getattr(value, "role", None) in ("assistant", "model") and names & {
        "content",
        "parts",
    }
    is_billed = names & {"usage", "usage_metadata"} and names & _ANSWER_FIELDS
    return bool(package in _SDKS or is_turn or is_billed)


def _text_in(part: object) -> str | None:
    """Return a content part's text, which is empty for an image, or `None` if it is no part."""
    match part:
        case str(text) | {"type": "text" | "output_text", "text": str(text)}:
            return text
        case {"type": str(kind)} if kind != "text":
            return ""
    return None
