"""Builds an output type from `--field NAME:TYPE`, for users who write no Python."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal

from ..._kit import column

_TYPES = {"str": str, "text": str, "int": int, "float": float, "number": float, "bool": bool}


def output_type(fields: Sequence[str]) -> Any:
    """Return a pydantic model with a field for each of these `--field` values.

    `model_dump()` has every field under the user's name for it. That name is an attribute too,
    unless pydantic needs it for itself.
    """
    from pydantic import ConfigDict, Field, create_model

    parsed = [_parse_field(field) for field in fields]
    if len({column(name) for name, _ in parsed}) < len(parsed):
        raise ValueError("Two of the --field names are the same. Rename one.")
    definitions: Any = {
        _attribute_name(name): (annotation, Field(alias=name)) for name, annotation in parsed
    }
    config = ConfigDict(serialize_by_alias=True, protected_namespaces=())
    with warnings.catch_warnings():
        # A field such as `copy` or `json` hides only a method that pydantic has deprecated.
        warnings.filterwarnings("ignore", "Field name .* shadows an attribute")
        return create_model("Answer", __config__=config, **definitions)


def field_names(fields: Sequence[str]) -> list[str]:
    """Return the name in each of these `--field` values."""
    return [_parse_field(field)[0] for field in fields]


def _attribute_name(name: str) -> str:
    """Return the field's own name, or a substitute if a pydantic model cannot have that field."""
    from pydantic import BaseModel

    is_model_method = name.startswith("model_") and name in dir(BaseModel)
    if is_model_method or name.startswith("_") or name == "Config":
        return f"field:{name}"  # No other field has this name, because a colon ends a name.
    return name


def _parse_field(field: str) -> tuple[str, Any]:
    """Return the name and the type annotation in a value such as `price:float?`."""
    name, _, type_text = (part.strip() for part in field.partition(":"))
    type_name = type_text.removesuffix("?") or "str"
    choices = tuple(choice.strip() for choice in type_name.split("|"))
    annotation: Any = Literal[choices] if len(choices) > 1 else _TYPES.get(type_name.lower())
    if not (name and annotation):
        raise ValueError(
            f"--field takes NAME:TYPE, not {field!r}. The type is str, int, float, bool or choices "
            "such as red|green. Add ? to the type if the field may be empty."
        )
    if type_text.endswith("?"):
        return name, annotation | None
    return name, annotation
