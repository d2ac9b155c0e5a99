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
        if is_given or _has_key(run) or _texts_for_keys(run.spec):
            return None
        return _with_vote_from(run, Keyed(""))

    def ask_judge(self, run: Run) -> Effect:
        index, _ = tallies.way_of(run.spec, len(run.drafts))
        return RunKey(index, run.drafts[-1].text, _texts_for_keys(run.spec))

    def hear_judge(self, run: Run, event: JudgeEvent) -> Draft | Fault:
        assert isinstance(event, Keyed)
        return _with_vote_from(run, event)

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


def _texts_for_keys(spec: Spec) -> tuple[str, ...]:
    """Return the texts that were sent back, if a key function has to read their answers."""
    has_any_key = any(way.has_key for way in tallies.settings(spec).ways)
    return spec.turned_down if has_any_key else ()


def _with_vote_from(run: Run, keyed: Keyed) -> Draft:
    """Return the latest draft with the vote that its key, its fields or its last line give.

    A vote for an answer that a person has sent back would not show that the objection is met.
    """
    draft = run.drafts[-1]
    has_key = _has_key(run)
    if has_key:
        answers, unit = _single_answer(keyed.answer), ""
    else:
        answers, unit = _answers_in(run.spec, draft.text)
    if not answers:
        return _with_vote(run, {}, unit)
    if _was_sent_back(run, answers, keyed):
        return evolve(draft, feedback=_SAME_VOTE)
    if has_key:
        return _with_vote(run, answers)
    if not run.spec.output_schema and ballot.is_non_answer(answers[""]):
        return _with_vote(run, {"": tallies.NO_ANSWER})
    return _with_vote(run, tallies.as_vote(run, answers, unit), unit)


def _answers_in(spec: Spec, text: str) -> tuple[dict[str, str], str]:
    """Return the answers that a text gives without a key function, by path, and their unit."""
    if spec.output_schema:
        return ballot.answers_by_path(text, spec.output_schema, tallies.settings(spec).fields), ""
    answer, unit = ballot.answer_in(text)
    return _single_answer(answer), unit


def _single_answer(answer: str) -> dict[str, str]:
    return {"": answer} if answer else {}


def _was_sent_back(run: Run, answers: dict[str, str], keyed: Keyed) -> bool:
    """Return whether the latest draft's answers are those of a text that a person sent back.

    Any of the ways may have written that text, so it is read as each of them reads a draft.
    """
    spec = run.spec
    old_votes = []
    if not all(way.has_key for way in tallies.settings(spec).ways):
        old_votes = [_answers_in(spec, text)[0] for text in spec.turned_down]
    keyed_votes = [_single_answer(answer) for answer in keyed.sent_back]
    if _has_key(run):  # The values that keys return are compared exactly with each other.
        return answers in keyed_votes or _is_among(answers, old_votes)
    return _is_among(answers, old_votes + keyed_votes) or _keeps_fields_objected_to(spec, answers)


def _is_among(answers: dict[str, str], votes: list[dict[str, str]]) -> bool:
    """Return whether one of the votes has the same value in every field, however it is spelled."""
    return any(
        vote.keys() == answers.keys()
        and all(folded(vote[path]) == folded(answers[path]) for path in vote)
        for vote in votes
    )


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
