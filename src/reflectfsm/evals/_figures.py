"""What a measurement gives."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from .._support.types import Json


@dataclass(frozen=True, repr=False)
class Figures:
    conclusion: str
    _figures: Json

    def to_dict(self) -> Json:
        return {"conclusion": self.conclusion, **deepcopy(self._figures)}

    def __repr__(self) -> str:
        return self.conclusion


def error_note(errors: Sequence[object]) -> str:
    if not errors:
        return ""
    return f"Runs that ended in an error: {len(errors):,}. The first: {errors[0]}"
