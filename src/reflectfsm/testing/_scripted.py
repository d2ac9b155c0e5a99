"""`ScriptedModel`, which gives prepared replies, and helpers that write the lines of its script."""

import json
import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from .._machine.values import Finding, Reply, Request, ToolCall, Verdict
from .._support.errors import ModelError
from .._text.messages import text_of

Line = str | Reply | Exception


class ScriptedModel:
    """A model for tests that answers each request with the next line of a script.

    A line is a text, a `Reply`, or an exception to raise. A text counts as one token per word and
    costs nothing. A request after the last line raises `ModelError`.

    Args:
        replies: The lines to answer with, in order.
        verdicts: Separate lines for the critic. Without them, the critic also takes from `replies`.
        checks: Separate lines for a check that asks a model, such as `supported(llm=True)`.
            Without them, it takes from the same lines as the critic.

    Attributes:
        requests: Every request that the model has received, in order.
    """

    name = "scripted"
    one_by_one = True  # so that drafts get the replies in order

    def __init__(
        self,
        replies: Iterable[Line],
        *,
        verdicts: Iterable[Line] | None = None,
        checks: Iterable[Line] | None = None,
    ) -> None:
        if isinstance(replies, str):
            raise TypeError('ScriptedModel takes a list of replies: ScriptedModel(["..."]).')
        self.requests: list[Request] = []
        drafter = iter(replies)
        critic = drafter if verdicts is None else iter(verdicts)
        check = critic if checks is None else iter(checks)
        self._scripts = {"drafter": drafter, "critic": critic, "check": check}
        self._lock = threading.Lock()

    def complete(self, request: Request, timeout: float) -> Reply:
        """Return the next line as a reply, or raise it if it is an exception.

        Args:
            request: The request, which is added to `requests`.
            timeout: Ignored, because a script never waits.
        """
        with self._lock:
            self.requests.append(request)
            line = next(self._scripts[request.role], None)
        if line is None:
            raise ModelError(
                f"the script has no reply for request {len(self.requests)}, to the {request.role}"
            )
        if isinstance(line, Exception):
            raise line
        if isinstance(line, Reply):
            return line
        if not isinstance(line, str):
            raise ModelError(
                f"a line of the script is a {type(line).__name__}, and must be a text, a Reply or "
                "an exception. Give typed output as JSON text, such as json.dumps(fields)"
            )
        input_tokens = sum(len(text_of(message).split()) for message in request.messages)
        return Reply(line, input_tokens=input_tokens, output_tokens=len(line.split()), cost=0.0)

    async def acomplete(self, request: Request, timeout: float) -> Reply:
        """Do the same as `complete`, for asynchronous runs.

        Args:
            request: The request, which is added to `requests`.
            timeout: Ignored, because a script never waits.
        """
        return self.complete(request, timeout)

    def stream(self, request: Request, timeout: float) -> Iterator[str | Reply]:
        """Yield the next line's text word by word, and then the complete reply.

        Args:
            request: The request, which is added to `requests`.
            timeout: Ignored, because a script never waits.
        """
        reply = self.complete(request, timeout)
        yield from re.findall(r"\s+|\S+\s*", reply.text)
        yield reply


def approval(reflection: str = "It meets the criteria.", *, score: float | None = None) -> str:
    """Return a critic's reply that approves the draft.

    Args:
        reflection: The critic's explanation.
        score: The score from 0 to 1, if the critic gives one.
    """
    return _as_reply(Verdict(reflection=reflection, score=score, satisfactory=True))


def rejection(reflection: str = "It falls short.", *, score: float | None = None) -> str:
    """Return a critic's reply that rejects the draft.

    Args:
        reflection: The critic's explanation.
        score: The score from 0 to 1, if the critic gives one.
    """
    return _as_reply(Verdict(reflection=reflection, score=score, satisfactory=False))


def _as_reply(verdict: Verdict) -> str:
    """Return the JSON that a model would write for this verdict."""
    fields = {k: v for k, v in vars(verdict).items() if k not in ("findings", "usage")}
    return json.dumps(fields, separators=(",", ":"))


def assessment(
    criteria: Mapping[str, Literal[True] | str | Finding], *, score: float | None = None
) -> str:
    """Return a critic's reply about named criteria.

    Args:
        criteria: The result for each criterion, by name: `True` if it is met, and otherwise a
            reason, or a `Finding` that also quotes the draft.
        score: The score from 0 to 1, if the critic gives one.
    """
    answers = {}
    for name, given in criteria.items():
        if isinstance(given, Finding):
            finding = given
        else:
            finding = Finding("It is met." if given is True else given)
        answers[name] = {"reason": finding.reason, "quote": finding.quote, "met": given is True}
    return json.dumps({"criteria": answers, "score": score})


def claims(*sentences: str | Literal[False] | None) -> str:
    """Return a model's reply to `supported(llm=)`.

    Args:
        *sentences: For each sentence of the draft, in order: the words of the evidence that
            support it, `False` if it is unsupported, or `None` if it makes no claim.
    """
    answers = {}
    for number, quote in enumerate(sentences, 1):
        if isinstance(quote, str):
            answers[number] = {"quote": quote, "verdict": "supported"}
        else:
            answers[number] = {
                "quote": "",
                "verdict": "no claim" if quote is None else "unsupported",
            }
    return json.dumps(answers)


def refusal(text: str = "I cannot help with that.") -> Reply:
    """Return a reply in which the model refuses the request.

    Args:
        text: The words of the refusal.
    """
    return Reply(text, "refusal", cost=0.0)


def truncation(text: str = "This reply was cut") -> Reply:
    """Return a reply that the token limit cut off.

    Args:
        text: The text up to the cut.
    """
    return Reply(text, "length", cost=0.0)


def error(message: str = "a scripted failure", *, kind: str = "other") -> ModelError:
    """Return a provider's failure, which the model raises when it reaches this line.

    Args:
        message: The error's message.
        kind: The kind of `ModelError`. A kind such as `"server"` is retried almost at once.
    """
    return ModelError(message, kind=kind, retry_after=0)


def tool_call(name: str, /, **arguments: Any) -> Reply:
    """Return a reply that calls one tool.

    Args:
        name: The tool's name.
        **arguments: The tool's arguments, which must be serializable as JSON.
    """
    return Reply(tool_calls=(ToolCall(name, json.dumps(arguments)),), cost=0.0)
