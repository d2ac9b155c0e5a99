"""`Conversation`: several turns with one agent, and what is remembered of each."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._machine import tool_rounds
from .._machine.effects import AskPerson
from .._machine.run import Run
from .._machine.values import ToolCall
from .._runners.job import Job
from .._runners.ops import Plan
from .._support.errors import Misuse
from .._support.types import Message
from .._trace.recall import recall
from .._trace.result import Result
from .calls import Calls
from .engine import Engine
from .options import Prompt, messages_of


class Conversation(Calls):
    """Several turns with one agent. `Agent.conversation()` makes one.

    It has the agent's `invoke`, `chat`, `stream` and `resume`, and sends the earlier turns with
    each prompt. Make one call at a time. While a turn waits for approval, a new one is refused.

    Attributes:
        messages: The turns that got a reply or ran a tool, with the calls that ran and their
            results, in the OpenAI format. You may edit or replace them.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.messages: list[Message] = []
        self._latest_run_id = ""
        self._unfinished: Job | None = None
        self._messages_before: list[Message] = []  # The messages when that job began.
        self._pending: dict[str, list[str]] = {}  # The ids of each paused run's pending calls.

    def _begin(self, prompt: Prompt, options: Mapping[str, Any], by_sentence: bool = False) -> Job:
        self._refuse_while_paused()
        self._remember_unfinished()  # A stream may have been abandoned without being closed.
        turn = messages_of(prompt)
        # An empty prompt is passed on alone, so that it is refused.
        job = self._engine.begin(
            [*self.messages, *turn] if turn else prompt, options, by_sentence=by_sentence
        )
        self._latest_run_id = job.recorder.run.spec.run_id
        return job

    def _refuse_while_paused(self) -> None:
        """Raise if a turn is paused. In a new turn, the model would make the same call again."""
        ids = [call_id for pending in self._pending.values() for call_id in pending]
        if ids:
            raise Misuse(
                "This conversation has a turn that waits for approval, so it cannot begin another. "
                f"Call resume(result, approve={dict.fromkeys(ids, True)}) on the conversation, "
                "with that turn's result. To deny a call, give False or a reason in place of True."
            )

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
        if run.spec.run_id in self._pending:  # Otherwise, the caller has no result to resume.
            asked = run.effect.calls if isinstance(run.effect, AskPerson) else ()
            self._note_pending(run.spec.run_id, asked or recorder.trace.pending)
        if self.messages == self._messages_before:  # Otherwise, the user has replaced them since.
            self._remember(run, None)

    def _finish(self, result: Result[Any]) -> Result[Any]:
        self._note_pending(result.run_id, result.pending)
        self._remember(recall(result.trace), result.reply)
        return super()._finish(result)

    def _note_pending(self, run_id: str, calls: Sequence[ToolCall]) -> None:
        self._pending.pop(run_id, None)
        if calls:
            self._pending[run_id] = [call.id for call in calls]

    def _remember(self, run: Run, reply: str | None) -> None:
        """Add a turn, unless it has neither a reply nor a tool call that ran."""
        calls = tool_rounds.history(run)
        if reply is None and not calls:
            return
        # Many providers refuse a user's turn that directly follows a tool's result.
        answer = {"role": "assistant", "content": tool_rounds.NO_ANSWER if reply is None else reply}
        if run.spec.run_id == self._latest_run_id or not self.messages:
            self._latest_run_id = run.spec.run_id
            self.messages = list(messages_of([*run.spec.prompt, *calls, answer]))
            return
        # An older turn was resumed, so its request and its further calls follow the later turns.
        new_calls = [message for message in calls if message not in self.messages]
        if new_calls or answer not in self.messages:
            turn = [run.spec.prompt[-1], *new_calls, answer]
            self.messages = list(messages_of([*self.messages, *turn]))
