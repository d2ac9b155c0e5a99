"""What each judge made of a draft, for comparison with a label or a person's decision."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from .._machine.run import Draft
from .._machine.spec import Spec


class Opinion(NamedTuple):
    """Whether one check, one named criterion or the critic passed a draft."""

    kind: str
    """One of "check", "criterion" and "critic"."""
    name: str
    passed: bool

    @property
    def judge(self) -> str:
        """The name under which reports list the judge, such as "critic" or "check max_words"."""
        return self.kind if self.kind == self.name else f"{self.kind} {self.name}"


def opinions(spec: Spec, draft: Draft) -> Iterator[Opinion]:
    """Yield the opinion of each judge that saw the draft."""
    for name, checked in zip(check_names(spec), draft.checks, strict=False):
        yield Opinion("check", name, not checked.reasons)
    # The verdict in a recheck is copied from an earlier run, so it is no opinion of the critic's.
    if not draft.verdict or spec.is_recheck:
        return
    yield Opinion("critic", "critic", draft.approved)
    if spec.critic == "model":
        for name in spec.named_criteria:
            yield Opinion("criterion", name, name in draft.met)


def check_names(spec: Spec) -> list[str]:
    """Return a distinct name for each check. A repeated name, as lambdas have, gets a number."""
    seen: Counter[str] = Counter()
    names = []
    for check in spec.checks:
        seen[check.name] += 1
        names.append(check.name if seen[check.name] == 1 else f"{check.name} #{seen[check.name]}")
    return names
