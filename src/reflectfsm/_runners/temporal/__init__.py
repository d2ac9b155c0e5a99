"""The Temporal runner: a workflow steps the machine, and each effect is an activity.

`client` starts a workflow for each run and records its steps. `workflow` is the run loop as
Temporal executes it. `worker` hosts the workflows and performs their effects.
"""

import hashlib
import json

from ..._support.text import describe_error
from ..._support.types import Json

try:
    from temporalio.client import Client
    from temporalio.envconfig import ClientConfig
except ImportError:
    raise ValueError(
        'This needs reflectfsm\'s extra "temporal": in a clone, pip install ".[temporal]".'
    ) from None


async def connect(address: str) -> Client:
    """Connect to a Temporal server.

    The namespace, TLS settings and API key come from Temporal's own `TEMPORAL_*` variables.
    """
    settings = ClientConfig.load_client_connect_config()
    settings["target_host"] = address
    try:
        return await Client.connect(**settings)
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"Temporal at {address} cannot be used ({describe_error(error)}). "
            "Check its host:port and the TEMPORAL_* variables, or start one with "
            "`temporal server start-dev`."
        ) from None


def task_queue(signature: Json) -> str:
    """Return a queue name made from the agent's settings, so only a matching worker takes a run."""
    digest = hashlib.sha256(json.dumps(signature, sort_keys=True).encode()).hexdigest()
    return f"reflectfsm-{digest[:12]}"
