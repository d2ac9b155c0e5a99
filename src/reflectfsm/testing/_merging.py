"""Decides which runs are so alike that `verify` needs to continue only one of them."""

from collections.abc import Hashable

from .._machine.spec import Spec
from ._oracle import VERY_LONG, ExpectedDraft, ExpectedRun, first_strong_vote, is_cautious
from ._oracle.ranking import best, votes_of
from ._oracle.votes import tally_key

_DETAILED_PASSES = 2


def state_key(run: ExpectedRun) -> Hashable:
    """Return a key that is equal for runs that behave alike from now on."""
    if run.waits_for is None:
        return None
    spec = run.spec
    drafts = run.drafts
    # The current draft is the one that is being judged.
    current = None if run.waits_for in ("drafter", "removal") or run.has_open_call else drafts[-1]
    control = _control_key(run, current)
    if spec.agreement:
        tally = tally_key(votes_of(spec, drafts), first_strong_vote(spec), spec.agreement.lead)
        answer = (current.damage, current.answer) if current else None
        has_text = any(draft.damage != "total" for draft in drafts)
        early_number = run.early[0] if run.early else None
        return control, run.turn, tally, answer, has_text, early_number
    if drafts and is_cautious(spec):
        return control, _cautious_key(spec, run.best_draft), _cautious_key(spec, current)
    # The choice of draft does not depend on the number of the pass, so the kinds of the best
    # draft and the current one are distinguished in the first passes only.
    detailed_passes = _DETAILED_PASSES if current else _DETAILED_PASSES + 1
    if run.passes >= detailed_passes or run.tool_rounds or run.is_budget_spent or not drafts:
        return control
    judged = drafts[:-1] if current else drafts
    best_judged = judged[best(spec, judged)] if judged else None
    critiques = None if current else len(run.critiques)
    return control, _draft_key(best_judged), _draft_key(current), critiques


def _control_key(run: ExpectedRun, current: ExpectedDraft | None) -> Hashable:
    """Return the facts that decide which effect comes next and when the run stops."""
    progress: Hashable
    if current:
        progress = (
            current.repairs_claim,
            bool(current.unsupported_claim),
            current.fixes,
            len(current.checks),
            current.asking,
            bool(current.failures),
            current.text == run.spec.draft,
        )
    else:
        progress = (run.wants_passages, run.wants_fields)
    passes_left = run.spec.max_iterations - run.passes
    return (
        run.waits_for,
        run.passes,
        min(run.judgements_owed, passes_left + 1),  # All numbers out of reach behave alike.
        run.has_approval,
        run.escalates,
        run.is_budget_spent,
        run.tool_rounds,
        run.tool_succeeded_now,
        run.tool_has_failed and not run.tool_succeeded_earlier,
        run.tool_succeeded_earlier,
        run.tool_outcome_unknown,
        run.call_stage,
        run.call_has_failed,
        bool(run.unrepaired_draft),
        run.may_remove,
        progress,
    )


def _cautious_key(spec: Spec, draft: ExpectedDraft | None) -> Hashable:
    """Return the facts about a draft that decide which edits a cautious run takes out."""
    if draft is None:
        return None
    progress = (draft.judged, draft.gated, draft.edited, draft.trimmed)
    from_critic = draft.verdict.sentences if draft.verdict else None
    return progress, draft.faulty_sentences, from_critic, draft.judges_with_unlocated_faults(spec)


def _draft_key(draft: ExpectedDraft | None) -> Hashable:
    """Return the kind of a draft.

    It ignores which checks failed, and how many beyond one, or there would be too many states.
    """
    if draft is None:
        return None
    failed = tuple(check._replace(tokens=0, cost=0) for check in draft.checks if check.reasons)
    failures = "several" if len(failed) > 1 else failed
    verdict = (draft.verdict.met, draft.verdict.score, draft.is_located) if draft.verdict else None
    return len(draft.text) > VERY_LONG, draft.damage, draft.approved, draft.gated, failures, verdict
