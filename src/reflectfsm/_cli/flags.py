"""The flags that describe an agent, which `run`, `batch` and `worker` share."""

import importlib
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click
from click import option

from .. import checks
from .._agent.agent import Agent, altered, engine_of
from .._agent.engine import Engine
from .._core.values import Budget
from .._models import local
from .._models.resolve import Endpoint, ModelLike, NoModel, beside
from .._support.text import described, printable
from ..config import ReflectionConfig

F = TypeVar("F", bound=Callable[..., Any])

EXIT_CODES = {"completed": 0, "failed": 1, "partial": 3}
POSITIVE = click.FloatRange(0, 1e8, min_open=True)
_COUNT: dict[str, Any] = {"type": click.IntRange(0), "metavar": "N"}

_FLAGS = [
    option("--agent", metavar="MODULE:NAME", help="An Agent of yours. Other flags override it."),
    option("--model", help="A litellm name, a name at --base-url, or local/<Hugging Face id>."),
    option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint."),
    option("--instructions", help="The system prompt."),
    option("--criteria", help="What a good answer is, for the drafter and the critic."),
    option("--min-iterations", **_COUNT, help="Passes to make at least.  [default: 1]"),
    option("--max-iterations", **_COUNT, help="Passes to make at most.  [default: 3]"),
    option("--critic-model", help="Another model as the critic."),
    option("--no-critic", is_flag=True, help="Judge by the checks alone."),
    option("--threshold", type=float, help="The score, 0 to 1, that an approval needs."),
    option("--min-words", **_COUNT, help="Check: at least this many words."),
    option("--max-words", **_COUNT, help="Check: at most this many words."),
    option("--min-chars", **_COUNT, help="Check: at least this many characters."),
    option("--max-chars", **_COUNT, help="Check: at most this many characters."),
    option("--require", multiple=True, metavar="TERM", help="Check: it occurs. Repeatable."),
    option("--forbid", multiple=True, metavar="TERM", help="Check: it does not. Repeatable."),
    option("--pattern", multiple=True, metavar="REGEX", help="Check: it is found. Repeatable."),
    option("--valid-json", is_flag=True, help="Check: the answer is JSON."),
    option("--check", multiple=True, metavar="MODULE:FUNCTION", help="Your check. Repeatable."),
    option("--budget-tokens", **_COUNT, help="Tokens that one run may spend."),
    option("--budget-cost", type=POSITIVE, metavar="USD", help="What one run may spend."),
    option("--budget-seconds", type=POSITIVE, metavar="S", help="A deadline for one run."),
    option("--timeout", type=POSITIVE, metavar="S", help="For one attempt.  [default: 120]"),
    option("--max-retries", **_COUNT, help="After a passing fault.  [default: 2]"),
    option("--trace-dir", type=click.Path(file_okay=False, path_type=Path), help="Save traces."),
]


def agent_flags(command: F) -> F:
    return reduce(lambda decorated, flag: flag(decorated), reversed(_FLAGS), command)


def build_agent(flags: dict[str, Any]) -> Agent:
    agent = load(flags["agent"]) if flags["agent"] else Agent(reflection=True)
    if not isinstance(agent, Agent):
        raise click.UsageError(f"{flags['agent']} is no Agent, but a {type(agent).__name__}.")
    try:
        changes = _given(flags, "instructions", "timeout", "max_retries", "trace_dir")
        changes["llm"], changes["endpoint"] = _model(engine_of(agent), flags)
        changes["budget"] = Budget(**{name: flags[f"budget_{name}"] for name in vars(Budget())})
        return altered(agent, reflection=_reflection(agent.reflection, flags), **changes)
    except (ValueError, TypeError) as error:
        raise click.UsageError(printable(str(error))) from None


def _model(engine: Engine, flags: dict[str, Any]) -> tuple[ModelLike | None, Endpoint]:
    llm, endpoint = engine.llm, engine.endpoint
    if flags["base_url"]:  # the agent's key and headers are not for another endpoint
        return flags["model"] or llm, Endpoint(flags["base_url"], None, endpoint.sampling())
    return beside(llm, endpoint, flags["model"]) if flags["model"] else (llm, endpoint)


def _reflection(config: ReflectionConfig | None, flags: dict[str, Any]) -> ReflectionConfig | None:
    base = config or ReflectionConfig()
    limits = ("min_iterations", "max_iterations", "threshold")
    changes = _given(flags, *limits, prompt="criteria", llm="critic_model")
    if added := _checks(flags):
        changes["checks"] = [*base.checks, *added]
    if flags["no_critic"]:
        if not (added or base.checks):
            raise ValueError("--no-critic needs a check, such as --max-words or --check.")
        changes = {"llm": None, "threshold": None, **changes, "critic": False}
    return replace(base, **changes) if changes else config


def _checks(flags: dict[str, Any]) -> list[Callable[..., Any]]:
    found: list[Callable[..., Any]] = [checks.valid_json()] if flags["valid_json"] else []
    if limits := _given(flags, at_least="min_words", at_most="max_words"):
        found.append(checks.words(**limits))
    if limits := _given(flags, at_least="min_chars", at_most="max_chars"):
        found.append(checks.characters(**limits))
    found += [checks.requires(*flags["require"])] if flags["require"] else []
    found += [checks.forbids(*flags["forbid"])] if flags["forbid"] else []
    return [*found, *map(checks.matches, flags["pattern"]), *map(load, flags["check"])]


def _given(flags: dict[str, Any], *names: str, **renamed: str) -> dict[str, Any]:
    sources = {name: name for name in names} | renamed
    return {name: flags[flag] for name, flag in sources.items() if flags[flag] is not None}


def with_a_model(agent: Agent) -> Agent:
    """Falls back to the embedded model, and says which model it is in any case."""
    model = engine_of(agent).models()[0]
    if isinstance(model, NoModel) and local.is_installed():
        click.echo(
            f"No model is set, so this uses the embedded {local.DEFAULT}. "
            f"Its first use downloads {local.DEFAULT_DOWNLOAD}.",
            err=True,
        )
        return altered(agent, llm=local.DEFAULT)
    if not isinstance(model, NoModel):
        click.echo(printable(f"Model: {model.name}"), err=True)
    return agent


def load(reference: str) -> Any:
    """The object at `module:name` or `file.py:name`. Modules are looked for here first."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise click.UsageError(f"{reference!r} names no object. Write module:name or file.py:name.")
    is_file = source.endswith(".py")
    sys.path.insert(0, str(Path(source).resolve().parent if is_file else Path.cwd()))
    try:
        return getattr(importlib.import_module(Path(source).stem if is_file else source), name)
    except Exception as error:
        raise click.UsageError(printable(f"Cannot load {reference}: {described(error)}")) from None
