"""Many runs at once: how many, at what pace, within what total, and when to stop early."""

import asyncio
import math
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, wait
from typing import Any, TypeVar

from .._core.feedback import UNPRICED
from .._core.run import Run, Spec
from .._core.signals import Event, Expired, Failed
from .._core.values import Budget, Fault, Usage, is_spent
from .._models.faults import AFFECTS_EVERY_RUN, TRANSIENT
from .._models.retry import SharedPace
from .._runners import aio, sync
from .._runners.ops import Plan
from .._support.keywords import require
from .._support.threads import spawn
from .._trace.outputs import now
from .._trace.recorder import Performed, Recorder
from .._trace.result import Result, result_of
from .engine import Engine, Job
from .options import Prompt

T = TypeVar("T")
R = TypeVar("R")
Item = Prompt | Mapping[str, Any]

_MOST_CONCURRENCY = 1000
_OUTAGE = 20  # this many runs in a row that could not reach the model


class Batch:
    def __init__(self, engine: Engine, concurrency: int, budget: Budget | None) -> None:
        fits = type(concurrency) is int and 1 <= concurrency <= _MOST_CONCURRENCY
        require("concurrency", concurrency, fits, f"a whole number from 1 to {_MOST_CONCURRENCY}")
        require("budget", budget, isinstance(budget, Budget | None), "a Budget(tokens=...)")
        self.engine, self.concurrency, self._budget = engine, concurrency, budget or Budget()
        self.until = time.monotonic() + (self._budget.seconds or math.inf)
        self.usage = Usage()
        self._pace = SharedPace(engine.max_retries)
        self._lock = threading.Lock()
        self._tokens = self._unreachable = 0
        self._fatal: Fault | None = None

    def refusal(self) -> Event | None:
        """Why no further run may begin, if none may. Runs that have begun go on."""
        if self._fatal:
            return Failed(self._fatal, begun=False)
        if is_spent(self._budget, self._tokens, self.usage.cost) or time.monotonic() >= self.until:
            return Expired(begun=False)
        return None

    def plan(self, job: Job) -> Plan[Result[Any]]:
        job.performer.retries = self._pace
        before = job.recorder.run
        result = yield from self.engine.plan(job, self.until)
        self.account(before, job.recorder.run)
        return result

    def account(self, before: Run, after: Run) -> None:
        """Count what a run spent (here, if it was resumed), and learn from how it ended."""
        fault, kind = after.fault, after.fault and after.fault.kind
        with self._lock:
            self.usage += after.usage - before.usage
            self._tokens += after.tokens_charged - before.tokens_charged
            self._unreachable = self._unreachable + 1 if kind in {*TRANSIENT, "forbidden"} else 0
            if kind in AFFECTS_EVERY_RUN or self._unreachable >= _OUTAGE:
                self._fatal = fault
            elif self._budget.cost is not None and self.usage.cost is None:
                self._fatal = UNPRICED

    def attempt(self, job: Job) -> Plan[Result[Any]]:
        """The job's run, or else why it may not go on."""
        if job.recorder.run.effect and (refusal := self.refusal()):
            return _unbegun(job, refusal)
        return (yield from self.plan(job))

    def run(self, items: Iterable[Item]) -> list[Result[Any]]:
        self.engine.refuse_async()
        return self.map(self._item, _listed(items))

    async def arun(self, items: Iterable[Item]) -> list[Result[Any]]:
        return await self.amap(self._item, _listed(items))

    def map(self, plan: Callable[[T], Plan[R]], items: list[T]) -> list[R]:
        """What the plan for each item returns, in order."""
        queue, results = _numbered(items)
        interrupted = threading.Event()

        def work() -> None:
            for index, item in queue:
                if interrupted.is_set():
                    return
                for latest in sync.drive(plan(item), interrupted):
                    results[index] = latest

        try:
            workers = [spawn(work) for _ in range(min(self.concurrency, len(results)))]
            for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                worker.result()
        finally:
            interrupted.set()
        return results

    async def amap(self, plan: Callable[[T], Plan[R]], items: list[T]) -> list[R]:
        queue, results = _numbered(items)

        async def work(entry: tuple[int, T]) -> None:
            results[entry[0]] = await aio.finish(plan(entry[1]))

        await self.each(queue, work)
        return results

    async def each(self, queue: Iterator[T], work: Callable[[T], Awaitable[None]]) -> None:
        """Work through `queue`, taking from it only as workers come free."""

        async def worker() -> None:
            for entry in queue:
                await work(entry)
                await asyncio.sleep(0)  # work that never waits must not keep a cancellation out

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self.concurrency):
                    group.create_task(worker())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    def _item(self, item: Item) -> Plan[Result[Any]]:
        options = dict(item) if isinstance(item, Mapping) else {"prompt": item}
        try:
            job = self.engine.begin(options.pop("prompt", ""), options)
        except (TypeError, ValueError) as error:
            spec = Spec(prompt=({"role": "user", "content": ""},))
            recorder = Recorder.begin(spec, self.engine.name, now(), {})
            job = Job(recorder, self.engine.performer(None, None), None)
            return _unbegun(job, Failed(Fault("input", str(error)), begun=False))
        return (yield from self.attempt(job))


def _listed(items: Iterable[Item]) -> list[Item]:
    if isinstance(items, str | Mapping):
        raise TypeError("A batch takes a list of prompts. For one, use invoke.")
    return list(items)


def _numbered(items: list[T]) -> tuple[Iterator[tuple[int, T]], list[Any]]:
    return iter(list(enumerate(items))), [None] * len(items)  # threads may share a list's iterator


def _unbegun(job: Job, event: Event) -> Result[Any]:
    job.recorder.record(Performed(event), now())
    return result_of(job.recorder.run, job.recorder.trace, None)
