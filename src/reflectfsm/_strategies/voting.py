"""The strategy of `Agreement`: independent drafts vote, and a clear winner is approved."""

import re

from .._machine.effects import CallModel, Effect, Remove, RunKey
from .._machine.events import Keyed, Replied
from .._machine.run import Draft, Run, amended, is_sound
from .._machine.spec import Spec
from .._machine.states import EarlyStop
from .._machine.strategy import JudgeEvent, Tally
from .._machine.values import Fault
from .._support.types import evolve
from .._text import ballot
from .._text.equality import folded
from . import planning, prompts, ranking, tallies
from .call_critic import CallCritic
from .replies import read_answer

_ANSWER_LINE = (
    'End your reply with a line "Answer: ..." that has the answer alone, not in a sentence.'
)
_NO_VOTE = 'It casts no vote: it has no line "Answer: ...", or key= found no answer in it.'
_SAME_VOTE = "It casts no vote: its answer is the one that was sent back."


class Voting(CallCritic):
    """Asks for independent drafts until one answer leads. `Strategy` describes each method."""

    drafts_are_independent = True
    person_decides = False

    def ask_for_draft(self, run: Run) -> CallModel | Remove:
        return _call_for(run, len(run.drafts) + 1)

    def draft_from(self, run: Run, call: CallModel, event: Replied) -> Draft:
        return read_answer(event.reply, call.request, run.spec)

    def calls_at_once(self, run: Run) -> list[CallModel]:
        if not (isinstance(run.effect, CallModel) and run.writing) or run.awaits_tools:
            return []
        calls = [_call_for(run, number) for number in tallies.needed_drafts(run)]
        return [call for call in calls if not call.known]

    def early_call(self, run: Run, number: int) -> CallModel | None:
        is_within_limit = tallies.position(run.spec, number) < run.spec.max_iterations
        return _call_for(run, number) if number > len(run.drafts) and is_within_limit else None

    def judge_now(self, run: Run, draft: Draft) -> Draft | None:
        if not is_sound(run.spec, draft):
            return draft
        # The vote of a given draft needs a step of its own, or the trace would not record it.
        is_given = len(run.drafts) == 1 and run.spec.draft is not None
        if is_given or _has_key(run):
            return None
        return _with_own_vote(run)

    def ask_judge(self, run: Run) -> Effect:
        index, _ = tallies.way_of(run.spec, len(run.drafts))
        return RunKey(index, run.drafts[-1].text)

    def hear_judge(self, run: Run, event: JudgeEvent) -> Draft | Fault:
        assert isinstance(event, Keyed)
        if not _has_key(run):
            return _with_own_vote(run)
        return _with_vote(run, {"": event.answer} if event.answer else {})

    def trimmed(self, run: Run, draft: Draft) -> Draft | None:
        return None

    def kept(self, run: Run) -> int:
        leader = tallies.leader(run)
        return ranking.best(run) if leader is None else leader

    def has_approval(self, run: Run) -> bool:
        return tallies.is_agreed(run)

    def stop_reason(self, run: Run) -> EarlyStop | None:
        return None

    def extra_effects(self, run: Run) -> int:
        """Each later draft may arrive early, which is one more step."""
        return run.spec.max_iterations + 1 - len(run.drafts) - len(run.early)

    def tally(self, run: Run) -> Tally:
        return Tally(tallies.votes(run), tallies.doubts(run))


def _call_for(run: Run, number: int) -> CallModel:
    """Return the call for this draft. It is the same call, however early it is made.

    Of the other drafts, the request tells only the latest reasons that a check has given.
    """
    spec = run.spec
    index, way = tallies.way_of(spec, number)
    additions = [way.prompt]
    if failed := [draft for draft in tallies.judged_before(run, number) if draft.reasons]:
        reasons = planning.clipped("\n".join(failed[-1].reasons), planning.MAX_FEEDBACK)
        additions.append(f"Make sure of this: {reasons}")
    if not (way.has_key or spec.output_schema):
        additions.append(_ANSWER_LINE)
    messages = tuple(prompts.independent_messages(run, additions))
    escalated = tallies.is_escalated(spec, number)
    return CallModel(
        "drafter",
        number,
        prompts.request_for_answer(run, messages),
        escalated=escalated,
        way=index if way.has_model and not escalated else None,
        known=next((evolve(reply, early=0) for reply in run.early if reply.early == number), None),
    )


def _has_key(run: Run) -> bool:
    _, way = tallies.way_of(run.spec, len(run.drafts))
    return way.has_key


def _with_own_vote(run: Run) -> Draft:
    """Return the latest draft with the vote that its fields or its last line give.

    A vote for the answer that a person objects to would not show that the objection is met.
    """
    spec = run.spec
    draft = run.drafts[-1]
    if spec.output_schema:
        fields = tallies.settings(spec).fields
        answers = ballot.answers_by_path(draft.text, spec.output_schema, fields)
        if _keeps_fields_objected_to(spec, answers):
            return evolve(draft, feedback=_SAME_VOTE)
        return _with_vote(run, tallies.as_vote(run, answers))
    answer, unit = ballot.answer_in(draft.text)
    if not answer:
        return _with_vote(run, {}, unit)
    if any(folded(ballot.answer_in(old)[0]) == folded(answer) for old in spec.turned_down):
        return evolve(draft, feedback=_SAME_VOTE)
    if ballot.is_non_answer(answer):
        return _with_vote(run, {"": tallies.NO_ANSWER})
    return _with_vote(run, tallies.as_vote(run, {"": answer}, unit), unit)


def _with_vote(run: Run, vote: dict[str, str], unit: str = "") -> Draft:
    run = amended(run, vote=vote, unit=unit)
    feedback = tallies.in_words(tallies.votes(run)) if vote else _NO_VOTE
    return evolve(run.drafts[-1], feedback=feedback)


def _keeps_fields_objected_to(spec: Spec, answers: dict[str, str]) -> bool:
    """Return whether the fields that the feedback names, as in "Wrong team", are unchanged."""
    if not (spec.turned_down and spec.output_schema):
        return False
    named = [path for path in answers if _names_field(spec.feedback[-1], path)]
    if not named:
        return False
    old = ballot.answers_by_path(spec.turned_down[-1], spec.output_schema, named)
    return all(folded(old.get(path, "")) == folded(answers[path]) for path in named)


def _names_field(feedback: str, path: str) -> bool:
    words = re.findall(r"[^\W\d_]+", path.rpartition(".")[2])
    return bool(words and re.search(rf"(?i)\b{'[ _-]'.join(words)}\b", feedback))
