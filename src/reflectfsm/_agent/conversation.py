"""`Conversation`: several turns with one agent, and what is remembered of each."""

from collections.abc import Mapping
from typing import Any

from .._machine import tool_rounds
from .._machine.run import Run
from .._runners.job import Job
from .._support.types import Message
from .._trace.recall import recall
from .._trace.result import Result
from .calls import Calls
from .engine import Engine
from .options import Prompt, messages_of

# Many providers refuse a user's turn that directly follows a tool's result.
_NO_ANSWER = "(This turn ended without an answer.)"


class Conversation(Calls):
    """Several turns with one agent. `Agent.conversation()` makes one.

    It has the agent's `invoke`, `chat`, `stream` and `resume`, and sends the earlier turns with
    each prompt. Make one call at a time.

    Attributes:
        messages: The turns that got a reply or ran a tool, with the calls that ran and their
            results, in the OpenAI format. You may edit or replace them.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.messages: list[Message] = []
        self._latest_run_id = ""
        self._unfinished: Job | None = None

    def _begin(self, prompt: Prompt, options: Mapping[str, Any], by_sentence: bool = False) -> Job:
        if self._unfinished:  # The last turn was cancelled, perhaps after a tool had run.
            run = self._unfinished.recorder.run
            self._unfinished = None
            is_unedited = self.messages == list(run.spec.prompt[: len(self.messages)])
            if is_unedited:
                self._remember(run, None)
        turn = messages_of(prompt)
        # An empty prompt is passed on alone, so that it is refused.
        job = self._engine.begin(
            [*self.messages, *turn] if turn else prompt, options, by_sentence=by_sentence
        )
        self._latest_run_id = job.recorder.run.spec.run_id
        self._unfinished = job
        return job

    def _finish(self, result: Result[Any]) -> Result[Any]:
        if result.run_id == self._latest_run_id:
            self._unfinished = None
        self._remember(recall(result.trace), result.reply)
        return super()._finish(result)

    def _remember(self, run: Run, reply: str | None) -> None:
        """Add a turn, unless it has neither a reply nor a tool call that ran."""
        calls = tool_rounds.history(run)
        if reply is None and not calls:
            return
        answer = {"role": "assistant", "content": _NO_ANSWER if reply is None else reply}
        if run.spec.run_id == self._latest_run_id or not self.messages:
            self._latest_run_id = run.spec.run_id
            self.messages = list(messages_of([*run.spec.prompt, *calls, answer]))
            return
        # An older turn was resumed, so its request and its further calls follow the later turns.
        new_calls = [message for message in calls if message not in self.messages]
        if new_calls or answer not in self.messages:
            turn = [run.spec.prompt[-1], *new_calls, answer]
            self.messages = list(messages_of([*self.messages, *turn]))
