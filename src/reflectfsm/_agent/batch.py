"""The work behind `Agent.batch`: a list of items, and a result for each."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from .._runners.job import Job
from .._runners.ops import Plan
from .._runners.pacing.scheduler import Scheduler
from .._runners.recorder import Recorder
from .._trace.outputs import now
from .._trace.result import Result
from ..machine import Failed, Fault, Spec
from .engine import Engine
from .options import Prompt

Item = Prompt | Mapping[str, Any]
"""A prompt, or a dict of the arguments of `invoke`."""


class Batch:
    """The items of one call of `Agent.batch`, and their results so far."""

    def __init__(self, engine: Engine, scheduler: Scheduler, items: Iterable[Item]) -> None:
        if isinstance(items, str | Mapping):
            raise TypeError("A batch takes a list of prompts. For one, use invoke.")
        engine.refuse_pauses("A batch")
        self._engine = engine
        self._scheduler = scheduler
        self._items = list(items)
        self._results: dict[int, Result[Any]] = {}

    @property
    def indexes(self) -> range:
        """The index of each item."""
        return range(len(self._items))

    @property
    def results(self) -> list[Result[Any]]:
        """The results in the order of the items, once all are done."""
        return [self._results[index] for index in self.indexes]

    def answer(self, index: int) -> Plan[Result[Any]]:
        """Answer one item. A wrong item gets a failed result, and does not stop the others."""
        try:
            job = self._job(index)
        except (TypeError, ValueError) as error:
            result = yield from self._failure(str(error))
        else:
            result = yield from self._scheduler.attempt(job)
        self._results[index] = result
        return result

    def _job(self, index: int) -> Job:
        item = self._items[index]
        options = dict(item) if isinstance(item, Mapping) else {"prompt": item}
        prompt = options.pop("prompt", "")
        interrupted = self._results.get(index)
        if interrupted is None:
            return self._engine.begin(prompt, options)
        job = self._engine.begin(prompt, options, interrupted.run_id)
        return replace(job, recorder=Recorder.reopen(interrupted.trace))

    def _failure(self, message: str) -> Plan[Result[Any]]:
        """Return the result of a run that could not start, with an empty prompt in its trace."""
        spec = Spec(prompt=({"role": "user", "content": ""},))
        recorder = Recorder.begin(spec, self._engine.name, now(), {})
        job = self._engine.job(recorder, self._engine.performer(None, None), None)
        return job.refused(Failed(Fault("input", message), begun=False))
