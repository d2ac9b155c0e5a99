"""Turns a run's result into the one answer that every API's writer takes."""

import json
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from ... import Result, ToolCall, Usage
from ..._support.types import Json
from ...machine import Expired, Fault
from .errors import ApiError, no_reply_error
from .protocol import ClientRequest


@dataclass(frozen=True, kw_only=True)
class Answer:
    """What a client gets from a run that has something to show."""

    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    is_refusal: bool = False
    """Whether the text stands in for typed output, so that no client may parse it as JSON."""
    usage: Usage
    run_summary: Json


def answer_of(result: Result[Any], request: ClientRequest) -> Answer:
    """Return the answer in a run's result, or raise `ApiError` if there is no reply."""
    outcome = result.trace.outcome
    assert outcome is not None
    names = ("status", "approved", "stop_reason", "iterations", "run_id")
    summary = {name: getattr(result, name) for name in names}
    if outcome.handed_over:
        reply = outcome.handed_over
        return Answer(
            text=reply.text, tool_calls=reply.tool_calls, usage=result.usage, run_summary=summary
        )
    if result.reply is None:
        fault = outcome.fault
        if isinstance(result.trace.steps[-1].event, Expired) and not result.drafts:
            fault = Fault("model", "", "timeout")
        error = no_reply_error(fault, result.trace.spec.llm_options)
        error.param = request.field_names.get(error.param or "", error.param)
        error.run_summary = summary
        raise error
    is_refusal = bool(result.trace.spec.output_schema) and outcome.shown == "otherwise"
    return Answer(text=result.reply, is_refusal=is_refusal, usage=result.usage, run_summary=summary)


class Writer(ABC):
    """Writes the response to one request, as one JSON body or as a stream of events.

    A stream is `start`, then `text` any number of times, and last either `finish` or `fail`. Each
    returns the bytes to send.

    Args:
        run_id: The id of the request's run.
        model: The name of the agent, which clients see as the model.
        request: The validated body of the request.
        user_agent: The name that the client gives itself.
    """

    keep_alive = b": working\n\n"
    """Bytes that clients ignore, and that keep the connection open."""

    def __init__(self, run_id: str, model: str, request: Json, user_agent: str = "") -> None:
        self._run_id = run_id
        self._model = model
        self._request = request
        self._user_agent = user_agent
        self._created = int(time.time())
        self._sent: list[str] = []

    @abstractmethod
    def body(self, answer: Answer) -> Json:
        """Return the body of a response that is not streamed."""

    @abstractmethod
    def start(self) -> bytes:
        """Return the events that open a stream, before the run has a result."""

    def text(self, piece: str) -> bytes:
        """Return the events that carry the next piece of the answer's text."""
        if not piece:
            return b""
        events = self._text_events(piece)
        self._sent.append(piece)
        return events

    def finish(self, answer: Answer) -> bytes:
        """Return the events that carry what is left of the answer, and that end the stream.

        Raises:
            ApiError: The answer does not continue the text that was sent, which cannot be undone.
        """
        sent = "".join(self._sent)
        if not answer.text.startswith(sent):
            message = "The rest of the answer did not pass this server's checks. Ask again."
            error = ApiError(422, "answer_withheld", message)
            error.run_summary = answer.run_summary
            raise error
        return self._final_events(answer, answer.text[len(sent) :])

    @abstractmethod
    def fail(self, error: ApiError) -> bytes:
        """Return the events that end the stream with an error."""

    @abstractmethod
    def _text_events(self, piece: str) -> bytes:
        """Return the events for a piece of text. `_sent` holds the earlier pieces."""

    @abstractmethod
    def _final_events(self, answer: Answer, rest: str) -> bytes:
        """Return the last events. `rest` is the part of the text that has not been sent."""


def stream_event(data: Json) -> bytes:
    """Return the data as one server-sent event, which is named after its `type` if it has one."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n".encode()
