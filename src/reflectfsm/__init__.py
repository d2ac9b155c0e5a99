"""Makes a language model draft, evaluate and improve its answer, as an explicit state machine.

Start with `Agent` and `ReflectionConfig`:

    agent = Agent(reflection=ReflectionConfig(checks=[checks.words(at_most=50)]))
    result = agent.invoke("Explain what a state machine is.")
    print(result.reply, result.approved)

The other public modules are `checks` and `fixes` (built-in ones), `evals` (measuring an agent),
`testing` (scripted models and `verify`) and `machine` (the pure core, to drive it yourself).

To read the source, start with `_machine/table.py`. A prompt goes from `_agent/calls.py` to
`_agent/engine.py`, which makes a `Spec` and a `Job`. `_runners/loop.py` then performs each effect
that the machine asks for, and steps the machine with the event that answers it.
"""

from ._agent.agent import Agent
from ._agent.conversation import Conversation
from ._agent.task import Task
from ._agreement import Agreement, Way
from ._machine.run import Transition
from ._machine.values import Budget, Finding, Reply, Request, ToolCall, Usage, Verdict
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
from ._user.tool import Tool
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
    "Tool",
    "ToolCall",
    "Trace",
    "TraceError",
    "Transition",
    "Usage",
    "Verdict",
    "Way",
    "replay",
]
