"""The whole state of a run, as frozen values."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from .signals import Checked, Effect
from .values import Budget, Fault, Json, Message, Reply, Usage, Verdict

MOST_ITERATIONS = 100
OUTPUT_CHECK = "output_type"

StopReason = Literal[
    "error", "reflection_off", "approved", "max_iterations", "parse_error", "budget"
]
Status = Literal["completed", "partial", "failed"]
Flaw = Literal["cut_off", "empty", "only_reasoning", "refused", "filtered", "tool_call"]


class State(StrEnum):
    DRAFT = "Draft"
    EVALUATE = "Evaluate"
    IMPROVE = "Improve"
    PARSE_ERROR = "ParseError"
    DONE = "Done"


def require_limits(least: object, most: object) -> None:
    if not (type(least) is int and type(most) is int and 1 <= least <= most <= MOST_ITERATIONS):
        raise ValueError(
            f"min_iterations={least!r} and max_iterations={most!r} must be whole numbers with "
            f"1 <= min_iterations <= max_iterations <= {MOST_ITERATIONS}. "
            "For no reflection, write reflection=False."
        )


@dataclass(frozen=True)
class CheckSpec:
    """A check as the machine knows it. When a gate fails, the later checks are skipped."""

    name: str
    gate: bool = False


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Everything that is settled before a run starts."""

    prompt: tuple[Message, ...]
    instructions: str = ""
    criteria: str = ""
    draft: str | None = None
    reflect: bool = True
    min_iterations: int = 1
    max_iterations: int = 3
    checks: tuple[CheckSpec, ...] = ()
    critic: Literal["model", "function", "none"] = "model"
    threshold: float | None = None
    improve_prompt: str = ""
    output_schema: Json | None = None
    tools: tuple[Json, ...] = ()
    max_tool_rounds: int = 8
    budget: Budget = field(default_factory=Budget)
    run_id: str = ""

    def __post_init__(self) -> None:
        require_limits(self.min_iterations, self.max_iterations)
        if not self.prompt:
            raise ValueError("The prompt is empty. Give it text, or at least one message.")
        if self.draft is not None and not self.reflect:
            raise ValueError("draft= needs reflection to review it. Write Agent(reflection=True).")
        if self.draft is not None and not self.draft.strip():
            raise ValueError("draft= is empty. Give the text to review, or leave it out.")
        if self.reflect and self.critic == "none" and not self.checks:
            raise ValueError(
                "With critic=False nothing would judge the draft. Add checks=[...] to the "
                "ReflectionConfig, or pass output_type= to the call."
            )


@dataclass(frozen=True)
class Draft:
    """One answer and its judgement."""

    text: str
    flaw: Flaw | None = None
    checks: tuple[Checked, ...] = ()
    verdict: Verdict | None = None
    approved: bool = False
    feedback: str = ""
    iteration: int | None = None
    """The pass that judged it, or `None` if no pass did."""
    repeat: bool = False
    """It equals an earlier draft, whose judgement it took over."""

    @property
    def reasons(self) -> tuple[str, ...]:
        """What the checks held against it."""
        return tuple(reason for check in self.checks for reason in check.reasons)

    @property
    def usable(self) -> bool:
        """It has text, whole or cut off."""
        return self.flaw in (None, "cut_off")


@dataclass(frozen=True)
class Round:
    """A reply that called tools, and their results once they have run."""

    reply: Reply
    results: tuple[str, ...] = ()


@dataclass(frozen=True)
class Transition:
    """One move of the machine. `iteration` counts the passes finished by then."""

    source: State
    dest: State
    trigger: str
    iteration: int
    note: str = ""
    """After a pass: the feedback, or why the verdict was unreadable. Never logged."""
    stop_reason: StopReason | None = None
    run_id: str = field(default="", compare=False)

    def __str__(self) -> str:
        detail = self.stop_reason or self.trigger
        passes = f", pass {self.iteration}" if self.iteration else ""
        return f"{self.source} -> {self.dest} ({detail}{passes})"


@dataclass(frozen=True)
class Run:
    """Where a run stands. `effect` is what it waits for, and is `None` in Done."""

    spec: Spec
    state: State = State.DRAFT
    effect: Effect | None = None
    moves: tuple[Transition, ...] = ()
    """The transitions that the latest step made: none, one or two."""
    drafts: tuple[Draft, ...] = ()
    passes: int = 0
    judged: int = 0
    any_approved: bool = False
    unreadable: str = ""
    """What was wrong with the critic's reply, if the latest pass ended that way."""
    rounds: tuple[Round, ...] = ()
    """Tool rounds for the draft that is being written."""
    tool_log: str = ""
    """Tool results from the drafts before it."""
    usage: Usage = field(default_factory=Usage)
    tokens_charged: int = 0
    """Tokens held against the budget: those reported, or else an estimate."""
    fault: Fault | None = None

    @property
    def writing(self) -> bool:
        """A draft has been asked for and has not arrived."""
        return self.state is State.IMPROVE or not self.drafts
