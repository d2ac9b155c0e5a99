"""Plain records of a critique and of a task's result."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, get_args

from .._machine.run import Status
from .._support.plain import plain
from .._support.types import Json, is_fraction


def now() -> datetime:
    return datetime.now(UTC)


@dataclass(init=False)
class ReflectionOutput:
    """One readable verdict of the critic."""

    content: str
    agent: str
    confidence: float
    insights: list[str]
    improvements: list[str]
    metadata: Json
    timestamp: datetime = field(compare=False)

    def __init__(
        self,
        content: str,
        agent: str,
        confidence: float = 1.0,
        insights: list[str] | None = None,
        improvements: list[str] | None = None,
        metadata: Json | None = None,
    ) -> None:
        if not is_fraction(confidence):
            raise ValueError(f"confidence must be a number within 0 to 1, not {confidence!r}.")
        if isinstance(insights, str) or isinstance(improvements, str):
            raise TypeError("insights and improvements are lists of strings: put yours in [ ].")
        self.content, self.agent, self.confidence = content, agent, confidence
        self.insights, self.improvements = list(insights or ()), list(improvements or ())
        self.metadata, self.timestamp = dict(metadata or {}), now()

    def add_insight(self, insight: str) -> None:
        self.insights.append(insight)

    def add_improvement(self, improvement: str) -> None:
        self.improvements.append(improvement)

    def to_dict(self) -> Json:
        return dict(plain(self))

    def __str__(self) -> str:
        lines = [f"Reflection by {self.agent} (confidence {self.confidence:.0%}): {self.content}"]
        lines += [f"  Insight: {insight}" for insight in self.insights]
        lines += [f"  Improvement: {improvement}" for improvement in self.improvements]
        return "\n".join(lines)


@dataclass(init=False)
class TaskOutput:
    """What came of a `Task`. `error` says why a status is not `completed`."""

    description: str
    result: Any
    agent: str
    task_id: str | None
    status: Status
    metadata: Json
    execution_time: float | None
    error: str | None
    timestamp: datetime = field(compare=False)

    def __init__(
        self,
        description: str,
        result: Any,
        agent: str,
        task_id: str | None = None,
        status: Status = "completed",
        metadata: Json | None = None,
        execution_time: float | None = None,
        error: str | None = None,
    ) -> None:
        if status not in get_args(Status):
            raise ValueError(f"status must be one of {get_args(Status)}, not {status!r}.")
        self.description, self.result, self.agent = description, result, agent
        self.task_id, self.status, self.metadata = task_id, status, dict(metadata or {})
        self.execution_time, self.error, self.timestamp = execution_time, error, now()

    def to_dict(self) -> Json:
        return dict(plain(self))

    def __str__(self) -> str:
        took = "" if self.execution_time is None else f" in {self.execution_time:.2f} s"
        lines = [
            f"Task: {self.description}",
            f"Agent: {self.agent}",
            f"Status: {self.status}{took}",
        ]
        lines += [] if self.result is None else [f"Result: {self.result}"]
        lines += [f"Error: {self.error}"] if self.error else []
        return "\n".join(lines)
