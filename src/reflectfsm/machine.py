"""The pure core, for people who drive it themselves. docs/machine.md shows a whole driver.

`start(spec)` and `step(run, event)` return the next `Run` and the effect to perform. When the
effect is `None` the run is Done, and `outcome(run)` says what it amounts to.
"""

from ._machine.drafting import at_once
from ._machine.effects import (
    AskCritic,
    CallModel,
    Effect,
    Remove,
    Rewrite,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
)
from ._machine.events import (
    Checked,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Keyed,
    Replied,
    ToolsRan,
)
from ._machine.outcome import Outcome, outcome
from ._machine.run import AgreementSpec, CheckSpec, Draft, Run, Spec, Transition, WaySpec
from ._machine.step import start, step
from ._machine.table import TABLE, State, remaining
from ._machine.values import Fault
from ._support.plain import plain, restore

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
