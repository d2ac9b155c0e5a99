"""Converts the library's values to plain JSON data, and back."""

import json
from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from datetime import date
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

if TYPE_CHECKING:
    from pydantic import TypeAdapter

T = TypeVar("T")


def json_default(value: Any) -> Any:
    """Convert a value that JSON has no form for. The last resort is its `str()`."""
    if is_dataclass(value) and hasattr(value, "__dict__"):
        return vars(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


_ENCODER = json.JSONEncoder(default=json_default, separators=(",", ":"))
_SCALARS = frozenset([str, int, float, bool, type(None)])


def dumps(value: Any) -> str:
    """Return the value as one line of ASCII JSON, converted by `json_default` where needed."""
    return _ENCODER.encode(value)


def plain(value: Any, convert: Callable[[Any], Any] = json_default) -> Any:
    """Return a copy made only of JSON's types. `convert` handles values of any other type."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, dict):  # JSON allows only strings as keys.
        return {str(k): v if type(v) in _SCALARS else plain(v, convert) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, convert) for item in value]
    return str(value) if isinstance(value, str) else plain(convert(value), convert)


class ByType:
    """Marks a union whose members each have a `type`, so that pydantic need not try them all."""

    @classmethod
    def __get_pydantic_core_schema__(cls, union: Any, handler: Any) -> Any:
        from pydantic import Discriminator

        return handler.generate_schema(Annotated[union, Discriminator("type")])


@cache
def type_adapter(kind: Any) -> "TypeAdapter[Any]":
    """Return pydantic's validator for a type, which is built only once."""
    from pydantic import TypeAdapter  # It is slow to import, and many runs never need it.

    return TypeAdapter(kind)


def restore(kind: type[T], data: Any) -> T:
    """Rebuild a value of type `kind` from what `plain` returned, or raise `ValueError`."""
    value: T = type_adapter(cast(Hashable, kind)).validate_python(data)
    return value
