"""The pure core, for people who drive it themselves. docs/machine.md shows a whole driver.

`start(spec)` and `step(run, event)` return the next `Run` and the effect to perform. When the
effect is `None` the run is Done, and `outcome(run)` says what it amounts to.
"""

from ._core.drafting import at_once
from ._core.outcome import Outcome, outcome
from ._core.plain import plain, restore
from ._core.run import AgreementSpec, CheckSpec, Draft, Run, Spec, Transition, WaySpec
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
    Keyed,
    Remove,
    Replied,
    Rewrite,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
    ToolsRan,
)
from ._core.step import start, step
from ._core.table import TABLE, State, remaining
from ._core.values import Fault

__all__ = [
    "TABLE",
    "AgreementSpec",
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
    "Keyed",
    "Outcome",
    "Remove",
    "Replied",
    "Rewrite",
    "Run",
    "RunCheck",
    "RunFix",
    "RunKey",
    "RunTools",
    "Spec",
    "State",
    "ToolsRan",
    "Transition",
    "WaySpec",
    "at_once",
    "outcome",
    "plain",
    "remaining",
    "restore",
    "start",
    "step",
]
