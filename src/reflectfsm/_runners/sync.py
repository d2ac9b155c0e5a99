"""The sync runner. It starts no event loop, and calls the user's functions on this thread."""

import math
import threading
import time
from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import TypeVar, cast

from .._support.threads import call, spawn
from .ops import Apply, Attempt, Attempts, Delta, Load, Notice, Plan, Send, Sleep, attempt

T = TypeVar("T")


def drive(plan: Plan[T], stop: threading.Event | None = None) -> Generator[Notice | T, None, None]:
    """Carry out a plan's ops, and yield its notices, and last what it returns.

    Once `stop` is set it begins nothing more: that is how Ctrl-C reaches another thread.
    """
    given: Attempts = None
    with closing(plan):
        while True:
            try:
                op, given = plan.send(given), None
            except StopIteration as end:
                last = end.value
                break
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
