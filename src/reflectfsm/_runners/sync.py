"""The sync runner, which carries out a plan's operations by blocking.

It starts no event loop. It uses threads only for parallel model calls, and for setup that has a
deadline.
"""

import math
import threading
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from functools import partial
from typing import TypeVar, cast

from .._machine.values import Reply
from .._support.deadline import Deadline
from .._support.threads import call, spawn
from .ops import (
    Apply,
    Attempt,
    Attempts,
    Await,
    Begin,
    Delta,
    Launch,
    Load,
    Notice,
    Plan,
    Send,
    Sleep,
    attempt,
)

T = TypeVar("T")

_STOP_POLL_SECONDS = 0.1


class _AbortingStop(threading.Event):
    """A stop signal for a background plan that also aborts the request the plan is waiting for."""

    request: Deadline | None = None

    def set(self) -> None:
        super().set()
        if self.request:
            self.request.abort()


def drive(plan: Plan[T], stop: threading.Event | None = None) -> Generator[Notice | T, None, None]:
    """Carry out a plan. Yield its notices, and then the value that it returns.

    Once `stop` is set, no further operation starts. This is how Ctrl-C reaches another thread.
    """
    attempts: Attempts = None
    background: set[Future[object]] = set()
    with closing(plan), ExitStack() as cleanup:
        while True:
            try:
                op = plan.send(attempts)
            except StopIteration as end:
                result = end.value
                break
            attempts = None
            if isinstance(op, Send) and isinstance(stop, _AbortingStop):
                stop.request = op.deadline
            if stop and stop.is_set():
                return
            match op:
                case Send():
                    attempts = [(yield from _send(op))]
                case Apply():
                    attempts = _apply(op, stop)
                    if stop and stop.is_set() and attempts is None:
                        return
                case Load():
                    attempts = _load(op)
                case Sleep() if stop:
                    stop.wait(op.seconds)
                case Sleep():
                    if op.seconds:  # Even `sleep(0)` takes as long as a whole step.
                        time.sleep(op.seconds)
                case Begin():
                    background_stop = _AbortingStop()
                    cleanup.callback(background_stop.set)
                    background.add(spawn(partial(list, drive(op.plan, background_stop))))
                case Launch():
                    list(drive(op.plan, stop))
                case Await():
                    # With a stop signal, wake up early to check it. The plan then asks again.
                    timeout = _STOP_POLL_SECONDS if stop else None
                    ended, background = wait(background, timeout, FIRST_COMPLETED)
                    for future in ended:
                        future.result()  # This raises the background plan's exception, if any.
                case _:
                    yield op
    yield result


def finish(plan: Plan[T]) -> T:
    """Carry out a plan, and return its value."""
    return cast(T, list(drive(plan))[-1])


def _send(op: Send) -> Generator[Delta, None, Attempt]:
    """Yield a request's deltas, and return the adapter's last piece: the complete reply."""
    piece = None
    try:
        with closing(op.adapter.send(op.request, op.deadline, bool(op.deltas))) as pieces:
            for piece in pieces:
                if op.deltas and isinstance(piece, str):
                    with op.deadline.paused():
                        deltas = op.deltas(piece)
                        items = deltas if isinstance(deltas, list) else drive(deltas)
                        for item in items:
                            if isinstance(item, Reply):
                                return Attempt(item)
                            if isinstance(item, Delta):
                                yield item
    except Exception as error:
        return Attempt(error=error)
    return Attempt(piece)


def _apply(op: Apply, stop: threading.Event | None) -> Attempts:
    """Call the functions in order. Return `None` if time runs out or `stop` is set first."""
    attempts = []
    for function in op.functions:
        if time.monotonic() >= op.until or (stop and stop.is_set()):
            return None
        attempts.append(attempt(partial(call, function)))
    return attempts


def _load(op: Load) -> Attempts:
    if op.until == math.inf:
        return [attempt(op.function)]
    future = spawn(partial(attempt, op.function))
    try:
        return [future.result(op.until - time.monotonic())]
    except TimeoutError:
        return None
