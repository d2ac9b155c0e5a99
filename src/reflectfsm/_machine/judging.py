"""Evaluate: the fixes, then the checks, then the critic, and what their answers make of a draft."""

import re

from .._strategies import cautious, prompts, voting
from .._strategies.verdicts import Reading, Unreadable, read_verdict, require_consistent
from .._support.types import Json, evolve
from .._text import ballot
from .._text.equality import folded
from .._text.messages import task_text
from . import feedback
from .effects import AskCritic, CallModel, Effect, RunCheck, RunFix, RunKey
from .events import Checked
from .evidence import evidence
from .findings import located
from .outcome import is_checked, is_sent_back
from .run import Draft, Given, Run, Spec, amended
from .values import Finding, Reply, Verdict

Handled = tuple[Run, str | None]

_OF_ITS_MAKING = ("raw", "wordings", "declined", "reworded", "removed")


def awaited(run: Run) -> Effect:
    spec, draft = run.spec, run.drafts[-1]
    if draft.fixes_run < len(spec.fixes):
        return RunFix(draft.fixes_run, draft.text)
    if not is_checked(spec, draft):
        given: Json = {name: _given(run, name) for name in spec.checks[len(draft.checks)].takes}
        return RunCheck(len(draft.checks), draft.text, given=given)
    if spec.agreement:
        return RunKey(voting.way(spec, len(run.drafts))[0], draft.text)
    if spec.critic == "function":
        return AskCritic(prompts.task_with_criteria(spec), draft.text)
    return CallModel("critic", len(run.drafts), prompts.critic_request(run))


def _given(run: Run, name: Given) -> object:
    spec = run.spec
    if name in ("prompt", "original"):
        return task_text(spec.prompt) if name == "prompt" else spec.original
    return spec.sources if name == "sources" else evidence(run)


def advanced(run: Run) -> Handled:
    """Conclude the pass, unless a fix, a check or the critic is still to be heard."""
    spec, draft = run.spec, run.drafts[-1]
    if run.fault:
        return run, "halted"
    if not draft.flaw:
        if draft.fixes_run < len(spec.fixes):
            return run, None
        if len(run.drafts) > 1 and is_sent_back(spec, draft.text):
            return advanced(amended(run, flaw="unchanged"))
        if not spec.agreement and (earlier := _earlier_twin(run)):
            own = {name: getattr(draft, name) for name in _OF_ITS_MAKING}
            return _finished(run, evolve(earlier, repeat=True, **own))
        if not is_checked(spec, draft):
            return run, None
    sound = not draft.flaw and not draft.reasons
    draft = evolve(draft, feedback=feedback.on_draft(draft))
    if not spec.reflect:
        return amended(run, feedback=draft.feedback), "drafted"
    if spec.agreement and sound:
        return _to_the_vote(run)
    if draft.verdict:  # a pruned draft brings it along
        findings = (*draft.findings, *located(draft.verdict.findings, draft.text))
        note = "\n".join(dict.fromkeys(map(str, findings)))
        return _finished(run, evolve(draft, findings=findings, feedback=note))
    if spec.critic != "none" and (sound or spec.review or _critic_may_save_some(run, draft)):
        return run, None
    return _finished(run, evolve(draft, approved=sound))


def _critic_may_save_some(run: Run, draft: Draft) -> bool:
    """A cautious run mends what it can of a text that fails a check, so it needs every judge."""
    if not run.spec.is_cautious or draft.flaw:
        return False
    smaller = cautious.pruned(run, draft)
    return smaller is None or bool(smaller.wordings)


def _earlier_twin(run: Run) -> Draft | None:
    *earlier, draft = run.drafts
    return next((d for d in earlier if d.text == draft.text and d.iteration and not d.flaw), None)


def fixed(run: Run, text: str) -> Handled:
    done = run.drafts[-1].fixes_run
    if not text.strip():
        return evolve(run, fault=feedback.no_text(run.spec.fixes[done])), "halted"
    return advanced(amended(run, text=text, fixes_run=done + 1))


def checked(run: Run, answer: Checked) -> Handled:
    draft = run.drafts[-1]
    name = run.spec.checks[len(draft.checks)].name
    placed = {finding.reason for finding in answer.findings}
    bare = (Finding(reason) for reason in answer.reasons if reason.strip() and reason not in placed)
    found = (evolve(finding, name=name) for finding in (*answer.findings, *bare))
    findings = (*draft.findings, *located(found, draft.text))
    return advanced(amended(run, checks=(*draft.checks, answer), findings=findings))


def critic_replied(run: Run, reply: Reply) -> Handled:
    try:
        reading = read_verdict(reply, run.drafts[-1].text, run.spec.named_criteria)
        verdict = reading.verdict
        if _lacks_score(run, verdict):
            raise Unreadable("it approves without a score between 0 and 1")
        if run.spec.threshold is None:  # which would say itself what score is enough
            require_consistent(reading)
    except Unreadable as problem:
        return evolve(run, passes=run.passes + 1, unreadable=str(problem)), "unreadable"
    return _concluded(run, reading)


def function_judged(run: Run, verdict: Verdict) -> Handled:
    if review := run.spec.review:
        draft = run.drafts[-1]
        note = "\n".join(filter(None, [feedback.on_review(review), *draft.reasons]))
        return _finished(run, evolve(draft, approved=review.accepts, feedback=note))
    if _lacks_score(run, verdict):
        return evolve(run, fault=feedback.UNSCORED_FUNCTION), "halted"
    return _concluded(run, Reading(verdict))


def _to_the_vote(run: Run) -> Handled:
    is_given = len(run.drafts) == 1 and run.spec.draft is not None
    return (run, None) if is_given or _has_key(run) else keyed(run, "")


def _has_key(run: Run) -> bool:
    return voting.way(run.spec, len(run.drafts))[1].has_key


def keyed(run: Run, answer: str) -> Handled:
    spec, text = run.spec, run.drafts[-1].text
    assert spec.agreement is not None
    if _has_key(run):
        return _voted(run, {"": answer} if answer else {})
    if spec.output_schema:
        answers = ballot.answers_by_path(text, spec.output_schema, spec.agreement.fields)
        if _keeps_what_the_note_names(spec, answers):
            return _finished(run, evolve(run.drafts[-1], feedback=feedback.SAME_VOTE))
        return _voted(run, voting.as_cast(run, answers))
    answer, unit = ballot.answer_in(text)
    if answer and _was_sent_back(spec, answer):
        return _finished(run, evolve(run.drafts[-1], feedback=feedback.SAME_VOTE))
    return _voted(run, voting.as_cast(run, {"": answer} if answer else {}, unit), unit)


def _was_sent_back(spec: Spec, answer: str) -> bool:
    """Votes for the answer that a person objects to do not show that the objection is met."""
    return any(folded(ballot.answer_in(old)[0]) == folded(answer) for old in spec.turned_down)


def _keeps_what_the_note_names(spec: Spec, answers: dict[str, str]) -> bool:
    """After "Wrong team", a change of some other field meets no objection."""
    if not (spec.turned_down and spec.output_schema):
        return False
    named = [path for path in answers if _names(spec.feedback[-1], path)]
    old = ballot.answers_by_path(spec.turned_down[-1], spec.output_schema, named) if named else {}
    return bool(named) and all(folded(old.get(p, "")) == folded(answers[p]) for p in named)


def _names(note: str, path: str) -> bool:
    words = re.findall(r"[^\W\d_]+", path.rpartition(".")[2])
    return bool(words and re.search(rf"(?i)\b{'[ _-]'.join(words)}\b", note))


def _voted(run: Run, vote: dict[str, str], unit: str = "") -> Handled:
    run = amended(run, vote=vote, unit=unit)
    note = voting.in_words(voting.votes(run)) if vote else feedback.NO_VOTE
    return _finished(run, evolve(run.drafts[-1], feedback=note))


def _lacks_score(run: Run, verdict: Verdict) -> bool:
    return run.spec.threshold is not None and verdict.satisfactory and verdict.score is None


def _concluded(run: Run, reading: Reading) -> Handled:
    draft, threshold, verdict = run.drafts[-1], run.spec.threshold, reading.verdict
    approved = verdict.satisfactory and (verdict.score or 0) >= (threshold or 0)
    note = feedback.on_verdict(verdict, approved, threshold)
    # What the critic wants without saying where is a finding too, so that no rewrite passes it by.
    wishes = verdict.improvements or ([] if verdict.findings else [note])
    found = [*verdict.findings, *(Finding(wish) for wish in wishes if wish.strip())]
    named = (evolve(finding, name=finding.name or "critic") for finding in found)
    findings = (*draft.findings, *(() if approved else located(named, draft.text)))
    if draft.reasons:
        approved, note = False, "\n".join(filter(None, [*draft.reasons, "" if approved else note]))
    judged = evolve(draft, verdict=verdict, approved=approved, feedback=note, findings=findings)
    return _finished(run, evolve(judged, met=reading.met, points=reading.points))


def _finished(run: Run, draft: Draft) -> Handled:
    if smaller := cautious.pruned(run, draft):
        return advanced(evolve(run, drafts=(*run.drafts[:-1], smaller)))
    run = evolve(
        run,
        drafts=(*run.drafts[:-1], evolve(draft, iteration=run.passes + 1)),
        passes=run.passes + 1,
        unreadable="",
    )
    return run, "judged"


def note(run: Run, trigger: str) -> str:
    """What the transition that ends a pass, or sends a text back, says of it."""
    if trigger in ("judged", "sent_back"):
        return run.drafts[-1].feedback
    return run.unreadable if trigger == "unreadable" else ""
