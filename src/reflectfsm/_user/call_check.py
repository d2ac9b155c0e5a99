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
from .parameters import LACKS_CONTEXT, is_built_in, name_of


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
    """A function that takes those of a tool's arguments that it names, and `context`.

    Any other parameter is an error, even if it has a default. It may be a misspelt argument, and
    the function would then judge that default in place of the call.

    Attributes:
        fn: The function.
    """

    def __init__(self, fn: Callable[..., Any], what: str, tool: str, names: Sequence[str]) -> None:
        self.fn = fn
        self._what = f"{what} of the tool {tool}"
        fixed = fn.keywords if isinstance(fn, partial) else {}
        parameters = inspect.signature(fn).parameters
        declared = [one for name, one in parameters.items() if name not in fixed]
        offered = [*names, "context"]
        if problem := _why_not_callable(declared, offered):
            raise TypeError(
                f"{what} cannot be called for the tool {tool}: {problem}. Name its parameters like "
                f"the tool's. It may take {', '.join(offered)}. To give it a setting of your own, "
                "use functools.partial."
            )
        takes_all = any(one.kind is one.VAR_KEYWORD for one in declared)
        self._names = [n for n in names if (takes_all or n in parameters) and n not in fixed]
        context = next((one for one in declared if one.name == "context"), None)
        self._wants_context = context is not None
        self._requires_context = context is not None and context.default is context.empty

    def fault_without(self, context: Any) -> Fault | None:
        """Return the error if the function needs a context, and there is none.

        It must not be called then. Given `None`, `context == "guest"` would let every call pass.
        """
        if self._requires_context and context is None:
            return Fault("check", f"{self._what} {LACKS_CONTEXT}")
        return None

    def bind(self, arguments: Arguments, context: Any) -> Callable[[], Any]:
        """Return the call, ready to make."""
        hidden = {"context": context} if self._wants_context else {}
        return partial(self.fn, **{name: arguments.values[name] for name in self._names}, **hidden)


def _why_not_callable(declared: list[inspect.Parameter], offered: list[str]) -> str | None:
    """Return why a parameter would not get its value from a call, or `None` if each would."""
    for parameter in declared:
        if parameter.kind is parameter.VAR_KEYWORD:
            continue
        if parameter.kind is parameter.VAR_POSITIONAL and len(declared) > 1:
            continue
        if parameter.name not in offered:
            return f"the tool has no argument {parameter.name!r}"
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            return f"{parameter.name!r} cannot be passed by name"
    return None


class CallCheck:
    """One of a tool's checks: the user's function of the arguments, or a built-in check.

    Attributes:
        check: Its name and options, which say how to read what it returns or raises.
        spec: What the machine needs to know about it.
        by_name: The user's function, or `None` for a built-in check.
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
        self.by_name: ByName | None = None
        if isinstance(given, Check) and is_built_in(given.fn):
            self.check = given
            self.spec = checks.spec_of(given)
            return
        if isinstance(given, Check):
            self.check = given
        else:  # A `Check` refuses a function that cannot take a draft's text.
            self.check = evolve(Check(bool, name=name_of(given)), fn=given)
        self.by_name = ByName(self.check.fn, f"The check {self.check.name}", tool, names)
        self.spec = evolve(checks.spec_of(self.check), takes=())

    def bind(self, arguments: Arguments, context: Any, given: Json) -> Callable[[], Any]:
        """Return the call, ready to make. `given` is what a built-in check takes from the run."""
        if self.by_name:
            return self.by_name.bind(arguments, context)
        return bind_as_output(self.check, arguments, context, given)


def bind_as_output(
    check: Check, arguments: Arguments, context: Any, given: Json
) -> Callable[[], Any]:
    """Return the call of a check of drafts that gets the arguments as typed output."""
    return checks.bind(
        check, arguments.text, context=context, output=arguments.output, _is_call=True, **given
    )


def read_approval(tool: str, value: object, error: Exception | None) -> Event:
    """Turn what `needs_approval` returned or raised into an event. Only `False` lets a call by."""
    value = native(value)
    if isinstance(value, bool):
        return Checked(("It needs a person's approval.",) if value else ())
    problem = f"raised {describe_error(error)}" if error else f"returned {clipped(repr(value), 80)}"
    message = f"needs_approval of the tool {tool} {problem}. It must return True or False."
    return Failed(Fault("check", message))
