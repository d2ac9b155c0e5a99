"""The Temporal client. It starts a run's workflow, or finds it again, and fetches its steps."""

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

_MAX_WORKER_SILENCE = 20  # seconds


@asynccontextmanager
async def on_temporal(address: str, queue: str) -> AsyncIterator[Remote]:
    """Connect to Temporal, and yield the `Remote` that sends jobs to the workers of `queue`."""
    client = await connect(address)
    monitor = asyncio.create_task(_warn_when_no_worker_polls(client, queue))
    try:
        yield partial(_remote, client, queue)
    except RPCError as error:
        raise ValueError(
            f"Temporal at {address} failed: {error}. When it is back, run the same command again."
        ) from None
    finally:
        monitor.cancel()


async def _warn_when_no_worker_polls(client: Client, queue: str) -> None:
    """Print one warning each time that no worker has polled the queue for a while.

    Temporal lists a worker for minutes after it has gone, so the time of the last poll counts too.
    """
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    began = time.time()
    was_silent = False
    while True:
        with suppress(RPCError):  # The runs will meet the same error, and report it.
            pollers = (await client.workflow_service.describe_task_queue(request)).pollers
            last_poll = max((poller.last_access_time.seconds for poller in pollers), default=0)
            is_silent = not pollers or time.time() - max(last_poll, began) > _MAX_WORKER_SILENCE
            if is_silent and not was_silent:
                print(
                    f"No worker is polling {queue}. If none is running, start "
                    "`reflectfsm worker` with the same --agent and the same flags as this batch.",
                    file=sys.stderr,
                )
            was_silent = is_silent
        await asyncio.sleep(2)


def _remote(client: Client, queue: str, job: Job, until: float) -> Perform:
    """Return a function that answers a job's effects from its workflow.

    The first effect runs the whole workflow. The later ones are answered from its result.
    """
    trace = job.recorder.trace
    known = len(trace.standing)
    time_left = until - time.monotonic()
    start = WorkflowInput(
        run=dumps(evolve(job.recorder.run, effect=None)),
        known=known,
        context=pack_row(job.performer.context),
        deadline=time.time() + time_left if time_left < math.inf else None,
    )
    workflow_id = f"reflectfsm-{trace.run_id}"
    # A run that is retried after an error is a new workflow, which starts from the run's steps.
    retries = len(trace.steps) - known
    if retries:
        workflow_id += f"-retry-{retries}"
    pending: deque[Json] = deque()

    def perform(_: Effect) -> Plan[Performed]:
        if not pending:
            fetch = partial(_fetch_steps, client, queue, workflow_id, start, bool(trace.spec.tools))
            steps, error = yield from ops.call(fetch)
            if error:
                raise error
            pending.extend(steps[known:])
        return restore(Performed, pending.popleft())

    return perform


async def _fetch_steps(
    client: Client, queue: str, workflow_id: str, start: WorkflowInput, has_tools: bool
) -> list[Json]:
    """Start the workflow unless it exists already, and return its steps once it has ended."""
    if not fits(start):
        return _failed_steps(start, TOO_LARGE)
    try:
        handle = await client.start_workflow(
            Reflect.run,
            start,
            id=workflow_id,
            task_queue=queue,
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
        )
    except WorkflowAlreadyStartedError:
        handle = client.get_workflow_handle_for(Reflect.run, workflow_id)
    try:
        return await handle.result()
    except WorkflowFailureError as error:
        message = f"The workflow {workflow_id} was stopped: {error.cause}."
    failed = _failed_steps(start, Fault("input", message, "workflow_stopped"))
    if not has_tools:
        return failed
    # A retry starts from the client's trace, which must therefore know each call that has started.
    # If no worker answers, this raises and nothing is recorded, so no retry begins.
    steps = await handle.query(Reflect.steps)
    return [*failed[:-1], *steps[start.known :], failed[-1]]


def _failed_steps(start: WorkflowInput, fault: Fault) -> list[Json]:
    """Return the result that a workflow would have if its first new step failed with `fault`."""
    return [{}] * start.known + [plain(Performed(Failed(fault, begun=False)))]
