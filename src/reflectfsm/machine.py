"""The pure state machine, for people who drive it themselves. docs/architecture.md shows how.

`start(spec)` and `step(run, event)` return the next `Run` and the effect to perform. When the
effect is `None` the run is Done, and `outcome(run)` says what it amounts to.
"""

from ._machine.effects import (
    AskCritic,
    AskPerson,
    CallModel,
    CheckCall,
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
    CallEnded,
    CallStarted,
    Checked,
    Decided,
    Event,
    Expired,
    Failed,
    Fixed,
    Judged,
    Keyed,
    NotUnderstood,
    Paused,
    Replied,
    ToolsRan,
)
from ._machine.outcome import Outcome
from ._machine.run import Draft, Run, Transition
from ._machine.spec import AgreementSpec, CheckSpec, Spec, ToolRules, WaySpec
from ._machine.states import State
from ._machine.table import TABLE
from ._machine.values import Fault
from ._strategies.choice import at_once, outcome, remaining, start, step
from ._support.plain import plain, restore

__all__ = [
    "TABLE",
    "AgreementSpec",
    "AskCritic",
    "AskPerson",
    "Asked",
    "CallEnded",
    "CallModel",
    "CallStarted",
    "CheckCall",
    "CheckSpec",
    "Checked",
    "Decided",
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
    "Paused",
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
    "ToolRules",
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
