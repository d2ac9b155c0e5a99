"""`rerun`, which turns a stored run into a test."""

from typing import Any

from .._agent.agent import Agent, engine_of
from .._agent.rerun import Rerun, run_again
from .._support.files import StrPath
from .._support.keywords import require
from .._trace.trace import Trace


def rerun(
    trace: Trace | StrPath, agent: Agent, *, context: Any = None, output_type: Any = None
) -> Rerun:
    """Run a stored run again under an agent's current rules, and call no model and no tool.

    The prompt, the sources, the models' replies, the tools' results and people's decisions come
    from the trace. The agent's fixes, checks and other functions are called as they are today. A
    recorded verdict is used only for the same draft, criteria and instructions. If the run needs
    something that was not recorded, it ends there and is not approved. Nothing is written.

    Args:
        trace: A `Trace`, or the path of a trace file of any version.
        agent: The agent whose rules apply.
        context: The value for your functions that take `context`. A trace does not store it.
        output_type: The type of the run's answer. Without it, the recorded schema is used, which
            is enough unless one of your own functions takes `output`.

    Raises:
        TraceError: The trace cannot be read, contradicts itself, or is of an interrupted run.
        ValueError: The agent cannot take on the task, such as a given draft without reflection.
    """
    require("agent", agent, isinstance(agent, Agent), "an Agent")
    loaded = trace if isinstance(trace, Trace) else Trace.load(trace)
    return run_again(engine_of(agent), loaded, context, output_type)
