"""`reflectfsm serve`."""

import asyncio
import logging
import os
import sys
from typing import Any
from urllib.parse import urlsplit

import click
from click import option

from ... import Agent
from ..._kit import AgentSettings, NoModel, UserCode, named_sources, run_plan, with_settings
from .flags import ENCODING, OTHERWISE, SOURCE_FILES, build_agent, settings_flags, with_a_model
from .process import allow_files, stop_signal
from .run import sources_in

_SECONDS: dict[str, Any] = {"type": click.FloatRange(0, 1e8), "metavar": "S", "show_default": True}
_COUNT: dict[str, Any] = {"metavar": "N", "show_default": True}


@click.command()
@option("--host", default="127.0.0.1", show_default=True, help="Any other needs a token.")
@option("--port", type=click.IntRange(0, 65535), default=8000, **_COUNT)
@option("--concurrency", type=click.IntRange(1), default=512, **_COUNT, help="Runs at a time.")
@option("--queue", type=click.IntRange(0), default=512, **_COUNT, help="Requests that may wait.")
@option("--max-wait", default=5, **_SECONDS, help="For a rate limit, before it is passed on.")
@option("--grace", default=25, **_SECONDS, help="For runs to finish after SIGTERM.")
@option("--agent", multiple=True, metavar="[NAME=]MODULE:NAME", help="Yours. Repeatable.")
@SOURCE_FILES
@ENCODING
@OTHERWISE
@settings_flags
def serve(host: str, port: int, **flags: Any) -> None:
    """Answer OpenAI's chat completions, so that an app gets the loop by changing one URL."""
    from ..serve.access import TOKEN_VARIABLE, is_loopback
    from ..serve.app import Limits, Server

    token = os.getenv(TOKEN_VARIABLE, "").strip()
    if not (token or is_loopback(host)):
        raise click.UsageError(
            f"On --host {host}, others could spend your key. Set {TOKEN_VARIABLE} to a long "
            "secret, and give clients that as their API key."
        )
    agents, sources = _agents(flags), named_sources(sources_in(flags) or None)
    for agent in agents.values():
        _get_ready(agent, port)
    limits = Limits(*(flags[name] for name in Limits._fields))
    agreements = [AgentSettings(agent).agreement for agent in agents.values()]
    lead = max(agreement.lead if agreement else 1 for agreement in agreements)
    allow_files(limits.concurrency, lead, limits.queue)
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("reflectfsm").setLevel(logging.INFO)

    async def listen() -> None:
        stop, name = stop_signal(), f"[{host}]" if ":" in host else host
        async with Server(agents, sources, limits, token).listening(host, port) as bound:
            click.echo(f"Serving {', '.join(agents)} at http://{name}:{bound}/v1", err=True)
            await stop.wait()
            click.echo(f"Stopping. Runs have {limits.grace:g} s to finish.", err=True)

    asyncio.run(listen())


def _agents(flags: dict[str, Any]) -> dict[str, Agent]:
    """Each under the name that it is given here, or its own, or else its variable's."""
    agents: dict[str, Agent] = {}
    for given in flags["agent"] or [""]:
        name, _, reference = given.rpartition("=")
        agent = with_a_model(build_agent(flags | {"agent": reference}))
        output_type = AgentSettings(agent).output_type
        if output_type:  # under a schema, the text itself is strict JSON
            agent = with_settings(agent, output_type=output_type.schema)
        own = "" if agent.name == "Agent" else agent.name
        name = name or own or reference.rpartition(":")[2] or "reflectfsm"
        if agents.setdefault(name, agent) is not agent:
            raise click.UsageError(f"Two agents are named {name}. Write --agent NAME={reference}.")
    return agents


def _get_ready(agent: Agent, port: int) -> None:
    """So that no request waits for a model to load, or is the first to find that it cannot."""
    from ..serve.access import is_loopback

    for model in AgentSettings(agent).models.all:
        if isinstance(model, NoModel):
            raise click.UsageError("No model is set. Give --model, or a provider's API key.")
        url = urlsplit(model.address or "")
        if is_loopback(url.hostname) and url.port == port:
            raise click.UsageError(
                f"The model {model.name!r} is at this server's own address, so it would call "
                "itself. Set OPENAI_BASE_URL for the app alone, or choose another --port."
            )
        if not model.loaded:
            model.load()
    run_plan(UserCode(agent).load())
