"""Makes a language model draft, evaluate and improve its answer, as an explicit state machine.

A prompt goes from `_agent/calls.py` to `_agent/engine.py`, which makes a `Spec` and a `Job`. The
job's plan is `_runners/loop.py`: for each effect, `perform.py` gives an event, and `_core/step.py`
takes it. `sync.py` or `aio.py` does the waiting.

Imports run down this list, never up, and import-linter holds them to it.

- `_cli`, `_serve`, `_temporal`, `_views`, `evals`, `_batch`, `_prose`, `testing`: ways in, and
  ways to look at runs
- `_agent`, `config`, `checks`, `fixes`: the public surface
- `_scheduling`: retries, rate limits, outages, and many runs at once
- `_runners`, `_observe`: performing effects, and telling of them
- `_models`, `_trace`, `_tables`: one request to one reply; traces and the `Result`; rows in files
- `_user`, `_grounding`: calling the user's functions; holding facts and claims against evidence
- `_support`: errors, text, files, threads and the sandbox
- `_core`: every decision, with `asking/` for requests and `reading/` for replies
"""

from ._agent.agent import Agent
from ._agent.agreement import Agreement, Way
from ._agent.calls import Conversation
from ._agent.task import Task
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
