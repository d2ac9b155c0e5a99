"""Effects, which the machine asks for, and events, which tell it what came of them."""

from dataclasses import dataclass, field
from typing import Literal

from .values import Fault, Reply, Request, ToolCall, Verdict


@dataclass(frozen=True)
class CallModel:
    """Send a request to write, or to judge, draft number `draft`. Answered by `Replied`."""

    role: Literal["drafter", "critic"]
    draft: int
    request: Request
    type: Literal["call_model"] = field(default="call_model", repr=False)


@dataclass(frozen=True)
class RunCheck:
    """Run the check at `index` of the spec's on the text. Answered by `Checked`."""

    index: int
    text: str
    type: Literal["run_check"] = field(default="run_check", repr=False)


@dataclass(frozen=True)
class AskCritic:
    """Call the function that serves as the critic. Answered by `Judged`."""

    task: str
    text: str
    type: Literal["ask_critic"] = field(default="ask_critic", repr=False)


@dataclass(frozen=True)
class RunTools:
    """Run the calls, in any order. Answered by `ToolsRan`."""

    calls: tuple[ToolCall, ...]
    type: Literal["run_tools"] = field(default="run_tools", repr=False)


@dataclass(frozen=True)
class Replied:
    reply: Reply
    type: Literal["replied"] = field(default="replied", repr=False)


@dataclass(frozen=True)
class Checked:
    """A check passed if it gave no reasons. `evidence` is for the critic."""

    reasons: tuple[str, ...] = ()
    evidence: str = ""
    type: Literal["checked"] = field(default="checked", repr=False)


@dataclass(frozen=True)
class Judged:
    verdict: Verdict
    type: Literal["judged"] = field(default="judged", repr=False)


@dataclass(frozen=True)
class ToolsRan:
    """One result for each call, in the order of the calls."""

    results: tuple[str, ...]
    type: Literal["tools_ran"] = field(default="tools_ran", repr=False)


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


Effect = CallModel | RunCheck | AskCritic | RunTools
Event = Replied | Checked | Judged | ToolsRan | Failed | Expired
