"""`reflectfsm serve`, which sets up the agents and starts the server in `_apps.serve`."""

import asyncio
import logging
import os
import sys
from typing import Any
from urllib.parse import urlsplit

import click
from click import option

from ... import Agent
from ..._kit import (
    AgentSettings,
    NoModel,
    UserCode,
    named_sources,
    prepare,
    refuse_pauses,
    run_plan,
    with_settings,
)
from .agents import build_agent, calls_per_run, ensure_model
from .flags import (
    AGENT_HELP,
    SECONDS,
    Flags,
    NumberOption,
    encoding_flag,
    otherwise_flag,
    settings_flags,
    source_files_flag,
)
from .loading import read_sources
from .process import raise_open_file_limit, stop_signal


@click.command(context_settings={"show_default": True})
@option(
    "--host",
    default="127.0.0.1",
    help="The address to listen on. If other machines can reach it, set REFLECTFSM_SERVE_TOKEN.",
)
@option(
    "--port",
    cls=NumberOption,
    type=click.IntRange(0, 65535),
    default=8000,
    metavar="N",
    help="The port to use.",
)
@option(
    "--concurrency",
    cls=NumberOption,
    type=click.IntRange(1),
    default=512,
    metavar="N",
    help="How many runs to work on at a time.",
)
@option(
    "--queue",
    cls=NumberOption,
    type=click.IntRange(0),
    default=512,
    metavar="N",
    help="How many more requests may wait for their turn.",
)
@option(
    "--max-wait",
    cls=NumberOption,
    type=SECONDS,
    default=5,
    metavar="S",
    help="How many seconds to wait out a rate limit. After that, the client gets the error.",
)
@option(
    "--grace",
    cls=NumberOption,
    type=SECONDS,
    default=25,
    metavar="S",
    help="How many seconds the runs have to finish after SIGTERM or Ctrl-C.",
)
@option(
    "--by-sentence",
    is_flag=True,
    help="In a stream, send each sentence as soon as it has passed the checks.",
)
@option(
    "--agent",
    multiple=True,
    metavar="[NAME=]MODULE:VARIABLE",
    help=f"{AGENT_HELP} A client chooses the agent by giving NAME as the model. Repeatable.",
)
@source_files_flag
@encoding_flag
@otherwise_flag
@settings_flags
def serve(host: str, port: int, by_sentence: bool, **flags: Any) -> None:
    """Serve agents through OpenAI's and Anthropic's APIs.

    An app that uses chat completions, the Responses API or the Messages API gets checked answers
    by changing its base URL.
    """
    from ..serve.access import TOKEN_VARIABLE, is_loopback
    from ..serve.app import Limits, Server

    token = os.getenv(TOKEN_VARIABLE, "").strip()
    if not (token or is_loopback(host)):
        raise click.UsageError(
            f"On --host {host}, others could spend your key. Set {TOKEN_VARIABLE} to a long "
            "secret, and give that to clients as their API key."
        )
    agents = _agents_by_name(flags)
    sources = named_sources(read_sources(flags["sources"], flags["encoding"]) or None)
    for agent in agents.values():
        if by_sentence:
            _require_streamable(agent, sources)
        _load_models(agent, port)
    limits = Limits(flags["concurrency"], flags["queue"], flags["max_wait"], flags["grace"])
    most_calls_per_run = max(calls_per_run(agent) for agent in agents.values())
    raise_open_file_limit(limits.concurrency, most_calls_per_run, limits.queue)
    logging.basicConfig(stream=sys.stderr, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("reflectfsm").setLevel(logging.INFO)

    async def listen() -> None:
        stop = stop_signal()
        url_host = f"[{host}]" if ":" in host else host
        server = Server(agents, sources, limits, token, by_sentence)
        async with server.listening(host, port) as bound_port:
            url = f"http://{url_host}:{bound_port}/v1"
            click.echo(f"Serving {', '.join(agents)} at {url}", err=True)
            await stop.wait()
            click.echo(f"Stopping. Runs have {limits.grace:g} s to finish.", err=True)

    asyncio.run(listen())


def _agents_by_name(flags: Flags) -> dict[str, Agent]:
    """Return each `--agent` by the name that clients use. Without that flag, there is one agent."""
    agents: dict[str, Agent] = {}
    for value in flags["agent"] or [""]:
        name, _, reference = value.rpartition("=")
        agent = build_agent(flags | {"agent": reference})
        refuse_pauses(agent, "A server")
        agent = ensure_model(agent)
        output_type = AgentSettings(agent).output_type
        if output_type:  # With a schema instead of a type, the answer's text is strict JSON.
            agent = with_settings(agent, output_type=output_type.schema)
        name = name or _default_name(agent, reference)
        if name in agents:
            raise click.UsageError(f"Two agents are named {name}. Write --agent NAME={reference}.")
        agents[name] = agent
    return agents


def _default_name(agent: Agent, reference: str) -> str:
    """Return the name that the agent was given, or else that of its variable."""
    if agent.name and agent.name != "Agent":
        return agent.name
    return reference.rpartition(":")[2] or "reflectfsm"


def _require_streamable(agent: Agent, sources: dict[str, str]) -> None:
    """Refuse settings that need the complete draft now, and not at the first request."""
    try:
        prepare(agent, "Hello.", {"sources": sources or "A source."}, by_sentence=True)
    except ValueError as error:
        message = str(error).replace("set critic=False", "give --no-critic")
        raise click.UsageError(message.replace("by_sentence", "--by-sentence")) from None


def _load_models(agent: Agent, port: int) -> None:
    """Load the agent's models now, so that no request waits for one or finds it unusable."""
    from ..serve.access import is_loopback

    for model in AgentSettings(agent).models.all:
        if isinstance(model, NoModel):
            raise click.UsageError("No model is set. Give --model, or a provider's API key.")
        if not model.loaded:  # Only then is the provider of a name without a prefix known.
            model.load()
        url = urlsplit(model.address or "")
        if is_loopback(url.hostname) and url.port == port:
            raise click.UsageError(
                f"The model {model.name!r} is at this server's own address, so it would call "
                "itself. Set OPENAI_BASE_URL or ANTHROPIC_BASE_URL for the app alone, or choose "
                "another --port."
            )
    run_plan(UserCode(agent).load())
