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

from ..._machine.feedback import UNPRICED
from ..._machine.values import Budget, Usage, is_spent
from ..._models.resolve import Models
from ..._support.keywords import require
from ..._support.threads import spawn
from ..._support.types import is_number
from ..._trace.outputs import now
from ..._trace.result import Result
from ...machine import CallModel, Event, Expired, Failed, Spec
from .. import aio, sync
from ..job import Job
from ..model_call import CLOCK_SLACK
from ..ops import Plan, Sleep
from ..recorder import Recorder
from .outages import OutagePolicy

T = TypeVar("T")

Work = Callable[[T], Plan[Result[Any] | None]]
"""Returns the plan for one item. If that plan returns the result of a run that an outage cut
short, the item is worked on again after the others."""

_MAX_CONCURRENCY = 1000


@dataclass
class _Spent:
    usage: Usage = field(default_factory=Usage)
    tokens: int = 0
    """The tokens that count toward the budget, including estimates for unreported ones."""


class Scheduler:
    """Paces many runs, counts what they spend, and retries those that an outage cut short.

    Args:
        concurrency: How many items are worked on at a time.
        max_retries: How often a failed model call is tried again.
        budget: The total for all runs.
        max_wait: How many seconds to wait for the end of an outage.
    """

    def __init__(
        self, concurrency: int, max_retries: int, budget: Budget | None = None, max_wait: float = 0
    ) -> None:
        fits = type(concurrency) is int and 1 <= concurrency <= _MAX_CONCURRENCY
        require("concurrency", concurrency, fits, f"a whole number from 1 to {_MAX_CONCURRENCY}")
        require("budget", budget, isinstance(budget, Budget | None), "a Budget(tokens=...)")
        require("max_wait", max_wait, is_number(max_wait) and max_wait >= 0, "seconds from 0")
        self.concurrency = concurrency
        self.outages = OutagePolicy(max_retries, max_wait)
        self._last_failed_call: tuple[Job, CallModel] | None = None
        # The schedulers from `for_other_models` share the rest.
        self._group = [self]
        self._budget = budget or Budget()
        self._deadline = time.monotonic() + (self._budget.seconds or math.inf)
        self._spent = _Spent()
        self._lock = threading.Lock()

    @property
    def usage(self) -> Usage:
        """What all runs have spent."""
        return self._spent.usage

    @property
    def is_late(self) -> bool:
        """Whether the seconds of the total budget have passed."""
        return time.monotonic() >= self._deadline - CLOCK_SLACK

    def for_other_models(self, max_retries: int) -> "Scheduler":
        """Return a scheduler with the same total budget, and a pace of its own."""
        other = copy(self)
        other.outages = OutagePolicy(max_retries, self.outages.pace.max_wait)
        other._last_failed_call = None
        self._group.append(other)
        return other

    def refusal(self) -> Event | None:
        """Return why no further run may start, or `None`. Runs that have started continue."""
        if self.outages.fatal:
            return Failed(self.outages.fatal, begun=False)
        if self._budget.cost is not None and self.usage.cost is None:
            return Failed(UNPRICED, begun=False)
        if is_spent(self._budget, self._spent.tokens, self.usage.cost) or self.is_late:
            return Expired(begun=False)
        return None

    def group_refusal(self) -> Event | None:
        """Return the first refusal of this scheduler or of one that shares its budget."""
        return next(filter(None, map(Scheduler.refusal, self._group)), None)

    # One run

    def attempt(self, job: Job) -> Plan[Result[Any]]:
        """Execute a job when the pace allows, or end it with the refusal if there is one."""
        pause = 0.0 if self.refusal() else self.outages.run_wait()
        if pause:
            seconds_left = max(self._deadline - time.monotonic(), 0)
            yield Sleep(min(pause, seconds_left))
            if self._last_failed_call and self.outages.claim_probe():
                yield from self._execute(_probe_job(*self._last_failed_call))
        refusal = self.refusal()
        if refusal and job.recorder.run.effect:
            return (yield from job.refused(refusal))
        return (yield from self._execute(job))

    def _execute(self, job: Job) -> Plan[Result[Any]]:
        """Execute a job, count what it spends from now on, and learn from how it ends."""
        before = job.recorder.run
        began = time.monotonic()
        result = yield from job.plan(self._deadline, retries=self.outages)
        after = job.recorder.run
        spent = after.usage - before.usage
        with self._lock:
            self._spent.usage += spent
            self._spent.tokens += max(after.tokens_charged - before.tokens_charged, spent.tokens)
        if after.fault:
            last_effect = result.trace.steps[-1].effect
            if isinstance(last_effect, CallModel):
                self._last_failed_call = (job, last_effect)
        if after.fault or after.usage != before.usage:
            self.outages.record_run(after.spec.run_id, after.fault, began)
        return result

    # Many runs

    def work_through(self, work: Work[T], items: Iterable[T]) -> None:
        """Work on every item on threads, and block until all are done."""
        for plans in self._rounds(work, items):
            self._on_threads(list(plans))

    async def awork_through(self, work: Work[T], items: Iterable[T]) -> None:
        """Work on every item on asyncio."""
        for plans in self._rounds(work, items):
            await self.each(aio.finish, plans)

    def work_through_on_a_loop(self, work: Work[T], items: Iterable[T]) -> None:
        """Work on every item on a new event loop, and block until all are done.

        The loop has a thread of its own, because in a notebook the caller's loop is running.
        """
        interrupted = threading.Event()

        async def work_until_interrupted() -> None:
            for plans in self._rounds(work, items):
                await self.each(aio.finish, takewhile(lambda _: not interrupted.is_set(), plans))

        try:
            spawn(lambda: asyncio.run(work_until_interrupted())).result()
        finally:
            interrupted.set()

    async def each(self, work: Callable[[T], Awaitable[None]], items: Iterable[T]) -> None:
        """Await `work(item)` on `concurrency` tasks, which take an item only when they are free."""
        queue = iter(items)

        async def worker() -> None:
            for item in queue:
                await work(item)
                await asyncio.sleep(0)  # so that work that never waits can still be cancelled

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self.concurrency):
                    group.create_task(worker())
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None

    def _rounds(self, work: Work[T], items: Iterable[T]) -> Iterator[Iterable[Plan[None]]]:
        """Yield the plans for all the items, and then for those that an outage cut short.

        The caller finishes each round before it asks for the next.
        """
        failed: dict[int, tuple[str, T]] = {}  # the run id and the item, by the item's position

        def plan(position: int, item: T) -> Plan[None]:
            result = yield from work(item)
            if result is not None and result.error:
                failed[position] = (result.run_id, item)

        yield (plan(position, item) for position, item in enumerate(items))
        while failed and not self.group_refusal():
            run_ids = {run_id for member in self._group for run_id in member.outages.take_retries()}
            due = [position for position in sorted(failed) if failed[position][0] in run_ids]
            if not due:
                return
            yield (plan(position, failed.pop(position)[1]) for position in due)

    def _on_threads(self, plans: list[Plan[None]]) -> None:
        interrupted = threading.Event()
        queue = iter(plans)  # a list's iterator is safe to share between threads

        def work() -> None:
            for plan in queue:
                if interrupted.is_set():
                    return
                list(sync.drive(plan, interrupted))

        try:
            workers = [spawn(work) for _ in range(min(self.concurrency, len(plans)))]
            for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                worker.result()
        finally:
            interrupted.set()


def _probe_job(job: Job, failed: CallModel) -> Job:
    """Return a run of one tiny call to the model that failed the job."""
    prompt = ({"role": "user", "content": "Say OK."},)
    spec = Spec(prompt=prompt, reflect=False, run_id=os.urandom(16).hex())
    recorder = Recorder.begin(spec, job.recorder.trace.agent, now(), {"probe": True})
    models = job.performer.models.asked_by(failed)
    performer = replace(job.performer, output_type=None, models=Models(models, models, models))
    return replace(job, recorder=recorder, performer=performer, path=None)
