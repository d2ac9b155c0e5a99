"""One run as a workflow: the run loop, with Temporal as its driver, its clock and its limits."""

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

from ..._machine.effects import Effect
from ..._machine.events import Expired, Failed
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

HEARTBEAT_TIMEOUT = timedelta(seconds=6)
MAX_PAYLOAD_BYTES = 1_800_000  # Temporal refuses a payload of 2 MiB
TOO_LARGE = Fault(
    "input",
    f"The run has grown past {MAX_PAYLOAD_BYTES:,} bytes, which is too much for Temporal. "
    "Shorten the row or the answers, or run it without --temporal.",
)
# Provider faults come back as events, after our own retries. Temporal repeats an activity only
# when its worker was lost.
_LOST_WORKERS = RetryPolicy(maximum_attempts=10, maximum_interval=timedelta(seconds=5))
_CLOCK = Clock(workflow.time, workflow.now)


@dataclass
class WorkflowInput:
    """What a workflow starts from: a `Run` without its effect, `known` steps into its trace.

    `steps` are the `Performed`s since.
    """

    run: str
    known: int
    context: Json
    deadline: float | None = None
    steps: list[Json] = field(default_factory=list)


@dataclass
class ActivityInput:
    """What an activity is asked to do. The effect is JSON text, since Temporal sorts keys, and
    the order of a schema's keys is the order in which a model writes them."""

    effect: str
    context: Json
    deadline: float | None


def fits(*payloads: Any) -> bool:
    return len(dumps(payloads)) <= MAX_PAYLOAD_BYTES


@workflow.defn(name="reflectfsm.run", sandboxed=False)  # the core is pure: nothing to guard
class Reflect:
    @workflow.run
    async def run(self, order: WorkflowInput) -> list[Json]:
        """One entry for each step of the trace, which is empty for those that were known."""
        run = restore(Run, json.loads(order.run))
        recorder = Recorder(
            evolve(run, effect=next_effect(run)), Trace(run.spec, "", workflow.now())
        )
        until = deadline(recorder, _CLOCK, order.deadline or math.inf)
        order.deadline = None if until == math.inf else until
        for done in order.steps:  # before this workflow was continued as new
            advance(recorder, restore(Performed, done), workflow.now())
        known = len(order.steps)
        flights = Flights(recorder, *[partial(_as_activity, order)] * 2)

        def perform(effect: Effect) -> Plan[Performed]:
            is_long = len(order.steps) > known and workflow.info().is_continue_as_new_suggested()
            if is_long and flights.is_idle:
                workflow.continue_as_new(order)
            performed = yield from flights.perform(effect)
            if not fits(order, performed):
                performed = Performed(Failed(TOO_LARGE))
            order.steps.append(plain(evolve(performed, time=workflow.time())))
            return performed

        await aio.finish(run_to_end(recorder, perform, _CLOCK))
        return [{}] * order.known + order.steps


def _as_activity(order: WorkflowInput, effect: Effect) -> Plan[Performed]:
    performed, error = yield from ops.call(partial(_perform, effect, order))
    if error:
        raise error
    return cast(Performed, performed)


async def _perform(effect: Effect, order: WorkflowInput) -> Performed:
    given = ActivityInput(dumps(effect), order.context, order.deadline)
    if not fits(given):
        return Performed(Failed(TOO_LARGE, begun=False))
    left = order.deadline and timedelta(seconds=max(order.deadline - workflow.time(), 0) + 1)
    try:
        done = await workflow.execute_activity(
            "reflectfsm.perform",
            given,
            start_to_close_timeout=timedelta(days=1),  # `timeout` and the heartbeat bound it
            schedule_to_close_timeout=left or None,
            heartbeat_timeout=HEARTBEAT_TIMEOUT,
            retry_policy=_LOST_WORKERS,
        )
    except ActivityError as error:
        if is_cancelled_exception(error):
            raise
        late = order.deadline is not None and workflow.time() >= order.deadline
        if late or getattr(error.cause, "type", None) is TimeoutType.SCHEDULE_TO_CLOSE:
            return Performed(Expired())
        why = "its workers kept dying" if isinstance(error.cause, ActivityTimeout) else error.cause
        return Performed(
            Failed(Fault("input", f"No worker finished a step: {why}. See their logs."))
        )
    return restore(Performed, done)
