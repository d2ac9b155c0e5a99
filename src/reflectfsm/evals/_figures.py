"""The base class of what `compare` and `calibrate` return."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

from .._support.types import Json


@dataclass(frozen=True, repr=False)
class Figures:
    """The result of a measurement. Printing it shows the conclusion."""

    conclusion: str
    """The result in a few plain sentences."""
    _figures: Json

    def to_dict(self) -> Json:
        """Return the conclusion and a copy of all the figures, as JSON data."""
        return {"conclusion": self.conclusion, **deepcopy(self._figures)}

    def __repr__(self) -> str:
        return self.conclusion


def error_note(errors: Sequence[object]) -> str:
    """Return the sentences that a conclusion adds about failed runs, or "" if there are none."""
    if not errors:
        return ""
    return f"Runs that ended in an error: {len(errors):,}. The first: {errors[0]}"
