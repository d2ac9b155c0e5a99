"""What the machine and a model say to each other, and what that costs."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar, get_args

T = TypeVar("T")
Json = dict[str, Any]
Message = dict[str, Any]
Finish = Literal["stop", "length", "refusal", "filtered"]


def evolve(value: T, **changes: Any) -> T:
    """`dataclasses.replace` without its checks, which cost more than all the rest of a step."""
    changed = object.__new__(type(value))
    vars(changed).update(vars(value), **changes)
    return changed


def is_number(value: object) -> bool:
    """A finite int or float, and not a bool."""
    return type(value) is int or (isinstance(value, float) and math.isfinite(value))


def is_fraction(value: Any) -> bool:
    return is_number(value) and bool(0 <= value <= 1)


@dataclass(frozen=True)
class Request:
    """One call to a model. `messages` and `tools` are in the OpenAI chat format."""

    messages: tuple[Message, ...]
    schema: Json | None = None
    tools: tuple[Json, ...] = ()
    forbid_tools: bool = False


@dataclass(frozen=True)
class ToolCall:
    """`arguments` is JSON text. `echo` holds fields that the provider wants sent back."""

    name: str
    arguments: str = "{}"
    id: str = ""
    echo: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    """A model's reply, the same for every provider. Counts and cost are `None` when unknown."""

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
        if self.finish not in get_args(Finish):
            raise ValueError(f"Reply.finish must be in {get_args(Finish)}, not {self.finish!r}.")


@dataclass(frozen=True)
class Usage:
    """Model calls, their tokens, and their cost in dollars (`None` when a price is unknown)."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0

    @classmethod
    def of(cls, reply: Reply) -> "Usage":
        return cls(1, reply.input_tokens or 0, reply.output_tokens or 0, reply.cost)

    @property
    def tokens(self) -> int:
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
    """Limits on one run: tokens in and out, cost in dollars, and a hard deadline in seconds."""

    tokens: int | None = None
    cost: float | None = None
    seconds: float | None = None

    def __post_init__(self) -> None:
        for name, limit in vars(self).items():
            if limit is not None and not (is_number(limit) and limit > 0):
                raise ValueError(
                    f"Budget({name}={limit!r}): give a number above 0, or None for no limit."
                )
        if isinstance(self.tokens, float):
            raise ValueError(f"Budget(tokens={self.tokens!r}): give a whole number, as an int.")


def is_spent(budget: Budget, tokens: int, cost: float | None) -> bool:
    if budget.tokens is not None and tokens >= budget.tokens:
        return True
    return budget.cost is not None and cost is not None and cost >= budget.cost


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A critic's judgement of one draft. `score` and `confidence` are within 0 to 1."""

    reflection: str = ""
    insights: tuple[str, ...] | list[str] = ()
    improvements: tuple[str, ...] | list[str] = ()
    score: float | None = None
    confidence: float | None = None
    satisfactory: bool

    def __post_init__(self) -> None:
        if not isinstance(self.satisfactory, bool):
            raise TypeError(f"satisfactory must be True or False, not {self.satisfactory!r}.")
        if not isinstance(self.reflection, str):
            raise TypeError(f"reflection must be a str, not {self.reflection!r}.")
        for name in ("score", "confidence"):
            if (number := getattr(self, name)) is not None and not is_fraction(number):
                raise ValueError(f"{name} must be a number within 0 to 1, not {number!r}.")
        for name in ("insights", "improvements"):
            items = getattr(self, name)
            if not isinstance(items, list | tuple) or not all(isinstance(i, str) for i in items):
                raise TypeError(f"{name} must be a list of strings, not {items!r}.")
            object.__setattr__(self, name, tuple(items))


@dataclass(frozen=True)
class Fault:
    """Why a run failed. For a model, `kind` is the `ModelError.kind`."""

    source: Literal["model", "check", "critic", "budget", "input"]
    message: str
    kind: str = "other"
