"""Blocking work that a deadline or a cancellation must be able to walk away from."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


def spawn(work: Callable[[], T]) -> Future[T]:
    """Start `work` on a thread that ends with it.

    asyncio's own pool would not do: it has only a few threads, and `asyncio.run` waits for them,
    so one hung check would hold the program past every deadline.
    """
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    context = contextvars.copy_context()
    threading.Thread(target=context.run, args=(run,), name="reflectfsm", daemon=True).start()
    return future


async def in_thread(work: Callable[[], T]) -> T:
    return await asyncio.wrap_future(spawn(work))


def is_async(function: Any) -> bool:
    while isinstance(function, partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


def call(function: Callable[[], Any]) -> Any:
    """Call one of the user's functions from sync code."""
    value = function()
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError("it is async, so it needs an async call such as ainvoke or achat")
    return value


async def acall(function: Callable[[], Any]) -> Any:
    """Call one of the user's functions, sync or async, without blocking the event loop."""

    def guarded() -> Any:
        try:
            return function()
        except StopIteration as error:  # which a future cannot carry
            raise RuntimeError("it raised StopIteration") from error

    value = function() if is_async(function) else await in_thread(guarded)
    return await value if inspect.isawaitable(value) else value
