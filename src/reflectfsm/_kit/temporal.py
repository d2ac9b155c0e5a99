"""Running a batch's rows on Temporal workers. Importing this module needs the extra "temporal"."""

from contextlib import AbstractAsyncContextManager

from .._agent.agent import Agent, engine_of
from .._runners.job import Remote
from .._runners.temporal import connect, task_queue
from .._runners.temporal.client import on_temporal
from .._runners.temporal.worker import worker
from .agents import fingerprint


def queue_for(agent: Agent) -> str:
    """Return the name of the task queue that agents with these settings share."""
    return task_queue(fingerprint(agent))


def workers_at(address: str, queue: str) -> AbstractAsyncContextManager[Remote]:
    """Return a context manager that connects, and gives the value for `PendingRun.on_workers`."""
    return on_temporal(address, queue)


async def worker_for(
    agent: Agent, address: str, queue: str, concurrency: int
) -> AbstractAsyncContextManager[object]:
    """Connect to Temporal, and return a context manager within which the agent serves the queue."""
    return worker(await connect(address), engine_of(agent), queue, concurrency)
