"""Runs blocking work and users' functions so that a deadline or cancellation can abandon them."""

import asyncio
import contextvars
import inspect
import signal
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")


def spawn(work: Callable[[], T]) -> Future[T]:
    """Start `work` on a new daemon thread, and return its future.

    asyncio's own pool is not suitable. It has only a few threads, and `asyncio.run` waits for them,
    so one hung check would keep the program running past every deadline.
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
    """Run `work` on a new thread, and await its result."""
    return await asyncio.wrap_future(spawn(work))


def is_async(function: Any) -> bool:
    """Return whether a function, a partial or a callable object is defined with `async def`."""
    while isinstance(function, partial):
        function = function.func
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


@contextmanager
def exits_as_errors() -> Iterator[None]:
    """Turn `sys.exit` and stray cancellations in a user's function into `RuntimeError`.

    An exit from a signal handler and a cancellation of the current task still propagate.
    """
    try:
        yield
    except SystemExit as exiting:
        handlers = map(signal.getsignal, signal.valid_signals())
        codes = {getattr(handler, "__code__", None) for handler in handlers}
        if any(frame.f_code in codes for frame, _ in traceback.walk_tb(exiting.__traceback__)):
            raise
        raise RuntimeError(f"it called sys.exit({exiting.code!r})") from exiting
    except asyncio.CancelledError as cancelled:
        with suppress(RuntimeError):  # A thread without an event loop has no current task.
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
        raise RuntimeError("it awaited something that was cancelled") from cancelled


def call(function: Callable[[], Any]) -> Any:
    """Call one of the user's functions from sync code."""
    with exits_as_errors():
        value = function()
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError("it is async, so it needs an async call such as ainvoke or achat")
    return value


async def acall(function: Callable[[], Any]) -> Any:
    """Call one of the user's functions, sync or async, without blocking the event loop."""
    if is_async(function):
        return await awaited(function())
    return await awaited(await in_thread(wrap_for_thread(function)))


async def awaited(value: Any) -> Any:
    """Return what a user's function returned, after awaiting it if it is awaitable."""
    with exits_as_errors():
        return await value if inspect.isawaitable(value) else value


def wrap_for_thread(function: Callable[[], T]) -> Callable[[], T]:
    """Wrap a user's function so that whatever it raises on a thread can be awaited.

    A future cannot carry `StopIteration`, and `SystemExit` in a task would end the program.
    """

    def run() -> T:
        try:
            with exits_as_errors():
                return function()
        except StopIteration as error:
            raise RuntimeError("it raised StopIteration") from error

    return run
