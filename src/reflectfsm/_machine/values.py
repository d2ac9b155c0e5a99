"""The values that pass between the machine, the models and the user's functions.

They are stored in traces. Those that users build themselves validate their arguments.
"""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from .._support.errors import Misuse
from .._support.text import paired
from .._support.types import Json, Message, Span, is_fraction, is_number, native

Finish = Literal["stop", "length", "refusal", "filtered"]
Role = Literal["drafter", "critic", "check"]

_FINISHES = get_args(Finish)


def _amount(name: str, value: Any, kind: type[int] | type[float]) -> Any:
    """Convert a count or a cost as other libraries give it, such as a `Decimal` or a string."""
    try:
        amount = None if value is None else float(value)
    except (TypeError, ValueError, OverflowError):
        raise TypeError(f"{name} must be a number, not {value!r:.80}.") from None
    return None if amount is None or not math.isfinite(amount) else kind(amount)


@dataclass(frozen=True)
class Request:
    """One call to a model.

    Attributes:
        messages: The conversation, in the OpenAI chat format.
        schema: The JSON Schema that the reply should follow, if any.
        tools: The tools' definitions, in the OpenAI format.
        forbid_tools: The model may not call them in this reply.
        role: Whether the model is to write a draft, to judge one, or to answer a check's question.
        options: The call's `llm_options`, which override the model's own.
    """

    messages: tuple[Message, ...]
    schema: Json | None = None
    tools: tuple[Json, ...] = ()
    forbid_tools: bool = False
    role: Role = "drafter"
    options: Json = field(default_factory=dict)


@dataclass(frozen=True)
class ToolCall:
    """A model's request to run a tool.

    Args:
        name: The tool's name.
        arguments: Its arguments as JSON text. Any other value is converted to JSON.
        id: The id under which the model expects the result.
        echo: Fields that the provider wants sent back with this call.
    """

    name: str
    arguments: str = "{}"
    id: str = ""
    echo: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = "{}" if self.arguments is None else self.arguments
        arguments = given if isinstance(given, str) else json.dumps(given)
        vars(self).update(name=str(self.name), arguments=arguments, id=str(self.id or ""))
        vars(self).update(echo=dict(self.echo or {}))


@dataclass(frozen=True)
class Reply:
    """A model's reply, in the same form for every provider.

    Args:
        text: What it wrote.
        finish: Why it ended: `"stop"`, `"length"`, `"refusal"` or `"filtered"`.
        tool_calls: The tools that it wants run.
        input_tokens: The tokens that it read, or `None` if unknown.
        output_tokens: The tokens that it wrote, or `None` if unknown.
        cost: The price in dollars, or `None` if unknown.
        echo: Fields that the provider wants sent back with this turn.
    """

    text: str = ""
    finish: Finish = "stop"
    tool_calls: tuple[ToolCall, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    echo: Json = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise TypeError(f'Reply.text must be a str, not {self.text!r}. For no text, pass "".')
        if self.finish not in _FINISHES:
            raise Misuse(f"Reply.finish must be in {_FINISHES}, not {self.finish!r}.")
        calls = tuple(self.tool_calls or ())
        if not all(isinstance(call, ToolCall) for call in calls):
            raise TypeError(f"Reply.tool_calls must be ToolCalls, not {self.tool_calls!r:.80}.")
        vars(self).update(_amounts(self), tool_calls=calls, echo=dict(self.echo or {}))
        vars(self).update(text=paired(self.text))


def _amounts(spent: "Reply | Usage") -> Json:
    return {
        "input_tokens": _amount("input_tokens", spent.input_tokens, int),
        "output_tokens": _amount("output_tokens", spent.output_tokens, int),
        "cost": _amount("cost", spent.cost, float),
    }


@dataclass(frozen=True)
class Usage:
    """What was spent on model calls. Usages can be added and subtracted.

    Args:
        calls: The number of calls.
        input_tokens: The tokens that the models read.
        output_tokens: The tokens that the models wrote.
        cost: The price in dollars, or `None` if that of any call is unknown.
    """

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    @classmethod
    def of(cls, reply: Reply) -> "Usage":
        """Return the usage of the one call that gave this reply."""
        return cls(1, reply.input_tokens or 0, reply.output_tokens or 0, reply.cost)

    @property
    def tokens(self) -> int:
        """The tokens read and written."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )

    def __sub__(self, other: "Usage") -> "Usage":
        cost = other.cost and -other.cost
        return self + Usage(-other.calls, -other.input_tokens, -other.output_tokens, cost)

    def __str__(self) -> str:
        calls = f"{self.calls:,} call{'' if self.calls == 1 else 's'}"
        return f"{calls}, {self.tokens:,} tokens" + (f", ${self.cost:.4f}" if self.cost else "")


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Limits on one run, or on a whole batch. `None` means no limit.

    Args:
        tokens: No further pass or tool round begins once this many tokens have been read and
            written. A draft that has been paid for is still judged.
        cost: The same limit, in dollars.
        seconds: A deadline, which also interrupts a call that is under way.
    """

    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and not (is_number(limit) and limit > 0):
                raise Misuse(
                    f"Budget({name}={limit!r}): give a number above 0, or None for no limit."
                )
        if isinstance(self.tokens, float):
            raise Misuse(f"Budget(tokens={self.tokens!r}): give a whole number, as an int.")


def is_spent(budget: Budget, tokens: int, cost: float | None) -> bool:
    """Return whether these tokens or this cost have reached the budget's limit."""
    if budget.tokens is not None and tokens >= budget.tokens:
        return True
    return budget.cost is not None and cost is not None and cost >= budget.cost


@dataclass(frozen=True)
class Finding:
    """One fault of one draft.

    Args:
        reason: What is wrong, and what the model should change.
        quote: The words at fault. Without a `span`, it stands for every place where they occur. It
            is dropped if they occur nowhere.
        span: The `(start, end)` of the fault in the draft's text.
        name: The check's or the criterion's name, or `"critic"`. The library fills it in.
        path: The value at fault in typed output, such as `"lines.2.price"`.
    """

    reason: str
    quote: str = ""
    span: Span | None = None
    name: str = field(default="", kw_only=True)
    path: str = field(default="", kw_only=True)

    def __str__(self) -> str:
        return self.reason

    def __post_init__(self) -> None:
        if not (isinstance(self.reason, str) and isinstance(self.quote, str)):
            raise TypeError("A Finding's reason and quote must be text. Wrap them in str().")
        if not self.reason.strip():
            raise Misuse("A Finding needs a reason: say what the model should change.")
        if not isinstance(self.path, str):
            raise TypeError(
                f'A Finding\'s path is text, such as "lines.2.price", not {self.path!r}.'
            )
        if "[" in self.path:
            vars(self)["path"] = re.sub(r"\[(\d+)\]", r".\1", self.path).removeprefix(".")
        if self.span is not None:
            span = tuple(map(native, self.span)) if isinstance(self.span, list | tuple) else ()
            if [type(end) for end in span] != [int, int] or not 0 <= span[0] <= span[1]:
                raise Misuse(f"span must be (start, end), like match.span(), not {self.span!r}.")
            vars(self)["span"] = span


@dataclass(frozen=True, kw_only=True)
class Link:
    """One claim of a draft, and the words of the evidence that come nearest to supporting it.

    Attributes:
        claim: The claim's text.
        span: Its location in the draft's text.
        path: Its field, in typed output.
        source: A source's name, or `"instructions"`, `"tool 1"`, `"prompt"` or `"feedback"`.
        quote: The nearest words of that source.
        score: How well they support the claim, from 0 to 1.
        supported: Whether that is enough.
    """

    claim: str
    span: Span
    path: str = ""
    source: str = ""
    quote: str = ""
    score: float
    supported: bool


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A critic's judgement of one draft.

    Args:
        reflection: The critic's reasoning, which the drafting model gets as feedback.
        insights: Observations that ask for no change.
        improvements: The changes that are needed.
        score: How good the draft is, from 0 to 1.
        confidence: How sure the critic is, from 0 to 1.
        satisfactory: Whether it approves the draft.
        findings: Faults with their locations, so that only those passages are rewritten.
        usage: What a critic function spent. It counts toward the run's usage and budget.
    """

    reflection: str = ""
    insights: tuple[str, ...] | list[str] = ()
    improvements: tuple[str, ...] | list[str] = ()
    score: float | None = None
    confidence: float | None = None
    satisfactory: bool
    findings: tuple[Finding, ...] | list[Finding] = ()
    usage: Usage | None = None

    def __post_init__(self) -> None:
        fields = vars(self)
        fields |= {name: native(fields[name]) for name in ("satisfactory", "score", "confidence")}
        if not isinstance(self.satisfactory, bool):
            raise TypeError(f"satisfactory must be True or False, not {self.satisfactory!r}.")
        if not isinstance(self.reflection, str):
            raise TypeError(f"reflection must be a str, not {self.reflection!r}.")
        fields["usage"] = checked_usage(self.usage)
        for name in ("score", "confidence"):
            require_fraction(name, fields[name])
        for name, kind in (("insights", str), ("improvements", str), ("findings", Finding)):
            items = fields[name]
            wanted = "strings" if kind is str else "Findings"
            if not isinstance(items, list | tuple) or not all(isinstance(i, kind) for i in items):
                raise TypeError(f"{name} must be a list of {wanted}, not {items!r}.")
            fields[name] = tuple(items)


def require_fraction(name: str, number: object) -> None:
    """Raise `Misuse` unless the number is `None` or within 0 to 1."""
    if number is not None and not is_fraction(number):
        raise Misuse(f"{name} must be a number within 0 to 1, not {number!r}.")


def checked_usage(usage: object) -> Usage | None:
    """Return what the user's code says it spent, with numbers that can be added up."""
    if not isinstance(usage, Usage | None):
        raise TypeError(f"usage must be a Usage, such as a result's, not {usage!r:.80}.")
    if usage is None:
        return None
    amounts = _amounts(usage) | {"calls": _amount("calls", usage.calls, int)}
    cost = amounts.pop("cost")
    return Usage(**{name: count or 0 for name, count in amounts.items()}, cost=cost)


@dataclass(frozen=True)
class Fault:
    """Why a run failed.

    Attributes:
        source: The part that failed.
        message: What happened, and how to fix it.
        kind: For a model, the `ModelError.kind`.
        retry_after: The seconds that the provider asked to wait, if it did.
    """

    source: Literal["model", "check", "fix", "critic", "key", "budget", "input"]
    message: str
    kind: str = "other"
    retry_after: float | None = None
