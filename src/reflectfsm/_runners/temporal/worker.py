"""The Temporal worker. It hosts workflows, and performs their effects with its own API keys."""

import asyncio
import json
import math
import time
from dataclasses import replace
from typing import Any, Protocol

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from ..._machine.effects import Effect
from ..._machine.events import Failed
from ..._machine.run import Run
from ..._support.plain import plain, type_adapter
from ..._user.cells import unpack_row
from .. import aio, sync
from ..pacing.outages import OutagePolicy
from ..pacing.pace import MAX_WAIT
from ..perform import Performer
from ..recorder import Performed
from .workflow import ACTIVITY_NAME, HEARTBEAT_TIMEOUT, TOO_LARGE, ActivityInput, Reflect, fits


class PerformerFactory(Protocol):
    """The part of an agent that a worker needs."""

    @property
    def max_retries(self) -> int:
        """How many times a failed model call is retried."""

    def performer(self, context: Any, output_type: Any, /) -> Performer:
        """Return a performer for one run. An `output_type` of `None` means the agent's own."""


def worker(client: Client, factory: PerformerFactory, queue: str, concurrency: int) -> Worker:
    """Return a worker that serves `queue`, and performs up to `concurrency` effects at a time."""
    retries = OutagePolicy(factory.max_retries, MAX_WAIT)
    effect_adapter = type_adapter(Effect)
    # Build these now, because they are slow to build and a workflow must never block.
    type_adapter(Run)
    type_adapter(Performed)
    sync.finish(factory.performer(None, None).load())

    @activity.defn(name=ACTIVITY_NAME)
    async def perform(task: ActivityInput) -> Any:
        performer = replace(factory.performer(unpack_row(task.context), None), retries=retries)
        until = time.monotonic() + (task.deadline or math.inf) - time.time()
        heartbeats = asyncio.create_task(_send_heartbeats())
        try:
            effect = effect_adapter.validate_python(json.loads(task.effect))
            performed = await aio.finish(performer.perform(effect, until))
        finally:
            heartbeats.cancel()
        if not fits(performed):
            performed = Performed(Failed(TOO_LARGE))
        return plain(performed)

    return Worker(
        client,
        task_queue=queue,
        workflows=[Reflect],
        activities=[perform],
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=HEARTBEAT_TIMEOUT / 3,
    )


async def _send_heartbeats() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(1)
