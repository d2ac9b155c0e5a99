"""What a measurement gives."""

from collections import Counter
from copy import deepcopy
from dataclasses import dataclass

from .._core.run import Spec
from .._core.values import Json


@dataclass(frozen=True, repr=False)
class Figures:
    conclusion: str
    _figures: Json

    def to_dict(self) -> Json:
        return {"conclusion": self.conclusion, **deepcopy(self._figures)}

    def __repr__(self) -> str:
        return self.conclusion


def check_names(spec: Spec) -> list[str]:
    """Two checks of one name, as lambdas are, count apart."""
    seen: Counter[str] = Counter()
    names = []
    for check in spec.checks:
        seen[check.name] += 1
        names.append(check.name if seen[check.name] == 1 else f"{check.name} #{seen[check.name]}")
    return names
