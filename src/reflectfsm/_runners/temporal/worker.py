"""The worker: it runs workflows, and performs their effects with its own agent and keys."""

import asyncio
import json
import math
import time
from dataclasses import replace
from typing import Any

from temporalio import activity
from temporalio.client import Client
from temporalio.worker import Worker

from ..._agent.engine import Engine
from ..._machine.effects import Effect
from ..._machine.events import Failed
from ..._machine.run import Run
from ..._support.plain import plain, type_adapter
from ..._user.cells import unpack_row
from .. import aio, sync
from ..pacing.outages import OutagePolicy
from ..pacing.pace import MAX_WAIT
from ..recorder import Performed
from .workflow import HEARTBEAT_TIMEOUT, TOO_LARGE, ActivityInput, Reflect, fits


def worker(client: Client, engine: Engine, queue: str, concurrency: int) -> Worker:
    pace, effects = OutagePolicy(engine.max_retries, MAX_WAIT), type_adapter(Effect)
    for kind in (Run, Performed):  # slow to build, and a workflow must never block
        type_adapter(kind)
    sync.finish(engine.performer(None, None).load())

    @activity.defn(name="reflectfsm.perform")
    async def perform(given: ActivityInput) -> Any:
        performer = replace(engine.performer(unpack_row(given.context), None), retries=pace)
        until = time.monotonic() + (given.deadline or math.inf) - time.time()
        beating = asyncio.create_task(_beat())
        try:
            done = await aio.finish(
                performer.perform(effects.validate_python(json.loads(given.effect)), until)
            )
        finally:
            beating.cancel()
        return plain(done if fits(done) else Performed(Failed(TOO_LARGE)))

    return Worker(
        client,
        task_queue=queue,
        workflows=[Reflect],
        activities=[perform],
        max_concurrent_activities=concurrency,
        max_heartbeat_throttle_interval=HEARTBEAT_TIMEOUT / 3,
    )


async def _beat() -> None:
    while True:
        activity.heartbeat()
        await asyncio.sleep(1)
