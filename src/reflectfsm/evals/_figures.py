"""What a measurement gives."""

from copy import deepcopy
from dataclasses import dataclass

from .._core.values import Json


@dataclass(frozen=True, repr=False)
class Figures:
    conclusion: str
    _figures: Json

    def to_dict(self) -> Json:
        return {"conclusion": self.conclusion, **deepcopy(self._figures)}

    def __repr__(self) -> str:
        return self.conclusion
