"""A model that gives the replies it was told to."""

import json
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from .._machine.effects import CallModel
from .._machine.events import Failed, Replied
from .._machine.values import Finding, Reply, Request, ToolCall, Verdict
from .._strategies.critic_prompts import is_about
from .._support.errors import ModelError
from .._support.files import StrPath
from .._text.messages import text_of
from .._trace.trace import Trace

Line = str | Reply | Exception


class ScriptedModel:
    """Answers each request with the next of `replies`: a text, a `Reply`, or an error to raise.

    The critic takes from `verdicts` if they are given, and else from `replies` too. `requests`
    lists what was asked. A text counts one token a word, and costs nothing.
    """

    name = "scripted"
    one_by_one = True  # so that drafts get the replies in order

    def __init__(self, replies: Iterable[Line], *, verdicts: Iterable[Line] | None = None) -> None:
        if isinstance(replies, str):
            raise TypeError('ScriptedModel takes a list of replies: ScriptedModel(["..."]).')
        self.requests: list[Request] = []
        self._replies = iter(replies)
        self._verdicts = self._replies if verdicts is None else iter(verdicts)
        self._lock = threading.Lock()

    @classmethod
    def from_trace(cls, trace: Trace | StrPath) -> "ScriptedModel":
        """The recorded drafts and verdicts, for running today's checks against them.

        A verdict is given only for the draft that it was about.
        """
        return _Recorded(trace if isinstance(trace, Trace) else Trace.load(trace))

    def complete(self, request: Request, timeout: float) -> Reply:
        with self._lock:
            self.requests.append(request)
            line = self._next(request)
        if line is None:
            raise ModelError(
                f"the script has no reply for request {len(self.requests)}, to the {request.role}"
            )
        if isinstance(line, Exception):
            raise line
        if isinstance(line, Reply):
            return line
        asked = sum(len(text_of(message).split()) for message in request.messages)
        return Reply(line, input_tokens=asked, output_tokens=len(line.split()), cost=0.0)

    async def acomplete(self, request: Request, timeout: float) -> Reply:
        return self.complete(request, timeout)

    def stream(self, request: Request, timeout: float) -> Iterator[str | Reply]:
        reply = self.complete(request, timeout)
        yield from re.findall(r"\s+|\S+\s*", reply.text)
        yield reply

    def _next(self, request: Request) -> Line | None:
        return next(self._verdicts if request.role == "critic" else self._replies, None)


class _Recorded(ScriptedModel):
    def __init__(self, trace: Trace) -> None:
        self._lines: list[tuple[str | None, Line]] = []  # a verdict, with the text that it judged
        draft = trace.spec.draft
        for step in (step for step in trace.standing if not step.is_early):
            judged = draft if step.judges else None
            if isinstance(step.effect, CallModel) and isinstance(step.event, Replied):
                self._lines.append((judged, step.event.reply))
            elif isinstance(step.effect, CallModel) and isinstance(step.event, Failed):
                self._lines.append((judged, ModelError(step.event.fault.message)))
            draft = step.draft.text if step.draft else draft
        super().__init__(())

    def _next(self, request: Request) -> Line | None:
        judging = request.role == "critic"
        for index, (judged, line) in enumerate(self._lines):
            if (judged and is_about(request, judged)) if judging else judged is None:
                del self._lines[index]
                return line
        return None


def approval(reflection: str = "It meets the criteria.", *, score: float | None = None) -> str:
    """A critic's reply that approves."""
    return _as_reply(Verdict(reflection=reflection, score=score, satisfactory=True))


def rejection(reflection: str = "It falls short.", *, score: float | None = None) -> str:
    """A critic's reply that rejects."""
    return _as_reply(Verdict(reflection=reflection, score=score, satisfactory=False))


def _as_reply(verdict: Verdict) -> str:
    fields = {k: v for k, v in vars(verdict).items() if k not in ("findings", "usage")}
    return json.dumps(fields, separators=(",", ":"))


def assessment(
    criteria: Mapping[str, Literal[True] | str | Finding], *, score: float | None = None
) -> str:
    """A critic's reply on named criteria: `True` for each one met, else a reason or a `Finding`."""
    answers = {}
    for name, given in criteria.items():
        finding = (
            given
            if isinstance(given, Finding)
            else Finding("It is met." if given is True else given)
        )
        answers[name] = {"reason": finding.reason, "quote": finding.quote, "met": given is True}
    return json.dumps({"criteria": answers, "score": score})


def refusal(text: str = "I cannot help with that.") -> Reply:
    return Reply(text, "refusal", cost=0.0)


def truncation(text: str = "This reply was cut") -> Reply:
    """A reply that the token limit cut off."""
    return Reply(text, "length", cost=0.0)


def error(message: str = "a scripted failure", *, kind: str = "other") -> ModelError:
    """A provider's failure. With a kind such as `"server"` it is retried, without a wait."""
    return ModelError(message, kind=kind, retry_after=0)


def tool_call(name: str, /, **arguments: Any) -> Reply:
    """A reply that calls one tool."""
    return Reply(tool_calls=(ToolCall(name, json.dumps(arguments)),), cost=0.0)
