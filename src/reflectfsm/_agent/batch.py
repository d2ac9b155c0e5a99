"""`Agent.batch`: a list of items, and a result for each."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._machine.events import Failed
from .._machine.spec import Spec
from .._machine.values import Fault
from .._runners.ops import Plan
from .._runners.pacing.scheduler import Scheduler
from .._runners.recorder import Recorder
from .._trace.outputs import now
from .._trace.result import Result
from .engine import Engine
from .options import Prompt

Item = Prompt | Mapping[str, Any]


class Batch:
    def __init__(self, engine: Engine, scheduler: Scheduler, items: Iterable[Item]) -> None:
        if isinstance(items, str | Mapping):
            raise TypeError("A batch takes a list of prompts. For one, use invoke.")
        self._engine, self._scheduler, self._items = engine, scheduler, list(items)
        self._results: dict[int, Result[Any]] = {}

    @property
    def results(self) -> list[Result[Any]]:
        return [self._results[index] for index in range(len(self._items))]

    def rounds(self) -> Iterator[Iterable[int]]:
        """The indexes of all the items, and then of those that an outage cut short."""
        yield range(len(self._items))
        for runs in self._scheduler.retries():
            yield [index for index, result in enumerate(self.results) if result.run_id in runs]

    def plan(self, index: int) -> Plan[None]:
        engine, item, earlier = self._engine, self._items[index], self._results.get(index)
        options = dict(item) if isinstance(item, Mapping) else {"prompt": item}
        try:
            job = engine.begin(
                options.pop("prompt", ""), options, earlier.run_id if earlier else ""
            )
        except (TypeError, ValueError) as error:
            blank = Recorder.begin(
                Spec(prompt=({"role": "user", "content": ""},)), engine.name, now(), {}
            )
            job = engine.job(blank, engine.performer(None, None), None)
            plan = job.refused(Failed(Fault("input", str(error)), begun=False))
        else:
            job = replace(job, recorder=Recorder.reopen(earlier.trace)) if earlier else job
            plan = self._scheduler.attempt(job)
        self._results[index] = yield from plan
