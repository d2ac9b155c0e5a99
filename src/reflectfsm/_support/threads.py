"""Blocking work that a deadline or a cancellation must be able to walk away from."""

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


@contextmanager
def exits_as_errors() -> Iterator[None]:
    """`sys.exit` in the user's function fails that function. In a signal handler it still exits.

    So does a cancellation that was not meant for the run.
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
        with suppress(RuntimeError):  # on a thread, where nobody cancels
            if (task := asyncio.current_task()) and task.cancelling():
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
    return await awaited(
        function() if is_async(function) else await in_thread(wrap_for_thread(function))
    )


async def awaited(value: Any) -> Any:
    with exits_as_errors():
        return await value if inspect.isawaitable(value) else value


def wrap_for_thread(function: Callable[[], T]) -> Callable[[], T]:
    """For a thread. A future cannot carry `StopIteration`, and a task must not `SystemExit`."""

    def run() -> T:
        try:
            with exits_as_errors():
                return function()
        except StopIteration as error:
            raise RuntimeError("it raised StopIteration") from error

    return run
