"""Counts the votes of independent drafts.

A draft's *vote* maps each field to its answer. An answer without fields has the path "". An
answer's *margin* is how many votes it has more than any other. It is *agreed* when its margin has
reached the setting `lead`.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import compress, islice, repeat
from operator import contains

from .._machine.run import Draft, Run
from .._machine.spec import AgreementSpec, Spec, WaySpec
from .._machine.values import Finding
from .._support.types import Json
from .._text.equality import folded

Tallies = dict[str, Counter[str]]

JUDGE = "agreement"
"""The name of the vote in findings and logs."""
NO_ANSWER = "(no answer)"
"""The vote of a draft that says "N/A" or the like. It counts as a rival, and is never agreed."""

_ABSENT = "(absent)"
_MAX_ANSWERS_NAMED = 5
_MAX_ANSWER_LENGTH = 80


def settings(spec: Spec) -> AgreementSpec:
    """Return the settings of the vote."""
    assert spec.agreement is not None
    return spec.agreement


def position(spec: Spec, number: int) -> int:
    """Return a draft's zero-based position among the voters. A text that was sent back has none."""
    return number - 2 if spec.feedback else number - 1


def way_of(spec: Spec, number: int) -> tuple[int, WaySpec]:
    """Return the way in which this draft is asked for, after its index."""
    ways = settings(spec).ways
    index = position(spec, number) % len(ways)
    return index, ways[index]


def drafts_before_escalation(escalate_after: int, lead: int) -> int:
    """Return how many drafts the agent's own model writes. It gets enough to reach a lead."""
    return max(escalate_after, lead)


def is_escalated(spec: Spec, number: int) -> bool:
    """Return whether the stronger model writes this draft."""
    if spec.escalate_after is None:
        return False
    own_drafts = drafts_before_escalation(spec.escalate_after, settings(spec).lead)
    return position(spec, number) >= own_drafts


def as_vote(run: Run, answers: dict[str, str], unit: str = "") -> dict[str, str]:
    """Return these answers as a vote, each spelled as in the first draft that gave it.

    "5" is the same as "5 hours" until another draft says "5 days". From then on, all three differ.
    """
    earlier = [draft.vote for draft in run.drafts if draft.vote]
    with_units = [(draft.vote, draft.unit) for draft in run.drafts if draft.vote and draft.unit]
    vote = {}
    for path, answer in answers.items():
        measured = [(other.get(path, ""), its_unit) for other, its_unit in with_units]
        earlier_units = {
            its_unit for other, its_unit in measured if folded(other) == folded(answer)
        }
        if unit and earlier_units - {unit}:
            answer = f"{answer} {unit}"
        elif not unit and any(other == f"{answer} {its_unit}" for other, its_unit in measured):
            answer = f"{answer} (no unit)"
        is_same = map(folded(answer).__eq__, map(folded, _answers_at(path, earlier)))
        vote[path] = next(compress(_answers_at(path, earlier), is_same), answer)
    return vote


def _answers_at(path: str, votes: Iterable[dict[str, str]]) -> Iterable[str]:
    return map(dict.get, votes, repeat(path), repeat(""))


def tallies(drafts: Iterable[Draft]) -> Tallies:
    """Return the count of each answer, for each field."""
    votes = [draft.vote for draft in drafts if draft.vote]
    fields: dict[str, str] = {}
    for vote in votes:
        fields |= vote
    blank = dict.fromkeys(fields, _ABSENT)
    columns = zip(*((blank | vote).values() for vote in votes), strict=True)
    return dict(zip(blank, map(Counter, columns), strict=True))


def leader(run: Run) -> int | None:
    """Return the index of the first draft with most of the leading answers, if any has voted.

    Once the stronger model has voted, only its drafts can lead.
    """
    return _leader(run, tallies(run.drafts))


def _leader(run: Run, counted: Tallies) -> int | None:
    voters = [index for index, draft in enumerate(run.drafts) if draft.vote]
    strong = [index for index in voters if is_escalated(run.spec, index + 1)]
    if not strong:
        return _first_with_most_leading_answers(run, counted, voters)
    lead = settings(run.spec).lead

    def standing(index: int) -> tuple[int, int]:
        margins = _margins(run, counted, index).values()
        return sum(margin >= lead for margin in margins), sum(margins)

    return max(strong, key=standing)


def _first_with_most_leading_answers(run: Run, counted: Tallies, voters: list[int]) -> int | None:
    leading = [_most_common(tally) for tally in counted.values()]
    best = None
    most = -1
    for index in voters:
        vote = run.drafts[index].vote or {}
        count = sum(map(contains, leading, map(vote.get, counted, repeat(_ABSENT))))
        if count == len(counted):
            return index
        if count > most:
            best = index
            most = count
    return best


def _most_common(tally: Counter[str]) -> set[str]:
    """Return the answers that no other answer is ahead of."""
    most = max(tally.values())
    return {answer for answer, count in tally.items() if count == most}


def is_agreed(run: Run) -> bool:
    """Return whether one draft holds an agreed answer in every field."""
    counted = tallies(run.drafts)
    index = _leader(run, counted)
    if index is None:
        return False
    margins = _margins(run, counted, index).values()
    return all(margin >= settings(run.spec).lead for margin in margins)


def doubts(run: Run) -> list[Finding]:
    """Return a finding for each field, or the whole answer, that is not agreed."""
    counted = tallies(run.drafts)
    index = _leader(run, counted)
    if index is None:
        return []
    if _gives_no_answer(run.drafts[index]):
        reason = f"The model gave no answer. {_describe_tally(votes(run))}."
        return [Finding(reason, name=JUDGE)]
    lead = settings(run.spec).lead
    units = _units(run)
    return [
        Finding(
            f"{path or 'The answer'} is not agreed by {lead} votes. "
            f"{_describe_tally(_with_units(units, counted[path]))}.",
            name=JUDGE,
            path=path,
        )
        for path, margin in _margins(run, counted, index).items()
        if margin < lead
    ]


def why_not_agreed(run: Run) -> str:
    """Return why no answer is agreed, for a log. It quotes no answer and names no field."""
    counted = tallies(run.drafts)
    index = _leader(run, counted)
    if index is None:
        return "no draft cast a vote"
    if _gives_no_answer(run.drafts[index]):
        return "the model gave no answer"
    margin = min(_margins(run, counted, index).values())
    return f"the margin is {margin}, and lead is {settings(run.spec).lead}"


def _gives_no_answer(draft: Draft) -> bool:
    return draft.vote == {"": NO_ANSWER}


def _margins(run: Run, counted: Tallies, index: int) -> dict[str, int]:
    """Return how far ahead each of a draft's answers is. A stronger model has no rivals."""
    if _gives_no_answer(run.drafts[index]):
        return {"": 0}
    vote = run.drafts[index].vote or {}
    has_rivals = not is_escalated(run.spec, index + 1)
    margins = {}
    for path, tally in counted.items():
        own = vote.get(path, _ABSENT)
        margins[path] = tally[own]
        if has_rivals:
            rivals = {**tally, own: 0}
            margins[path] -= max(rivals.values())
    return margins


def needed_drafts(run: Run) -> range:
    """Return the numbers of the drafts that the run will ask for, whatever each of them says."""
    spec = run.spec
    first = len(run.drafts) + 1
    if spec.tools:  # only one draft at a time can have tool rounds
        return range(first, first + 1)
    counts = [[*sorted(tally.values(), reverse=True), 0] for tally in tallies(run.drafts).values()]
    unreadable_passes = run.passes - run.judged

    def may_end_with(last: int) -> bool:
        leads = (top if is_escalated(spec, last) else top - second for top, second, *_ in counts)
        best_possible_lead = min(leads, default=0) + last - first + 1
        passes = position(spec, last) + 1
        may_agree = best_possible_lead >= settings(spec).lead and passes >= spec.min_iterations
        return may_agree or passes + unreadable_passes >= spec.max_iterations

    last = first
    while not may_end_with(last):
        last += 1
    return range(first, last + 1)


def judged_before(run: Run, number: int) -> tuple[Draft, ...]:
    """Return the drafts that are sure to have been judged by the time this one is asked for."""
    most_at_once = max(settings(run.spec).lead, run.spec.min_iterations)
    return run.drafts[: max(number - most_at_once, 0)]


def votes(run: Run) -> Json:
    """Return the count of each answer, the leader first. With fields, that for each field."""
    counted = tallies(run.drafts)
    index = _leader(run, counted)
    units = _units(run)
    leading = {} if index is None else run.drafts[index].vote or {}
    by_path = {}
    for path, tally in counted.items():
        own = leading.get(path, _ABSENT)
        by_path[path] = _with_units(units, {own: tally[own]} | dict(tally.most_common()))
    return by_path[""] if list(by_path) == [""] else by_path


def _units(run: Run) -> dict[str, str]:
    """Return the unit of each answer that has one."""
    return {draft.vote[""]: draft.unit for draft in run.drafts if draft.vote and draft.unit}


def _with_units(units: dict[str, str], tally: dict[str, int]) -> dict[str, int]:
    """Where units are in dispute, show the unit of the answer that came first, too."""
    if not units:
        return dict(tally)

    def label(answer: str) -> str:
        is_disputed = any(other == f"{answer} {unit}" for other, unit in units.items())
        with_unit = f"{answer} {units.get(answer, '')}".strip()
        return with_unit if is_disputed and with_unit not in tally else answer

    return {label(answer): count for answer, count in tally.items()}


def in_words(votes: Json) -> str:
    """Return what `votes` gives as text, such as '2 for "18", 1 for "20"'."""
    if any(isinstance(count, dict) for count in votes.values()):
        return "\n".join(f"{path}: {_describe_tally(tally)}" for path, tally in votes.items())
    return _describe_tally(votes)


def _describe_tally(tally: dict[str, int]) -> str:
    named = islice(tally.items(), _MAX_ANSWERS_NAMED)
    parts = [f"{count} for {_quoted(answer)}" for answer, count in named]
    if len(tally) > _MAX_ANSWERS_NAMED:
        parts.append(f"and {len(tally) - _MAX_ANSWERS_NAMED} more")
    return ", ".join(parts)


def _quoted(answer: str) -> str:
    if len(answer) > _MAX_ANSWER_LENGTH:
        answer = answer[:_MAX_ANSWER_LENGTH] + "..."
    return f'"{answer}"'
