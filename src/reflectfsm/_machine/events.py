"""Events: what a runner tells the machine about an effect that it has performed.

These classes are stored in traces, so their field names are part of the file format.
"""

from dataclasses import dataclass, field
from typing import Literal

from .values import Fault, Finding, Link, Reply, Request, Usage, Verdict


@dataclass(frozen=True)
class PassedOver:
    """A model of a `Fallback` that gave no answer, so that the next one was asked."""

    model: str
    kind: str
    message: str
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Streamed:
    """How much of an answer was shown while a reply arrived.

    Attributes:
        shown: All the text that the reader has been given.
        cancelled_at: If the call was cancelled, the length of the text that failed a check.
    """

    shown: str
    cancelled_at: int | None = None


@dataclass(frozen=True)
class Replied:
    """A model has replied.

    Attributes:
        reply: Its reply.
        passed_over: The models that were tried before it.
        early: If it answers a parallel call for a later draft, that draft's number.
        streamed: What was shown, if the answer is streamed sentence by sentence.
    """

    reply: Reply
    type: Literal["replied"] = field(default="replied", repr=False)
    passed_over: tuple[PassedOver, ...] = ()
    early: int = 0
    streamed: Streamed | None = None


@dataclass(frozen=True)
class Fixed:
    """A fix has run.

    Attributes:
        text: The text that it returned.
    """

    text: str
    type: Literal["fixed"] = field(default="fixed", repr=False)


@dataclass(frozen=True)
class Checked:
    """A check has run. It passed if it gave no reasons.

    Attributes:
        reasons: Why the draft fails.
        evidence: A text for the critic to see.
        findings: The reasons again, with their locations. It is empty if none has one.
        score: A number within 0 to 1, which ranks drafts.
        usage: What the check spent.
        support: For a check of claims, each claim with its nearest evidence.
        replacements: For each wrong value, as the draft spells it, the candidates to replace it.
            `None` means that no other value can take its place, so the answer must be reworded.
    """

    reasons: tuple[str, ...] = ()
    evidence: str = ""
    type: Literal["checked"] = field(default="checked", repr=False)
    findings: tuple[Finding, ...] = ()
    score: float | None = None
    usage: Usage | None = None
    support: tuple[Link, ...] = ()
    replacements: dict[str, tuple[str, ...] | None] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Asked:
    """A check needs a model's reply before it can decide.

    Attributes:
        request: What to send to the check's model.
    """

    request: Request
    type: Literal["asked"] = field(default="asked", repr=False)


@dataclass(frozen=True)
class NotUnderstood:
    """A check could not read the model's reply to its question.

    Attributes:
        problem: The end of the sentence "The reply was unreadable: ...".
    """

    problem: str
    type: Literal["not_understood"] = field(default="not_understood", repr=False)


@dataclass(frozen=True)
class Judged:
    """The critic function has run.

    Attributes:
        verdict: What it returned.
    """

    verdict: Verdict
    type: Literal["judged"] = field(default="judged", repr=False)


@dataclass(frozen=True)
class Keyed:
    """The function that reads a vote has run.

    Attributes:
        answer: The draft's answer, or "" for no vote.
        sent_back: The answers that the keys found in the texts of `RunKey.sent_back`.
    """

    answer: str
    sent_back: tuple[str, ...] = ()
    type: Literal["keyed"] = field(default="keyed", repr=False)


@dataclass(frozen=True)
class Decided:
    """A person has decided on each tool call that needs approval.

    Attributes:
        decisions: For each call's id, `True` to approve it, and `False` or a reason to refuse it.
        by: The person's name, if it is known.
    """

    decisions: dict[str, bool | str] = field(hash=False)
    type: Literal["decided"] = field(default="decided", repr=False)
    by: str = ""


@dataclass(frozen=True)
class Paused:
    """Nobody has decided on the tool calls that need approval, so the run ends for now."""

    type: Literal["paused"] = field(default="paused", repr=False)


@dataclass(frozen=True)
class CallStarted:
    """A tool call is about to run.

    Attributes:
        id: The call's id.
    """

    id: str
    type: Literal["call_started"] = field(default="call_started", repr=False)


@dataclass(frozen=True)
class CallEnded:
    """A tool call is over.

    Attributes:
        id: The call's id.
        result: What the tool returned, or the error. It is ignored if the outcome is unknown.
        outcome: `"ok"`, `"raised"`, `"refused"` if it could not be made, or `"unknown"` if it had
            started and its result is lost.
    """

    id: str
    result: str = ""
    outcome: Literal["ok", "raised", "refused", "unknown"] = "ok"
    type: Literal["call_ended"] = field(default="call_ended", repr=False)


@dataclass(frozen=True)
class ToolsRan:
    """All the calls of a `RunTools` have run.

    Attributes:
        results: One result for each call, in the order of the calls.
        failed: The indexes of the calls that failed. By default, those whose result begins with
            "Error: ".
    """

    results: tuple[str, ...]
    type: Literal["tools_ran"] = field(default="tools_ran", repr=False)
    failed: tuple[int, ...] | None = None


@dataclass(frozen=True)
class Failed:
    """An effect of any kind has failed.

    Attributes:
        fault: What went wrong.
        begun: Whether the effect was attempted at all.
    """

    fault: Fault
    begun: bool = True
    type: Literal["failed"] = field(default="failed", repr=False)


@dataclass(frozen=True)
class Expired:
    """A limit that the machine cannot see was reached: the run's seconds, or a batch's total.

    Attributes:
        begun: Whether the effect was attempted at all.
    """

    begun: bool = True
    type: Literal["expired"] = field(default="expired", repr=False)


ToolEvent = Decided | CallStarted | CallEnded | ToolsRan
"""The events that only add a fact to the latest tool round."""
Event = (
    Replied | Fixed | Checked | Asked | NotUnderstood | Judged | Keyed
    | ToolEvent | Paused | Failed | Expired
)  # fmt: skip
"""Any answer that a runner can give to an effect."""


def as_taken(event: Event) -> Event:
    """Return the event as the machine treats it: a content filter's error is a filtered reply."""
    if (
        isinstance(event, Failed)
        and event.fault.source == "model"
        and event.fault.kind == "filtered"
    ):
        return Replied(Reply(finish="filtered", cost=0.0))
    return event
