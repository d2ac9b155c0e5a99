"""Makes a language model draft, evaluate and improve its answer, as an explicit state machine."""

from ._agent.agent import Agent
from ._agent.agreement import Agreement, Way
from ._agent.calls import Conversation
from ._agent.task import Task
from ._core.run import Transition
from ._core.values import Budget, Finding, Reply, Request, ToolCall, Usage, Verdict
from ._models.base import Model
from ._models.direct.adapter import OpenAICompatible
from ._models.fallback import Fallback
from ._models.litellm.adapter import LiteLLM
from ._runners.ops import Delta
from ._support.errors import ModelError, ReflectionError, TraceError
from ._trace.outputs import ReflectionOutput, TaskOutput
from ._trace.result import Result, replay
from ._trace.trace import Call, Trace
from ._user.check import Check, CheckResult
from .config import ReflectionConfig

__all__ = [
    "Agent",
    "Agreement",
    "Budget",
    "Call",
    "Check",
    "CheckResult",
    "Conversation",
    "Delta",
    "Fallback",
    "Finding",
    "LiteLLM",
    "Model",
    "ModelError",
    "OpenAICompatible",
    "ReflectionConfig",
    "ReflectionError",
    "ReflectionOutput",
    "Reply",
    "Request",
    "Result",
    "Task",
    "TaskOutput",
    "ToolCall",
    "Trace",
    "TraceError",
    "Transition",
    "Usage",
    "Verdict",
    "Way",
    "replay",
]
