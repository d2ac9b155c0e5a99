"""Agreement: the tally of drafts that were written blind, and what follows from it.

A draft's vote is a dict from field to answer. An answer that has no fields has the empty path.
"""

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._machine.values import Finding
from .._support.types import Json
from .._text.equality import folded

if TYPE_CHECKING:
    from .._machine.run import Draft, Run, Spec, WaySpec

Tallies = dict[str, Counter[str]]

_ABSENT = "(absent)"
_MOST_NAMED, _LONGEST_NAMED = 5, 80


def turn(spec: "Spec", number: int) -> int:
    """Of that draft, from 0. A text that was sent back takes none."""
    return number - 1 - bool(spec.feedback)


def way(spec: "Spec", number: int) -> tuple[int, "WaySpec"]:
    assert spec.agreement is not None
    index = turn(spec, number) % len(spec.agreement.ways)
    return index, spec.agreement.ways[index]


def is_escalated(spec: "Spec", number: int) -> bool:
    after = spec.escalate_after
    return after is not None and turn(spec, number) >= max(after, _lead(spec))


def as_cast(run: "Run", answers: dict[str, str], unit: str = "") -> dict[str, str]:
    """Each as the first draft that gave it spells it.

    5 is 5 hours, until another draft says 5 days: from then on each of the three stands alone.
    """
    vote = {}
    for path, answer in answers.items():
        cast = [(draft.vote.get(path, ""), draft.unit) for draft in run.drafts if draft.vote]
        alike = [(other, its) for other, its in cast if folded(other) == folded(answer)]
        if unit and any(its not in ("", unit) for _, its in alike):
            answer = f"{answer} {unit}"
        elif not unit and any(its and other == f"{answer} {its}" for other, its in cast):
            answer = f"{answer} (no unit)"
        vote[path] = next((o for o, _ in cast if folded(o) == folded(answer)), answer)
    return vote


def tallies(drafts: "Iterable[Draft]") -> Tallies:
    votes = [draft.vote for draft in drafts if draft.vote]
    paths = dict.fromkeys(path for vote in votes for path in vote)
    return {path: Counter(vote.get(path, _ABSENT) for vote in votes) for path in paths}


def leader(run: "Run") -> int | None:
    """The index of the first draft that holds most of the leading answers, if any has voted.

    Once the stronger model has voted, only its drafts are in the running.
    """
    if not (spec := run.spec).agreement:
        return None
    counted = tallies(run.drafts)
    voters = [index for index, draft in enumerate(run.drafts) if draft.vote]
    strong = [index for index in voters if is_escalated(spec, index + 1)]
    firsts = {str(run.drafts[index].vote): index for index in reversed(strong or voters)}

    def standing(index: int) -> tuple[int, ...]:
        margins = _margins(run, counted, index).values()
        if strong:
            return sum(margin >= _lead(spec) for margin in margins), sum(margins)
        return (sum(margin >= 0 for margin in margins),)

    return max(sorted(firsts.values()), key=standing, default=None)


def is_agreed(run: "Run") -> bool:
    return leader(run) is not None and not doubts(run)


def doubts(run: "Run") -> list[Finding]:
    """Each field, or the whole answer, in which the leading draft lacks its lead."""
    if (index := leader(run)) is None:
        return []
    counted, lead = tallies(run.drafts), _lead(run.spec)
    return [
        Finding(
            f"{path or 'The answer'} is not agreed by {lead} votes. "
            f"{_in_words(_with_units(run, counted[path]))}.",
            name="agreement",
            path=path,
        )
        for path, margin in _margins(run, counted, index).items()
        if margin < lead
    ]


def _margins(run: "Run", counted: Tallies, index: int) -> dict[str, int]:
    """How far ahead each of a draft's answers is. No vote counts against the stronger model's."""
    vote, margins = run.drafts[index].vote or {}, {}
    for path, tally in counted.items():
        own = vote.get(path, _ABSENT)
        rivals = () if is_escalated(run.spec, index + 1) else tally.keys() - {own}
        margins[path] = tally[own] - max((tally[rival] for rival in rivals), default=0)
    return margins


def needed(run: "Run") -> range:
    """The numbers of the drafts that the run will ask for, whatever each of them says."""
    spec, first = run.spec, len(run.drafts) + 1
    counts = [[*sorted(tally.values(), reverse=True), 0] for tally in tallies(run.drafts).values()]

    def may_end_with(last: int) -> bool:
        ahead = (c[0] if is_escalated(spec, last) else c[0] - c[1] for c in counts)
        passes, votes = turn(spec, last) + 1, min(ahead, default=0) + last - first + 1
        is_enough = votes >= _lead(spec) and passes >= spec.min_iterations
        return is_enough or passes >= spec.max_iterations

    last = first
    while not (spec.tools or may_end_with(last)):
        last += 1
    return range(first, last + 1)


def known_before(run: "Run", number: int) -> "tuple[Draft, ...]":
    """The drafts that are sure to have been judged when that one is asked for."""
    return run.drafts[: max(number - max(_lead(run.spec), run.spec.min_iterations), 0)]


def votes(run: "Run") -> Json:
    """From answer to count, the leader first. With fields, from each to such a dict."""
    index = leader(run)
    kept, found = (index is not None and run.drafts[index].vote) or {}, {}
    for path, tally in tallies(run.drafts).items():
        own = kept.get(path, _ABSENT)
        found[path] = _with_units(run, {own: tally[own]} | dict(tally.most_common()))
    return found[""] if list(found) == [""] else found


def _with_units(run: "Run", tally: dict[str, int]) -> dict[str, int]:
    """Where units are in dispute, the first answer to come is told with its own too."""
    units = {d.vote[""]: d.unit for d in run.drafts if d.vote and d.unit}

    def told(answer: str) -> str:
        is_disputed = any(other == f"{answer} {unit}" for other, unit in units.items())
        whole = f"{answer} {units.get(answer, '')}".strip()
        return whole if is_disputed and whole not in tally else answer

    return {told(answer): count for answer, count in tally.items()}


def in_words(votes: Json) -> str:
    """Of what `votes` gives."""
    if any(isinstance(count, dict) for count in votes.values()):
        return "\n".join(f"{path}: {_in_words(tally)}" for path, tally in votes.items())
    return _in_words(votes)


def _in_words(tally: dict[str, int]) -> str:
    named = [f"{count} for {_short(answer)}" for answer, count in tally.items()]
    rest = len(named) - _MOST_NAMED
    return ", ".join([*named[:_MOST_NAMED], *([f"and {rest} more"] if rest > 0 else [])])


def _short(answer: str) -> str:
    return f'"{answer[:_LONGEST_NAMED]}{"..." * (len(answer) > _LONGEST_NAMED)}"'


def _lead(spec: "Spec") -> int:
    assert spec.agreement is not None
    return spec.agreement.lead
