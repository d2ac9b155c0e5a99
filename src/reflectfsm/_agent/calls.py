"""The ways to ask for one answer, which an `Agent` and a `Conversation` share."""

from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import aclosing, closing
from typing import Any, TypeVar, Unpack, overload

from .._core.run import Transition
from .._core.values import Message
from .._observe import log
from .._runners import aio, sync
from .._runners.model_call import Stream
from .._runners.ops import Delta, Plan
from .._trace.result import Result
from .engine import Engine
from .options import Options, Prompt, TypedOptions, messages_of

T = TypeVar("T")
Item = Transition | Delta | Result[Any]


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
        return self._result(sync.finish(self._sync_plan(prompt, options)))

    @overload
    async def ainvoke(
        self, prompt: Prompt, *, output_type: type[T], **options: Unpack[Options]
    ) -> Result[T]: ...
    @overload
    async def ainvoke(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> Result[Any]: ...
    async def ainvoke(self, prompt: Prompt, **options: Any) -> Result[Any]:
        """`invoke` on asyncio."""
        return self._result(await aio.finish(self._plan(prompt, options)))

    def chat(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> str:
        """The kept draft's text. Raises on an error, unless that draft is approved."""
        return self._text(sync.finish(self._sync_plan(prompt, options)))

    async def achat(self, prompt: Prompt, **options: Unpack[TypedOptions]) -> str:
        """`chat` on asyncio."""
        return self._text(await aio.finish(self._plan(prompt, options)))

    run = start = chat
    arun = astart = achat

    def stream(
        self, prompt: Prompt, **options: Unpack[TypedOptions]
    ) -> Generator[Item, None, None]:
        """Each `Transition` and `Delta`, then the `Result`. Leaving early cancels the run."""
        with closing(sync.drive(self._sync_plan(prompt, options, streaming=True))) as items:
            for item in items:
                yield self._result(item) if isinstance(item, Result) else item

    async def astream(
        self, prompt: Prompt, **options: Unpack[TypedOptions]
    ) -> AsyncGenerator[Item, None]:
        """`stream` on asyncio."""
        async with aclosing(aio.drive(self._plan(prompt, options, streaming=True))) as items:
            async for item in items:
                yield self._result(item) if isinstance(item, Result) else item

    def _plan(
        self, prompt: Prompt, options: Mapping[str, Any], streaming: bool = False
    ) -> Plan[Result[Any]]:
        job = self._engine.begin(self._whole_prompt(prompt), options)
        job.performer.stream = Stream() if streaming else None
        return self._engine.plan(job)

    def _sync_plan(
        self, prompt: Prompt, options: Mapping[str, Any], streaming: bool = False
    ) -> Plan[Result[Any]]:
        self._engine.refuse_async()
        return self._plan(prompt, options, streaming)

    def _result(self, result: Result[Any]) -> Result[Any]:
        if result.status == "failed":
            result.raise_for_status()
        self._answered(result)
        return result

    def _text(self, result: Result[Any]) -> str:
        if result.error and not result.approved:
            raise result.error
        if failed := _failed_checks(result):
            log.warning("reflection.check_failed", result.trace, checks=failed)
        self._answered(result)
        return result.text

    def _whole_prompt(self, prompt: Prompt) -> Prompt:
        return prompt

    def _answered(self, result: Result[Any]) -> None:
        """The caller is about to get this answer."""


def _failed_checks(result: Result[Any]) -> list[str]:
    ended = result.trace.outcome
    assert ended is not None and ended.kept is not None
    draft = result.drafts[ended.kept]
    ran = zip(result.trace.spec.checks, draft.checks, strict=False)
    return [draft.flaw] if draft.flaw else [spec.name for spec, check in ran if check.reasons]


class Conversation(Calls):
    """Several turns with one agent, one at a time. It keeps user turns and final answers only."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.messages: list[Message] = []

    def _whole_prompt(self, prompt: Prompt) -> Prompt:
        turn = messages_of(prompt)
        return [*self.messages, *turn] if turn else prompt

    def _answered(self, result: Result[Any]) -> None:
        answer = {"role": "assistant", "content": result.text}
        self.messages = list(messages_of([*result.trace.spec.prompt, answer]))
