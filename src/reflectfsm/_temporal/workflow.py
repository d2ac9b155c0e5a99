"""One run as a workflow. It holds no rule of its own: only Temporal's limits."""

import json
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, TimeoutType, is_cancelled_exception
from temporalio.exceptions import TimeoutError as ActivityTimeout

from .._core.plain import dumps, plain, restore
from .._core.run import Spec
from .._core.signals import Effect, Expired, Failed
from .._core.step import start, step
from .._core.values import Fault, Json
from .._trace.recorder import Performed

HEARTBEAT_TIMEOUT = timedelta(seconds=6)
MOST_BYTES = 1_800_000  # Temporal refuses a payload of 2 MiB
TOO_LARGE = Fault(
    "input",
    f"The run has grown past {MOST_BYTES:,} bytes, which is too much for Temporal. "
    "Shorten the row or the answers, or run it without --temporal.",
)
# Provider faults come back as events, after our own retries. Temporal repeats an activity only
# when its worker was lost.
_LOST_WORKERS = RetryPolicy(maximum_attempts=10, maximum_interval=timedelta(seconds=5))


@dataclass
class Order:
    """What a workflow starts from. `steps` are `Performed`s, each with the time that it ended."""

    spec: str
    context: Json
    deadline: float | None = None
    steps: list[Json] = field(default_factory=list)


@dataclass
class Errand:
    """What an activity is asked to do. The effect is JSON text, since Temporal sorts keys, and
    the order of a schema's keys is the order in which a model writes them."""

    effect: str
    context: Json
    deadline: float | None


def fits(*payloads: Any) -> bool:
    return len(dumps(payloads)) <= MOST_BYTES


@workflow.defn(name="reflectfsm.run", sandboxed=False)  # the core is pure: nothing to guard
class Reflect:
    @workflow.run
    async def run(self, order: Order) -> list[Json]:
        run, effect = start(restore(Spec, json.loads(order.spec)))
        for done in order.steps:
            run, effect = step(run, restore(Performed, done).event)
        if seconds := run.spec.budget.seconds:
            order.deadline = min(filter(None, (order.deadline, workflow.time() + seconds)))
        while effect:
            performed = await _perform(effect, order)
            if not fits(order, performed):
                performed = Performed(Failed(TOO_LARGE))
            order.steps.append({**plain(performed), "time": workflow.time()})
            run, effect = step(run, performed.event)
            if effect and workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(order)
        return order.steps


async def _perform(effect: Effect, order: Order) -> Performed:
    errand = Errand(dumps(effect), order.context, order.deadline)
    if not fits(errand):
        return Performed(Failed(TOO_LARGE, begun=False))
    left = order.deadline and timedelta(seconds=max(order.deadline - workflow.time(), 0) + 1)
    try:
        done = await workflow.execute_activity(
            "reflectfsm.perform",
            errand,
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
