"""Builds an output type from `--field NAME:TYPE`, for users who write no Python."""

from collections.abc import Sequence
from typing import Any, Literal

from ..._kit import column

_TYPES = {"str": str, "text": str, "int": int, "float": float, "number": float, "bool": bool}


def output_type(fields: Sequence[str]) -> Any:
    """Return a pydantic model with a field for each of these `--field` values."""
    from pydantic import Field, create_model

    parsed = [_parse_field(field) for field in fields]
    if len({column(name) for name, _ in parsed}) < len(parsed):
        raise ValueError("Two of the --field names are the same. Rename one.")
    # The user's names become aliases, because pydantic does not allow every name for a field.
    definitions: Any = {
        f"field_{index}": (annotation, Field(alias=name))
        for index, (name, annotation) in enumerate(parsed)
    }
    return create_model("Answer", **definitions)


def field_names(fields: Sequence[str]) -> list[str]:
    """Return the name in each of these `--field` values."""
    return [_parse_field(field)[0] for field in fields]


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
