"""Counts how often drafts disagreed, in which fields, and whether agreed answers were right."""

from collections import Counter

from .._support.types import Json
from ..machine import Run, outcome
from ._statistics import share


class AgreementStats:
    """The part of a report that is about the runs that voted."""

    def __init__(self) -> None:
        self._runs = 0
        self._split_runs = 0
        self._unapproved_runs = 0
        self._splits_by_field: Counter[str] = Counter()
        # These two count "approved" and "unapproved" answers.
        self._graded: Counter[str] = Counter()
        self._right: Counter[str] = Counter()

    def add(self, run: Run, *, is_approved: bool, is_right: bool | None) -> None:
        """Count a run, if it voted. `is_right` is `None` if there is no grader."""
        if not run.spec.agreement:
            return
        split_fields = _split_fields(outcome(run).votes)
        self._runs += 1
        self._split_runs += bool(split_fields)
        self._unapproved_runs += not is_approved
        self._splits_by_field.update(field for field in split_fields if field)
        if is_right is not None:
            kind = "approved" if is_approved else "unapproved"
            self._graded[kind] += 1
            self._right[kind] += is_right

    def to_dict(self) -> Json | None:
        """Return the figures, or `None` if no run voted."""
        if not self._runs:
            return None
        fields = self._splits_by_field.most_common()
        graded = sorted(self._graded.items())
        return {
            "split": share(self._split_runs, self._runs),
            "in_doubt": share(self._unapproved_runs, self._runs),
            "fields": {field: share(count, self._runs) for field, count in fields},
            "right": {kind: share(self._right[kind], total) for kind, total in graded},
        }


def _split_fields(votes: Json) -> list[str]:
    """Return the fields that got more than one answer. An answer without fields is the field ""."""
    has_fields = any(isinstance(tally, dict) for tally in votes.values())
    tallies = votes if has_fields else {"": votes}
    return [field for field, tally in tallies.items() if len(tally) > 1]
