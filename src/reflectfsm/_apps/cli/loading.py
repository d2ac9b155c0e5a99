"""`module:name` and `file.py:name` on the command line."""

import hashlib
import importlib
import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import click

from ..._support.text import describe_error, printable
from ..._support.threads import exits_as_errors


def load(reference: str) -> Any:
    """The object there. Modules are looked for here first, and a file's imports beside it."""
    source, _, name = reference.rpartition(":")
    if not source or not name:
        raise click.UsageError(f"{reference!r} names no object. Write module:name or file.py:name.")
    path = Path(source).resolve() if source.endswith(".py") else None
    sys.path.insert(0, str(path.parent if path else Path.cwd()))
    try:
        with exits_as_errors():
            return getattr(_from_file(path) if path else importlib.import_module(source), name)
    except Exception as error:
        raise click.UsageError(
            printable(f"Cannot load {reference}: {describe_error(error)}")
        ) from None


def _from_file(path: Path) -> ModuleType:
    """Under its own name if that is free, so that a module which imports it gets the same one."""
    is_free = path.stem not in {*sys.modules, *sys.stdlib_module_names} and path.stem.isidentifier()
    is_loaded = getattr(sys.modules.get(path.stem), "__file__", None) == str(path)
    name = path.stem if is_free or is_loaded else f"_{hashlib.sha256(bytes(path)).hexdigest()[:16]}"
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
