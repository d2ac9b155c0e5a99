"""One run as a Temporal workflow: the usual run loop, with Temporal's clock and size limits.

Temporal stores the workflow's name, the activity's name and the fields of their inputs. Changing
any of them breaks the workflows that are in progress.
"""

import json
import math
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import Any, cast

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, TimeoutType, is_cancelled_exception
from temporalio.exceptions import TimeoutError as ActivityTimeout

from ..._machine.effects import Effect, RunTools
from ..._machine.events import CallEnded, Expired, Failed
from ..._machine.run import Run
from ..._machine.values import Fault
from ..._strategies.choice import next_effect
from ..._support.plain import dumps, plain, restore
from ..._support.types import Json, evolve
from ..._trace.trace import Trace
from .. import aio, ops
from ..flights import Flights
from ..loop import Clock, advance, deadline, run_to_end
from ..ops import Plan
from ..recorder import Performed, Recorder
from ..tool_calls import ToolCalls

ACTIVITY_NAME = "reflectfsm.perform"
HEARTBEAT_TIMEOUT = timedelta(seconds=6)
MAX_PAYLOAD_BYTES = 1_800_000  # Temporal refuses a payload of 2 MiB.
TOO_LARGE = Fault(
    "input",
    f"The run has grown past {MAX_PAYLOAD_BYTES:,} bytes, which is too much for Temporal. "
    "Shorten the row or the answers, or run it without --temporal.",
    "too_large",
)
# A provider's errors come back as events, after this library's own retries. Temporal repeats an
# activity only when its worker was lost.
_RETRY_LOST_WORKERS = RetryPolicy(maximum_attempts=10, maximum_interval=timedelta(seconds=5))
# A lost worker may have run the tool, so a call with side effects is never given to another.
_NO_RETRY = RetryPolicy(maximum_attempts=1)
_CLOCK = Clock(workflow.time, workflow.now)


@dataclass
class WorkflowInput:
    """The state that a workflow starts from.

    Attributes:
        run: The `Run` without its pending effect, as JSON text.
        known: How many steps the client's trace already has.
        context: The run's packed row.
        deadline: When the run must end, as a Unix time.
        steps: Each `Performed` since `run`. They carry over when a workflow continues as new.
    """

    run: str
    known: int
    context: Json
    deadline: float | None = None
    steps: list[Json] = field(default_factory=list)


@dataclass
class ActivityInput:
    """The effect that an activity performs, with the run's context and deadline.

    The effect is JSON text because Temporal sorts the keys of a dict, and the order of a schema's
    keys is the order in which a model writes them.
    """

    effect: str
    context: Json
    deadline: float | None


def fits(*payloads: Any) -> bool:
    """Return whether the payloads together are small enough for Temporal."""
    return len(dumps(payloads)) <= MAX_PAYLOAD_BYTES


@workflow.defn(name="reflectfsm.run", sandboxed=False)  # The core is pure, so it needs no sandbox.
class Reflect:
    """The workflow that takes one run to its end."""

    def __init__(self) -> None:
        self._state: WorkflowInput | None = None

    @workflow.query(name="reflectfsm.steps")
    def steps(self) -> list[Json]:
        """Return the steps so far, as `run` does. This also works after a termination."""
        return [{}] * self._state.known + self._state.steps if self._state else []

    @workflow.run
    async def run(self, state: WorkflowInput) -> list[Json]:
        """Return one entry for each step of the trace. Those that the client has are empty."""
        self._state = state
        run = restore(Run, json.loads(state.run))
        run = evolve(run, effect=next_effect(run))
        recorder = Recorder(run, Trace(run.spec, "", workflow.now()))
        until = deadline(recorder, _CLOCK, state.deadline or math.inf)
        state.deadline = None if until == math.inf else until
        for earlier in state.steps:  # These were performed before the workflow continued as new.
            advance(recorder, restore(Performed, earlier), workflow.now())
        carried_over = len(state.steps)
        as_activity = partial(_as_activity, state)
        tool_calls = ToolCalls(as_activity, lambda: until - workflow.time())
        flights = Flights(recorder, tool_calls.perform, as_activity)

        def perform(effect: Effect) -> Plan[Performed]:
            has_progressed = len(state.steps) > carried_over
            is_history_long = workflow.info().is_continue_as_new_suggested()
            if has_progressed and is_history_long and flights.is_idle and tool_calls.is_idle:
                workflow.continue_as_new(state)
            performed = yield from flights.perform(effect)
            if not fits(state, performed):
                performed = Performed(Failed(TOO_LARGE))
            state.steps.append(plain(evolve(performed, time=workflow.time())))
            return performed

        await aio.finish(run_to_end(recorder, perform, _CLOCK))
        return self.steps()


def _as_activity(state: WorkflowInput, effect: Effect) -> Plan[Performed]:
    performed, error = yield from ops.call(partial(_execute_activity, effect, state))
    if error:
        raise error
    return cast(Performed, performed)


async def _execute_activity(effect: Effect, state: WorkflowInput) -> Performed:
    task = ActivityInput(dumps(effect), state.context, state.deadline)
    if not fits(task):
        return Performed(Failed(TOO_LARGE, begun=False))
    time_left = None
    if state.deadline:
        time_left = timedelta(seconds=max(state.deadline - workflow.time(), 0) + 1)
    acting_call = effect.calls[0] if isinstance(effect, RunTools) and not effect.read_only else None
    try:
        performed = await workflow.execute_activity(
            ACTIVITY_NAME,
            task,
            # The agent's `timeout` and the heartbeat are the real limits of one attempt.
            start_to_close_timeout=timedelta(days=1),
            schedule_to_close_timeout=time_left,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=_NO_RETRY if acting_call else _RETRY_LOST_WORKERS,
        )
    except ActivityError as error:
        if is_cancelled_exception(error):
            raise
        is_late = state.deadline is not None and workflow.time() >= state.deadline
        if is_late or getattr(error.cause, "type", None) is TimeoutType.SCHEDULE_TO_CLOSE:
            return Performed(Expired())
        if acting_call:
            return Performed(CallEnded(acting_call.id, outcome="unknown"))
        why = "its workers kept dying" if isinstance(error.cause, ActivityTimeout) else error.cause
        fault = Fault("input", f"No worker finished a step: {why}. See their logs.", "no_worker")
        return Performed(Failed(fault))
    return restore(Performed, performed)
