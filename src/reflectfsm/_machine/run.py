"""The whole state of a run, as frozen values."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from .._support.errors import Misuse
from .._support.types import Json, Message, evolve
from .._text.edits import Edit
from .effects import Effect, Mode
from .events import Checked, Replied
from .table import State, StopReason
from .values import Budget, Fault, Finding, Link, Reply, ToolCall, Usage, Verdict

MOST_ITERATIONS = 100

Status = Literal["completed", "partial", "failed", "tool_calls"]
Flaw = Literal[
    "cut_off", "empty", "only_reasoning", "refused", "filtered", "unchanged",
    "fragment", "no_values", "tool_call", "cut_off_call", "call_as_text",
]  # fmt: skip
Policy = Mode | Literal["auto", "cautious"]
POLICIES = ("auto", *get_args(Mode), "cautious")
Given = Literal["prompt", "original", "sources", "evidence"]
Unsupported = Literal["remove", "keep"] | None


def require_limits(least: object, most: object) -> None:
    if not (type(least) is int and type(most) is int and 1 <= least <= most <= MOST_ITERATIONS):
        raise Misuse(
            f"min_iterations={least!r} and max_iterations={most!r} must be whole numbers with "
            f"1 <= min_iterations <= max_iterations <= {MOST_ITERATIONS}. "
            "For no reflection, write reflection=False."
        )


def require_critic_for(named_criteria: Iterable[str], *, has_critic: bool) -> None:
    """Raise `Misuse` if there are named criteria, each of which must be met, and no critic."""
    names = ", ".join(f"{name!r:.40}" for name in named_criteria)
    if names and not has_critic:
        raise Misuse(
            f"Nothing would judge the criteria {names}, because only a critic judges criteria, and "
            "an Agreement or critic=False replaces it. Use a critic, or write them as checks. To "
            "only tell the model what you want, give the criteria as one text."
        )


@dataclass(frozen=True)
class CheckSpec:
    """A check as the machine knows it. When a gate fails, the later checks are skipped."""

    name: str
    gate: bool = False
    rule: str = ""
    """What the drafter is told of it, from the first request on."""
    takes: tuple[Given, ...] = ()
    digest: str = ""
    """Of settings that its name leaves out, so that a run does not go on under other ones."""
    unsupported: Unsupported = None
    """For a check of claims: what becomes of one that a rewording has left unsupported."""


@dataclass(frozen=True)
class WaySpec:
    """One way to ask for a draft. It may have a model of its own, and a function for its answer."""

    prompt: str = ""
    has_model: bool = False
    has_key: bool = False


@dataclass(frozen=True)
class AgreementSpec:
    lead: int = 2
    ways: tuple[WaySpec, ...] = (WaySpec(),)
    fields: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Review:
    """A person's decision. The run's draft is the model's answer, or their own wording."""

    by: str
    accepts: bool
    note: str = ""
    of: str = ""
    """The id of the model's run."""
    answer: str = ""
    """Its kept draft."""
    opinions: dict[str, bool] = field(default_factory=dict)
    """Whether each of its judges passed that."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Everything that is settled before a run starts."""

    prompt: tuple[Message, ...]
    instructions: str = ""
    criteria: str = ""
    named_criteria: dict[str, str] = field(default_factory=dict)
    """If there are any, they are all the criteria, and the critic judges each."""
    draft: str | None = None
    made_from: str | None = None
    """Set if a model wrote `draft`: the user's text that it is an edit of, or "" for none."""
    reflect: bool = True
    min_iterations: int = 1
    max_iterations: int = 3
    fixes: tuple[str, ...] = ()
    checks: tuple[CheckSpec, ...] = ()
    critic: Literal["model", "function", "agreement", "none"] = "model"
    threshold: float | None = None
    rewrite: Policy = "auto"
    improve_prompt: str = ""
    output_schema: Json | None = None
    tools: tuple[Json, ...] = ()
    max_tool_rounds: int = 8
    budget: Budget = field(default_factory=Budget)
    run_id: str = ""
    escalate_after: int | None = None
    """How many drafts the agent's model writes, if a stronger one is there to write the rest."""
    feedback: tuple[str, ...] = ()
    """What people have asked to have changed, oldest first. The last is about `draft`."""
    tool_log: str = ""
    tool_results: tuple[str, ...] = ()
    tool_memo: dict[str, str] = field(default_factory=dict)
    """These three are inherited from the run that this one revises. `Run` describes them."""
    sources: dict[str, str] = field(default_factory=dict)
    sent_back: tuple[str, ...] = ()
    """The texts that the feedback before the last was about."""
    has_otherwise: bool = False
    """Something else is shown in the place of an answer that is not approved."""
    otherwise: str | None = None
    """That text, unless a function gives it."""
    agreement: AgreementSpec | None = None
    llm_options: Json = field(default_factory=dict)
    """For each request for a whole answer. They cannot cut a verdict or a passage short."""
    hands_over_calls: bool = False
    """The tools are the caller's to run, so a first reply that calls one ends the run."""
    review: Review | None = None
    """A person has decided. The checks only report, and no model is asked."""
    is_recheck: bool = False
    """It holds an earlier run's answer to new rules, and the critic's part is from the record."""

    def __post_init__(self) -> None:
        require_limits(self.min_iterations, self.max_iterations)
        if not self.prompt:
            raise Misuse("The prompt is empty. Give it text, or at least one message.")
        if self.draft is not None and not self.reflect:
            raise Misuse("draft= needs reflection to review it. Write Agent(reflection=True).")
        if self.draft is not None and not self.draft.strip():
            raise Misuse("draft= is empty. Give the text to review, or leave it out.")
        if self.feedback and self.draft is None:
            raise Misuse("feedback= needs the text that it is about. Pass draft= too.")
        if not all(said.strip() for said in self.feedback):
            raise Misuse("The feedback is empty. Say what is to change.")
        if (self.critic == "agreement") != (self.agreement is not None):
            raise Misuse('A Spec has critic="agreement" and agreement= together, or neither.')
        if self.agreement and self.rewrite == "cautious":
            raise Misuse(
                'A Spec cannot mix agreement= with rewrite="cautious", because a vote rewrites '
                "nothing. Keep one of them."
            )
        if self.reflect and self.critic == "none" and not self.checks:
            raise Misuse(
                "With critic=False nothing would judge the draft. Add checks=[...] to the "
                "ReflectionConfig, or pass output_type= to the call."
            )

    @property
    def checks_claims(self) -> bool:
        return any(check.unsupported for check in self.checks)

    @property
    def is_cautious(self) -> bool:
        return self.reflect and self.rewrite == "cautious" and self.output_schema is None

    @property
    def turned_down(self) -> tuple[str, ...]:
        """The texts that a person has asked to have changed."""
        return (*self.sent_back, self.draft) if self.feedback and self.draft is not None else ()

    @property
    def own_text(self) -> str:
        """What the user gave to be edited, as against a model's answer."""
        return (self.draft if self.made_from is None else self.made_from) or ""

    @property
    def original(self) -> str | None:
        """What changes are measured from."""
        return self.draft if self.feedback else self.own_text or None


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
    raw: str = ""
    """The text as it came, before the fixes."""
    fixes_run: int = 0
    findings: tuple[Finding, ...] = ()
    """Each fault that the checks and the critic found, at each of its places."""
    met: tuple[str, ...] = ()
    """The named criteria that it meets."""
    points: float | None = None
    """The critic's score, if that was not within 0 to 1. It only ranks."""
    wordings: tuple[Edit, ...] = ()
    """In a cautious run: the new passages that it holds, at their places in the draft before."""
    declined: tuple[str, ...] = ()
    """Why other new passages were taken out of it again."""
    reworded: bool = False
    """The model was asked for it to mend unsupported claims, each at its place."""
    removed: tuple[str, ...] = ()
    """The unsupported claims that code has taken out of it."""
    vote: dict[str, str] | None = field(default=None, hash=False)
    """With agreement: its answer for each field, or for the path "". Empty if it gave none."""
    unit: str = ""
    """What followed the number or letter that is its answer."""

    def __post_init__(self) -> None:
        vars(self)["raw"] = self.raw or self.text

    @property
    def reasons(self) -> tuple[str, ...]:
        """What the checks held against it."""
        return tuple(reason for check in self.checks for reason in check.reasons)

    @property
    def support(self) -> tuple[Link, ...]:
        return tuple(link for check in self.checks for link in check.support)

    @property
    def doubts(self) -> tuple[Link, ...]:
        """Its claims that the evidence does not support."""
        return tuple(link for link in self.support if not link.supported)

    @property
    def usable(self) -> bool:
        """It has text, whole or cut off."""
        return self.flaw in (None, "cut_off")


@dataclass(frozen=True)
class Round:
    """A reply that called tools, and their results once they have run."""

    reply: Reply
    results: tuple[str, ...] = ()
    reused: dict[str, str] = field(default_factory=dict)
    """By the call's id, the results that an earlier draft got. These calls do not run."""
    failed: tuple[str, ...] = ()
    """The ids of the calls that raised, or could not be made."""

    @property
    def to_run(self) -> tuple[ToolCall, ...]:
        return tuple(call for call in self.reply.tool_calls if call.id not in self.reused)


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
    cost_charged: float = 0.0
    """Dollars held against the budget: those that are known."""
    tool_results: tuple[str, ...] = ()
    """What `tool_log` holds, without the calls and without errors."""
    tool_memo: dict[str, str] = field(default_factory=dict)
    """The latest result of each call that succeeded for those drafts."""
    early: tuple[Replied, ...] = ()
    """Replies that have arrived before their turn."""

    @property
    def judged(self) -> int:
        """The passes that ended with a judgement."""
        return sum(draft.iteration is not None for draft in self.drafts)

    @property
    def awaits_tools(self) -> bool:
        return bool(self.rounds) and not self.rounds[-1].results

    @property
    def writing(self) -> bool:
        """A draft has been asked for and has not arrived."""
        return self.state is State.IMPROVE or not self.drafts


def unbegun(spec: Spec) -> Run:
    """The run before its first move, with what it was given."""
    given = Draft(spec.draft or "", feedback="".join(spec.feedback[-1:]))
    supplied = () if spec.draft is None else (given,)
    inherited: Json = {n: getattr(spec, n) for n in ("tool_log", "tool_results", "tool_memo")}
    return Run(spec, drafts=supplied, **inherited)


def amended(run: Run, **changes: Any) -> Run:
    """The run, with these changes to its latest draft."""
    return evolve(run, drafts=(*run.drafts[:-1], evolve(run.drafts[-1], **changes)))
