"""`Conversation`: several turns with one agent, and what is remembered of each."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._machine import tool_rounds
from .._machine.effects import AskPerson
from .._machine.run import Run
from .._machine.values import ToolCall
from .._runners.job import Job
from .._runners.ops import Plan
from .._support.types import Message
from .._trace.recall import recall
from .._trace.result import Result
from .calls import Calls
from .engine import Engine
from .options import Prompt, messages_of
from .pauses import pause_message, paused_run


class Conversation(Calls):
    """Several turns with one agent. `Agent.conversation()` makes one.

    It has the agent's `invoke`, `chat`, `stream` and `resume`, and sends the earlier turns with
    each prompt. Make one call at a time. While a turn waits for approval, a new one is refused.

    Attributes:
        messages: The turns that got a reply or ran a tool, with the calls that ran and their
            results, in the OpenAI format. A turn that waits for approval ends with its pending
            calls. You may store, edit or replace them.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.messages: list[Message] = []
        self._latest_run_id = ""
        self._unfinished: Job | None = None
        self._messages_before: list[Message] = []  # The messages when that job began.

    def _begin(self, prompt: Prompt, options: Mapping[str, Any], by_sentence: bool = False) -> Job:
        self._remember_unfinished()  # A stream may have been abandoned without being closed.
        turn = messages_of(prompt)
        # An empty prompt is passed on alone, so that it is refused.
        job = self._engine.begin(
            [*self.messages, *turn] if turn else prompt, options, by_sentence=by_sentence
        )
        self._latest_run_id = job.recorder.run.spec.run_id
        return job

    def _tracked(self, job: Job, plan: Plan[Result[Any]]) -> Plan[Result[Any]]:
        self._remember_unfinished()
        self._unfinished = job
        self._messages_before = list(self.messages)
        try:
            result = yield from plan
        except BaseException:
            if self._unfinished is job:
                self._remember_unfinished()
            raise
        self._unfinished = None
        return result

    def _remember_unfinished(self) -> None:
        """Remember the calls of a cancelled turn. One that was under way has an unknown outcome."""
        if self._unfinished is None:
            return
        recorder = self._unfinished.recorder
        self._unfinished = None
        run = recorder.run
        if self.messages != self._messages_before:  # The user has replaced them since.
            return
        pending: Sequence[ToolCall] = ()
        if self._pause_of(run) is not None:  # Otherwise, the caller has no result to resume.
            asked = run.effect.calls if isinstance(run.effect, AskPerson) else ()
            pending = asked or recorder.trace.pending
        self._remember(run, None, pending)

    def _finish(self, result: Result[Any]) -> Result[Any]:
        self._remember(recall(result.trace), result.reply, result.pending)
        return super()._finish(result)

    def _pause_of(self, run: Run) -> int | None:
        """Return the index of the message that says that this run is paused, if there is one."""
        runs = [paused_run(message) for message in messages_of(self.messages)]
        return runs.index(run.spec.run_id) if run.spec.run_id in runs else None

    def _remember(self, run: Run, reply: str | None, pending: Sequence[ToolCall]) -> None:
        """Add a turn, unless it has no reply, no tool call that ran and no pause."""
        calls = tool_rounds.history(run)
        pause = self._pause_of(run)
        if reply is None and not calls and not pending and pause is None:
            return
        # Many providers refuse a user's turn that directly follows a tool's result.
        answer = {"role": "assistant", "content": tool_rounds.NO_ANSWER if reply is None else reply}
        if pending:
            answer = pause_message(run.spec.run_id, pending)
        if pause is not None:
            messages = messages_of(self.messages)
            before = messages[:pause]
            after = messages[pause + 1 :]
            new_calls = [message for message in calls if message not in before]
            self.messages = list(messages_of([*before, *new_calls, answer, *after]))
            return
        if run.spec.run_id == self._latest_run_id or not self.messages:
            self._latest_run_id = run.spec.run_id
            self.messages = list(messages_of([*run.spec.prompt, *calls, answer]))
            return
        # An older turn was resumed, so its request and its further calls follow the later turns.
        new_calls = [message for message in calls if message not in self.messages]
        if new_calls or answer not in self.messages:
            turn = [run.spec.prompt[-1], *new_calls, answer]
            self.messages = list(messages_of([*self.messages, *turn]))
