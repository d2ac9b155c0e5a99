"""The asyncio runner. No timeout stays open across a `yield`, where it would hit the caller."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, closing
from typing import Any, TypeVar

from .._support.threads import acall
from .ops import Apply, Attempt, Delta, Load, Plan, Send, Sleep

T = TypeVar("T")


async def drive(plan: Plan[Any]) -> AsyncGenerator[Any, None]:
    """Carry out a plan's ops, and yield whatever else it yields, and last what it returns."""
    given: Any = None
    with closing(plan):
        while True:
            try:
                op, given = plan.send(given), None
            except StopIteration as end:
                last = end.value
                break
            match op:
                case Send():
                    async with aclosing(_send(op)) as items:
                        async for given in items:
                            if isinstance(given, Delta):
                                yield given
                case Apply():
                    given = await _by(op.until, _apply(op))
                case Load():
                    given = await _by(op.until, _attempt(op.function))
                case Sleep():
                    await asyncio.sleep(op.seconds)
                case _:
                    yield op
    yield last


async def finish(plan: Plan[T]) -> T:
    """What a plan returns."""
    last: T = [item async for item in drive(plan)][-1]
    return last


async def _send(op: Send) -> AsyncGenerator[Delta | Attempt, None]:
    piece = None
    try:
        async with aclosing(op.adapter.asend(op.request, op.deadline, bool(op.deltas))) as pieces:
            while True:
                async with asyncio.timeout(op.deadline.left()):
                    async for piece in pieces:
                        if isinstance(piece, str):
                            break  # text is yielded outside the timeout
                    else:
                        break  # the last piece was the whole reply
                for delta in op.deltas(piece) if op.deltas else ():
                    with op.deadline.paused():
                        yield delta
    except Exception as error:
        yield Attempt(error=error)
    else:
        yield Attempt(piece)


async def _apply(op: Apply) -> list[Attempt]:
    if len(op.functions) == 1:
        return [await _attempt(op.functions[0])]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(_attempt(function)) for function in op.functions]
    return [task.result() for task in tasks]


async def _attempt(function: Callable[[], Any]) -> Attempt:
    try:
        return Attempt(await acall(function))
    except Exception as error:
        return Attempt(error=error)


async def _by(until: float, work: Awaitable[T]) -> T | None:
    try:
        async with asyncio.timeout(None if until == math.inf else until - time.monotonic()):
            return await work
    except TimeoutError:
        return None
