"""Effects, which the machine asks for, and events, which tell it what came of them."""

from dataclasses import dataclass, field
from typing import Literal

from .._support.types import Json, Span
from .events import Replied
from .values import Request, Role, ToolCall

Mode = Literal["fields", "passages", "edit", "fresh", "resample"]


@dataclass(frozen=True)
class Rewrite:
    """The plan of one rewrite. `base` is the number of the draft that it starts from."""

    base: int
    mode: Mode
    passages: tuple[Span, ...] = ()
    """The parts of that draft's text that are to be worded anew."""
    feedback: str = ""
    quoting: bool = False
    """A fresh start that shows the draft all the same, since the feedback needs it."""
    paths: tuple[str, ...] = ()
    """The values of that draft's typed output that are to be given anew."""


@dataclass(frozen=True)
class CallModel:
    """Send a request to write, or to judge, draft number `draft`. Answered by `Replied`."""

    role: Role
    draft: int
    request: Request
    type: Literal["call_model"] = field(default="call_model", repr=False)
    rewrite: Rewrite | None = None
    escalated: bool = False
    """It is for the stronger model."""
    way: int | None = None
    """The index of the way whose own model it is for."""
    known: "Replied | None" = None
    """Its reply arrived early. Answer with this, and send nothing."""

    @property
    def splices(self) -> bool:
        """The reply will be passages or values, and no text to show."""
        return self.rewrite is not None and self.rewrite.mode in ("passages", "fields")


@dataclass(frozen=True)
class RunFix:
    """Run the fix at `index` of the spec's on the text. Answered by `Fixed`."""

    index: int
    text: str
    type: Literal["run_fix"] = field(default="run_fix", repr=False)


@dataclass(frozen=True)
class Remove:
    """Write draft number `draft` with no call: `text`, which is number `base` less these claims.

    Answered by `Fixed(text)`.
    """

    draft: int
    base: int
    claims: tuple[str, ...]
    text: str
    type: Literal["remove"] = field(default="remove", repr=False)


@dataclass(frozen=True)
class RunCheck:
    """Run the check at `index` of the spec's on the text. Answered by `Checked`."""

    index: int
    text: str
    type: Literal["run_check"] = field(default="run_check", repr=False)
    given: Json = field(default_factory=dict)
    """What else the check takes, by name."""


@dataclass(frozen=True)
class AskCritic:
    """Call the function that serves as the critic. Answered by `Judged`."""

    task: str
    text: str
    type: Literal["ask_critic"] = field(default="ask_critic", repr=False)


@dataclass(frozen=True)
class RunKey:
    """Call the `key` of the way at `index` on the text. Answered by `Keyed`.

    A given draft has this effect even with no key, so that a step records its vote. The machine
    then reads the answer itself.
    """

    index: int
    text: str
    type: Literal["run_key"] = field(default="run_key", repr=False)


@dataclass(frozen=True)
class RunTools:
    """Run the calls, in any order. Answered by `ToolsRan`."""

    calls: tuple[ToolCall, ...]
    type: Literal["run_tools"] = field(default="run_tools", repr=False)


Effect = CallModel | Remove | RunFix | RunCheck | AskCritic | RunKey | RunTools
