"""The ways to ask for one answer, which an `Agent` and a `Conversation` share."""

from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import aclosing, closing
from typing import Any, TypeVar, Unpack, overload

from .._machine.feedback import withheld
from .._machine.outcome import may_show_at_once
from .._runners import aio, sync
from .._runners.job import Job
from .._runners.observe import log
from .._runners.ops import Delta, Plan
from .._runners.stream import Stream
from .._support.errors import Misuse, ReflectionError
from .._support.files import StrPath
from .._trace.result import Result
from ..machine import Transition
from .engine import Engine
from .options import Options, Prompt, TypedOptions
from .resuming import Approvals, resume

T = TypeVar("T")
Resumable = Result[Any] | StrPath
StreamItem = Transition | Delta | Result[Any]


class Calls:
    """The ways to ask for one answer. Subclasses override `_begin`, `_tracked` and `_finish`."""

    _engine: Engine

    @overload
    def invoke(
        self, prompt: Prompt, *, output_type: type[T], **options: Unpack[Options]
    ) -> Result[T]: ...
    @overload
    def invoke(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> Result[Any]: ...
    def invoke(self, prompt: Prompt, **options: Any) -> Result[Any]:
        """Draft an answer and, if reflection is on, judge and improve it.

        Args:
            prompt: A text, or a list of messages in the format of OpenAI's chat completions,
                OpenAI's Responses API or Anthropic's Messages API. The results of tools in it are
                evidence, unless they are marked as errors.
            **options: Any of the keywords below.
            output_type: The type of the answer, such as a pydantic model, a dataclass or a JSON
                schema. `Result.output` holds the object. `output_pydantic` and `output_json` are
                other names for it.
            context: Any value for your own checks, fixes, critic and tools. It reaches no provider
                and no trace.
            criteria: Criteria that are added to the config's.
            budget: A `Budget`. Each limit that it sets replaces the config's.
            sources: What the answer must be based on: a text, a list of texts, or a dict from name
                to text.
            draft: A text to judge and improve, in place of a first draft.
            feedback: What is to change in `draft`. The run starts with that rewrite.
            metadata: A dict for logs and traces.
            llm_options: Sampling options for this run's drafts, which are merged into the agent's.

        Returns:
            The result, whether or not it is approved. If the run failed after a draft was
            written, `Result.error` says why.

        Raises:
            ReflectionError: The run failed before there was any draft.
            TypeError, ValueError: The prompt or an option is wrong.
        """
        self._engine.refuse_async()
        return self._finish(sync.finish(self._plan(self._begin(prompt, options))))

    @overload
    async def ainvoke(
        self, prompt: Prompt, *, output_type: type[T], **options: Unpack[Options]
    ) -> Result[T]: ...
    @overload
    async def ainvoke(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> Result[Any]: ...
    async def ainvoke(self, prompt: Prompt, **options: Any) -> Result[Any]:
        """Return the result on asyncio, as `invoke` does.

        Args:
            prompt: A text, or a list of messages, as for `invoke`.
            **options: The options of `invoke`.
        """
        return self._finish(await aio.finish(self._plan(self._begin(prompt, options))))

    def chat(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> str:
        """Return only the text that may be shown, which is the `reply` of the result of `invoke`.

        `run` and `start` are other names for this method.

        Args:
            prompt: A text, or a list of messages, as for `invoke`.
            **options: The options of `invoke`.

        Raises:
            ReflectionError: There is no reply that may be shown, or the run is paused. Its
                `result` holds the drafts, and any pending tool calls.
        """
        return _reply(self.invoke(prompt, **options))

    async def achat(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> str:
        """Return the reply on asyncio, as `chat` does. Its other names are `arun` and `astart`.

        Args:
            prompt: A text, or a list of messages, as for `invoke`.
            **options: The options of `invoke`.
        """
        return _reply(await self.ainvoke(prompt, **options))

    run = start = chat
    arun = astart = achat

    def stream(
        self,
        prompt: Prompt,
        *,
        provisional: bool = False,
        by_sentence: bool = False,
        **options: Unpack[TypedOptions],
    ) -> Generator[StreamItem, None, None]:
        """Yield each `Transition`, the reply as `Delta`s, and last the `Result`.

        Closing the generator cancels the run.

        Args:
            prompt: A text, or a list of messages, as for `invoke`.
            provisional: Whether to stream every draft as it is written, before any check. By
                default the deltas hold only the text that may be shown.
            by_sentence: Whether to yield each sentence as soon as the checks have passed the text
                up to its end. Nothing is ever taken back, and the deltas add up to `Result.text`.
                Only checks that can judge the start of a text are allowed.
            **options: The options of `invoke`.
        """
        self._engine.refuse_async()
        with closing(
            sync.drive(self._streamed(prompt, options, provisional, by_sentence))
        ) as items:
            yield from items

    async def astream(
        self,
        prompt: Prompt,
        *,
        provisional: bool = False,
        by_sentence: bool = False,
        **options: Unpack[TypedOptions],
    ) -> AsyncGenerator[StreamItem, None]:
        """Yield the same items as `stream`, on asyncio.

        Args:
            prompt: A text, or a list of messages, as for `invoke`.
            provisional: Whether to stream every draft as it is written, before any check. By
                default the deltas hold only the text that may be shown.
            by_sentence: Whether to yield each sentence as soon as the checks have passed the text
                up to its end. Nothing is ever taken back, and the deltas add up to `Result.text`.
                Only checks that can judge the start of a text are allowed.
            **options: The options of `invoke`.
        """
        async with aclosing(
            aio.drive(self._streamed(prompt, options, provisional, by_sentence))
        ) as items:
            async for item in items:
                yield item

    @overload
    def resume(
        self,
        run: Resumable,
        *,
        approve: Approvals | None = None,
        context: Any = None,
        output_type: type[T],
    ) -> Result[T]: ...
    @overload
    def resume(
        self, run: Resumable, *, approve: Approvals | None = None, context: Any = None
    ) -> Result[Any]: ...
    def resume(
        self,
        run: Resumable,
        *,
        approve: Approvals | None = None,
        context: Any = None,
        output_type: Any = None,
    ) -> Result[Any]:
        """Continue a run that was paused, interrupted or ended by an error.

        No tool call with side effects runs twice. If several callers resume one run, they take
        turns, and each continues from where the one before it stopped.

        Args:
            run: The run's `Result`, or its trace file, which is then appended to. This agent or
                one with the same settings must have begun it.
            approve: For a paused run, the decision on each of `result.pending`, by its id: `True`
                to run the call, and `False` or a reason in words to refuse it.
            context: The value for your functions that take `context`. A trace does not store it.
            output_type: The type of the earlier run's answer, if it had one.

        Raises:
            TraceError: The file cannot be read, its run had other settings, or a call has already
                been decided the other way.
            ValueError: `approve` names a call that is not pending, or leaves one out. Or the run's
                tools were given a `context`, and now there is none.
        """
        self._engine.refuse_async()
        plan = resume(self._engine, run, approve, context, output_type, plan_of=self._plan)
        return self._finish(sync.finish(plan))

    @overload
    async def aresume(
        self,
        run: Resumable,
        *,
        approve: Approvals | None = None,
        context: Any = None,
        output_type: type[T],
    ) -> Result[T]: ...
    @overload
    async def aresume(
        self, run: Resumable, *, approve: Approvals | None = None, context: Any = None
    ) -> Result[Any]: ...
    async def aresume(
        self,
        run: Resumable,
        *,
        approve: Approvals | None = None,
        context: Any = None,
        output_type: Any = None,
    ) -> Result[Any]:
        """Continue a run on asyncio, as `resume` does.

        Args:
            run: The run's `Result`, or its trace file, which is then appended to. This agent or
                one with the same settings must have begun it.
            approve: For a paused run, the decision on each of `result.pending`, by its id: `True`
                to run the call, and `False` or a reason in words to refuse it.
            context: The value for your functions that take `context`. A trace does not store it.
            output_type: The type of the earlier run's answer, if it had one.
        """
        plan = resume(self._engine, run, approve, context, output_type, plan_of=self._plan)
        return self._finish(await aio.finish(plan))

    def _streamed(
        self, prompt: Prompt, options: Mapping[str, Any], provisional: bool, by_sentence: bool
    ) -> Plan[Result[Any]]:
        if provisional and by_sentence:
            raise Misuse(
                "provisional=True shows unchecked text, and by_sentence=True none. Keep one."
            )
        job = self._begin(prompt, options, by_sentence)
        if job.recorder.run.spec.by_sentence:
            result = self._finish((yield from self._tracked(job, job.plan_by_sentence())))
            _warn_unless_approved(result)
            return result
        stream = Stream()
        is_live = provisional or may_show_at_once(job.recorder.run.spec)
        result = yield from self._tracked(job, job.plan(stream=stream if is_live else None))
        result = self._finish(result)
        if not provisional:
            _warn_unless_approved(result)
            if not result.pending:
                yield from stream.settle(_kept_index(result) + 1, result.reply or "")
        return result

    def _begin(self, prompt: Prompt, options: Mapping[str, Any], by_sentence: bool = False) -> Job:
        return self._engine.begin(prompt, options, by_sentence=by_sentence)

    def _plan(self, job: Job) -> Plan[Result[Any]]:
        return self._tracked(job, job.plan())

    def _tracked(self, job: Job, plan: Plan[Result[Any]]) -> Plan[Result[Any]]:
        """Return the job's plan. A subclass wraps it to learn that the run was cancelled."""
        return plan

    def _finish(self, result: Result[Any]) -> Result[Any]:
        """Return the result of a run that has ended, or raise if it has no draft."""
        if result.status == "failed":
            result.raise_for_status()
        return result


def _reply(result: Result[Any]) -> str:
    """Return the text that may be shown, or raise an error that holds the result."""
    if result.pending:
        result.raise_for_status()
    if result.reply is None:
        reason = withheld(result.trace.spec, result.drafts[_kept_index(result)])
        error = result.error or ReflectionError(reason)
        error.result = result
        raise error
    _warn_unless_approved(result)
    return result.reply


def _warn_unless_approved(result: Result[Any]) -> None:
    """Log a warning for callers who get only a text, and may never look at the result."""
    outcome = result.trace.outcome
    if outcome and outcome.status != "completed":
        fields = {"shown": outcome.shown, "stop_reason": outcome.stop_reason}
        log.warning("reflection.not_approved", result.trace, **fields)


def _kept_index(result: Result[Any]) -> int:
    outcome = result.trace.outcome
    assert outcome is not None and outcome.kept is not None
    return outcome.kept
