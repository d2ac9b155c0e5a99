"""Effects: what the machine asks a runner to do. `events.py` has the answer to each.

These classes are stored in traces, so their field names are part of the file format.
"""

from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Literal

from .._support.types import Json, Span
from .events import Replied
from .values import Reply, Request, Role, ToolCall

Mode = Literal["fields", "passages", "edit", "fresh", "resample"]


@dataclass(frozen=True)
class Rewrite:
    """The plan of one rewrite.

    Attributes:
        base: The number of the draft that it starts from, counted from 1.
        mode: What the model is shown and asked for.
        passages: The parts of that draft's text that are to be replaced.
        feedback: What the model is told to do better.
        quoting: A fresh start shows the draft all the same, because the feedback refers to it.
        paths: The values of that draft's typed output that are to be replaced.
    """

    base: int
    mode: Mode
    passages: tuple[Span, ...] = ()
    feedback: str = ""
    quoting: bool = False
    paths: tuple[str, ...] = ()


@dataclass(frozen=True)
class CallModel:
    """Send a request to a model. Answer with `Replied`.

    Attributes:
        role: Whether the model is to write a draft, to judge one, or to answer a check's question.
        draft: The number of that draft, counted from 1.
        request: What to send.
        rewrite: The plan, if the request is for a rewrite.
        escalated: The request is for the stronger model.
        way: In a vote, the index of the way whose own model it is for.
        known: The reply, if it arrived early. Answer with this, and send nothing.
        about_calls: The ids of the tool calls that the critic is to judge, in place of a draft.
        check: For a check's question, that check's position in the spec's `checks`.
    """

    role: Role
    draft: int
    request: Request
    type: Literal["call_model"] = field(default="call_model", repr=False)
    rewrite: Rewrite | None = None
    escalated: bool = False
    way: int | None = None
    known: Replied | None = None
    about_calls: tuple[str, ...] = ()
    check: int | None = None

    @property
    def splices(self) -> bool:
        """Whether the reply will hold passages or values, and no text that could be shown."""
        return self.rewrite is not None and self.rewrite.mode in ("passages", "fields")


@dataclass(frozen=True)
class RunFix:
    """Run a fix on the draft. Answer with `Fixed`.

    Attributes:
        index: Its position in the spec's `fixes`.
        text: The draft's text.
    """

    index: int
    text: str
    type: Literal["run_fix"] = field(default="run_fix", repr=False)


@dataclass(frozen=True)
class Remove:
    """Record a draft that code made by removing unsupported claims. Answer with `Fixed(text)`.

    Attributes:
        draft: The number of the new draft.
        base: The number of the draft that it was made from.
        claims: The claims that were removed.
        text: What is left.
    """

    draft: int
    base: int
    claims: tuple[str, ...]
    text: str
    type: Literal["remove"] = field(default="remove", repr=False)


@dataclass(frozen=True)
class RunCheck:
    """Run a check on the draft. Answer with `Checked`.

    A check that asks a model answers with `Asked` first, and may answer with `NotUnderstood` later.

    Attributes:
        index: Its position in the spec's `checks`.
        text: The draft's text.
        given: The other arguments that the check takes, by name.
        reply: The model's reply to the check's question, if it has asked one.
    """

    index: int
    text: str
    type: Literal["run_check"] = field(default="run_check", repr=False)
    given: Json = field(default_factory=dict)
    reply: Reply | None = None


@dataclass(frozen=True)
class AskCritic:
    """Call the function that serves as the critic. Answer with `Judged`.

    Attributes:
        task: The prompt and the criteria, as one text.
        text: The draft's text.
        sources: The call's sources, by name.
    """

    task: str
    text: str
    type: Literal["ask_critic"] = field(default="ask_critic", repr=False)
    sources: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class RunKey:
    """Call the function that reads a draft's vote. Answer with `Keyed`.

    If the way has no such function, answer with `Keyed("")`, and the machine reads the vote itself.

    Attributes:
        index: The position of the way whose `key` it is.
        text: The draft's text.
        sent_back: The texts that a person has sent back. Call the key of every way on each of them.
    """

    index: int
    text: str
    sent_back: tuple[str, ...] = ()
    type: Literal["run_key"] = field(default="run_key", repr=False)


CallCheck = Literal["arguments", "guard", "own", "approval"]


@dataclass(frozen=True)
class CheckCall:
    """Examine a tool call before it runs. Answer with `Checked`.

    Attributes:
        call: The call.
        kind: What examines it. `"arguments"` is the tool's schema, `"guard"` is one of the spec's
            checks, and `"own"` is one of the tool's checks. `"approval"` is the tool's function
            `needs_approval`, which gives a reason if a person must decide.
        index: The check's position among the spec's checks or the tool's.
        given: The other arguments that the check takes, by name.
    """

    call: ToolCall
    kind: CallCheck
    index: int = 0
    type: Literal["check_call"] = field(default="check_call", repr=False)
    given: Json = field(default_factory=dict)


@dataclass(frozen=True)
class AskPerson:
    """Get a person's decision on tool calls. Answer with `Decided`, or else with `Paused`.

    Attributes:
        calls: The calls that need approval.
    """

    calls: tuple[ToolCall, ...]
    type: Literal["ask_person"] = field(default="ask_person", repr=False)


@dataclass(frozen=True)
class RunTools:
    """Run tools, in any order.

    Answer with `CallStarted` before each call and with `CallEnded` after it. A driver that never
    resumes a run may instead run all of `calls`, and answer once with `ToolsRan`.

    Attributes:
        calls: The calls that may start.
        started: The calls that have started and have no result. If the result of one is lost, it
            must not run again unless it is read-only. End it with the outcome `"unknown"`.
        read_only: The ids of those among both that have no side effects.
    """

    calls: tuple[ToolCall, ...]
    type: Literal["run_tools"] = field(default="run_tools", repr=False)
    started: tuple[ToolCall, ...] = ()
    read_only: tuple[str, ...] = ()

    def only(self, call_id: str) -> "RunTools":
        """Return the effect that runs one of these calls alone."""
        matches = (call for call in chain(self.started, self.calls) if call.id == call_id)
        return RunTools(
            tuple(islice(matches, 1)), read_only=(call_id,) if call_id in self.read_only else ()
        )


Effect = (
    CallModel | Remove | RunFix | RunCheck | AskCritic | RunKey | CheckCall | AskPerson | RunTools
)
"""Any piece of work that the machine can ask a runner to do."""
