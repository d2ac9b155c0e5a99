"""The batch's side: start a row's workflow, or find it again, and take its steps into the trace."""

import asyncio
import math
import sys
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from ..._machine.effects import Effect
from ..._machine.events import Failed
from ..._machine.values import Fault
from ..._support.plain import dumps, plain, restore
from ..._support.types import Json, evolve
from ..._user.cells import pack_row
from .. import ops
from ..flights import Perform
from ..job import Job, Remote
from ..ops import Plan
from ..recorder import Performed
from . import connect
from .workflow import TOO_LARGE, Reflect, WorkflowInput, fits

_SILENCE = 20  # seconds


@asynccontextmanager
async def on_temporal(address: str, queue: str) -> AsyncIterator[Remote]:
    client = await connect(address)
    question = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    listening = asyncio.create_task(_listen(client, question))
    try:
        yield partial(_remote, client, queue)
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


def _remote(client: Client, queue: str, job: Job, until: float) -> Perform:
    """The workflow performs all of a run's effects at the first, and the rest are read from it."""
    run, trace = job.recorder.run, job.recorder.trace
    known, left = len(trace.standing), until - time.monotonic()
    deadline = time.time() + left if left < math.inf else None
    context = pack_row(job.performer.context)
    order = WorkflowInput(dumps(evolve(run, effect=None)), known, context, deadline)
    # A row that is tried again after an error is a new workflow, which starts from its steps.
    tries = len(trace.steps) - known
    name = f"reflectfsm-{trace.run_id}" + (f"-retry-{tries}" if tries else "")
    done: deque[Json] = deque()

    def perform(_: Effect) -> Plan[Performed]:
        if not done:
            steps, error = yield from ops.call(partial(_steps, client, queue, name, order))
            if error:
                raise error
            done.extend(steps[known:])
        return restore(Performed, done.popleft())

    return perform


async def _steps(client: Client, queue: str, name: str, order: WorkflowInput) -> list[Json]:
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
