"""Many runs at once: how many, at what pace, within what total, and when to stop early."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, wait
from copy import copy
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, TypeVar

from ..._machine.effects import CallModel
from ..._machine.events import Event, Expired, Failed
from ..._machine.feedback import UNPRICED
from ..._machine.spec import Spec
from ..._machine.values import Budget, Usage, is_spent
from ..._models.resolve import Models
from ..._support.keywords import require
from ..._support.threads import spawn
from ..._support.types import is_number
from ..._trace.outputs import now
from ..._trace.result import Result
from .. import aio, sync
from ..job import Job
from ..model_call import CLOCK_SLACK
from ..ops import Plan, Sleep
from ..recorder import Recorder
from .outages import OutagePolicy

T = TypeVar("T")
Work = Callable[[T], Plan[Result[Any] | None]]

_MOST_CONCURRENCY = 1000


@dataclass
class _Spent:
    usage: Usage = field(default_factory=Usage)
    tokens: int = 0
    """Held against the budget."""


class Scheduler:
    def __init__(
        self, concurrency: int, max_retries: int, budget: Budget | None = None, max_wait: float = 0
    ) -> None:
        """`max_wait` is for callers that give the runs from `retries()` another go."""
        fits = type(concurrency) is int and 1 <= concurrency <= _MOST_CONCURRENCY
        require("concurrency", concurrency, fits, f"a whole number from 1 to {_MOST_CONCURRENCY}")
        require("budget", budget, isinstance(budget, Budget | None), "a Budget(tokens=...)")
        require("max_wait", max_wait, is_number(max_wait) and max_wait >= 0, "seconds from 0")
        self.concurrency, self._spent = concurrency, _Spent()
        self.outages = OutagePolicy(max_retries, max_wait)
        self._budget, self._lock = budget or Budget(), threading.Lock()
        self._until = time.monotonic() + (self._budget.seconds or math.inf)
        self._group = [self]
        self._failed: tuple[Job, CallModel] | None = None

    @property
    def usage(self) -> Usage:
        return self._spent.usage

    @property
    def is_late(self) -> bool:
        return time.monotonic() >= self._until - CLOCK_SLACK

    def for_other_models(self, max_retries: int) -> "Scheduler":
        """With the same total, and a pace of its own."""
        other = copy(self)
        other.outages, other._failed = OutagePolicy(max_retries, self.outages.pace.max_wait), None
        self._group.append(other)
        return other

    def refusal(self) -> Event | None:
        """Why no further run may begin, if none may. Runs that have begun go on."""
        if self.outages.fatal:
            return Failed(self.outages.fatal, begun=False)
        if self._budget.cost is not None and self.usage.cost is None:
            return Failed(UNPRICED, begun=False)
        if is_spent(self._budget, self._spent.tokens, self.usage.cost) or self.is_late:
            return Expired(begun=False)
        return None

    def attempt(self, job: Job) -> Plan[Result[Any]]:
        """The job's run, when its time has come, or else why it may not go on."""
        if not self.refusal() and (pause := self.outages.run_wait()):
            yield Sleep(max(min(pause, self._until - time.monotonic()), 0))
            if self._failed and self.outages.takes_probe():
                yield from self._counted(_probe(*self._failed))
        if job.recorder.run.effect and (refusal := self.refusal()):
            return (yield from job.refused(refusal))
        return (yield from self._counted(job))

    def retries(self) -> Iterator[set[str]]:
        """After each go: the ids of the runs that an outage cut short, while there are any."""
        while not self.refusal() and (runs := self.outages.again()):
            yield runs

    def _counted(self, job: Job) -> Plan[Result[Any]]:
        """Counts what the run spends (here, if it was resumed), and learns from how it ends."""
        before, began = job.recorder.run, time.monotonic()
        result = yield from job.plan(self._until, retries=self.outages)
        after = job.recorder.run
        with self._lock:
            self._spent.usage += (spent := after.usage - before.usage)
            self._spent.tokens += max(after.tokens_charged - before.tokens_charged, spent.tokens)
        if after.fault and isinstance(last := result.trace.steps[-1].effect, CallModel):
            self._failed = job, last
        if after.fault or after.usage != before.usage:
            self.outages.ended(after.spec.run_id, after.fault, began)
        return result

    def group_refusal(self) -> Event | None:
        """Return the first refusal of this scheduler or of one that shares its budget."""
        return next(filter(None, map(Scheduler.refusal, self._group)), None)

    def _rounds(self, work: Work[T], items: Iterable[T]) -> Iterator[Iterable[Plan[None]]]:
        failed: dict[int, tuple[str, T]] = {}

        def plan(position: int, item: T) -> Plan[None]:
            result = yield from work(item)
            if result is not None and result.error:
                failed[position] = (result.run_id, item)

        yield (plan(position, item) for position, item in enumerate(items))
        while failed and not self.group_refusal():
            run_ids = {run for scheduler in self._group for run in scheduler.outages.again()}
            due = [position for position in sorted(failed) if failed[position][0] in run_ids]
            if not due:
                return
            yield (plan(position, failed.pop(position)[1]) for position in due)

    def work_through(self, work: Work[T], items: Iterable[T]) -> None:
        for plans in self._rounds(work, items):
            self._on_threads(plans)

    def _on_threads(self, items: Iterable[Plan[None]]) -> None:
        listed, interrupted = list(items), threading.Event()
        queue = iter(listed)  # threads may share a list's iterator

        def work() -> None:
            for item in queue:
                if interrupted.is_set():
                    return
                list(sync.drive(item, interrupted))

        try:
            workers = [spawn(work) for _ in range(min(self.concurrency, len(listed)))]
            for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                worker.result()
        finally:
            interrupted.set()

    def work_through_on_a_loop(self, plan: Work[T], items: Iterable[T]) -> None:
        """On a loop and a thread of its own, since in a notebook the caller's loop is running."""
        interrupted = threading.Event()

        async def work_until_interrupted() -> None:
            for plans in self._rounds(plan, items):
                await self.each(aio.finish, takewhile(lambda _: not interrupted.is_set(), plans))

        try:
            spawn(lambda: asyncio.run(work_until_interrupted())).result()
        finally:
            interrupted.set()

    async def awork_through(self, plan: Work[T], items: Iterable[T]) -> None:
        for plans in self._rounds(plan, items):
            await self.each(aio.finish, plans)

    async def each(self, work: Callable[[T], Awaitable[None]], items: Iterable[T]) -> None:
        """On tasks, which take from `items` only as they come free."""
        queue = iter(items)

        async def worker() -> None:
            for item in queue:
                await work(item)
                await asyncio.sleep(0)  # work that never waits must not keep a cancellation out

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self.concurrency):
                    group.create_task(worker())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None


def _probe(job: Job, failed: CallModel) -> Job:
    """A run of one tiny call, to the model that failed that job."""
    prompt = ({"role": "user", "content": "Say OK."},)
    spec = Spec(prompt=prompt, reflect=False, run_id=os.urandom(16).hex())
    recorder = Recorder.begin(spec, job.recorder.trace.agent, now(), {"probe": True})
    asked = job.performer.models.asked_by(failed)
    performer = replace(job.performer, output_type=None, models=Models(asked, asked, asked))
    return replace(job, recorder=recorder, performer=performer, path=None)
