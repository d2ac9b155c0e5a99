"""Makes a typed function into a tool: builds its schema, and converts its arguments and result."""

import inspect
import json
import re
import typing
from collections.abc import Callable, Container, Iterable, Sequence
from enum import Enum
from functools import partial
from itertools import chain, islice
from types import SimpleNamespace
from typing import Annotated, Any, Literal

from .._machine.spec import ToolRules
from .._support.keywords import require
from .._support.plain import json_default, plain
from .._support.text import describe_error
from .._support.types import Json
from .._text.meaning import coerce_to_schema
from .argument_numbers import booleans_for_numbers, non_finite
from .call_check import Arguments, ByName, CallCheck
from .check import Check
from .parameters import name_of
from .typed import InvalidValue, read, validated

MAX_RESULT_CHARACTERS = 1_000_000


class Tool:
    """A function that a model may call, with what a call has to pass before it runs.

    A plain function in `Agent(tools=)` is `Tool(function)`. Calling a `Tool` calls its function,
    without any of the checks. See docs/tools.md.

    Args:
        fn: The function. Its signature and docstring describe it to the model. A parameter
            `context` is hidden from the model, and gets the `context=` of the agent's call.
        read_only: Whether it has no side effects. It then runs whenever the model calls it.
            Otherwise, a rewrite or a resumed run never runs it a second time.
        checks: Functions that examine a call. Each takes those of the tool's arguments that it
            names, and `context`, and returns what any check returns. A built-in check reads the
            arguments as it reads typed output. If one fails, the model gets the reasons.
        critic: Whether the critic model judges each call against the instructions and the
            conversation. A text also says yes, and gives it further criteria.
        needs_approval: Whether the run pauses until a person has decided on the call. It may be a
            function that takes arguments as a check does, and returns `True` or `False`.

    Raises:
        TypeError, ValueError: The function has no schema, or another argument is wrong.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        *,
        read_only: bool = False,
        checks: Sequence[Callable[..., Any]] = (),
        critic: bool | str = False,
        needs_approval: bool | Callable[..., Any] = False,
    ) -> None:
        if isinstance(fn, Tool):
            raise TypeError(f"{fn.name} is a Tool already. Give all its options in one Tool().")
        require("read_only", read_only, isinstance(read_only, bool), "True or False")
        require("checks", checks, isinstance(checks, list | tuple), "a list of functions")
        is_critic = isinstance(critic, bool) or (isinstance(critic, str) and bool(critic.strip()))
        require("critic", critic, is_critic, "True, False or a text of criteria")
        is_approval = isinstance(needs_approval, bool) or callable(needs_approval)
        require("needs_approval", needs_approval, is_approval, "True, False or a function")
        self.fn = fn
        self.read_only = read_only
        self.checks: tuple[Callable[..., Any] | Check, ...] = tuple(checks)
        self.critic = critic
        self.needs_approval = needs_approval
        names = self._build_schema(fn)
        self.call_checks = tuple(CallCheck(check, self.name, names) for check in checks)
        self.approval_function: ByName | None = None
        if callable(needs_approval):
            self.approval_function = ByName(needs_approval, "needs_approval", self.name, names)

    def _build_schema(self, fn: Callable[..., Any]) -> list[str]:
        """Set the name, the schema and the validator, and return the names of the arguments."""
        from pydantic import ConfigDict, Field, TypeAdapter, create_model

        self.name = name_of(fn)
        if not callable(fn) or not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise TypeError(f"A tool is a function with a plain name, made by def, not {fn!r}.")
        inner = fn.func if isinstance(fn, partial) else fn
        doc = inspect.getdoc(inner) or ""
        fixed = fn.keywords if isinstance(fn, partial) else {}
        named = {n: p for n, p in inspect.signature(fn).parameters.items() if n not in fixed}
        self._wants_context = named.pop("context", None) is not None
        try:
            typed = inner if inspect.isroutine(inner) else type(inner).__call__
            hints = _hints(typed, named)
            fields: dict[str, Any] = {}
            for name, parameter in named.items():
                if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                    raise TypeError(f"{parameter} cannot be passed by name")
                # The alias means that a parameter may be called `schema`, `json` or `_x`.
                about = Field(alias=name, **_description_in(doc, name))
                default = ... if parameter.default is parameter.empty else parameter.default
                fields[f"field_{name}"] = Annotated[hints.get(name, Any), about], default
            config = ConfigDict(extra="forbid")
            self._arguments = TypeAdapter(create_model(self.name, __config__=config, **fields))
            parameters = self._arguments.json_schema()
        except (TypeError, NameError, RuntimeError) as error:
            raise TypeError(
                f"The tool {self.name} has no schema: {str(error).splitlines()[0]}. "
                "Give it named parameters, of types that pydantic can read from JSON."
            ) from None
        function = {"name": self.name, "description": doc, "parameters": parameters}
        self.schema: Json = {"type": "function", "function": function}
        return list(named)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.fn(*args, **kwargs)

    def __repr__(self) -> str:
        return f"Tool({self.name})"

    def __reduce__(self) -> tuple[Any, ...]:
        names = "read_only", "checks", "critic", "needs_approval"
        return partial(Tool, **{name: getattr(self, name) for name in names}), (self.fn,)


def rules_of(tool: Tool) -> ToolRules:
    """Return what the machine needs to know about a tool."""
    approval: Literal["never", "always", "function"] = "always" if tool.needs_approval else "never"
    return ToolRules(
        read_only=tool.read_only,
        checks=tuple(check.spec for check in tool.call_checks),
        critic=bool(tool.critic),
        criteria=tool.critic if isinstance(tool.critic, str) else "",
        approval="function" if tool.approval_function else approval,
    )


def functions_of(tool: Tool) -> list[Callable[..., Any]]:
    """Return the tool's function, and the user's functions that judge its calls."""
    judges = [check.check.fn for check in tool.call_checks]
    if tool.approval_function:
        judges.append(tool.approval_function.fn)
    return [tool.fn, *judges]


def parse_arguments(tool: Tool, text: str, context: Any) -> Arguments:
    """Return the validated arguments of a call, or raise `ValueError` if they are invalid."""
    schema = tool.schema["function"]["parameters"]
    try:
        given = validated(tool._arguments, schema, text, context)
    except InvalidValue as error:
        raise ValueError(f"bad arguments for {tool.name}: {error}") from None
    written = {n.removeprefix("field_"): v for n, v in given if n in given.model_fields_set}
    data = coerce_to_schema(read(text, schema)[1], schema)
    reasons = chain(non_finite(written), booleans_for_numbers(data, [schema], schema))
    if reason := next(reasons, None):
        raise ValueError(f"bad arguments for {tool.name}: {reason}")
    return Arguments(text, given, {name.removeprefix("field_"): value for name, value in given})


def bind(tool: Tool, arguments: Arguments, context: Any) -> Callable[[], Any]:
    """Return the call, ready to make."""
    hidden = {"context": context} if tool._wants_context else {}
    return partial(tool.fn, **arguments.values, **hidden)


def _hints(function: Any, names: Container[str]) -> dict[str, Any]:
    """Resolve only these parameters' types. Others may be imported only for type checkers."""
    written = {n: hint for n, hint in inspect.get_annotations(function).items() if n in names}
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    return typing.get_type_hints(
        SimpleNamespace(__annotations__=written), scope, include_extras=True
    )


def _description_in(doc: str, name: str) -> Json:
    """Return a parameter's description from a Google-style or Sphinx-style docstring."""
    line = re.search(rf"^\s*(?::param )?{name}(?: \(.*?\))?: +(\S.*)", doc, re.MULTILINE)
    return {"description": line[1]} if line else {}


def as_text(value: object, error: Exception | None) -> str:
    """Return the text that the model gets as the result of a tool call."""
    if error is not None:
        return f"Error: {describe_error(error)}"
    try:
        whole = plain(value, _as_complete_data)
        text = whole if isinstance(whole, str) else json.dumps(whole, ensure_ascii=False)
    except Exception as unwritable:
        return f"The tool ran, but its result cannot be shown: {describe_error(unwritable)}"
    if len(text) > MAX_RESULT_CHARACTERS:
        return f"The tool ran, but its result is over {MAX_RESULT_CHARACTERS:,} characters long."
    return text


def _as_complete_data(value: Any) -> Any:
    """Return a value as plain data. The `str()` of a table, array or cursor omits most of it."""
    if hasattr(value, "model_dump") or isinstance(value, bytes | bytearray | set | frozenset):
        return json_default(value)
    if getattr(getattr(value, "dtype", None), "kind", "") in ("M", "m"):  # NumPy's dates
        value = value.astype(str)
    for method in ("to_csv", "write_csv", "to_pylist", "tolist"):  # pandas, Polars, Arrow, NumPy
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):
        names = list(value.keys())  # A row from a SQL join may have the same name twice.
        return (
            dict(value) if len(set(names)) == len(names) else list(zip(names, value, strict=True))
        )
    is_rows = isinstance(value, Iterable) and not isinstance(value, Enum)
    return list(islice(value, MAX_RESULT_CHARACTERS)) if is_rows else json_default(value)
