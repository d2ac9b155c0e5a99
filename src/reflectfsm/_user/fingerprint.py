"""Tells one of the user's functions from another, in any process, whatever their names are.

A fingerprint covers the function's code and the values that it refers to: its defaults, closure,
bound arguments and globals, and in turn theirs. It does not cover installed libraries, files
or the environment. So it is used only where calling the function again would cost money.
"""

import inspect
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from .._support.text import digest
from .parameters import unwrapped

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_known: WeakKeyDictionary[object, str] = WeakKeyDictionary()


def fingerprint(fn: Any, owner: object) -> str:
    """Return a digest of a function, or "" if it cannot be inspected.

    Args:
        fn: The user's function.
        owner: The object through which an agent calls it. The digest is taken once for each, so it
            stays the same for an agent whose function counts or caches its calls.
    """
    if owner not in _known:
        try:
            _known[owner] = digest(repr(_Describer(fn).describe(fn)))
        except Exception:  # It refers to an object that is nested too deeply, or that changed.
            _known[owner] = ""
    return _known[owner]


class _Describer:
    """Describes a function, and what it refers to, as nested lists of text."""

    def __init__(self, fn: Any) -> None:
        self._package = _package_of(unwrapped(fn))
        # Each value is held, so that its id cannot be reused.
        self._seen: dict[int, tuple[int, Any]] = {}

    def describe(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes | int | float):
            return repr(value)
        if isinstance(value, tuple):
            return [self.describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(repr(self.describe(item)) for item in value)
        if id(value) in self._seen:
            return f"value {self._seen[id(value)][0]}"
        self._seen[id(value)] = len(self._seen), value
        return [type(value).__qualname__, self.describe(self._parts_of(value))]

    def _parts_of(self, value: Any) -> Any:
        match value:
            case list():
                return tuple(value)
            case Mapping():
                return tuple(value.items())
            case re.Pattern():
                return value.pattern, value.flags
            case partial():
                return value.func, value.args, value.keywords
            case MethodType():
                return value.__func__, value.__self__
            case CodeType():
                return value.co_code, value.co_consts, value.co_names, value.co_varnames
            case FunctionType():
                return self._parts_of_function(value)
            case ModuleType():
                return value.__name__
            case type():
                own = [base for base in value.__mro__ if self._is_users(base)]
                members = (item for base in own for item in vars(base).items())
                return value.__qualname__, tuple(item for item in members if _is_behaviour(*item))
            case staticmethod() | classmethod():
                return value.__func__
            case property():
                return value.fget
        return self._parts_of_object(value)

    def _parts_of_function(self, fn: FunctionType) -> Any:
        closure = []
        for cell in fn.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                closure.append(cell.cell_contents)
        if not self._is_users(fn):
            return fn.__code__, closure
        names = sorted(_names_in(fn.__code__))
        used = {name: fn.__globals__[name] for name in names if name in fn.__globals__}
        # These are the values that it reads as `settings.PROMPT`, or calls as `rules.judge()`.
        modules = [module for module in used.values() if isinstance(module, ModuleType)]
        members = [vars(module).get(name) for module in modules for name in names]
        members = [m for m in members if isinstance(m, str | int | float | tuple | FunctionType)]
        return fn.__code__, fn.__defaults__, fn.__kwdefaults__, closure, used, members

    def _parts_of_object(self, value: Any) -> Any:
        attributes = dict(getattr(value, "__dict__", {}))
        if self._is_users(type(value)):
            slots = getattr(type(value), "__slots__", ())
            return type(value), attributes, [getattr(value, name, None) for name in slots]
        # A library's object, such as a client, has connections and caches beside its settings.
        if is_dataclass(value):
            attributes = {field.name: getattr(value, field.name) for field in fields(value)}
        settings = {name: item for name, item in attributes.items() if _is_setting(item)}
        return _ADDRESS.sub("", repr(value)), settings

    def _is_users(self, value: Any) -> bool:
        """Return whether a function or a class is the user's, and not an installed library's."""
        package = _package_of(value)
        if package == self._package:
            return True
        if package in sys.stdlib_module_names or package == "reflectfsm":
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return "site-packages" not in file and "dist-packages" not in file


def _is_setting(value: Any) -> bool:
    return isinstance(value, str | int | float | tuple | dict | FunctionType) or is_dataclass(value)


def _package_of(value: Any) -> str:
    return str(getattr(value, "__module__", "")).partition(".")[0]


def _names_in(code: CodeType) -> set[str]:
    """Return the global and attribute names in some code, and in the functions inside it."""
    inner = (_names_in(const) for const in code.co_consts if isinstance(const, CodeType))
    return set(code.co_names).union(*inner)


def _is_behaviour(name: str, member: Any) -> bool:
    """Return whether a member of a class is a method or a constant, and not Python's own record."""
    return inspect.isfunction(member) or not name.startswith(("__", "_abc_"))
