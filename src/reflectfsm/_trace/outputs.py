"""The public records of a critique and of a task's result."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, get_args

from .._machine.run import Status
from .._support.plain import plain
from .._support.types import Json, is_fraction


def now() -> datetime:
    """Return the current time in UTC."""
    return datetime.now(UTC)


@dataclass(init=False)
class ReflectionOutput:
    """One readable verdict of the critic.

    Each argument is also an attribute, and `timestamp` says when the verdict was given.

    Args:
        content: The critic's assessment of the draft.
        agent: The name of the agent whose draft was judged.
        confidence: How sure the critic is, from 0 to 1.
        insights: What the critic observed.
        improvements: The changes that the critic asks for.
        metadata: Further details. A run sets `iteration`, `satisfactory`, `score` and
            `confidence_stated`.
    """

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
        self.content = content
        self.agent = agent
        self.confidence = confidence
        self.insights = list(insights or ())
        self.improvements = list(improvements or ())
        self.metadata = dict(metadata or {})
        self.timestamp = now()

    def add_insight(self, insight: str) -> None:
        """Append `insight` to `insights`."""
        self.insights.append(insight)

    def add_improvement(self, improvement: str) -> None:
        """Append `improvement` to `improvements`."""
        self.improvements.append(improvement)

    def to_dict(self) -> Json:
        """Return the verdict as data that can be written as JSON."""
        return dict(plain(self))

    def __str__(self) -> str:
        lines = [f"Reflection by {self.agent} (confidence {self.confidence:.0%}): {self.content}"]
        lines += [f"  Insight: {insight}" for insight in self.insights]
        lines += [f"  Improvement: {improvement}" for improvement in self.improvements]
        return "\n".join(lines)


@dataclass(init=False)
class TaskOutput:
    """The result of a `Task`.

    Each argument is also an attribute, and `timestamp` says when the output was made.

    Args:
        description: The task's description.
        result: The answer, or `None` if there is none.
        agent: The name of the agent that performed the task.
        task_id: The task's id.
        status: How the run ended, as in `Result.status`.
        metadata: Further details about the run.
        execution_time: How long the task took, in seconds.
        error: Why the status is not `completed`.
    """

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
        self.description = description
        self.result = result
        self.agent = agent
        self.task_id = task_id
        self.status = status
        self.metadata = dict(metadata or {})
        self.execution_time = execution_time
        self.error = error
        self.timestamp = now()

    def to_dict(self) -> Json:
        """Return the output as data that can be written as JSON."""
        return dict(plain(self))

    def __str__(self) -> str:
        took = "" if self.execution_time is None else f" in {self.execution_time:.2f} s"
        lines = [
            f"Task: {self.description}",
            f"Agent: {self.agent}",
            f"Status: {self.status}{took}",
        ]
        if self.result is not None:
            lines.append(f"Result: {self.result}")
        if self.error:
            lines.append(f"Error: {self.error}")
        return "\n".join(lines)
