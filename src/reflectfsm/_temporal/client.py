"""The batch's side: start a row's workflow, or find it again, and take its steps into the trace."""

import asyncio
import math
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from .._agent.batch import Batch
from .._agent.engine import Job
from .._batch.run import Driver
from .._core.plain import dumps, plain, restore
from .._core.signals import Failed
from .._core.values import Fault, Json, evolve
from .._runners import aio
from .._trace.recorder import Performed
from .._trace.result import Result
from .._user.cells import packed
from . import connect
from .workflow import TOO_LARGE, Order, Reflect, fits

_SILENCE = 20  # seconds


@asynccontextmanager
async def on_temporal(address: str, queue: str, batch: Batch) -> AsyncIterator[Driver]:
    client = await connect(address)
    question = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    listening = asyncio.create_task(_listen(client, question))
    try:
        yield partial(_drive, client, queue, batch)
    except RPCError as error:
        raise ValueError(
            f"Temporal at {address} failed: {error}. When it is back, run the same command again."
        ) from None
    finally:
        listening.cancel()


async def _listen(client: Client, question: DescribeTaskQueueRequest) -> None:
    """Says so, once each time, when no worker has polled for a while.

    Temporal lists a worker for minutes after it has gone, so the list alone does not tell.
    """
    said, began = False, time.time()
    while True:
        with suppress(RPCError):  # the rows will meet it too, and tell
            pollers = (await client.workflow_service.describe_task_queue(question)).pollers
            polled = max((poller.last_access_time.seconds for poller in pollers), default=0)
            is_silent = not pollers or time.time() - max(polled, began) > _SILENCE
            if is_silent and not said:
                print(
                    f"No worker is heard on {question.task_queue.name}. If none is running, start "
                    "`reflectfsm worker` with the same --agent and the same flags as this batch.",
                    file=sys.stderr,
                )
            said = is_silent
        await asyncio.sleep(2)


async def _drive(client: Client, queue: str, batch: Batch, job: Job) -> Result[Any]:
    recorder, watchers = job.recorder, batch.engine.watchers(job)
    before, trace = recorder.run, recorder.trace
    for watcher in watchers:
        watcher.begin(trace, before)
    known, began = len(trace.standing), time.monotonic()
    left = batch.until - time.monotonic()
    deadline = time.time() + left if left < math.inf else None
    order = Order(
        dumps(evolve(before, effect=None)), known, packed(job.performer.context), deadline
    )
    # A row that is tried again after an error is a new workflow, which starts from its steps.
    tries = len(trace.steps) - known
    name = f"reflectfsm-{trace.run_id}" + (f"-retry-{tries}" if tries else "")
    for done in (await _steps(client, queue, name, order))[known:] if before.effect else ():
        ended = datetime.fromtimestamp(done.get("time", time.time()), UTC)
        step = recorder.record(restore(Performed, done), ended)
        for watcher in watchers:
            watcher.step(step, recorder.run)
    batch.account(before, recorder, began)
    return await aio.finish(job.result())


async def _steps(client: Client, queue: str, name: str, order: Order) -> list[Json]:
    fault = TOO_LARGE
    if fits(order):
        try:
            policy = WorkflowIDReusePolicy.REJECT_DUPLICATE
            handle = await client.start_workflow(
                Reflect.run, order, id=name, task_queue=queue, id_reuse_policy=policy
            )
        except WorkflowAlreadyStartedError:
            handle = client.get_workflow_handle_for(Reflect.run, name)
        try:
            return await handle.result()
        except WorkflowFailureError as error:
            fault = Fault("input", f"The workflow {name} was stopped: {error.cause}.")
    return [{}] * order.known + [plain(Performed(Failed(fault, begun=False)))]
