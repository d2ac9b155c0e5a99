"""The asyncio runner. No timeout stays open across a `yield`, where it would hit the caller."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from typing import Any, TypeVar, cast

from .._support.threads import acall
from .ops import Apply, Attempt, Attempts, Await, Begin, Delta, Load, Notice, Plan, Send, Sleep

T = TypeVar("T")


async def drive(plan: Plan[T]) -> AsyncGenerator[Notice | T, None]:
    """Carry out a plan's ops, and yield its notices, and last what it returns."""
    given: Attempts = None
    others = _Others()
    async with AsyncExitStack() as ending:
        ending.callback(plan.close)
        ending.push_async_callback(others.cancel)
        while True:
            try:
                op, given = plan.send(given), None
            except StopIteration as end:
                last = end.value
                break
            match op:
                case Send():
                    async with aclosing(_send(op)) as items:
                        async for item in items:
                            if isinstance(item, Delta):
                                yield item
                            else:
                                given = [item]
                case Apply():
                    given = await _by(op.until, _apply(op.functions))
                case Load():
                    given = await _by(op.until, _apply([op.function]))
                case Sleep():
                    await asyncio.sleep(op.seconds)
                case Begin():
                    others.begin(op.plan)
                case Await():
                    await others.one_ended()
                case _:
                    yield op
    yield last


async def finish(plan: Plan[T]) -> T:
    """What a plan returns."""
    return cast(T, [item async for item in drive(plan)][-1])


class _Others:
    """The plans that a plan has begun."""

    def __init__(self) -> None:
        self._tasks: list[asyncio.Task[None]] = []

    def begin(self, plan: Plan[None]) -> None:
        self._tasks.append(asyncio.create_task(finish(plan)))

    async def one_ended(self) -> None:
        await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in [task for task in self._tasks if task.done()]:
            self._tasks.remove(task)
            task.result()

    async def cancel(self) -> None:
        if running := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(running)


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


async def _apply(functions: Sequence[Callable[[], Any]]) -> list[Attempt]:
    if len(functions) == 1:
        return [await _attempt(functions[0])]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(_attempt(function)) for function in functions]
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
