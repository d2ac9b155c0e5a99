"""What each judge made of a draft, to be held against a label or a person's decision."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .._machine.run import Draft
from .._machine.spec import Spec


class Opinion(NamedTuple):
    kind: str
    name: str
    passed: bool

    @property
    def judge(self) -> str:
        return self.kind if self.kind == self.name else f"{self.kind} {self.name}"


def opinions(spec: Spec, draft: Draft) -> Iterator[Opinion]:
    for name, answer in zip(check_names(spec), draft.checks, strict=False):
        yield Opinion("check", name, not answer.reasons)
    if draft.verdict and not spec.is_recheck:  # whose verdict is only handed on
        yield Opinion("critic", "critic", draft.approved)
        for name in spec.named_criteria if spec.critic == "model" else ():
            yield Opinion("criterion", name, name in draft.met)


def check_names(spec: Spec) -> list[str]:
    """Two checks of one name, as lambdas are, count apart."""
    seen: Counter[str] = Counter()
    names = []
    for check in spec.checks:
        seen[check.name] += 1
        names.append(check.name if seen[check.name] == 1 else f"{check.name} #{seen[check.name]}")
    return names
