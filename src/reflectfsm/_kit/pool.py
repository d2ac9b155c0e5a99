"""`Pool`: many runs at once, with pacing, a total budget and the retry after an outage."""

from collections.abc import Awaitable, Callable, Iterable
from copy import copy
from typing import Any, TypeVar

from .._machine.events import Expired, Failed, as_taken
from .._machine.values import Budget, Usage
from .._runners.ops import Plan
from .._runners.pacing.outages import TROUBLES
from .._runners.pacing.scheduler import Scheduler, Work
from .._trace.result import Result
from .runs import PendingRun

T = TypeVar("T")


class Pool:
    """Works through many items, each of which takes one run or several.

    Write a plan for one item, and give it to `work_through` or `awork_through`:

        def work(row):
            result = yield from pool.attempt(prepare(agent, row.prompt, path=row.trace_file))
            save(row, result)
            return result

        await pool.awork_through(work, rows)

    If `work` returns the result of a run that an outage cut short, the pool calls it again with
    the same item after the other items are done. Prepare that attempt with the same `path`, or
    with `PendingRun.continuing`, so that it keeps its run id and pays for nothing twice. If `work`
    returns `None`, the item is never tried again.

    Args:
        concurrency: How many items are worked on at a time.
        max_retries: How often a failed model call is tried again.
        budget: The total for all runs. Once it is spent, no further run starts.
        max_wait: How many seconds to wait for the end of an outage. With 0, no item is retried.
    """

    def __init__(
        self, concurrency: int, max_retries: int, budget: Budget | None = None, max_wait: float = 0
    ) -> None:
        self._scheduler = Scheduler(concurrency, max_retries, budget, max_wait)

    @property
    def concurrency(self) -> int:
        """How many items are worked on at a time."""
        return self._scheduler.concurrency

    @property
    def usage(self) -> Usage:
        """What the runs have spent in this pool, and in those from `for_other_models`."""
        return self._scheduler.usage

    @property
    def is_stopped(self) -> bool:
        """Whether `attempt` refuses to start runs. Runs that have started continue."""
        return self._scheduler.refusal() is not None

    @property
    def stop_message(self) -> str:
        """Why this pool or one from `for_other_models` has stopped, or "" if none has."""
        refusal = self._scheduler.group_refusal()
        if isinstance(refusal, Failed):
            return refusal.fault.message
        return "The total budget is spent." if refusal else ""

    def for_other_models(self, max_retries: int) -> "Pool":
        """Return a pool for another provider, with the same total budget and its own pacing.

        Call its `attempt` inside this pool's `work_through`, which retries for both.
        """
        other = copy(self)
        other._scheduler = self._scheduler.for_other_models(max_retries)
        return other

    def report_waits_to(self, report: Callable[[str], object]) -> None:
        """Send the messages about rate limits and outages to a function, and not to the log."""
        self._scheduler.outages.report = report

    def attempt(self, run: PendingRun, *, failed_before: bool = False) -> Plan[Result[Any]]:
        """Execute a run at the pool's pace, and count what it spends.

        If the pool has stopped, the run ends without a call, and the result says why.

        Args:
            run: The run. If it has already ended, its result is returned.
            failed_before: Whether it failed the last time the command ran. Such a run may fail
                for reasons of its own, so another failure does not stop the pool.
        """
        if failed_before:
            self._scheduler.outages.record_earlier_failure(run.spec.run_id)
        return self._scheduler.attempt(run._job)

    def was_interrupted(self, result: Result[Any]) -> bool:
        """Return whether an outage or the total budget kept the agent from answering.

        An empty reply, a broken check and the run's own deadline are the agent's own failures.
        """
        last = as_taken(result.trace.steps[-1].event)
        if isinstance(last, Expired):
            return self._scheduler.is_late or (not last.begun and self.is_stopped)
        if not isinstance(last, Failed):
            return False
        if not last.begun:
            return True
        if last.fault.source != "model":
            return False
        return not result.drafts or last.fault.kind in TROUBLES

    def work_through(self, work: Work[T], items: Iterable[T], *, on_asyncio: bool = False) -> None:
        """Carry out `work(item)` for every item on threads, and block until all are done.

        With `on_asyncio`, which async functions need, it uses an event loop on its own thread.
        """
        if on_asyncio:
            self._scheduler.work_through_on_a_loop(work, items)
        else:
            self._scheduler.work_through(work, items)

    async def awork_through(self, work: Work[T], items: Iterable[T]) -> None:
        """Carry out `work(item)` for every item on asyncio. It reads `items` only as needed."""
        await self._scheduler.awork_through(work, items)

    async def for_each(self, work: Callable[[T], Awaitable[None]], items: Iterable[T]) -> None:
        """Await `work(item)` for every item, `concurrency` at a time and with no retry."""
        await self._scheduler.each(work, items)
