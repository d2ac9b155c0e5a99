"""`--field NAME:TYPE`: typed output, with no Python."""

from collections.abc import Sequence
from typing import Any, Literal

from ..._kit import column

_TYPES = {"str": str, "text": str, "int": int, "float": float, "number": float, "bool": bool}


def output_type(fields: Sequence[str]) -> Any:
    from pydantic import Field, create_model

    parsed = [_parsed(field) for field in fields]
    if len({column(name) for name, _ in parsed}) < len(parsed):
        raise ValueError("Two of the --field names are the same. Rename one.")
    # Under aliases, since a column's name need not be one that pydantic allows.
    named: Any = {f"field_{n}": (kind, Field(alias=name)) for n, (name, kind) in enumerate(parsed)}
    return create_model("Answer", **named)


def names(fields: Sequence[str]) -> list[str]:
    return [_parsed(field)[0] for field in fields]


def _parsed(field: str) -> tuple[str, Any]:
    name, _, written = (part.strip() for part in field.partition(":"))
    word = written.removesuffix("?") or "str"
    choices = tuple(choice.strip() for choice in word.split("|"))
    kind: Any = Literal[choices] if len(choices) > 1 else _TYPES.get(word.lower())
    if not (name and kind):
        raise ValueError(
            f"--field takes NAME:TYPE, not {field!r}. The type is str, int, float, bool or choices "
            "such as red|green, with ? after it if the field may be empty."
        )
    return name, kind | None if written.endswith("?") else kind
