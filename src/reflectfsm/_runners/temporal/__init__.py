"""The third driver of the core: a workflow steps the machine, and each effect is an activity."""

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
    """The namespace, TLS and API key come from Temporal's own `TEMPORAL_*` variables."""
    settings = ClientConfig.load_client_connect_config()
    settings["target_host"] = address
    try:
        return await Client.connect(**settings)
    except (RuntimeError, ValueError) as error:
        raise ValueError(
            f"Temporal at {address} cannot be used ({describe_error(error)}). Check its host:port and "
            "the TEMPORAL_* variables, or start one with `temporal server start-dev`."
        ) from None


def task_queue(signature: Json) -> str:
    """Named after the agent's settings, so that no worker with other settings can take a row."""
    digest = hashlib.sha256(json.dumps(signature, sort_keys=True).encode()).hexdigest()
    return f"reflectfsm-{digest[:12]}"
