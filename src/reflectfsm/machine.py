"""The pure state machine, for people who drive it themselves. docs/machine.md shows a whole driver.

`start(spec)` and `step(run, event)` return the next `Run` and the effect to perform. When the
effect is `None` the run is Done, and `outcome(run)` says what it amounts to.
"""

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
    Asked,
    Checked,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Keyed,
    NotUnderstood,
    Replied,
    ToolsRan,
)
from ._machine.outcome import Outcome
from ._machine.run import Draft, Run, Transition
from ._machine.spec import AgreementSpec, CheckSpec, Spec, WaySpec
from ._machine.states import State
from ._machine.table import TABLE
from ._machine.values import Fault
from ._strategies.choice import at_once, outcome, remaining, start, step
from ._support.plain import plain, restore

__all__ = [
    "TABLE",
    "AgreementSpec",
    "AskCritic",
    "Asked",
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
    "NotUnderstood",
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
