"""`--config FILE`, which reads any command's flags from a TOML file."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..._support.text import printable
from .flags import EXISTING_FILE
from .loading import read_text

# Users of these commands would assume that every key applies, so they report the unused ones.
_REPORT_UNUSED_KEYS = ("eval", "calibrate", "serve")


def add_config_option(group: click.Group) -> None:
    """Add `--config` to every command of the group."""
    for command in _all_commands(group):
        option = click.Option(
            ["--config"],
            type=EXISTING_FILE,
            is_eager=True,
            expose_value=False,
            callback=_load_config,
            help="Read flags from a TOML file, written without their leading dashes. "
            "Flags on the command line override the file.",
        )
        command.params.append(option)


def overrides(flag: str, other: str) -> bool:
    """Return whether `flag` is on the command line, and `other` is only in the config file.

    This settles which of two contradictory flags applies.
    """
    context = click.get_current_context()
    return (
        context.get_parameter_source(flag) == ParameterSource.COMMANDLINE
        and context.get_parameter_source(other) == ParameterSource.DEFAULT_MAP
    )


def _all_commands(command: click.Command) -> Iterator[click.Command]:
    """Yield every command that can be run, including those of nested groups."""
    if isinstance(command, click.Group):
        for subcommand in command.commands.values():
            yield from _all_commands(subcommand)
    else:
        yield command


def _parameters_by_key(command: click.Command) -> dict[str, click.Parameter]:
    """Return the command's options and arguments by the keys that set them in a config file."""
    parameters = {}
    for parameter in command.params:
        if not parameter.expose_value:
            continue
        if isinstance(parameter, click.Option):
            names = parameter.opts
        else:
            names = [parameter.human_readable_name]
        for name in names:
            parameters[_normalize_key(name)] = parameter
    return parameters


def _normalize_key(name: str) -> str:
    return name.lower().replace("_", "-").strip("-")


def _load_config(context: click.Context, _: click.Parameter, path: Path | None) -> None:
    """Make the file's values the command's defaults.

    Several commands may share one file, so a key that belongs to another command is ignored.
    """
    if path is None:
        return
    try:
        config = tomllib.loads(read_text(path))
    except ValueError as error:
        raise click.UsageError(printable(f"{path} cannot be read as TOML: {error}")) from None
    parameters = _parameters_by_key(context.command)
    all_keys: set[str] = set()
    for command in _all_commands(context.find_root().command):
        all_keys.update(_parameters_by_key(command))

    defaults = {}
    for name, value in config.items():
        key = _normalize_key(name)
        if key not in all_keys:
            (nearest,) = difflib.get_close_matches(key, all_keys, n=1, cutoff=0)
            message = f"{path} has the unknown key {name!r}. Did you mean {nearest!r}?"
            raise click.UsageError(printable(message))
        if key in parameters:
            parameter = parameters[key]
            if parameter.name == "concurrency" and isinstance(value, int):
                # The value may be meant for the server, which allows more than other commands.
                value = min(value, getattr(parameter.type, "max", None) or value)
            defaults[str(parameter.name)] = _as_flag_value(f"{path}: {name}", value, parameter)
        elif context.command.name in _REPORT_UNUSED_KEYS:
            note = f"Note: {context.command.name} does not use {name} from {path}."
            click.echo(printable(note), err=True)
    context.default_map = defaults


def _as_flag_value(location: str, value: Any, parameter: click.Parameter) -> str | list[str]:
    """Return a TOML value as it would be typed, so that the flag's own type validates it.

    A list repeats the flag, and a table repeats it with NAME=TEXT for each key.
    """
    is_repeatable = parameter.multiple or parameter.nargs == -1
    is_table = isinstance(value, dict) and "=" in (parameter.metavar or "")
    if is_table:
        items = list(value.values())
    elif isinstance(value, list):
        items = value
    else:
        items = [value]

    is_nested = any(isinstance(item, dict | list) for item in items)
    if is_nested or (isinstance(value, dict | list) and not is_repeatable):
        expected = "text, or a list of texts" if is_repeatable else "one value"
        raise click.UsageError(printable(f"{location} takes {expected}, not {value!r:.80}."))
    if is_table:
        texts = [_as_pair(location, name, text) for name, text in value.items()]
    else:
        texts = [str(item) for item in items]
    return texts if is_repeatable else texts[0]


def _as_pair(location: str, name: str, text: object) -> str:
    if "=" in name or not isinstance(text, str):
        message = f'{location}: write {name!r} as name = "text", with no = in the name.'
        raise click.UsageError(printable(message))
    return f"{name}={text}"
