"""Evaluate: one pass takes the latest draft through the fixes, the checks and the judge.

A *fix* is a function that changes the text. A *check* is a function that passes it or gives
reasons against it. Who the *judge* is, and whether it is asked, is up to the strategy.
"""

from .._support.types import Json, evolve
from .._text.messages import task_text
from . import asking, feedback, withdrawal
from .effects import Effect, RunCheck, RunFix
from .events import Checked
from .evidence import evidence
from .findings import located
from .run import Draft, Handled, Run, amended, is_checked
from .spec import CheckSpec, Given
from .strategy import JudgeEvent, Strategy, Unreadable
from .values import Fault, Finding, Request

_PROVENANCE_FIELDS = (
    "raw", "wordings", "declined", "refused", "reworded", "removed", "shown", "cancelled",
)  # fmt: skip
"""The fields of a `Draft` that say how it was made, and not how it was judged."""


def next_effect(run: Run, strategy: Strategy) -> Effect:
    """Return the next fix to run, or else the next check, or else the question to the judge."""
    draft = run.drafts[-1]
    if draft.fixes_run < len(run.spec.fixes):
        return RunFix(draft.fixes_run, draft.text)
    if asking.awaits_reply(run):
        return asking.call(run)
    if not is_checked(run.spec, draft):
        index = len(draft.checks)
        given = arguments_for(run, run.spec.checks[index])
        return RunCheck(index, draft.text, given=given, reply=asking.reply_so_far(run))
    return strategy.ask_judge(run)


def arguments_for(run: Run, check: CheckSpec) -> Json:
    """Return the optional arguments that a check takes from the run."""
    return {name: _argument(run, name) for name in check.takes}


def _argument(run: Run, name: Given) -> object:
    """Return the value of an optional argument that a check takes."""
    match name:
        case "prompt":
            return task_text(run.spec.prompt)
        case "original":
            return run.spec.original
        case "sources":
            return run.spec.sources
        case "evidence":
            return evidence(run)


def advance(run: Run, strategy: Strategy) -> Handled:
    """End the pass, unless a fix, a check or the judge still has to see the draft."""
    spec = run.spec
    draft = run.drafts[-1]
    if run.fault:
        return run, "halted"
    if not draft.flaw:  # a draft with a flaw, such as an empty one, skips the fixes and checks
        if draft.fixes_run < len(spec.fixes):
            return run, None
        if len(run.drafts) > 1 and spec.was_sent_back(draft.text):
            return advance(amended(run, flaw="unchanged"), strategy)
        if repeat := _as_repeat(run, strategy):
            return _end_pass(run, strategy, repeat)
        if not is_checked(spec, draft):
            return run, None
    draft = evolve(draft, feedback=feedback.on_draft(draft))
    if not spec.reflect:
        return amended(run, feedback=draft.feedback), "drafted"
    judged = strategy.judge_now(run, draft)
    if judged is None:
        return run, None
    return _end_pass(run, strategy, judged)


def _as_repeat(run: Run, strategy: Strategy) -> Draft | None:
    """Return the latest draft with the judgement of an earlier one that has the same text."""
    if strategy.drafts_are_independent:
        return None
    *earlier_drafts, draft = run.drafts
    for earlier in earlier_drafts:
        if earlier.text == draft.text and earlier.iteration and not earlier.flaw:
            provenance = {name: getattr(draft, name) for name in _PROVENANCE_FIELDS}
            return evolve(earlier, repeat=True, withdraws=(), **provenance)
    return None


def on_fixed(run: Run, strategy: Strategy, text: str) -> Handled:
    """Handle the text that a fix returned."""
    index = run.drafts[-1].fixes_run
    if not text.strip():
        return evolve(run, fault=feedback.no_text(run.spec.fixes[index])), "halted"
    return advance(amended(run, text=text, fixes_run=index + 1), strategy)


def on_checked(run: Run, strategy: Strategy, result: Checked) -> Handled:
    """Handle a check's result. Each of its reasons becomes a finding under the check's name."""
    draft = run.drafts[-1]
    name = run.spec.checks[len(draft.checks)].name
    covered = {finding.reason for finding in result.findings}
    others = [
        Finding(reason) for reason in result.reasons if reason.strip() and reason not in covered
    ]
    named = [evolve(finding, name=name) for finding in (*result.findings, *others)]
    findings = (*draft.findings, *located(named, draft.text))
    run = amended(run, checks=(*draft.checks, result), findings=findings, question=None)
    # This cannot wait for the end of the pass, which an error or the deadline may prevent.
    run = withdrawal.with_judged(run, withdrawal.with_withdrawals(run, run.drafts[-1]))
    return advance(evolve(run, unreadable=""), strategy)


def on_asked(run: Run, strategy: Strategy, request: Request) -> Handled:
    """Handle a check's question to a model. In a recheck, only a recorded reply can answer it."""
    run, trigger = asking.on_asked(run, request)
    if run.spec.is_recheck and not trigger and asking.awaits_reply(run):
        return on_checked(run, strategy, Checked((asking.NOT_ASKED,)))
    return run, trigger


def on_unreadable(run: Run, problem: str) -> Handled:
    """Handle a reply that could not be read. It uses up the pass, and the draft is unjudged."""
    return evolve(run, passes=run.passes + 1, unreadable=problem), "unreadable"


def on_judged(run: Run, strategy: Strategy, event: JudgeEvent) -> Handled:
    """Handle the judge's answer."""
    try:
        judged = strategy.hear_judge(run, event)
    except Unreadable as problem:
        return on_unreadable(run, str(problem))
    if isinstance(judged, Fault):
        return evolve(run, fault=judged), "halted"
    return _end_pass(run, strategy, judged)


def _end_pass(run: Run, strategy: Strategy, draft: Draft) -> Handled:
    """Store the judged draft and count the pass, unless the strategy wants a part checked first."""
    earlier_drafts = run.drafts[:-1]
    if trimmed := strategy.trimmed(run, draft):
        return advance(evolve(run, drafts=(*earlier_drafts, trimmed)), strategy)
    passes = run.passes + 1
    judged = evolve(draft, iteration=passes)
    return evolve(withdrawal.with_judged(run, judged), passes=passes, unreadable=""), "judged"
