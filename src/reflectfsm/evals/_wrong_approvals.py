"""Counts the approved answers that were wrong, and decides whether their rate is within a limit."""

import json
from math import ceil

from .. import Trace
from .._support.plain import dumps
from .._support.text import digest
from .._support.types import Json
from ._statistics import trials_needed, upper_bound


class WrongApprovals:
    """The approved answers of one variant, or of a folder of traces.

    The bound holds for independent cases, and copies of a case are not independent. So a case
    counts once, as its first copy, and it counts as wrong if any copy was wrongly approved.
    """

    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._approved: set[str] = set()
        self._wrong: set[str] = set()
        self._ungraded: set[str] = set()
        self._repeats = 0

    def add(self, task: str, *, is_approved: bool, is_right: bool | None) -> None:
        """Count an answer to the case whose `task_key` is `task`.

        `is_right` is `None` if the answer could not be graded. It then counts as wrong, because
        the answers that make a grader fail may well be the wrong ones.
        """
        is_repeat = task in self._seen
        self._seen.add(task)
        self._repeats += is_repeat
        if not is_approved or (is_repeat and is_right):
            return
        self._approved.add(task)
        if is_right is None:
            self._ungraded.add(task)
        elif not is_right:
            self._wrong.add(task)

    def to_dict(self) -> Json:
        """Return the figures that `Comparison` describes under `wrong_approvals`."""
        count = len(self._wrong | self._ungraded)
        approved = len(self._approved)
        return {
            "count": count,
            "of": approved,
            "share": count / approved if approved else None,
            "upper_bound": upper_bound(count, approved),
            "ungraded": len(self._ungraded - self._wrong),
            "repeats": self._repeats,
        }


def task_key(trace: Trace) -> str:
    """Return a key that is equal for runs with the same prompt, sources and supplied draft.

    Spacing and capitals do not matter. Nor does the context, in which copies differ by their ids.
    """
    spec = trace.spec
    task = json.loads(dumps([spec.prompt, spec.sources, spec.draft]))
    return digest(dumps(_normalize(task)))


def _normalize(value: object) -> object:
    if isinstance(value, str):
        return " ".join(value.casefold().split())
    if isinstance(value, list):
        return [_normalize(item) for item in value]
    if isinstance(value, dict):
        return {key: _normalize(value[key]) for key in sorted(value)}
    return value


def format_bound(bound: float) -> str:
    """Return a bound as a percentage, rounded up so that it never looks better than it is."""
    return f"{ceil(bound * 10_000) / 10_000:.2%}"


def describe_wrong_approvals(wrong: Json) -> str:
    """Return the sentences that state the figures of `WrongApprovals.to_dict`."""
    if not wrong["of"]:
        return "No approved answer was counted, so the rate of wrong approvals is unknown."
    sentences = [
        f"Approved answers that were wrong: {wrong['count']:,} of {wrong['of']:,}. With 95% "
        f"confidence, the true rate is at most {format_bound(wrong['upper_bound'])}."
    ]
    if wrong["ungraded"]:
        sentences.append(
            "Approved answers that count as wrong because their cases were left out ungraded: "
            f"{wrong['ungraded']:,}."
        )
    if wrong["repeats"]:
        sentences.append(
            "That rate counts each case once. Copies with the same prompt, sources and draft as "
            f"another case: {wrong['repeats']:,}."
        )
    return " ".join(sentences)


def with_max_wrong(figures: Json, limit: float) -> Json:
    """Return a graded comparison's figures with `max_wrong`: whether the agent meets the limit."""
    wrong = figures["arms"]["agent"]["wrong_approvals"]
    needed = trials_needed(wrong["count"], limit)
    claim = f"at most {limit * 100:g}% of approved answers are wrong"
    passed = wrong["upper_bound"] <= limit and not figures["stopped"]
    if passed:
        message = f"These cases show that {claim}."
    elif figures["stopped"]:
        # The cases that were reached, such as the top of a sorted file, are not a fair sample.
        message = f"An eval that stopped early cannot show that {claim}. Let it finish."
    else:
        message = f"These cases do not show that {claim}. {_describe_shortfall(wrong, limit)}"
    gate = {"limit": limit, "passed": passed, "approved_needed": needed, "message": message}
    return figures | {"max_wrong": gate, "conclusion": f"{figures['conclusion']} {message}"}


def _describe_shortfall(wrong: Json, limit: float) -> str:
    """Return why the bound is over the limit, and how many approved cases would bring it under."""
    if wrong["ungraded"]:
        graded = wrong["of"] - wrong["ungraded"]
        found = f"Of the other {graded:,}, {wrong['count'] - wrong['ungraded']:,} were wrong. "
        return (
            f"There is no grade for {wrong['ungraded']:,} of the {wrong['of']:,} approved answers, "
            "because the grader returned nothing or failed, or the case could not be graded. They "
            f"count as wrong. {found if graded else ''}Have the grader return True or False for "
            "every case, and run the eval again."
        )
    needed = trials_needed(wrong["count"], limit)
    condition = f"no more than {wrong['count']:,}" if wrong["count"] else "none"
    requirement = (
        f"It takes {needed:,} different approved cases with {condition} wrong, and this eval has "
        f"{wrong['of']:,}."
    )
    if wrong["of"] and wrong["share"] > limit:
        return (
            f"The measured rate, {format_bound(wrong['share'])}, is over the limit. {requirement}"
        )
    return f"Too few cases were approved. {requirement}"
