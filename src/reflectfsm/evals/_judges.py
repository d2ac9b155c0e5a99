"""Which checks and criteria fail most and why, and how often people have overruled each judge."""

from collections import Counter, defaultdict
from datetime import datetime

from .._machine.run import Run
from .._machine.spec import Review
from .._strategies.opinions import check_names, opinions
from .._support.text import clipped
from .._support.types import Json
from .._trace.trace import Trace
from ._statistics import share

_REASONS_NAMED, _REASONS_HELD = 3, 1000


class Judges:
    def __init__(self) -> None:
        self._counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._reasons: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._decisions: dict[str, tuple[datetime, bool, dict[str, bool]]] = {}

    def add(self, run: Run) -> None:
        for draft in (draft for draft in run.drafts if not draft.repeat):
            said = dict(zip(check_names(run.spec), (c.reasons for c in draft.checks), strict=False))
            for kind, name, passed in opinions(run.spec, draft):
                self._counts[kind, name].update(ran=1, failed=int(not passed))
                own = [finding.reason for finding in draft.findings if finding.name == name]
                reasons = self._reasons[kind, name]
                reasons.update({clipped(r, 200) for r in (said[name] if kind == "check" else own)})
                if len(reasons) > 2 * _REASONS_HELD:
                    self._reasons[kind, name] = Counter(dict(reasons.most_common(_REASONS_HELD)))

    def add_decision(self, trace: Trace, review: Review) -> None:
        """The latest about an answer counts. One that a person has reworded was not good."""
        decision = (
            trace.started,
            review.accepts and trace.spec.draft == review.answer,
            review.opinions,
        )
        if decision[0] >= self._decisions.setdefault(review.of, decision)[0]:
            self._decisions[review.of] = decision

    def failures(self, kind: str) -> list[Json]:
        listed: list[Json] = [
            {
                "name": name,
                **counts,
                "reasons": dict(self._reasons[kind, name].most_common(_REASONS_NAMED)),
            }
            for (its, name), counts in self._counts.items()
            if its == kind
        ]
        return sorted(listed, key=lambda judge: -judge["failed"])

    @property
    def reviewed(self) -> int:
        return len(self._decisions)

    def overruled(self) -> Json:
        """Of the reviewed answers that each judge passed, and of those that it failed."""
        counts: defaultdict[str, Counter[tuple[bool, bool]]] = defaultdict(Counter)
        for _, is_good, judges in self._decisions.values():
            for name, passed in judges.items():
                counts[name][passed, is_good] += 1
        return {
            name: {
                "passed": share(n[True, False], n[True, False] + n[True, True]),
                "failed": share(n[False, True], n[False, True] + n[False, False]),
            }
            for name, n in counts.items()
        }
