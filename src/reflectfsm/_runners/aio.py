"""The asyncio runner, which carries out a plan's operations by awaiting them.

No timeout stays open across a `yield`, because there it would cancel the caller's code.
"""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, aclosing
from typing import Any, TypeVar, cast

from .._machine.values import Reply
from .._support.threads import acall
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
)

T = TypeVar("T")


async def drive(plan: Plan[T]) -> AsyncGenerator[Notice | T, None]:
    """Carry out a plan. Yield its notices, and then the value that it returns."""
    attempts: Attempts = None
    background = _BackgroundPlans()
    async with AsyncExitStack() as cleanup:
        cleanup.callback(plan.close)
        cleanup.push_async_callback(background.cancel)
        while True:
            try:
                op = plan.send(attempts)
            except StopIteration as end:
                result = end.value
                break
            attempts = None
            match op:
                case Send():
                    async with aclosing(_send(op)) as items:
                        async for item in items:
                            if isinstance(item, Delta):
                                yield item
                            else:
                                attempts = [item]
                case Apply():
                    attempts = await _with_deadline(op.until, _apply(op.functions))
                case Load():
                    attempts = await _with_deadline(op.until, _apply([op.function]))
                case Sleep():
                    await asyncio.sleep(op.seconds)
                case Begin() | Launch():
                    background.start(op.plan)
                case Await():
                    await background.wait_for_one()
                case _:
                    yield op
    yield result


async def finish(plan: Plan[T]) -> T:
    """Carry out a plan, and return its value."""
    return cast(T, [item async for item in drive(plan)][-1])


class _BackgroundPlans:
    """The tasks of the plans that one plan has started with `Begin`."""

    def __init__(self) -> None:
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, plan: Plan[None]) -> None:
        self._tasks.append(asyncio.create_task(finish(plan)))

    async def wait_for_one(self) -> None:
        await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        ended = [task for task in self._tasks if task.done()]
        for task in ended:
            self._tasks.remove(task)
            task.result()  # This raises the background plan's exception, if any.

    async def cancel(self) -> None:
        cancelled = [task for task in self._tasks if task.cancel()]
        if cancelled:
            await asyncio.wait(cancelled)


async def _send(op: Send) -> AsyncGenerator[Delta | Attempt, None]:
    """Yield a request's deltas, and then the attempt that holds the complete reply."""
    piece = None
    try:
        async with aclosing(op.adapter.asend(op.request, op.deadline, bool(op.deltas))) as pieces:
            while True:
                async with asyncio.timeout(op.deadline.left()):
                    async for piece in pieces:
                        if isinstance(piece, str):
                            break  # Leave the timeout before yielding the text.
                    else:
                        break  # The stream has ended, and its last piece was the complete reply.
                if op.deltas:
                    with op.deadline.paused():
                        async with aclosing(_items_of(op.deltas(piece))) as items:
                            async for item in items:
                                if isinstance(item, Delta):
                                    yield item
                                elif isinstance(item, Reply):
                                    piece = item
                    if isinstance(piece, Reply):
                        break
    except Exception as error:
        yield Attempt(error=error)
    else:
        yield Attempt(piece)


async def _items_of(deltas: list[Delta] | Plan[Reply | None]) -> AsyncGenerator[object, None]:
    if isinstance(deltas, list):
        for delta in deltas:
            yield delta
        return
    async with aclosing(drive(deltas)) as items:
        async for item in items:
            yield item


async def _apply(functions: Sequence[Callable[[], Any]]) -> list[Attempt]:
    """Call the functions concurrently, and return their attempts in the same order."""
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


async def _with_deadline(until: float, work: Awaitable[T]) -> T | None:
    """Return the result of `work`, or `None` if the deadline passes first."""
    seconds = None if until == math.inf else until - time.monotonic()
    try:
        async with asyncio.timeout(seconds):
            return await work
    except TimeoutError:
        return None
