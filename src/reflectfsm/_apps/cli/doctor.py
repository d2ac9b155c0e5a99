"""`reflectfsm doctor`."""

import asyncio
import json
import platform
import sys
from contextlib import redirect_stdout
from importlib.metadata import version
from typing import Any

import click

from ..._kit import AgentSettings, diagnose_model
from ..._support.text import redacted
from ..._support.types import Json
from ..views.timeline import one_line
from .flags import EXIT_CODES, agent_flags, build_agent

_COLOURS = {"ok": "green", "fails": "red", "unknown": "yellow"}


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@agent_flags
def doctor(as_json: bool, **flags: Any) -> None:
    """Try each of the agent's models with a few small calls. The output suits a bug report."""
    versions = {name: version(name) for name in ("reflectfsm", "litellm")}
    versions["python"] = f"{platform.python_version()} on {platform.system()}"
    if not as_json:
        click.echo(", ".join(f"{name} {number}" for name, number in versions.items()))
    with redirect_stdout(sys.stderr):
        agent = build_agent(flags, needs_judge=False)
    models: list[Json] = []
    for model in AgentSettings(agent).models.all:
        with redirect_stdout(sys.stderr):
            probes, adapted = asyncio.run(diagnose_model(agent, model))
        about = {"model": model.name, "route": model.route}
        found = {"probes": [probe._asdict() for probe in probes], "adapted": adapted}
        models.append({name: redacted(text, model.secrets) for name, text in about.items()} | found)
        if not as_json:
            _show(models[-1])
    if as_json:
        click.echo(json.dumps({"versions": versions, "models": models}, indent=2))
    failed = {
        probe["name"] for model in models for probe in model["probes"] if probe["state"] == "fails"
    }
    sys.exit(EXIT_CODES["failed" if "plain" in failed else "partial" if failed else "completed"])


def _show(model: Json) -> None:
    click.secho("\n" + one_line("{model}, {route}".format_map(model)), bold=True)
    for probe in model["probes"]:
        state = click.style(f"{probe['state']:<8}", fg=_COLOURS[probe["state"]])
        click.echo(f"  {probe['name']:<8}{state}{one_line(probe['detail'])}")
    for change in model["adapted"]:
        click.echo(f"  Adapted: {change}.")
