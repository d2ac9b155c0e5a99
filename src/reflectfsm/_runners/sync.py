"""The sync runner. It starts no event loop, and no thread but for model calls at once."""

import math
import threading
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from functools import partial
from typing import TypeVar, cast

from .._support.deadline import Deadline
from .._support.threads import call, spawn
from .ops import (
    Apply,
    Attempt,
    Attempts,
    Await,
    Begin,
    Delta,
    Load,
    Notice,
    Plan,
    Send,
    Sleep,
    attempt,
)

T = TypeVar("T")

_GLANCE = 0.1  # seconds


class _Stop(threading.Event):
    """Ends a plan on another thread, and with it the request that it is waiting for."""

    request: Deadline | None = None

    def set(self) -> None:
        super().set()
        if self.request:
            self.request.abort()


def drive(plan: Plan[T], stop: threading.Event | None = None) -> Generator[Notice | T, None, None]:
    """Carry out a plan's ops, and yield its notices, and last what it returns.

    Once `stop` is set it begins nothing more: that is how Ctrl-C reaches another thread.
    """
    given: Attempts = None
    others: set[Future[object]] = set()
    with closing(plan), ExitStack() as stopping:
        while True:
            try:
                op, given = plan.send(given), None
            except StopIteration as end:
                last = end.value
                break
            if isinstance(op, Send) and isinstance(stop, _Stop):
                stop.request = op.deadline
            if stop and stop.is_set():
                return
            match op:
                case Send():
                    given = [(yield from _send(op))]
                case Apply():
                    given = _apply(op, stop)
                    if stop and stop.is_set() and given is None:
                        return
                case Load():
                    given = _load(op)
                case Sleep():
                    (stop.wait if stop else time.sleep)(op.seconds)
                case Begin():
                    stopping.callback((own := _Stop()).set)
                    others.add(spawn(partial(list, drive(op.plan, own))))
                case Await():  # or, for a look at `stop`, a little less
                    ended, others = wait(others, _GLANCE if stop else None, FIRST_COMPLETED)
                    for other in ended:
                        other.result()
                case _:
                    yield op
    yield last


def finish(plan: Plan[T]) -> T:
    """What a plan returns."""
    return cast(T, list(drive(plan))[-1])


def _send(op: Send) -> Generator[Delta, None, Attempt]:
    piece = None
    try:
        with closing(op.adapter.send(op.request, op.deadline, bool(op.deltas))) as pieces:
            for piece in pieces:
                if op.deltas and isinstance(piece, str):
                    with op.deadline.paused():
                        yield from op.deltas(piece)
    except Exception as error:
        return Attempt(error=error)
    return Attempt(piece)


def _apply(op: Apply, stop: threading.Event | None) -> Attempts:
    attempts = []
    for function in op.functions:
        if time.monotonic() >= op.until or (stop and stop.is_set()):
            return None
        attempts.append(attempt(partial(call, function)))
    return attempts


def _load(op: Load) -> Attempts:
    if op.until == math.inf:
        return [attempt(op.function)]
    try:
        return [spawn(partial(attempt, op.function)).result(op.until - time.monotonic())]
    except TimeoutError:
        return None
