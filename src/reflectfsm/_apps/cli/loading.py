"""Loads what the command line refers to: Python objects and text files."""

import hashlib
import importlib
import sys
from collections.abc import Iterable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from ..._support.encoding import decoded
from ..._support.text import describe_error, printable
from ..._support.threads import exits_as_errors


def load_object(reference: str) -> Any:
    """Return the object that `module:name` or `file.py:name` refers to.

    A module is looked for in the current directory first. The imports of a file are looked for in
    that file's folder first.
    """
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise click.UsageError(
            f"{reference!r} does not name an object. Write module:name or file.py:name."
        )
    path = Path(source).resolve() if source.endswith(".py") else None
    sys.path.insert(0, str(path.parent if path else Path.cwd()))
    try:
        with exits_as_errors():
            module = _import_file(path) if path else importlib.import_module(source)
            return getattr(module, name)
    except Exception as error:
        message = f"Cannot load {reference}: {describe_error(error)}"
        raise click.UsageError(printable(message)) from None


def _import_file(path: Path) -> ModuleType:
    name = _module_name(path)
    if name not in sys.modules:
        spec = spec_from_file_location(name, path)
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _module_name(path: Path) -> str:
    """Return the file's own name if it is free, so that importing it gives the same module."""
    name = path.stem
    is_taken = name in sys.modules or name in sys.stdlib_module_names
    is_this_file = getattr(sys.modules.get(name), "__file__", None) == str(path)
    if is_this_file or (name.isidentifier() and not is_taken):
        return name
    return "_" + hashlib.sha256(bytes(path)).hexdigest()[:16]


def decode_text(data: bytes, name: object, encoding: str | None = None) -> str:
    """Return the data as text, without a byte order mark.

    Args:
        data: The content of a file or of standard input.
        name: What messages call the data.
        encoding: Its encoding, or `None` to detect it.
    """
    text, _ = decoded(data, name, encoding)
    return text.removeprefix("\ufeff")


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return the text of a file. Its encoding is detected unless it is given."""
    return decode_text(path.read_bytes(), path, encoding)


def read_sources(paths: Iterable[Path], encoding: str | None) -> dict[str, str]:
    """Return the text of each `--source` file by its name, or by its path if names clash."""
    unique_paths = list(dict.fromkeys(paths))
    names_are_unique = len({path.name for path in unique_paths}) == len(unique_paths)
    sources = {}
    for path in unique_paths:
        name = path.name if names_are_unique else path.as_posix()
        # An answer cites a source as [name], so the name itself cannot have square brackets.
        sources[name.replace("[", "(").replace("]", ")")] = read_text(path, encoding)
    return sources
