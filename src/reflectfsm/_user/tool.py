"""Makes a typed function into a tool: builds its schema, and converts its arguments and result."""

import inspect
import json
import re
import typing
from collections.abc import Callable, Container, Iterable
from enum import Enum
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Annotated, Any

from .._support.plain import json_default, plain
from .._support.text import describe_error
from .._support.types import Json
from .parameters import name_of
from .typed import InvalidValue, validated

MAX_RESULT_CHARACTERS = 1_000_000


class Tool:
    """A function that a model may call, with the schema that describes it to the model."""

    def __init__(self, fn: Callable[..., Any]) -> None:
        from pydantic import ConfigDict, Field, TypeAdapter, create_model

        self.fn = fn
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

    def __reduce__(self) -> tuple[Any, ...]:
        return Tool, (self.fn,)

    def bind(self, arguments: str, context: Any) -> Callable[[], Any]:
        """Return the call, ready to make, or raise `ValueError` if the arguments are invalid."""
        try:
            given = validated(
                self._arguments, self.schema["function"]["parameters"], arguments, context
            )
        except InvalidValue as error:
            raise ValueError(f"bad arguments for {self.name}: {error}") from None
        values = {name.removeprefix("field_"): value for name, value in given}
        if self._wants_context:
            values["context"] = context
        return partial(self.fn, **values)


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
