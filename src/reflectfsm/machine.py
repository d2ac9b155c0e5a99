"""The pure core, for people who drive it themselves. docs/machine.md shows a whole driver.

`start(spec)` and `step(run, event)` return the next `Run` and the effect to perform. When the
effect is `None` the run is Done, and `outcome(run)` says what it amounts to.
"""

from ._core.outcome import Outcome, outcome
from ._core.plain import plain, restore
from ._core.run import CheckSpec, Draft, Run, Spec, Transition
from ._core.signals import (
    AskCritic,
    CallModel,
    Checked,
    Effect,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Remove,
    Replied,
    Rewrite,
    RunCheck,
    RunFix,
    RunTools,
    ToolsRan,
)
from ._core.step import start, step
from ._core.table import TABLE, State, remaining
from ._core.values import Fault

__all__ = [
    "TABLE",
    "AskCritic",
    "CallModel",
    "CheckSpec",
    "Checked",
    "Draft",
    "Effect",
    "Event",
    "Expired",
    "Failed",
    "Fault",
    "Fixed",
    "Judged",
    "Outcome",
    "Remove",
    "Replied",
    "Rewrite",
    "Run",
    "RunCheck",
    "RunFix",
    "RunTools",
    "Spec",
    "State",
    "ToolsRan",
    "Transition",
    "outcome",
    "plain",
    "remaining",
    "restore",
    "start",
    "step",
]
