"""Events."""

from dataclasses import dataclass, field
from typing import Literal

from .values import Fault, Finding, Link, Reply, Usage, Verdict


@dataclass(frozen=True)
class PassedOver:
    """A model of a `Fallback` that gave no answer, so that a later one was asked."""

    model: str
    kind: str
    message: str
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Replied:
    reply: Reply
    type: Literal["replied"] = field(default="replied", repr=False)
    passed_over: tuple[PassedOver, ...] = ()
    early: int = 0
    """Set if it answers another call of `at_once` than the run's effect: that draft's number."""


@dataclass(frozen=True)
class Fixed:
    text: str
    type: Literal["fixed"] = field(default="fixed", repr=False)


@dataclass(frozen=True)
class Checked:
    """A check passed if it gave no reasons. `evidence` is for the critic."""

    reasons: tuple[str, ...] = ()
    evidence: str = ""
    type: Literal["checked"] = field(default="checked", repr=False)
    findings: tuple[Finding, ...] = ()
    """The reasons again, with their places. It is empty if none has one."""
    score: float | None = None
    usage: Usage | None = None
    support: tuple[Link, ...] = ()
    replacements: dict[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    """For each value that is wrong, as the draft spells it, the values that could replace it."""


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    type: Literal["judged"] = field(default="judged", repr=False)


@dataclass(frozen=True)
class Keyed:
    """`answer` is empty for no vote."""

    answer: str
    type: Literal["keyed"] = field(default="keyed", repr=False)


@dataclass(frozen=True)
class ToolsRan:
    """One result for each call, in the order of the calls."""

    results: tuple[str, ...]
    type: Literal["tools_ran"] = field(default="tools_ran", repr=False)
    failed: tuple[int, ...] | None = None
    """The indexes of the calls that failed. By default, of results that begin with "Error: "."""


@dataclass(frozen=True)
class Failed:
    """Any effect may fail. `begun` is false if it was never attempted."""

    fault: Fault
    begun: bool = True
    type: Literal["failed"] = field(default="failed", repr=False)


@dataclass(frozen=True)
class Expired:
    """A budget that the machine cannot see ran out: the run's seconds, or a batch's total."""

    begun: bool = True
    type: Literal["expired"] = field(default="expired", repr=False)


Event = Replied | Fixed | Checked | Judged | Keyed | ToolsRan | Failed | Expired


def as_taken(event: Event) -> Event:
    """A content filter means the same, whether it comes as an error or as a finish reason."""
    if isinstance(event, Failed) and (event.fault.source, event.fault.kind) == (
        "model",
        "filtered",
    ):
        return Replied(Reply(finish="filtered", cost=0.0))
    return event
