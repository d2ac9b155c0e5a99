"""`Spec`: everything about a run that is settled before it starts.

These classes are stored in traces, so their field names are part of the file format.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, get_args

from .._support.errors import Misuse
from .._support.types import Json, Message
from .._text.loose_json import Malformed, sole_value
from .effects import Mode
from .values import Budget, Reply

MAX_ITERATIONS = 100

Policy = Mode | Literal["auto", "cautious"]
POLICIES = ("auto", *get_args(Mode), "cautious")
Given = Literal["prompt", "original", "sources", "evidence"]
Unsupported = Literal["remove", "keep"] | None


def require_limits(least: object, most: object) -> None:
    """Raise `Misuse` unless these are valid values of `min_iterations` and `max_iterations`."""
    if not (type(least) is int and type(most) is int and 1 <= least <= most <= MAX_ITERATIONS):
        raise Misuse(
            f"min_iterations={least!r} and max_iterations={most!r} must be whole numbers with "
            f"1 <= min_iterations <= max_iterations <= {MAX_ITERATIONS}. "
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
    """A check as the machine knows it.

    Attributes:
        name: What traces and reports call it.
        gate: If it fails, the later checks are skipped.
        rule: A sentence about it that is added to every request for a draft.
        takes: The optional arguments that it takes from the run.
        digest: A hash of the settings that its name leaves out, which `resume` compares.
        unsupported: For a check of claims, what becomes of a claim that cannot be repaired.
        asks_model: It may ask a model one question about each draft.
        guards_calls: It also judges the arguments of each tool call that is not read-only.
        by_sentence: It can judge the start of a text.
    """

    name: str
    gate: bool = False
    rule: str = ""
    takes: tuple[Given, ...] = ()
    digest: str = ""
    unsupported: Unsupported = None
    asks_model: bool = False
    guards_calls: bool = False
    by_sentence: bool = False


@dataclass(frozen=True)
class ToolRules:
    """What the machine knows about a tool apart from its schema. `Tool` describes each rule.

    Attributes:
        read_only: It has no side effects.
        checks: The checks of a call's arguments, in order.
        critic: The critic model judges each call.
        criteria: What the critic is to look for, beyond the instructions.
        approval: When a person must approve a call: never, always, or if a function says so.
    """

    read_only: bool = False
    checks: tuple[CheckSpec, ...] = ()
    critic: bool = False
    criteria: str = ""
    approval: Literal["never", "always", "function"] = "never"


PLAIN_TOOL = ToolRules()
"""The rules of a plain function, which is assumed to have side effects."""


@dataclass(frozen=True)
class WaySpec:
    """One way to ask for a draft that votes.

    Attributes:
        prompt: A text that is added to the request.
        has_model: It has a model of its own.
        has_key: It has a function that reads the answer from a draft.
    """

    prompt: str = ""
    has_model: bool = False
    has_key: bool = False


@dataclass(frozen=True)
class AgreementSpec:
    """The settings of a vote.

    Attributes:
        lead: The number of votes by which an answer must be ahead.
        ways: The ways to ask, which take turns.
        fields: The fields of typed output that must agree. If it is empty, all must.
    """

    lead: int = 2
    ways: tuple[WaySpec, ...] = (WaySpec(),)
    fields: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Review:
    """A person's decision about the answer of an earlier run.

    Attributes:
        by: Who decided.
        accepts: They accept the run's draft, which is the model's answer or their own text.
        note: Their reason.
        of: The id of the model's run.
        answer: The draft that the model's run kept.
        opinions: Whether each judge of that run passed that draft.
    """

    by: str
    accepts: bool
    note: str = ""
    of: str = ""
    answer: str = ""
    opinions: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Spec:
    """Everything that is settled before a run starts. Only `prompt` is required.

    Attributes:
        prompt: The messages to answer, in the OpenAI chat format.
        instructions: The system prompt.
        criteria: What a good answer is, as one text.
        named_criteria: The criteria by name, if the critic is to judge them one by one.
        draft: A text to judge in place of a first draft.
        made_from: Where `draft` comes from. It is `None` if the user wrote it, "" if a model wrote
            it from nothing, and else the user's text that the model edited.
        reflect: If it is false, the first draft is the answer.
        min_iterations: The passes that are to end with a judgement, as far as the limits allow.
        max_iterations: The most passes.
        fixes: The names of the fixes, in order.
        checks: The checks, in order.
        critic: Who judges a draft that passes its checks.
        threshold: The lowest score with which a critic's approval counts.
        rewrite: How a draft is improved.
        improve_prompt: A text that is added to each request for a rewrite.
        output_schema: The JSON Schema of typed output.
        tools: The tools' definitions, in the OpenAI format.
        tool_rules: The rules of each tool that is not a plain function, by its name.
        max_tool_rounds: The most rounds of tool calls for one draft.
        budget: The limits on tokens, cost and seconds.
        run_id: The run's name in logs and traces.
        escalate_after: How many drafts the agent's model writes before a stronger one takes over.
        feedback: The changes that people have asked for, oldest first. The last is about `draft`.
        tool_log: Inherited from an earlier run. `Run` describes it.
        tool_results: Inherited likewise.
        tool_memo: Inherited likewise.
        sources: The texts that the answer must rest on, by name.
        sent_back: The texts that earlier feedback was about. `turned_down` adds `draft` to them.
        has_otherwise: Something else is shown in place of an answer that is not approved.
        otherwise: That text, unless a function gives it.
        agreement: The settings of a vote, if `critic` is `"agreement"`.
        llm_options: Sampling options. They apply only to requests for a complete answer.
        hands_over_calls: The caller runs the tools, so a first reply that calls one ends the run.
        review: A person's decision. The checks then only report, and no model is asked.
        is_recheck: An earlier answer is judged under new rules, with the critic's recorded verdict.
        by_sentence: Each sentence is shown as soon as the checks have passed the text up to it.
        replies: The replies that the checks got in earlier runs. `Draft` describes them.
        needs_context: The run was given a `context` that a tool or a judge of its calls takes.
    """

    prompt: tuple[Message, ...]
    instructions: str = ""
    criteria: str = ""
    named_criteria: dict[str, str] = field(default_factory=dict)
    draft: str | None = None
    made_from: str | None = None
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
    tool_rules: dict[str, ToolRules] = field(default_factory=dict)
    max_tool_rounds: int = 8
    budget: Budget = field(default_factory=Budget)
    run_id: str = ""
    escalate_after: int | None = None
    feedback: tuple[str, ...] = ()
    tool_log: str = ""
    tool_results: tuple[str, ...] = ()
    tool_memo: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    sent_back: tuple[str, ...] = ()
    has_otherwise: bool = False
    otherwise: str | None = None
    agreement: AgreementSpec | None = None
    llm_options: Json = field(default_factory=dict)
    hands_over_calls: bool = False
    review: Review | None = None
    is_recheck: bool = False
    by_sentence: bool = False
    replies: dict[str, Reply] = field(default_factory=dict)
    needs_context: bool = False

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
        if not all(note.strip() for note in self.feedback):
            raise Misuse("The feedback is empty. Say what is to change.")
        if (self.critic == "agreement") != (self.agreement is not None):
            raise Misuse('A Spec has critic="agreement" and agreement= together, or neither.')
        strategies = [self.agreement is not None, self.rewrite == "cautious", bool(self.review)]
        if strategies.count(True) > 1:
            raise Misuse(
                'A Spec cannot mix agreement=, rewrite="cautious" and review=, because each judges '
                "and keeps drafts in its own way. Keep one of them."
            )
        if self.questions and (self.review or not self.reflect):
            raise Misuse("A check that asks a model needs reflect=True, and no review=.")
        if self.reflect and self.critic == "none" and not self.checks:
            raise Misuse(
                "With critic=False nothing would judge the draft. Add checks=[...] to the "
                "ReflectionConfig, or pass output_type= to the call."
            )
        if self.by_sentence and (obstacles := self.obstacles_to_streaming):
            raise Misuse(
                "The answer cannot be streamed sentence by sentence, because the complete draft is "
                f"needed for {'; '.join(obstacles)}. Remove that, or stream without by_sentence."
            )

    @property
    def questions(self) -> int:
        """How many of the checks ask a model. Each takes two more effects than another check."""
        return sum(check.asks_model for check in self.checks)

    @property
    def obstacles_to_streaming(self) -> list[str]:
        """The settings that cannot judge or change the start of a text, by name."""
        is_typed = self.output_schema is not None
        settings = {
            "the critic (set critic=False)": self.reflect and self.critic in ("model", "function"),
            "the Agreement": self.agreement is not None,
            "typed output": is_typed,
            "draft=": self.draft is not None,
            f"rewrite={self.rewrite!r}": self.rewrite != "auto",
            "min_iterations above 1": self.min_iterations > 1,
            "Budget(cost=), as a cancelled call reports no price": self.budget.cost is not None,
        }
        names = [name for name, is_set in settings.items() if is_set]
        if not is_typed:  # which brings a check and a fix of its own
            names += [f"the fix {name}" for name in self.fixes]
            names += [f"the check {check.name}" for check in self.checks if not check.by_sentence]
        return names

    @property
    def effects_in_evaluate(self) -> int:
        """The most effects that it takes to judge one draft: each fix, each check and a judge."""
        return len(self.fixes) + len(self.checks) + 2 * self.questions + 1

    @property
    def checks_claims(self) -> bool:
        """Whether one of the checks judges the draft's claims one by one."""
        return any(check.unsupported for check in self.checks)

    @property
    def turned_down(self) -> tuple[str, ...]:
        """The texts that a person has asked to have changed."""
        return (*self.sent_back, self.draft) if self.feedback and self.draft is not None else ()

    @property
    def own_text(self) -> str:
        """The text that the user gave to be edited, as opposed to a model's answer."""
        return (self.draft if self.made_from is None else self.made_from) or ""

    @property
    def original(self) -> str | None:
        """The text that changes are measured from."""
        return self.draft if self.feedback else self.own_text or None

    def rules_of(self, tool: str) -> ToolRules:
        """Return the rules of the tool with this name."""
        return self.tool_rules.get(tool, PLAIN_TOOL)

    def was_sent_back(self, text: str) -> bool:
        """Return whether a person has asked to have this very text changed."""
        return any(self._is_same(text, old) for old in self.turned_down)

    def _is_same(self, one: str, other: str) -> bool:
        if self.output_schema is not None:
            with suppress(Malformed):
                return bool(sole_value(one) == sole_value(other))
        return one.strip().splitlines() == other.strip().splitlines()
