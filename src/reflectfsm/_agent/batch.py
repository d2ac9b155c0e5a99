"""Many runs at once: how many, at what pace, within what total, and when to stop early."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_EXCEPTION, wait
from dataclasses import replace
from typing import Any, TypeVar

from .._core.feedback import UNPRICED
from .._core.run import Run, Spec
from .._core.signals import CallModel, Event, Expired, Failed
from .._core.values import Budget, Fault, Usage, is_number, is_spent
from .._runners import aio, sync
from .._runners.ops import Plan, Sleep
from .._support.keywords import require
from .._support.threads import spawn
from .._trace.outputs import now
from .._trace.recorder import Performed, Recorder
from .._trace.result import Result
from .._user.cells import Context
from .engine import Engine, Job
from .options import Prompt
from .patience import Patience

T = TypeVar("T")
R = TypeVar("R")
Item = Prompt | Mapping[str, Any]

_MOST_CONCURRENCY = 1000


class Batch:
    def __init__(
        self, engine: Engine, concurrency: int, budget: Budget | None, max_wait: float = 0
    ) -> None:
        """`max_wait` is for callers that give the runs from `patience.again()` another go."""
        fits = type(concurrency) is int and 1 <= concurrency <= _MOST_CONCURRENCY
        require("concurrency", concurrency, fits, f"a whole number from 1 to {_MOST_CONCURRENCY}")
        require("budget", budget, isinstance(budget, Budget | None), "a Budget(tokens=...)")
        require("max_wait", max_wait, is_number(max_wait) and max_wait >= 0, "seconds from 0")
        self.engine, self.concurrency, self._budget = engine, concurrency, budget or Budget()
        self.until = time.monotonic() + (self._budget.seconds or math.inf)
        self.usage = Usage()
        self.patience = Patience(engine.max_retries, max_wait)
        self._lock = threading.Lock()
        self._tokens = 0
        self._failed_call: CallModel | None = None

    def refusal(self) -> Event | None:
        """Why no further run may begin, if none may. Runs that have begun go on."""
        if self.patience.fatal:
            return Failed(self.patience.fatal, begun=False)
        if self._budget.cost is not None and self.usage.cost is None:
            return Failed(UNPRICED, begun=False)
        if is_spent(self._budget, self._tokens, self.usage.cost) or time.monotonic() >= self.until:
            return Expired(begun=False)
        return None

    def wait(self) -> float:
        """Seconds before the next run begins."""
        return max(min(self.patience.run_wait(), self.until - time.monotonic()), 0)

    def probe(self) -> Job | None:
        """When one is due: a run of one tiny call, to the model that seems to be away."""
        if (failed := self._failed_call) is None or not self.patience.takes_probe():
            return None
        to_critic = failed.role == "critic"
        spec = Spec(
            prompt=({"role": "user", "content": "Say OK."},),
            draft="OK" if to_critic else None,
            reflect=to_critic,
            max_iterations=1,
            escalate_after=0 if failed.escalated else None,
            run_id=os.urandom(16).hex(),
        )
        performer = replace(self.engine.performer(Context(), None), output_type=None)
        return Job(Recorder.begin(spec, self.engine.name, now(), {"probe": True}), performer, None)

    def plan(self, job: Job) -> Plan[Result[Any]]:
        job.performer.retries = self.patience
        before, began = job.recorder.run, time.monotonic()
        result = yield from self.engine.plan(job, self.until)
        self.account(before, job.recorder, began)
        return result

    def account(self, before: Run, recorder: Recorder, began: float) -> None:
        """Count what a run spent (here, if it was resumed), and learn from how it ended."""
        after = recorder.run
        if after.fault and isinstance(last := recorder.trace.steps[-1].effect, CallModel):
            self._failed_call = last
        with self._lock:
            self.usage += after.usage - before.usage
            self._tokens += after.tokens_charged - before.tokens_charged
        if after.fault or after.usage != before.usage:
            self.patience.ended(after.spec.run_id, after.fault, began)

    def attempt(self, job: Job) -> Plan[Result[Any]]:
        """The job's run, or else why it may not go on."""
        if not self.refusal() and (wait := self.wait()):
            yield Sleep(wait)
            if probe := self.probe():
                yield from self.plan(probe)
        if job.recorder.run.effect and (refusal := self.refusal()):
            return (yield from _unbegun(job, refusal))
        return (yield from self.plan(job))

    def run(self, items: Iterable[Item]) -> list[Result[Any]]:
        self.engine.refuse_async()
        results = _Results(self, items)
        while results.due:
            results.take(self.map(results.plan, results.due))
        return results.all

    async def arun(self, items: Iterable[Item]) -> list[Result[Any]]:
        results = _Results(self, items)
        while results.due:
            results.take(await self.amap(results.plan, results.due))
        return results.all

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


class _Results:
    """Of a list of items. After the first go, those that an outage cut short are due again."""

    def __init__(self, batch: Batch, items: Iterable[Item]) -> None:
        if isinstance(items, str | Mapping):
            raise TypeError("A batch takes a list of prompts. For one, use invoke.")
        self._batch, self._items = batch, list(items)
        self.all: list[Any] = [None] * len(self._items)
        self.due = list(range(len(self.all)))

    def take(self, results: list[Result[Any]]) -> None:
        for index, result in zip(self.due, results, strict=True):
            self.all[index] = result
        again = set() if self._batch.refusal() else self._batch.patience.again()
        self.due = [index for index, result in enumerate(self.all) if result.run_id in again]

    def plan(self, index: int) -> Plan[Result[Any]]:
        engine, item = self._batch.engine, self._items[index]
        options = dict(item) if isinstance(item, Mapping) else {"prompt": item}
        earlier = self.all[index] and self.all[index].trace
        try:
            job = engine.begin(options.pop("prompt", ""), options, earlier and earlier.run_id)
        except (TypeError, ValueError) as error:
            spec = Spec(prompt=({"role": "user", "content": ""},))
            job = Job(
                Recorder.begin(spec, engine.name, now(), {}), engine.performer(None, None), None
            )
            return (yield from _unbegun(job, Failed(Fault("input", str(error)), begun=False)))
        job = job._replace(recorder=Recorder.reopen(earlier)) if earlier else job
        return (yield from self._batch.attempt(job))


def _numbered(items: list[T]) -> tuple[Iterator[tuple[int, T]], list[Any]]:
    return iter(list(enumerate(items))), [None] * len(items)  # threads may share a list's iterator


def _unbegun(job: Job, event: Event) -> Plan[Result[Any]]:
    job.recorder.record(Performed(event), now())
    return job.result()
