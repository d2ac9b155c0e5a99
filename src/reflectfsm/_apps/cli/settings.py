"""`--config FILE`: any command's flags, from TOML."""

import difflib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from ..._support.encoding import decoded
from ..._support.text import printable

_TELL_OF_OTHERS = ("eval", "calibrate", "serve")  # which would be taken to obey such a key


def give_each_config(group: click.Group) -> None:
    for command in _commands(group):
        command.params.append(
            click.Option(
                ["--config"],
                type=click.Path(exists=True, dir_okay=False, path_type=Path),
                is_eager=True,
                expose_value=False,
                callback=_load,
                help="Flags from a TOML file, by their names. One on the line wins.",
            )
        )


def _commands(command: click.Command) -> Iterator[click.Command]:
    if isinstance(command, click.Group):
        for inner in command.commands.values():
            yield from _commands(inner)
    else:
        yield command


def _keys(command: click.Command) -> dict[str, click.Parameter]:
    return {
        _key(name): parameter
        for parameter in command.params
        for name in (
            parameter.opts
            if isinstance(parameter, click.Option)
            else [parameter.human_readable_name]
        )
        if parameter.expose_value
    }


def _key(name: str) -> str:
    return name.lower().replace("_", "-").strip("-")


def _load(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    """One file may serve several commands, so a key that only another takes is passed over."""
    if path is None:
        return
    try:
        given = tomllib.loads(decoded(path.read_bytes(), path)[0].removeprefix("\ufeff"))
    except ValueError as error:
        raise click.UsageError(printable(f"{path} cannot be read as TOML: {error}")) from None
    own = _keys(ctx.command)
    known = {key for command in _commands(ctx.find_root().command) for key in _keys(command)}
    ctx.default_map = defaults = {}
    for name, value in given.items():
        if _key(name) not in known:
            (nearest,) = difflib.get_close_matches(_key(name), known, 1, 0)
            raise click.UsageError(printable(f"{path}: no key is {name!r}. Is it {nearest!r}?"))
        if parameter := own.get(_key(name)):
            if parameter.name == "concurrency" and isinstance(value, int):
                # A server may hold more runs at once than the other commands do.
                value = min(value, getattr(parameter.type, "max", None) or value)
            defaults[str(parameter.name)] = _as_typed(f"{path}: {name}", value, parameter)
        elif ctx.command.name in _TELL_OF_OTHERS:
            click.echo(
                printable(f"Note: {ctx.command.name} does not use {name} of {path}."), err=True
            )


def _as_typed(where: str, value: Any, parameter: click.Parameter) -> str | list[str]:
    """As on the line, so that the flag's own type checks it. A table is NAME=TEXT for each key."""
    pairs = isinstance(value, dict) and parameter.metavar and parameter.metavar.count("=")
    values = list(value.values()) if pairs else value if isinstance(value, list) else [value]
    many = parameter.multiple or parameter.nargs == -1
    if any(isinstance(one, dict | list) for one in values) or (values != [value] and not many):
        wanted = "text, or a list of texts" if many else "one value"
        raise click.UsageError(printable(f"{where} takes {wanted}, not {value!r:.80}."))
    for key in (
        (key for key in value if "=" in key or not isinstance(value[key], str)) if pairs else ()
    ):
        raise click.UsageError(
            printable(f'{where}: write {key!r} as name = "text", with no = in the name.')
        )
    texts = [f"{key}={one}" for key, one in value.items()] if pairs else list(map(str, values))
    return texts if many else texts[0]


def outranks(flag: str, other: str) -> bool:
    """The one is on the line, and the other, which it contradicts, only in the file."""
    source = click.get_current_context().get_parameter_source
    return (source(flag), source(other)) == (
        ParameterSource.COMMANDLINE,
        ParameterSource.DEFAULT_MAP,
    )
