"""The ways to ask for one answer, which an `Agent` and a `Conversation` share."""

from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import aclosing, closing
from typing import Any, TypeVar, Unpack, overload

from .._machine.feedback import withheld
from .._machine.outcome import may_show_at_once
from .._machine.run import Transition
from .._runners import aio, sync
from .._runners.job import Job
from .._runners.observe import log
from .._runners.ops import Delta, Plan
from .._runners.stream import Stream
from .._support.errors import ReflectionError
from .._support.types import Message
from .._trace.recall import recall
from .._trace.result import Result
from .engine import Engine
from .options import Options, Prompt, TypedOptions, messages_of

T = TypeVar("T")
StreamItem = Transition | Delta | Result[Any]


class Calls:
    _engine: Engine

    @overload
    def invoke(
        self, prompt: Prompt, *, output_type: type[T], **options: Unpack[Options]
    ) -> Result[T]: ...
    @overload
    def invoke(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> Result[Any]: ...
    def invoke(self, prompt: Prompt, **options: Any) -> Result[Any]:
        """Draft, judge and improve. Raises only when there is no draft; else see `.error`."""
        self._engine.refuse_async()
        return self._result(sync.finish(self._begin(prompt, options).plan()))

    @overload
    async def ainvoke(
        self, prompt: Prompt, *, output_type: type[T], **options: Unpack[Options]
    ) -> Result[T]: ...
    @overload
    async def ainvoke(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> Result[Any]: ...
    async def ainvoke(self, prompt: Prompt, **options: Any) -> Result[Any]:
        """`invoke` on asyncio."""
        return self._result(await aio.finish(self._begin(prompt, options).plan()))

    def chat(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> str:
        """The result's `reply`. Where there is none, it raises an error that holds the result."""
        return _reply(self.invoke(prompt, **options))

    async def achat(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> str:
        """`chat` on asyncio."""
        return _reply(await self.ainvoke(prompt, **options))

    run = start = chat
    arun = astart = achat

    def stream(
        self, prompt: Prompt, *, provisional: bool = False, **options: Unpack[TypedOptions]
    ) -> Generator[StreamItem, None, None]:
        """Each `Transition`, the reply as `Delta`s, and the `Result`. Leaving cancels the run.

        With `provisional`, the deltas are of every draft as it is written, before any check.
        """
        self._engine.refuse_async()
        with closing(sync.drive(self._streamed(prompt, options, provisional))) as items:
            yield from items

    async def astream(
        self, prompt: Prompt, *, provisional: bool = False, **options: Unpack[TypedOptions]
    ) -> AsyncGenerator[StreamItem, None]:
        """`stream` on asyncio."""
        async with aclosing(aio.drive(self._streamed(prompt, options, provisional))) as items:
            async for item in items:
                yield item

    def _streamed(
        self, prompt: Prompt, options: Mapping[str, Any], provisional: bool
    ) -> Plan[Result[Any]]:
        job, stream = self._begin(prompt, options), Stream()
        is_live = provisional or may_show_at_once(job.recorder.run.spec)
        result = self._result((yield from job.plan(stream=stream if is_live else None)))
        if not provisional:
            _warn_unless_approved(result)
            yield from stream.settle(_kept(result) + 1, result.reply or "")
        return result

    def _begin(self, prompt: Prompt, options: Mapping[str, Any]) -> Job:
        return self._engine.begin(prompt, options)

    def _result(self, result: Result[Any]) -> Result[Any]:
        if result.status == "failed":
            result.raise_for_status()
        return result


def _reply(result: Result[Any]) -> str:
    if result.reply is None:
        why = withheld(result.trace.spec, result.drafts[_kept(result)])
        error = result.error or ReflectionError(why)
        error.result = result
        raise error
    _warn_unless_approved(result)
    return result.reply


def _warn_unless_approved(result: Result[Any]) -> None:
    """For callers that get a text, and may never look at the result."""
    ended = result.trace.outcome
    if ended and ended.status != "completed":
        fields = {"shown": ended.shown, "stop_reason": ended.stop_reason}
        log.warning("reflection.not_approved", result.trace, **fields)


def _kept(result: Result[Any]) -> int:
    ended = result.trace.outcome
    assert ended is not None and ended.kept is not None
    return ended.kept


class Conversation(Calls):
    """Several turns with one agent, one at a time. It keeps the turns that got a reply."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.messages: list[Message] = []
        self._tool_results: tuple[str, ...] = ()

    def _begin(self, prompt: Prompt, options: Mapping[str, Any]) -> Job:
        turn = messages_of(prompt)
        known = self._tool_results if self.messages else ()  # they stay evidence in later turns
        whole = [*self.messages, *turn] if turn else prompt
        return self._engine.begin(whole, options, tool_results=known)

    def _result(self, result: Result[Any]) -> Result[Any]:
        if result.reply is not None:
            answer = {"role": "assistant", "content": result.reply}
            self.messages = list(messages_of([*result.trace.spec.prompt, answer]))
            self._tool_results = recall(result.trace).tool_results
        return super()._result(result)
