"""The ways for a person to respond to an answer: `revise` and `review`."""

from dataclasses import is_dataclass
from os import PathLike
from typing import Any, TypeVar, overload

from .._runners import aio, sync
from .._runners.job import Job
from .._strategies.follow_ups import Decision
from .._support.files import StrPath
from .._support.keywords import require
from .._trace.result import Result
from .._trace.trace import Trace
from .calls import Calls
from .follow_ups import FollowUpJobs
from .resuming import file_of, latest_trace

T = TypeVar("T")
Earlier = Result[Any] | Trace | StrPath


class Reviews(Calls):
    """Adds the calls that follow up an earlier run, which only an `Agent` has."""

    @overload
    def revise(
        self, run: Earlier, feedback: str, *, context: Any = None, output_type: type[T]
    ) -> Result[T]: ...
    @overload
    def revise(self, run: Earlier, feedback: str, *, context: Any = None) -> Result[Any]: ...
    def revise(
        self, run: Earlier, feedback: str, *, context: Any = None, output_type: Any = None
    ) -> Result[Any]:
        """Rewrite an earlier run's answer according to feedback, in a new run linked to it.

        Args:
            run: The earlier run: its `Result`, its `Trace` or the path of its trace file.
            feedback: What is to change in the answer.
            context: The value for your functions that take `context`. A trace does not store it.
            output_type: The type of the earlier run's answer, if it had one.
        """
        self._engine.refuse_async()
        job = self._revision(run, feedback, context, output_type)
        return self._finish(sync.finish(job.plan()))

    @overload
    async def arevise(
        self, run: Earlier, feedback: str, *, context: Any = None, output_type: type[T]
    ) -> Result[T]: ...
    @overload
    async def arevise(self, run: Earlier, feedback: str, *, context: Any = None) -> Result[Any]: ...
    async def arevise(
        self, run: Earlier, feedback: str, *, context: Any = None, output_type: Any = None
    ) -> Result[Any]:
        """Rewrite an earlier run's answer on asyncio, as `revise` does.

        Args:
            run: The earlier run: its `Result`, its `Trace` or the path of its trace file.
            feedback: What is to change in the answer.
            context: The value for your functions that take `context`. A trace does not store it.
            output_type: The type of the earlier run's answer, if it had one.
        """
        job = self._revision(run, feedback, context, output_type)
        return self._finish(await aio.finish(job.plan()))

    def _revision(self, run: Earlier, feedback: str, context: Any, output_type: Any) -> Job:
        # If the run has been resumed since, it may have made calls that must not be repeated.
        trace = latest_trace(self._engine, run if isinstance(run, Result) else _trace_of(run))
        path = file_of(run, self._engine)
        jobs = FollowUpJobs(self._engine, trace, context, output_type, earlier_path=path)
        return jobs.revision(feedback)

    def review(
        self,
        run: Earlier,
        accept: bool,
        text: str | None = None,
        note: str = "",
        by: str = "",
        *,
        context: Any = None,
        output_type: Any = None,
    ) -> Result[Any]:
        """Record a person's decision about an answer as a linked run. No model is asked.

        Args:
            run: The earlier run: its `Result`, its `Trace` or the path of its trace file.
            accept: Whether the person accepts the answer.
            text: The person's own text, to accept in place of the answer. The checks report on it,
                and cannot reject it.
            note: The reason for the decision.
            by: The person's name.
            context: The value for your functions that take `context`. A trace does not store it.
            output_type: The type of the answer. By default it is that of the `Result`'s output.
        """
        if text:
            self._engine.refuse_async()
        jobs = FollowUpJobs(
            self._engine, _trace_of(run), context, output_type or _output_type_of(run)
        )
        return sync.finish(jobs.review(Decision(accept, text, note, by)).plan())

    async def areview(
        self,
        run: Earlier,
        accept: bool,
        text: str | None = None,
        note: str = "",
        by: str = "",
        *,
        context: Any = None,
        output_type: Any = None,
    ) -> Result[Any]:
        """Record a person's decision on asyncio, as `review` does.

        Args:
            run: The earlier run: its `Result`, its `Trace` or the path of its trace file.
            accept: Whether the person accepts the answer.
            text: The person's own text, to accept in place of the answer. The checks report on it,
                and cannot reject it.
            note: The reason for the decision.
            by: The person's name.
            context: The value for your functions that take `context`. A trace does not store it.
            output_type: The type of the answer. By default it is that of the `Result`'s output.
        """
        jobs = FollowUpJobs(
            self._engine, _trace_of(run), context, output_type or _output_type_of(run)
        )
        return await aio.finish(jobs.review(Decision(accept, text, note, by)).plan())


def _trace_of(run: Earlier) -> Trace:
    if isinstance(run, Trace):
        return run
    if isinstance(run, Result):
        return run.trace
    require("run", run, isinstance(run, str | PathLike), "a Result, a Trace or a trace's path")
    return Trace.load(run)


def _output_type_of(run: Earlier) -> Any:
    """Return the class of a result's output, if that is a pydantic model or a dataclass."""
    output = run.draft_output if isinstance(run, Result) else None
    return type(output) if hasattr(output, "model_dump") or is_dataclass(output) else None
