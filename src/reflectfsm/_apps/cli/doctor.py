"""`reflectfsm doctor`, which tests what each of an agent's models can do."""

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
from .agents import build_agent
from .flags import agent_flags, json_flag
from .output import EXIT_CODES

_COLOURS = {"ok": "green", "fails": "red", "unknown": "yellow"}


@click.command()
@json_flag("the results")
@agent_flags
def doctor(as_json: bool, **flags: Any) -> None:
    """Test that the agent's models work.

    Each model gets a few small calls. The output has no API keys, so it suits a bug report.
    """
    versions = {name: version(name) for name in ("reflectfsm", "litellm")}
    versions["python"] = f"{platform.python_version()} on {platform.system()}"
    if not as_json:
        click.echo(", ".join(f"{name} {number}" for name, number in versions.items()))
    with redirect_stdout(sys.stderr):
        agent = build_agent(flags, needs_judge=False)
    diagnoses: list[Json] = []
    for model in AgentSettings(agent).models.all:
        with redirect_stdout(sys.stderr):
            probes, adaptations = asyncio.run(diagnose_model(agent, model))
        diagnosis = {
            "model": redacted(model.name, model.secrets),
            "route": redacted(model.route, model.secrets),
            "probes": [probe._asdict() for probe in probes],
            "adapted": adaptations,
        }
        diagnoses.append(diagnosis)
        if not as_json:
            _print_diagnosis(diagnosis)
    if as_json:
        click.echo(json.dumps({"versions": versions, "models": diagnoses}, indent=2))
    sys.exit(_exit_code(diagnoses))


def _print_diagnosis(diagnosis: Json) -> None:
    click.secho("\n" + one_line(f"{diagnosis['model']}, {diagnosis['route']}"), bold=True)
    for probe in diagnosis["probes"]:
        state = click.style(f"{probe['state']:<8}", fg=_COLOURS[probe["state"]])
        click.echo(f"  {probe['name']:<8}{state}{one_line(probe['detail'])}")
    for adaptation in diagnosis["adapted"]:
        click.echo(f"  Adapted: {adaptation}.")


def _exit_code(diagnoses: list[Json]) -> int:
    """Return "failed" if a model cannot answer at all, and "partial" if it lacks a feature."""
    failed_probes = {
        probe["name"]
        for diagnosis in diagnoses
        for probe in diagnosis["probes"]
        if probe["state"] == "fails"
    }
    if "plain" in failed_probes:
        return EXIT_CODES["failed"]
    return EXIT_CODES["partial" if failed_probes else "completed"]
