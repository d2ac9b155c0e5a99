"""Builds an agent from the values of the flags that `flags` declares."""

import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import click

from ... import Agent, Agreement, Budget, Fallback, ReflectionConfig, checks, fixes
from ..._kit import (
    AgentSettings,
    Endpoint,
    ModelLike,
    NoModel,
    Terms,
    combine_criteria,
    compile_pattern,
    local_model,
    members,
    named_by_environment,
    share_endpoint,
    with_settings,
)
from ..._support.text import printable
from . import fields
from .config_file import overrides
from .flags import Flags, parse_pairs
from .loading import load_object

_COMMAND_FLAGS = ("filename", "file", "read", "env", "no_confine")


def load_agent(reference: str) -> Agent:
    """Return the agent that `module:name` or `file.py:name` refers to."""
    agent = load_object(reference)
    if not isinstance(agent, Agent):
        raise click.UsageError(f"{reference} is not an Agent, but a {type(agent).__name__}.")
    return agent


def build_agent(flags: Flags, *, needs_judge: bool = True) -> Agent:
    """Return the `--agent`, or a new agent, with the other flags applied to it.

    Args:
        flags: The values of `agent_flags`.
        needs_judge: Whether to refuse `--no-critic` if no check would judge the drafts either.

    Raises:
        click.UsageError: A flag is wrong, or contradicts another.
    """
    agent = load_agent(flags["agent"]) if flags["agent"] else Agent(reflection=True)
    try:
        changes = _given(flags, "instructions", "timeout", "max_retries", "trace_dir")
        changes["llm"], changes["endpoint"] = _model_and_endpoint(agent, flags)
        changes["budget"] = Budget(
            tokens=flags["budget_tokens"],
            cost=flags["budget_cost"],
            seconds=flags["budget_seconds"],
        )
        if flags["field"]:
            changes["output_type"] = fields.output_type(flags["field"])
        config = _reflection_config(agent.reflection, flags)
        has_checks = bool(flags["field"] or (config and config.checks))
        if needs_judge and flags["no_critic"] and not has_checks:
            raise ValueError("--no-critic needs a check, such as --max-words or --check.")
        return with_settings(agent, reflection=config, **changes)
    except (ValueError, TypeError) as error:
        raise click.UsageError(printable(str(error))) from None


def ensure_model(agent: Agent) -> Agent:
    """Give the agent the embedded model if it has no other, and print which model it uses."""
    model = AgentSettings(agent).models.drafter[0]
    if not isinstance(model, NoModel):
        click.echo(printable(f"Model: {model.name}"), err=True)
        return agent
    if not local_model.is_installed():
        return agent
    click.echo(
        f"No model is set, so this uses the embedded {local_model.DEFAULT}. "
        f"Its first use downloads {local_model.DEFAULT_DOWNLOAD}.",
        err=True,
    )
    return with_settings(agent, llm=local_model.DEFAULT)


def calls_per_run(agent: Agent) -> int:
    """Return how many model calls one of the agent's runs makes at a time."""
    agreement = AgentSettings(agent).agreement
    return agreement.lead if agreement else 1


def _given(flags: Flags, *names: str, **flags_by_keyword: str) -> dict[str, Any]:
    """Return the flags that were given, as keyword arguments.

    Each of `names` keeps its name. `at_most="max_words"` passes that flag on as `at_most`.
    """
    flags_by_keyword = {name: name for name in names} | flags_by_keyword
    return {
        keyword: flags[flag]
        for keyword, flag in flags_by_keyword.items()
        if flags[flag] is not None
    }


def _model_and_endpoint(agent: Agent, flags: Flags) -> tuple[ModelLike | None, Endpoint]:
    llm, *fallbacks = members(agent.llm) or [None]
    endpoint = AgentSettings(agent).endpoint
    if flags["base_url"]:
        llm = flags["model"] or llm
        # The agent's API key and headers must not be sent to another endpoint.
        endpoint = Endpoint(flags["base_url"], None, endpoint.sampling())
    elif flags["model"]:
        llm, endpoint = share_endpoint(llm, endpoint, flags["model"])
    fallbacks = flags["fallback_model"] or fallbacks
    if not fallbacks:
        return llm, endpoint
    llm = llm or named_by_environment(endpoint)
    if llm is None:
        raise ValueError("--fallback-model needs a first model. Give --model too.")
    return Fallback(llm, *fallbacks), endpoint


def _reflection_config(config: ReflectionConfig | None, flags: Flags) -> ReflectionConfig | None:
    """Return the agent's config with the flags applied, or unchanged if no flag concerns it."""
    base = config or ReflectionConfig()
    flags = dict(flags)
    for name in ("critic_model", "threshold"):
        if overrides("no_critic", name):
            flags[name] = None
    changes = _given(
        flags,
        "min_iterations",
        "max_iterations",
        "threshold",
        "rewrite",
        "escalate_after",
        prompt="criteria",
        llm="critic_model",
        improve_llm="improve_model",
    )
    if flags.get("otherwise") is not None:  # Only some commands have this flag.
        changes["otherwise"] = flags["otherwise"]
    if flags["criterion"]:
        pairs = parse_pairs(flags["criterion"], "--criterion", "NAME=TEXT")
        named = [{name: text} for name, text in pairs]
        changes["prompt"] = combine_criteria(changes.get("prompt", base.prompt), *named)
    added_fixes = _fixes(flags)
    if added_fixes:
        changes["fixes"] = [*base.fixes, *added_fixes]
    added_checks = _checks(flags)
    if added_checks:
        changes["checks"] = [*base.checks, *added_checks]
    critic = _critic(base, flags)
    if critic is not None:
        # The agent's own critic model and threshold belonged to the critic that is replaced.
        changes = {"llm": None, "threshold": None, **changes, "critic": critic}
    return replace(base, **changes) if changes else config


def _critic(base: ReflectionConfig, flags: Flags) -> Agreement | bool | None:
    """Return the critic that the flags choose, or `None` if the agent keeps its own."""
    agreement = _agreement(base, flags)
    if not flags["no_critic"] or overrides("agree", "no_critic"):
        return agreement
    if agreement and not overrides("no_critic", "agree"):
        raise ValueError("--agree is a critic, which --no-critic turns off. Keep one of the two.")
    if isinstance(base.critic, Agreement):
        raise ValueError(
            f"--no-critic would turn off the vote of {flags['agent']}. Leave the flag out."
        )
    return False


def _agreement(base: ReflectionConfig, flags: Flags) -> Agreement | None:
    """Return the vote that the flags describe, or `None` if none of its flags is given."""
    values = {"lead": flags["agree"], "ways": flags["way"], "fields": flags["agree_on"]}
    given = {name: value for name, value in values.items() if value}
    if not given:
        return None
    if isinstance(base.critic, Agreement):
        return replace(base.critic, **given)
    if "lead" not in given:
        raise ValueError("--way and --agree-on are for --agree. Give that too, as in --agree 2.")
    return Agreement(**given)


def _checks(flags: Flags) -> list[Callable[..., Any]]:
    """Return the checks that the flags add, in the order in which they run."""
    added: list[Callable[..., Any]] = []
    if flags["valid_json"]:
        added.append(checks.valid_json())
    word_limits = _given(flags, at_least="min_words", at_most="max_words")
    if word_limits:
        added.append(checks.words(**word_limits))
    character_limits = _given(flags, at_least="min_chars", at_most="max_chars")
    if character_limits:
        added.append(checks.characters(**character_limits))
    if flags["require"]:
        added.append(Terms(checks.requires, flags["require"]).check())
    forbidden = [*flags["forbid"], *map(compile_pattern, flags["forbid_pattern"])]
    if forbidden:
        added.append(Terms(checks.forbids, forbidden).check())
    added += [checks.matches(pattern) for pattern in flags["pattern"]]
    if flags["sourced"]:
        added.append(checks.sourced())
    if flags["supported_by"]:
        if flags["entailment_model"]:
            raise ValueError("--supported-by and --entailment-model each name a judge. Keep one.")
        added.append(checks.supported(llm=flags["supported_by"]))
    elif flags["supported"]:
        added.append(checks.supported(**_given(flags, model="entailment_model")))
    elif flags["entailment_model"]:
        raise ValueError("--entailment-model is for --supported. Give that too.")
    if flags["max_changes"]:
        added.append(checks.changes(at_most=_parse_max_changes(flags["max_changes"])))
    if flags["command"]:
        added.append(_command_check(flags))
    elif any(flags[name] for name in _COMMAND_FLAGS):
        raise ValueError(
            "--filename, --file, --read, --env and --no-confine are for --command. Give that too."
        )
    added += [load_object(reference) for reference in flags["check"]]
    return added


def _command_check(flags: Flags) -> Callable[..., Any]:
    env = dict(parse_pairs(flags["env"], "--env", "NAME=TEXT"))
    return checks.command(
        shlex.split(flags["command"]),
        env=env,
        confine=not flags["no_confine"],
        **_given(flags, "filename", "read", files="file"),
    )


def _parse_max_changes(text: str) -> int | float:
    """Return a number of words for "12", or a share of the words for "10%" or "0.1"."""
    if not re.fullmatch(r"\d+|\d+(\.\d+)? ?%|0?\.\d+", text):
        raise ValueError(
            f"--max-changes takes a number of words or a share, as in 10%, not {text}."
        )
    if text.isdigit():
        return int(text)
    if text.endswith("%"):
        return float(text.removesuffix("%")) / 100
    return float(text)


def _fixes(flags: Flags) -> list[Callable[..., Any]]:
    """Return the fixes that the flags add, in the order in which they run."""
    added: list[Callable[..., Any]] = []
    if flags["code_block"]:
        added.append(fixes.code_block())
    if flags["extract_json"]:
        added.append(fixes.json())
    if flags["replace"]:
        added.append(fixes.replace(dict(parse_pairs(flags["replace"], "--replace", "OLD=NEW"))))
    added += [load_object(reference) for reference in flags["fix"]]
    return added
