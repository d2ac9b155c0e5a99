"""The flags that describe an agent, which the commands share."""

import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click
from click import option

from ... import Agent, Agreement, Budget, Fallback, checks, fixes
from ..._kit import (
    MAX_WAIT,
    POLICIES,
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
from ...config import ReflectionConfig
from . import fields
from .loading import load
from .settings import outranks

F = TypeVar("F", bound=Callable[..., Any])

EXIT_CODES = {"completed": 0, "failed": 1, "partial": 3, "tool_calls": 0}
POSITIVE = click.FloatRange(0, 1e8, min_open=True)
_COUNT: dict[str, Any] = {"type": click.IntRange(0), "metavar": "N"}
CONCURRENCY: dict[str, Any] = {
    **_COUNT,
    "type": click.IntRange(1, 1000),
    "default": 8,
    "show_default": True,
}

ENCODING = option("--encoding", metavar="NAME", help="Of the input, if it is guessed wrongly.")

SHEET = option("--sheet", metavar="NAME", help="Of a workbook that has several.")

SOURCES = option(
    "--source",
    "sources",
    multiple=True,
    metavar="TEMPLATE",
    help='What the answer is to rest on, from the columns: "{article}". Repeatable.',
)

SOURCE_FILES = option(
    "--source",
    "sources",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A text that the answer is to rest on. Repeatable.",
)

OTHERWISE = option("--otherwise", help="The reply in the place of one that is not approved.")

_AGENT = option(
    "--agent", metavar="MODULE:NAME", help="An Agent of yours. Other flags override it."
)
_TOTALS = [
    option("--total-tokens", type=click.IntRange(1), metavar="N", help="Then begin no more runs."),
    option("--total-cost", type=POSITIVE, metavar="USD", help="Then begin no more runs."),
    option("--total-seconds", type=POSITIVE, metavar="S", help="A deadline for all runs."),
]
_FLAGS = [
    option("--model", help="A litellm name, a name at --base-url, or local/<Hugging Face id>."),
    option("--base-url", metavar="URL", help="An OpenAI-compatible endpoint."),
    option("--fallback-model", multiple=True, metavar="TEXT", help="On a fault. Repeatable."),
    option("--improve-model", help="A stronger model, for the later drafts."),
    option("--escalate-after", **_COUNT, help="Drafts before that one writes.  [default: 1]"),
    option("--instructions", help="The system prompt."),
    option("--criteria", help="What a good answer is, for the drafter and the critic."),
    option("--criterion", multiple=True, metavar="NAME=TEXT", help="A named one. Repeatable."),
    option("--min-iterations", **_COUNT, help="Passes to make at least.  [default: 1]"),
    option("--max-iterations", **_COUNT, help="Passes to make at most.  [default: 3]"),
    option("--critic-model", help="Another model as the critic."),
    option("--no-critic", is_flag=True, help="Judge by the checks alone."),
    option("--agree", type=click.IntRange(1), metavar="N", help="Judge by votes: the lead needed."),
    option("--way", multiple=True, metavar="TEXT", help="For --agree: a way to ask. Repeatable."),
    option("--agree-on", multiple=True, metavar="FIELD", help="Only these fields. Repeatable."),
    option("--threshold", type=float, help="The score, 0 to 1, that an approval needs."),
    option("--min-words", **_COUNT, help="Check: at least this many words."),
    option("--max-words", **_COUNT, help="Check: at most this many words."),
    option("--min-chars", **_COUNT, help="Check: at least this many characters."),
    option("--max-chars", **_COUNT, help="Check: at most this many characters."),
    option("--require", multiple=True, metavar="TERM", help="Check: it occurs. Repeatable."),
    option("--forbid", multiple=True, metavar="TERM", help="Check: it does not. Repeatable."),
    option("--forbid-pattern", multiple=True, metavar="REGEX", help="Check: it is not found."),
    option("--pattern", multiple=True, metavar="REGEX", help="Check: it is found. Repeatable."),
    option("--field", multiple=True, metavar="NAME:TYPE", help="Typed output. Repeatable."),
    option("--valid-json", is_flag=True, help="Check: the answer is JSON."),
    option("--sourced", is_flag=True, help="Check: no invented number, date, code or link."),
    option("--supported", is_flag=True, help="Check: the sources support each claim."),
    option(
        "--entailment-model", metavar="ID", help="For --supported: on Hugging Face, or a folder."
    ),
    option("--max-changes", metavar="N|N%", help="Check: words of --draft that may change."),
    option("--command", help="Check: it exits with 0 beside the draft. No shell."),
    option("--filename", metavar="NAME", help="The draft's name there, and {file} in --command."),
    option("--file", multiple=True, metavar="PATH", help="Copied there too. Repeatable."),
    option("--read", multiple=True, metavar="PATH", help="What else it may read. Repeatable."),
    option("--env", multiple=True, metavar="NAME=TEXT", help="A variable for it. Repeatable."),
    option("--no-confine", is_flag=True, help="Run it with your own rights, and the network."),
    option("--check", multiple=True, metavar="MODULE:FUNCTION", help="Your check. Repeatable."),
    option("--code-block", is_flag=True, help="Fix: take the code out of its fence and chat."),
    option("--extract-json", is_flag=True, help="Fix: take the JSON out of its fence and chat."),
    option(
        "--replace", multiple=True, metavar="OLD=NEW", help="Fix: swap whole words. Repeatable."
    ),
    option("--fix", multiple=True, metavar="MODULE:FUNCTION", help="Your fix. Repeatable."),
    option("--rewrite", type=click.Choice(POLICIES), help="How to improve a draft."),
    option("--budget-tokens", **_COUNT, help="Tokens that one run may spend."),
    option("--budget-cost", type=POSITIVE, metavar="USD", help="What one run may spend."),
    option("--budget-seconds", type=POSITIVE, metavar="S", help="A deadline for one run."),
    option("--timeout", type=POSITIVE, metavar="S", help="For one attempt.  [default: 120]"),
    option("--max-retries", **_COUNT, help="After a passing fault.  [default: 2]"),
    option("--trace-dir", type=click.Path(file_okay=False, path_type=Path), help="Save traces."),
]


_ROWS = [
    option("--template", help='The prompt, from the columns: "Translate: {title}".'),
    option("--draft", metavar="TEMPLATE", help='A text to review, from the columns: "{text}".'),
    SOURCES,
    option("--id", metavar="TEMPLATE", help='What tells the rows apart: "{SKU}".'),
    SHEET,
    ENCODING,
]
_WORK = [
    option("--dry-run", is_flag=True, help="Show the first prompts and the most calls, and stop."),
    option("--limit", type=click.IntRange(1), metavar="N", help="Only the first rows."),
    option("--concurrency", **CONCURRENCY, help="Rows at a time."),
    option(
        "--max-wait",
        type=click.FloatRange(0, 1e8),
        default=MAX_WAIT,
        show_default=True,
        metavar="S",
        help="For a model that has stopped answering.",
    ),
    *_TOTALS,
]


def _all_of(*flags: Callable[[Any], Any]) -> Callable[[F], F]:
    return lambda command: reduce(lambda decorated, flag: flag(decorated), flags[::-1], command)


agent_flags, settings_flags = _all_of(_AGENT, *_FLAGS), _all_of(*_FLAGS)
row_flags, work_flags, total_flags = _all_of(*_ROWS), _all_of(*_WORK), _all_of(*_TOTALS)


def total_budget(flags: dict[str, Any]) -> Budget:
    return Budget(**{name: flags[f"total_{name}"] for name in vars(Budget())})


def loaded_agent(reference: str) -> Agent:
    if not isinstance(agent := load(reference), Agent):
        raise click.UsageError(f"{reference} is no Agent, but a {type(agent).__name__}.")
    return agent


def build_agent(flags: dict[str, Any], *, needs_judge: bool = True) -> Agent:
    agent = loaded_agent(flags["agent"]) if flags["agent"] else Agent(reflection=True)
    try:
        changes = _given(flags, "instructions", "timeout", "max_retries", "trace_dir")
        changes["llm"], changes["endpoint"] = _model(agent, flags)
        changes["budget"] = Budget(**{name: flags[f"budget_{name}"] for name in vars(Budget())})
        changes |= {"output_type": fields.output_type(flags["field"])} if flags["field"] else {}
        config = _reflection(agent.reflection, flags)
        if (
            flags["no_critic"]
            and needs_judge
            and not (flags["field"] or (config and config.checks))
        ):
            raise ValueError("--no-critic needs a check, such as --max-words or --check.")
        return with_settings(agent, reflection=config, **changes)
    except (ValueError, TypeError) as error:
        raise click.UsageError(printable(str(error))) from None


def _model(agent: Agent, flags: dict[str, Any]) -> tuple[ModelLike | None, Endpoint]:
    (llm, *spares), endpoint = members(agent.llm) or [None], AgentSettings(agent).endpoint
    if flags["base_url"]:  # the agent's key and headers are not for another endpoint
        llm = flags["model"] or llm
        endpoint = Endpoint(flags["base_url"], None, endpoint.sampling())
    elif flags["model"]:
        llm, endpoint = share_endpoint(llm, endpoint, flags["model"])
    if not (spares := flags["fallback_model"] or spares):
        return llm, endpoint
    if (llm := llm or named_by_environment(endpoint)) is None:
        raise ValueError("--fallback-model needs a first model. Give --model too.")
    return Fallback(llm, *spares), endpoint


def _reflection(config: ReflectionConfig | None, flags: dict[str, Any]) -> ReflectionConfig | None:
    base = config or ReflectionConfig()
    flags = flags | {
        name: None for name in ("critic_model", "threshold") if outranks("no_critic", name)
    }
    limits = ("min_iterations", "max_iterations", "threshold", "rewrite", "escalate_after")
    changes = _given(
        flags, *limits, prompt="criteria", llm="critic_model", improve_llm="improve_model"
    )
    if flags.get("otherwise") is not None:
        changes["otherwise"] = flags["otherwise"]
    if flags["criterion"]:
        named = ({name: text} for name, text in pairs(flags, "criterion", "NAME=TEXT"))
        changes["prompt"] = combine_criteria(changes.get("prompt", base.prompt), *named)
    if mends := _fixes(flags):
        changes["fixes"] = [*base.fixes, *mends]
    if added := _checks(flags):
        changes["checks"] = [*base.checks, *added]
    voting = {"lead": flags["agree"], "ways": flags["way"], "fields": flags["agree_on"]}
    if voting := {name: value for name, value in voting.items() if value}:
        changes = {"llm": None, "threshold": None, **changes, "critic": _agreement(base, voting)}
    if flags["no_critic"] and not outranks("agree", "no_critic"):
        if voting and not outranks("no_critic", "agree"):
            raise ValueError("--agree is a critic, which --no-critic turns off. Keep one.")
        if isinstance(base.critic, Agreement):
            raise ValueError(
                f"--no-critic would turn off the vote of {flags['agent']}. Leave the flag out."
            )
        changes = {"llm": None, "threshold": None, **changes, "critic": False}
    return replace(base, **changes) if changes else config


def _agreement(base: ReflectionConfig, given: dict[str, Any]) -> Agreement:
    if isinstance(base.critic, Agreement):
        return replace(base.critic, **given)
    if "lead" not in given:
        raise ValueError("--way and --agree-on are for --agree. Give that too, as in --agree 2.")
    return Agreement(**given)


def _checks(flags: dict[str, Any]) -> list[Callable[..., Any]]:
    found: list[Callable[..., Any]] = [checks.valid_json()] if flags["valid_json"] else []
    if limits := _given(flags, at_least="min_words", at_most="max_words"):
        found.append(checks.words(**limits))
    if limits := _given(flags, at_least="min_chars", at_most="max_chars"):
        found.append(checks.characters(**limits))
    found += [Terms(checks.requires, flags["require"]).check()] if flags["require"] else []
    if forbidden := [*flags["forbid"], *map(compile_pattern, flags["forbid_pattern"])]:
        found.append(Terms(checks.forbids, forbidden).check())
    found += map(checks.matches, flags["pattern"])
    found += [checks.sourced()] if flags["sourced"] else []
    if flags["supported"]:
        found.append(checks.supported(**_given(flags, model="entailment_model")))
    elif flags["entailment_model"]:
        raise ValueError("--entailment-model is for --supported. Give that too.")
    found += [checks.changes(at_most=_share(flags["max_changes"]))] if flags["max_changes"] else []
    if flags["command"]:
        beside_it = _given(flags, "filename", files="file", read="read")
        beside_it |= {
            "env": dict(pairs(flags, "env", "NAME=TEXT")),
            "confine": not flags["no_confine"],
        }
        found.append(checks.command(shlex.split(flags["command"]), **beside_it))
    elif any(flags[name] for name in ("filename", "file", "read", "env", "no_confine")):
        raise ValueError(
            "--filename, --file, --read, --env and --no-confine are for --command. Give that too."
        )
    return [*found, *map(load, flags["check"])]


def _share(written: str) -> int | float:
    if not re.fullmatch(r"\d+|\d+(\.\d+)? ?%|0?\.\d+", written):
        raise ValueError(
            f"--max-changes takes a number of words or a share, as in 10%, not {written}."
        )
    return (
        int(written)
        if written.isdigit()
        else float(written.rstrip("%")) / (100 if "%" in written else 1)
    )


def _fixes(flags: dict[str, Any]) -> list[Callable[..., Any]]:
    found: list[Callable[..., Any]] = [fixes.code_block()] if flags["code_block"] else []
    found += [fixes.json()] if flags["extract_json"] else []
    found += [fixes.replace(dict(pairs(flags, "replace", "OLD=NEW")))] if flags["replace"] else []
    return [*found, *map(load, flags["fix"])]


def pairs(flags: dict[str, Any], flag: str, form: str) -> list[tuple[str, str]]:
    parted = [given.partition("=") for given in flags[flag]]
    for left, equals, right in parted:
        if not (left.strip() and equals):
            raise ValueError(f"--{flag} takes {form}, not {left + equals + right!r}.")
    return [(left.strip(), right.strip()) for left, _, right in parted]


def _given(flags: dict[str, Any], *names: str, **renamed: str) -> dict[str, Any]:
    sources = {name: name for name in names} | renamed
    return {name: flags[flag] for name, flag in sources.items() if flags[flag] is not None}


def with_a_model(agent: Agent) -> Agent:
    """Falls back to the embedded model, and says which model it is in any case."""
    model = AgentSettings(agent).models.drafter[0]
    if isinstance(model, NoModel) and local_model.is_installed():
        click.echo(
            f"No model is set, so this uses the embedded {local_model.DEFAULT}. "
            f"Its first use downloads {local_model.DEFAULT_DOWNLOAD}.",
            err=True,
        )
        return with_settings(agent, llm=local_model.DEFAULT)
    if not isinstance(model, NoModel):
        click.echo(printable(f"Model: {model.name}"), err=True)
    return agent
