"""`Run`: where a run stands, as frozen values.

`Draft`, `Round`, `Transition` and the values in them are stored in traces, so their field names are
part of the format.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from .._support.types import evolve
from .._text.edits import Edit
from .effects import Effect
from .events import Checked, Replied
from .spec import Spec
from .states import State, StopReason
from .values import Fault, Finding, Link, Reply, Request, ToolCall, Usage, Verdict

Status = Literal["completed", "partial", "failed", "tool_calls", "awaiting_approval"]
Flaw = Literal[
    "cut_off", "empty", "only_reasoning", "refused", "filtered", "unchanged",
    "fragment", "no_values", "tool_call", "cut_off_call", "call_as_text",
]  # fmt: skip
"""Why a reply is no complete answer. `feedback.py` describes each."""


@dataclass(frozen=True)
class RefusedReplacement:
    """What a model offered in a repair, and why code did not put it into the draft.

    With neither a `passage` nor a `path`, it is about the model's whole reply.

    Attributes:
        reason: One sentence that says what is wrong with it.
        text: What the model offered, or `None` if it offered nothing. A field's value is JSON.
        passage: The text of the passage that it was meant to replace.
        path: The path of the field that it was meant for.
    """

    reason: str
    text: str | None = None
    passage: str = ""
    path: str = ""


@dataclass(frozen=True)
class Draft:
    """One answer and its judgement.

    Attributes:
        text: The answer, after the fixes that have run.
        flaw: Why the reply was no complete answer, if it was not.
        checks: The results of the checks that have run, in order.
        verdict: The critic's verdict, if it was asked.
        approved: It passed every check, and its judge approved it.
        feedback: What was said about it, which a rewrite acts on.
        iteration: The pass that judged it, or `None` if no pass did.
        repeat: It equals an earlier draft, and took over that draft's judgement.
        raw: The text as the model wrote it, before the fixes.
        fixes_run: How many of the fixes have run.
        findings: Each fault that the checks and the critic found, at each of its locations.
        met: The named criteria that it meets.
        points: The critic's score, if that was not within 0 to 1. It only ranks drafts.
        wordings: In a cautious run, the edits that made it from the draft before.
        declined: In a cautious run, why other edits were undone.
        reworded: The model wrote it to repair unsupported claims.
        removed: The unsupported claims that code has removed from it.
        vote: In a vote, its answer for each field, or for the path "". Empty if it gave none.
        unit: In a vote, the words after the number or letter that is its answer.
        shown: In a checked stream, the start of the text that the reader has been given.
        cancelled: In a checked stream, its call was cancelled at a sentence that failed.
        question: What the check that is running has asked a model.
        replies: The models' replies to its checks, each under a hash of the question.
        withdraws: The numbers of the earlier drafts that lost their approval by its faults.
        refused: The replacements in the model's latest reply that code did not accept.
    """

    text: str
    flaw: Flaw | None = None
    checks: tuple[Checked, ...] = ()
    verdict: Verdict | None = None
    approved: bool = False
    feedback: str = ""
    iteration: int | None = None
    repeat: bool = False
    raw: str = ""
    fixes_run: int = 0
    findings: tuple[Finding, ...] = ()
    met: tuple[str, ...] = ()
    points: float | None = None
    wordings: tuple[Edit, ...] = ()
    declined: tuple[str, ...] = ()
    reworded: bool = False
    removed: tuple[str, ...] = ()
    vote: dict[str, str] | None = field(default=None, hash=False)
    unit: str = ""
    shown: str | None = None
    cancelled: bool = False
    question: Request | None = None
    replies: dict[str, Reply] = field(default_factory=dict, hash=False)
    withdraws: tuple[int, ...] = ()
    refused: tuple[RefusedReplacement, ...] = ()

    def __post_init__(self) -> None:
        vars(self)["raw"] = self.raw or self.text

    @property
    def reasons(self) -> tuple[str, ...]:
        """The reasons for which checks failed it."""
        return tuple(reason for check in self.checks for reason in check.reasons)

    @property
    def support(self) -> tuple[Link, ...]:
        """Each of its claims with the nearest evidence, if a check of claims has run."""
        return tuple(link for check in self.checks for link in check.support)

    @property
    def doubts(self) -> tuple[Link, ...]:
        """Its claims that the evidence does not support."""
        return tuple(link for link in self.support if not link.supported)

    @property
    def usable(self) -> bool:
        """Whether it has no flaw, or was only cut off."""
        return self.flaw in (None, "cut_off")


def is_checked(spec: Spec, draft: Draft) -> bool:
    """Return whether no check is left to run, because all have run or a gate has failed."""
    count = len(draft.checks)
    if count == len(spec.checks):
        return True
    return count > 0 and spec.checks[count - 1].gate and bool(draft.checks[-1].reasons)


def is_sound(spec: Spec, draft: Draft) -> bool:
    """Return whether the draft is complete, and has passed every check."""
    return not draft.flaw and is_checked(spec, draft) and not draft.reasons


@dataclass(frozen=True)
class CallResult:
    """What came of one tool call.

    Attributes:
        call: The call.
        outcome: `"ok"` if the tool returned, `"reused"` if an earlier draft's result stands in,
            `"raised"`, `"refused"` if it did not run, or `"unknown"` if its result was lost.
        text: What the model is told. For the last three outcomes, it begins with "Error".
    """

    call: ToolCall
    outcome: Literal["ok", "reused", "raised", "refused", "unknown"]
    text: str


@dataclass(frozen=True)
class Round:
    """A reply that called tools, and how far each of its calls has come.

    Attributes:
        reply: The model's reply, with its calls.
        reused: By call id, the results that an earlier draft got. These calls do not run again.
        checks: By call id, the results of the checks that have examined it, in order.
        critic_passed: The critic has passed the calls that it judges.
        needs_approval: By call id, what its tool's function `needs_approval` answered.
        approved: The ids of the calls that a person has approved.
        started: The ids of the calls that have started.
        ended: By call id, the results of the other calls that are over, or were refused.
    """

    reply: Reply
    reused: dict[str, str] = field(default_factory=dict)
    checks: dict[str, tuple[Checked, ...]] = field(default_factory=dict)
    critic_passed: bool = False
    needs_approval: dict[str, bool] = field(default_factory=dict)
    approved: tuple[str, ...] = ()
    started: tuple[str, ...] = ()
    ended: dict[str, CallResult] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether every call has a result."""
        return len(self.reused) + len(self.ended) == len(self.reply.tool_calls)

    @property
    def open_calls(self) -> list[ToolCall]:
        """The calls that have no result."""
        calls = self.reply.tool_calls
        return [call for call in calls if call.id not in self.ended and call.id not in self.reused]

    @property
    def waiting(self) -> list[ToolCall]:
        """The calls that have no result, and have not started."""
        return list(self.waiting_from(0))

    def waiting_from(self, index: int) -> Iterator[ToolCall]:
        """Yield those of the waiting calls that stand at this index of the reply, or after it."""
        started = set(self.started)
        for call in self.reply.tool_calls[index:]:
            if not (call.id in self.ended or call.id in self.reused or call.id in started):
                yield call

    @property
    def results(self) -> list[CallResult]:
        """The results so far, in the order of the calls."""
        results = []
        for call in self.reply.tool_calls:
            if call.id in self.reused:
                results.append(CallResult(call, "reused", self.reused[call.id]))
            elif call.id in self.ended:
                results.append(self.ended[call.id])
        return results


@dataclass(frozen=True)
class Transition:
    """One move of the machine.

    Attributes:
        source: The state that it leaves.
        dest: The state that it enters.
        trigger: What caused it, such as `"drafted"` or `"judged"`.
        iteration: How many passes had ended by then.
        note: After a pass, the feedback, or why the verdict was unreadable. It is never logged.
        stop_reason: Why the run stopped, if `dest` is Done.
        run_id: The run that it belongs to.
    """

    source: State
    dest: State
    trigger: str
    iteration: int
    note: str = ""
    stop_reason: StopReason | None = None
    run_id: str = field(default="", compare=False)

    def __str__(self) -> str:
        detail = self.stop_reason or self.trigger
        passes = f", pass {self.iteration}" if self.iteration else ""
        return f"{self.source} -> {self.dest} ({detail}{passes})"


@dataclass(frozen=True)
class Run:
    """Where a run stands.

    Attributes:
        spec: Its settings.
        state: The state that it is in.
        effect: What it is waiting for, or `None` once it is Done.
        moves: The transitions that the latest step made.
        drafts: Its drafts so far, oldest first.
        passes: How many passes have ended.
        unreadable: What was wrong with the judge's reply, if the latest pass ended that way.
        rounds: The tool rounds for the draft that is being written.
        tool_log: The calls and results of earlier drafts, as text for a prompt.
        usage: What it has spent.
        tokens_charged: The tokens taken from the budget: those reported, or else an estimate.
        fault: The error that ends it, if any.
        cost_charged: The dollars taken from the budget, as far as they are known.
        tool_results: The results of the calls in `tool_log` that succeeded.
        tool_memo: The latest result of each distinct call in `tool_log` that succeeded, or may
            have. A tool with side effects that is named here does not run again.
        early: The replies for later drafts that have arrived before their turn.
        earlier_rounds: The tool rounds of the drafts that this run has written.
    """

    spec: Spec
    state: State = State.DRAFT
    effect: Effect | None = None
    moves: tuple[Transition, ...] = ()
    drafts: tuple[Draft, ...] = ()
    passes: int = 0
    unreadable: str = ""
    rounds: tuple[Round, ...] = ()
    tool_log: str = ""
    usage: Usage = field(default_factory=Usage)
    tokens_charged: int = 0
    fault: Fault | None = None
    cost_charged: float = 0.0
    tool_results: tuple[str, ...] = ()
    tool_memo: dict[str, str] = field(default_factory=dict)
    early: tuple[Replied, ...] = ()
    earlier_rounds: tuple[Round, ...] = ()

    @property
    def judged(self) -> int:
        """How many passes ended with a judgement, and not with an unreadable reply."""
        return sum(draft.iteration is not None for draft in self.drafts)

    @property
    def awaits_tools(self) -> bool:
        """Whether the calls of the latest round still have to be judged or run."""
        return bool(self.rounds) and not self.rounds[-1].is_complete

    @property
    def writing(self) -> bool:
        """Whether a draft has been asked for and has not arrived."""
        return self.state is State.IMPROVE or not self.drafts


Handled = tuple[Run, str | None]
"""A run after an event, and the trigger to fire if the work of its state is complete."""


def unbegun(spec: Spec) -> Run:
    """Return the run before its first move, with the draft and the tool results it was given."""
    drafts: tuple[Draft, ...] = ()
    if spec.draft is not None:
        drafts = (Draft(spec.draft, feedback=spec.feedback[-1] if spec.feedback else ""),)
    return Run(
        spec,
        drafts=drafts,
        tool_log=spec.tool_log,
        tool_results=spec.tool_results,
        tool_memo=spec.tool_memo,
    )


def amended(run: Run, **changes: Any) -> Run:
    """Return the run with these changes to its latest draft."""
    return evolve(run, drafts=(*run.drafts[:-1], evolve(run.drafts[-1], **changes)))
