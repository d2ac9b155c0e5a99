"""Calls the functions that examine a tool call's arguments: checks, and `needs_approval`."""

import inspect
import json
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._machine.events import Checked, Event, Failed
from .._machine.values import Fault
from .._support.text import clipped, describe_error
from .._support.types import Json, evolve, native
from .._text.loose_json import Malformed, sole_value
from . import check as checks
from .check import Check
from .parameters import name_of, unwrapped


class Arguments(NamedTuple):
    """The arguments of one call, in the forms in which checks take them."""

    text: str
    """As the model wrote them."""
    output: Any
    """As one value, which a built-in check reads like typed output."""
    values: Json
    """By name, as the tool will get them."""


def unvalidated_arguments(text: str) -> Arguments:
    """Return the arguments of a call that another program will run.

    That program may read them in any way. So they hold every value of a repeated key, and text that
    is not strict JSON is also kept as it is.
    """
    try:
        return Arguments(text, [json.loads(text, object_pairs_hook=list)], {})
    except (ValueError, RecursionError):
        pass
    try:
        return Arguments(text, [text, sole_value(text)], {})
    except Malformed:
        return Arguments(text, [text], {})


class ByName:
    """A function that takes those of a tool's arguments that it names, and `context`."""

    def __init__(self, fn: Callable[..., Any], what: str, tool: str, names: Sequence[str]) -> None:
        self.fn = fn
        parameters = inspect.signature(fn).parameters
        fixed = fn.keywords if isinstance(fn, partial) else {}
        takes_all = any(one.kind is one.VAR_KEYWORD for one in parameters.values())
        self._names = [n for n in names if (takes_all or n in parameters) and n not in fixed]
        self._wants_context = "context" in parameters
        declared = [name for name in parameters if name not in fixed]
        try:
            self._bind_with(inspect.signature(fn).bind, dict.fromkeys(names), None)()
            # With only its defaults, it would give the same answer for every call.
            if declared and not (self._names or self._wants_context or takes_all):
                raise TypeError(f"the tool has no argument {declared[0]!r}")
        except TypeError as error:
            raise TypeError(
                f"{what} cannot be called for the tool {tool}: {error}. Name its parameters like "
                f"the tool's. It may take {', '.join([*names, 'context'])}."
            ) from None

    def bind(self, arguments: Arguments, context: Any) -> Callable[[], Any]:
        """Return the call, ready to make."""
        return self._bind_with(self.fn, arguments.values, context)

    def _bind_with(self, fn: Callable[..., Any], values: Json, context: Any) -> Callable[[], Any]:
        hidden = {"context": context} if self._wants_context else {}
        return partial(fn, **{name: values[name] for name in self._names}, **hidden)


class CallCheck:
    """One of a tool's checks: the user's function of the arguments, or a built-in check.

    Attributes:
        check: Its name and options, which say how to read what it returns or raises.
        spec: What the machine needs to know about it.
    """

    def __init__(self, given: Callable[..., Any], tool: str, names: Sequence[str]) -> None:
        if not callable(given):
            raise TypeError(
                f"A tool's check is a function of its arguments, not {given!r}. "
                "For a rule in words, use Tool(critic=...)."
            )
        if isinstance(given, Check) and given.llm is not None:
            raise TypeError(
                f"The check {given.name} asks a model, which a tool's check cannot do. "
                "To have a model judge the calls, use Tool(critic=True)."
            )
        self._by_name: ByName | None = None
        if isinstance(given, Check) and _is_built_in(given.fn):
            self.check = given
            self.spec = checks.spec_of(given)
            return
        if isinstance(given, Check):
            self.check = given
        else:  # A `Check` refuses a function that cannot take a draft's text.
            self.check = evolve(Check(bool, name=name_of(given)), fn=given)
        self._by_name = ByName(self.check.fn, f"The check {self.check.name}", tool, names)
        self.spec = evolve(checks.spec_of(self.check), takes=())

    def bind(self, arguments: Arguments, context: Any, given: Json) -> Callable[[], Any]:
        """Return the call, ready to make. `given` is what a built-in check takes from the run."""
        if self._by_name:
            return self._by_name.bind(arguments, context)
        return bind_as_output(self.check, arguments, context, given)


def _is_built_in(fn: Callable[..., Any]) -> bool:
    return str(getattr(unwrapped(fn), "__module__", "")).startswith("reflectfsm.")


def bind_as_output(
    check: Check, arguments: Arguments, context: Any, given: Json
) -> Callable[[], Any]:
    """Return the call of a check of drafts that gets the arguments as typed output."""
    return checks.bind(check, arguments.text, context=context, output=arguments.output, **given)


def read_approval(tool: str, value: object, error: Exception | None) -> Event:
    """Turn what `needs_approval` returned or raised into an event. Only `False` lets a call by."""
    value = native(value)
    if isinstance(value, bool):
        return Checked(("It needs a person's approval.",) if value else ())
    problem = f"raised {describe_error(error)}" if error else f"returned {clipped(repr(value), 80)}"
    message = f"needs_approval of the tool {tool} {problem}. It must return True or False."
    return Failed(Fault("check", message))
