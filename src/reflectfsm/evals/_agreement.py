"""How often drafts disagreed, in which fields, and whether agreed answers were the right ones."""

from collections import Counter

from .._machine.run import Run
from .._strategies.tallies import tallies
from .._support.types import Json
from ._statistics import share


class Splits:
    def __init__(self) -> None:
        self._runs: Counter[str] = Counter()
        self._fields: Counter[str] = Counter()
        self._right: Counter[str] = Counter()
        self._graded: Counter[str] = Counter()

    def add(self, run: Run, *, is_approved: bool, is_right: bool | None) -> None:
        if not run.spec.agreement:
            return
        split = [path for path, tally in tallies(run.drafts).items() if len(tally) > 1]
        self._runs.update(all=1, split=int(bool(split)), in_doubt=int(not is_approved))
        self._fields.update(filter(None, split))
        if is_right is not None:
            self._graded[kind := "approved" if is_approved else "unapproved"] += 1
            self._right[kind] += is_right

    def to_dict(self) -> Json | None:
        if not (runs := self._runs["all"]):
            return None
        return {
            **{name: share(self._runs[name], runs) for name in ("split", "in_doubt")},
            "fields": {path: share(count, runs) for path, count in self._fields.most_common()},
            "right": {
                kind: share(self._right[kind], n) for kind, n in sorted(self._graded.items())
            },
        }
