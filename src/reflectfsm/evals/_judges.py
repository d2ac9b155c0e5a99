"""Counts which checks and criteria fail most and why, and how often people overruled each judge."""

from collections import Counter, defaultdict
from datetime import datetime
from typing import NamedTuple

from .. import Trace
from .._kit import Review, check_names, opinions
from .._support.text import clipped
from .._support.types import Json
from ..machine import Draft, Run
from ._statistics import share

_REASONS_REPORTED = 3
_REASONS_KEPT = 1000  # Rarer reasons are forgotten, so that memory stays bounded.

_Judge = tuple[str, str]  # its kind, such as "check" or "criterion", and its name


class _PersonsDecision(NamedTuple):
    made_at: datetime
    is_good: bool
    passed_by_judge: dict[str, bool]


class JudgeStats:
    """The part of a report that is about the individual checks and criteria."""

    def __init__(self) -> None:
        self._counts: defaultdict[_Judge, Counter[str]] = defaultdict(Counter)
        self._reasons: defaultdict[_Judge, Counter[str]] = defaultdict(Counter)
        self._decisions: dict[str, _PersonsDecision] = {}  # by the id of the reviewed run

    def add(self, run: Run) -> None:
        """Count the verdicts on each draft of a run, apart from drafts that repeat another."""
        for draft in run.drafts:
            if not draft.repeat:
                self._add_draft(run, draft)

    def _add_draft(self, run: Run, draft: Draft) -> None:
        checks = dict(zip(check_names(run.spec), draft.checks, strict=False))
        for kind, name, passed in opinions(run.spec, draft):
            self._counts[kind, name].update(ran=1, failed=int(not passed))
            if kind == "check":
                reasons = list(checks[name].reasons)
            else:
                reasons = [finding.reason for finding in draft.findings if finding.name == name]
            counts = self._reasons[kind, name]
            counts.update({clipped(reason, 200) for reason in reasons})
            if len(counts) > 2 * _REASONS_KEPT:
                self._reasons[kind, name] = Counter(dict(counts.most_common(_REASONS_KEPT)))

    def add_decision(self, trace: Trace, review: Review) -> None:
        """Count a person's decision. Only the latest one about an answer counts."""
        # An answer that the person had to edit was not good.
        is_good = review.accepts and trace.spec.draft == review.answer
        earlier = self._decisions.get(review.of)
        if earlier is None or trace.started >= earlier.made_at:
            self._decisions[review.of] = _PersonsDecision(trace.started, is_good, review.opinions)

    def failures(self, kind: str) -> list[Json]:
        """Return the counts and commonest reasons of each judge of a kind, most failures first."""
        judges: list[Json] = [
            {
                "name": name,
                **counts,
                "reasons": dict(self._reasons[kind, name].most_common(_REASONS_REPORTED)),
            }
            for (judge_kind, name), counts in self._counts.items()
            if judge_kind == kind
        ]
        return sorted(judges, key=lambda judge: -judge["failed"])

    @property
    def reviewed(self) -> int:
        """Return how many answers a person has decided on."""
        return len(self._decisions)

    def overruled(self) -> Json:
        """Return, for each judge, the shares of its passes and failures that a person reversed."""
        reversals: dict[str, dict[str, list[bool]]] = {}
        for decision in self._decisions.values():
            for name, passed in decision.passed_by_judge.items():
                by_verdict = reversals.setdefault(name, {"passed": [], "failed": []})
                by_verdict["passed" if passed else "failed"].append(passed != decision.is_good)
        return {
            name: {verdict: share(sum(flags), len(flags)) for verdict, flags in by_verdict.items()}
            for name, by_verdict in reversals.items()
        }
