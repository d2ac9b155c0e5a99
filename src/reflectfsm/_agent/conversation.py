"""`Conversation`: several turns with one agent, and what is remembered of each."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from .._machine import tool_rounds
from .._machine.effects import AskPerson
from .._machine.run import Run
from .._machine.values import ToolCall
from .._runners.job import Job
from .._runners.ops import Plan
from .._runners.recorder import Recorder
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
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._messages: list[Message] = []
        self._unfinished: Job | None = None
        self._expected: list[Message] = []  # The messages as that job last saw or left them.
        self._lock = threading.RLock()  # Another thread may read the messages during a turn.

    @property
    def messages(self) -> list[Message]:
        """The turns that got a reply or ran a tool, with the calls that ran and their results.

        They are in the OpenAI format. A turn that waits for approval ends with its pending calls.
        You may store, edit or replace them. They are all that a conversation remembers.
        """
        self._remember_unfinished()  # A stream may have been abandoned without being closed.
        return self._messages

    @messages.setter
    def messages(self, messages: list[Message]) -> None:
        with self._lock:
            self._messages = messages

    def _begin(self, prompt: Prompt, options: Mapping[str, Any], by_sentence: bool = False) -> Job:
        turn = messages_of(prompt)
        # An empty prompt is passed on alone, so that it is refused.
        return self._engine.begin(
            [*self.messages, *turn] if turn else prompt, options, by_sentence=by_sentence
        )

    def _tracked(self, job: Job, plan: Plan[Result[Any]]) -> Plan[Result[Any]]:
        with self._lock:
            self._expected = list(self.messages)
            self._unfinished = job
        try:
            return (yield from plan)
        except BaseException:
            if self._unfinished is job:
                self._remember_unfinished()
            raise
        finally:
            with self._lock:
                if self._unfinished is job:
                    self._unfinished = None

    def _remember_unfinished(self) -> None:
        """Remember a turn's calls so far. One that is under way has an unknown outcome."""
        with self._lock:
            # If the user has replaced the messages since the turn began, they stay as they are.
            if self._unfinished and self._messages == self._expected:
                self._remember_progress(self._unfinished.recorder)
                self._expected = list(self._messages)

    def _remember_progress(self, recorder: Recorder) -> None:
        run = recorder.run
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
        runs = [paused_run(message) for message in messages_of(self._messages)]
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
        messages = list(messages_of(self._messages))
        if pause is None:
            messages = _with_turn(messages, list(run.spec.prompt), calls, answer)
        else:
            messages[pause : pause + 1] = [*_missing(calls, messages[:pause]), answer]
        self._messages = list(messages_of(messages))


def _with_turn(
    messages: list[Message], prompt: list[Message], calls: list[Message], answer: Message
) -> list[Message]:
    """Return the messages with a run's turn, of which they may hold an earlier state.

    Only the messages show where the turn belongs, so a restored conversation decides the same.
    """
    if prompt[: len(messages)] == messages:  # The turn is new, or has left no message so far.
        return [*prompt, *calls, answer]
    if before := _before_own_ending(messages, prompt, calls):
        return [*before, *_missing(calls, before), answer]
    # An older turn was resumed, so its request and its further calls follow the later turns.
    request = prompt[-1]
    if _missing([request, *calls, answer], messages):
        return [*messages, request, *_missing(calls, messages), answer]
    return messages


def _before_own_ending(
    messages: list[Message], prompt: list[Message], calls: list[Message]
) -> list[Message]:
    """Return the messages without the last turn's calls and answer, if that turn is this run's.

    It is if it has the run's request, and either the run's calls or the run's earlier turns, of
    which the user may have dropped the oldest. Otherwise, return an empty list.
    """
    *before, last = messages
    if last["role"] != "assistant" or last.get("tool_calls"):
        before.append(last)  # The user has removed the answer.
    ids = _call_ids(calls)
    has_own_calls = False
    while before and _call_ids(before[-1:]) & ids:
        before.pop()
        has_own_calls = True
    if has_own_calls:
        return before if before[-1:] == prompt[-1:] else []
    return before if before == prompt[-len(before) :] else []


def _call_ids(messages: list[Message]) -> set[str]:
    """Return the ids of the calls that these messages make or answer."""
    made = {call.get("id") for message in messages for call in message.get("tool_calls") or ()}
    return made | {message["tool_call_id"] for message in messages if "tool_call_id" in message}


def _missing(wanted: list[Message], messages: list[Message]) -> list[Message]:
    return [message for message in wanted if message not in messages]
