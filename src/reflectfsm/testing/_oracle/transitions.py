"""How each event changes the expected run.

`after` charges for an event and passes it to the handler for its kind. A new draft then goes
through `_judge` until its fixes, checks and critic have run. `_conclude` records the judgement,
`_end_pass` decides whether there is another pass, and `_stop` chooses the stop reason.
"""

from typing import Any

from .calls import begin_call, continue_call
from .drafts import ExpectedDraft, Meaning, with_sentences
from .ranking import is_cautious
from .run import ExpectedRun, WaitsFor


def begin(spec: Any) -> ExpectedRun:
    """Return the run before any event. A supplied draft is judged, unless it has feedback."""
    if spec.draft is None:
        return ExpectedRun(spec)
    run = ExpectedRun(spec, drafts=(ExpectedDraft(spec.draft),))
    return run if spec.feedback else _judge(run)


def after(run: ExpectedRun, event: Meaning) -> ExpectedRun:
    """Return the run after an event with this meaning."""
    spec = run.spec
    # An early reply counts as a call at once, and is otherwise set aside until its turn.
    if event.kind == "early":
        reply = event._replace(kind="text", calls=0)
        return run._replace(calls=run.calls + 1, early=(run.at_once[-1], reply))
    if run.early and event == run.early[1]:
        run = run._replace(early=None)
    run = _charge(run, event)
    # In a person's review, a check that raises counts as a check that fails.
    if spec.review and event.kind == "error" and run.waits_for == "check":
        return _on_check(run._replace(has_error=False), Meaning("check", reasons=1))
    match event.kind:
        case "error" | "deadline":
            return _stop(run)
        case "text":
            return _on_draft(run, ExpectedDraft(event.text, event.damage), event)
        case "calls":
            return _on_tool_calls(run, event)
        case "paused":
            return run._replace(waits_for=None, stop_reason="awaiting_approval")
        case "call_judged" | "started" | "lost" | "results":
            return _unless_halted(continue_call(run, event))
        case "fixed":
            return _on_fixed(run, event)
        case "key":
            # Without a key function, the vote is the answer in the draft's text.
            vote = event.text if run.has_key else run.drafts[-1].answer
            return _cast(run, vote)
        case "check":
            return _on_check(run, event)
        case "question":
            return _on_question(run)
        case "answer" if run.has_error:
            return _stop(run)
        case "answer":
            return _update_draft(run, asking="answered")._replace(waits_for="check")
        case "unreadable" if run.waits_for == "check":
            return _end_pass(_update_draft(run, asking="asked"), "check_model")
        case "verdict" if spec.review:
            return _on_review(run)
    return _on_verdict(run, event)


def _charge(run: ExpectedRun, event: Meaning) -> ExpectedRun:
    """Add the event's usage. Under a limit on cost, an unknown price is an error."""
    lacks_price = event.cost is None and run.spec.budget.cost is not None
    return run._replace(
        calls=run.calls + event.calls,
        tokens=run.tokens + event.tokens,
        cost=run.cost + (event.cost or 0),
        has_error=event.kind == "error" or lacks_price,
    )


def _on_tool_calls(run: ExpectedRun, event: Meaning) -> ExpectedRun:
    """Begin a round of calls, or count the reply as an unusable draft."""
    spec = run.spec
    # Tools are called for a limited number of rounds, and never in a repair of passages or fields.
    # A caller that runs its own tools gets only calls that come before the first draft.
    may_call = (
        spec.tools
        and run.tool_rounds < spec.max_tool_rounds
        and not (run.wants_passages or run.wants_fields)
        and not (spec.hands_over_calls and run.drafts)
    )
    if not may_call:
        return _on_draft(run, ExpectedDraft("", "total"), event)
    return _unless_halted(begin_call(run, event))


def _unless_halted(run: ExpectedRun) -> ExpectedRun:
    """Stop after an error or at the budget. A call that is handed over needs no more budget."""
    needs_budget = not run.spec.hands_over_calls or run.waits_for == "drafter"
    return _stop(run) if run.has_error or (run.is_budget_spent and needs_budget) else run


def _on_draft(run: ExpectedRun, draft: ExpectedDraft, event: Meaning) -> ExpectedRun:
    """Add a new draft and begin to judge it."""
    spec = run.spec
    if is_cautious(spec):
        draft = draft._replace(untrimmed_text=event.text, edited=event.sentences)
    # A repair continues the history of the draft that it repairs.
    if run.wants_passages or run.wants_fields:
        base = run.best_draft
        draft = draft._replace(
            repairs_claim=bool(base.unsupported_claim), removed_claims=base.removed_claims
        )
    # A run without any usable draft fails, unless it is a vote with passes left.
    drafts = (*run.drafts, draft)
    may_vote_again = spec.agreement and run.passes + 1 < spec.max_iterations
    if not may_vote_again and all(each.damage == "total" for each in drafts):
        return _stop(run._replace(has_error=True))
    run = run._replace(
        drafts=drafts,
        tool_rounds=0,
        told="",
        tool_succeeded_now=False,
        tool_succeeded_earlier=run.tool_succeeded_earlier or run.tool_succeeded_now,
    )
    return _judge(run)


def _on_fixed(run: ExpectedRun, event: Meaning) -> ExpectedRun:
    """Apply a removal, which makes a new draft, or a fix, which changes the latest one."""
    source = run.unrepaired_draft if run.waits_for == "removal" else None
    if source:
        text = source.text.replace(f"{source.unsupported_claim}  ", "")
        shorter = ExpectedDraft(text, removed_claims=source.removed_claims + 1)
        return _judge(run._replace(drafts=(*run.drafts, shorter)))
    return _judge(_update_draft(run, text=event.text, fixes=run.drafts[-1].fixes + 1))


def _on_question(run: ExpectedRun) -> ExpectedRun:
    """Send a check's question to its model. A check may ask once about a draft, if it says so."""
    draft = run.drafts[-1]
    if draft.asking or not run.spec.checks[len(draft.checks)].asks_model:
        return _stop(run._replace(has_error=True))
    return _update_draft(run, asking="asked")._replace(waits_for="check_model")


def _on_check(run: ExpectedRun, result: Meaning) -> ExpectedRun:
    """Record a check's result. A failed gate skips the remaining checks."""
    checks = run.drafts[-1].checks
    check = run.spec.checks[len(checks)]
    gated = bool(result.reasons and check.gate)
    if check.asks_model and result.unsupported_claim:
        run = _fail_approved_drafts(run, len(checks), result)
    return _judge(_update_draft(run, checks=(*checks, result), gated=gated, asking=""))


def _fail_approved_drafts(run: ExpectedRun, index: int, result: Meaning) -> ExpectedRun:
    """Fail each approved draft that has the claim which a check's model now finds unsupported."""
    drafts = []
    for draft in run.drafts:
        if draft.approved and result.unsupported_claim in draft.text:
            # The draft's own result listed no claims, so it has none to repair or to remove.
            failure = result._replace(unsupported_claim="")
            checks = (*draft.checks[:index], failure, *draft.checks[index + 1 :])
            draft = draft._replace(approved=False, checks=checks)
        drafts.append(draft)
    return run._replace(drafts=tuple(drafts))


def _on_review(run: ExpectedRun) -> ExpectedRun:
    """End a review after one pass with the person's decision, whatever the checks found."""
    accepts = run.spec.review.accepts
    run = _update_draft(run, judged=True, approved=accepts)
    return run._replace(passes=1, waits_for=None, stop_reason="accepted" if accepts else "rejected")


def _on_verdict(run: ExpectedRun, verdict: Meaning) -> ExpectedRun:
    """Record the critic's verdict, or ask again if it cannot be used."""
    threshold = run.spec.threshold
    is_from_model = run.spec.critic == "model"
    # A threshold needs a score. A model is asked again, but a function would only repeat itself.
    lacks_score = verdict.approves and threshold is not None and verdict.score is None
    if lacks_score and not is_from_model:
        return _stop(run._replace(has_error=True))
    # Without a threshold, a model contradicts its approval by scoring below 0.5.
    is_low = verdict.score is not None and verdict.score < 0.5
    is_contradictory = verdict.approves and is_from_model and threshold is None and is_low
    # A verdict that cannot be used costs a pass.
    if verdict.kind == "unreadable" or lacks_score or is_contradictory:
        return _end_pass(run, "critic")
    approves = verdict.approves and (threshold is None or verdict.score >= threshold)
    # A score below the threshold is a fault without a location.
    if verdict.approves and not approves:
        verdict = verdict._replace(reasons=1)
    # The critic cannot overrule a failed check.
    approved = approves and not run.drafts[-1].failures
    return _conclude(_update_draft(_withdraw_approvals(run, verdict), verdict=verdict), approved)


def _withdraw_approvals(run: ExpectedRun, verdict: Meaning) -> ExpectedRun:
    """Reject each approved draft that has the words which this verdict quotes as blocking.

    Such a draft takes over the verdict's faults, and keeps its own score.
    """
    drafts = []
    for draft in run.drafts:
        if draft.approved and draft.verdict and any(w in draft.text for w in verdict.sentences):
            rejection = verdict._replace(score=draft.verdict.score)
            draft = draft._replace(approved=False, verdict=rejection)
        drafts.append(draft)
    return run._replace(drafts=tuple(drafts))


def _judge(run: ExpectedRun) -> ExpectedRun:
    """Take the latest draft to its next fix or check. An incomplete draft gets neither."""
    spec = run.spec
    draft = run.drafts[-1]
    if run.has_error:
        return _stop(run)
    if draft.damage == "none":
        if draft.fixes < len(spec.fixes):
            return run._replace(waits_for="fix")
        # The very text that a person sent back is unusable.
        if spec.feedback and draft.text == spec.draft:
            return _judge(_update_draft(run, damage="total"))
        repeat = _with_earlier_judgement(run)
        if repeat:
            return _conclude(_replace_draft(run, repeat), repeat.approved)
        if len(draft.checks) < len(spec.checks) and not draft.gated:
            return run._replace(waits_for="check")
    return _after_checks(run)


def _with_earlier_judgement(run: ExpectedRun) -> ExpectedDraft | None:
    """Return the latest draft with the results of an identical, judged one, if there is one.

    The draft keeps its own history. In a vote, each draft is judged separately.
    """
    if run.spec.agreement:
        return None
    draft = run.drafts[-1]
    for earlier in run.drafts[:-1]:
        if earlier.judged and earlier.damage == "none" and earlier.text == draft.text:
            return earlier._replace(
                judged=False,
                untrimmed_text=draft.untrimmed_text,
                edited=draft.edited,
                trimmed=draft.trimmed,
                repairs_claim=draft.repairs_claim,
                removed_claims=draft.removed_claims,
            )
    return None


def _after_checks(run: ExpectedRun) -> ExpectedRun:
    """Take a checked draft to the vote or to the critic, or conclude without either."""
    spec = run.spec
    draft = run.drafts[-1]
    if not spec.reflect:
        return _stop(run)
    is_sound = draft.damage == "none" and not draft.failures
    # Only a sound draft votes, and no draft of a vote is approved by itself.
    if spec.agreement:
        return _vote(run) if is_sound else _conclude(run, approved=False)
    # A trimmed draft that already has a verdict does not go to the critic again.
    if draft.verdict:
        return _conclude(run, approved=False)
    # The critic sees a sound draft, a draft under review, and a draft that a cautious run may keep.
    may_be_kept = (
        is_cautious(spec) and draft.damage == "none" and (_accepted_edits(run) or not draft.edited)
    )
    if spec.critic != "none" and (is_sound or may_be_kept or spec.review):
        return run._replace(waits_for="critic")
    return _conclude(run, approved=is_sound)


def _vote(run: ExpectedRun) -> ExpectedRun:
    """Record the latest draft's vote, or wait for the key that gives it."""
    spec = run.spec
    is_supplied = spec.draft is not None and len(run.drafts) == 1
    keys_read_old_text = spec.feedback and any(way.has_key for way in spec.agreement.ways)
    if run.has_key or is_supplied or keys_read_old_text:
        return run._replace(waits_for="key")
    return _cast(run, run.drafts[-1].answer)


def _cast(run: ExpectedRun, vote: str) -> ExpectedRun:
    """Record the latest draft's vote, unless it is for the answer that a person sent back."""
    if run.spec.feedback:
        sent_back = run.drafts[0].answer
        if vote == (sent_back[0] if run.has_key else sent_back):  # A key reads the first field.
            vote = ""
    return _conclude(_update_draft(run, vote=vote), approved=False)


def _conclude(run: ExpectedRun, approved: bool) -> ExpectedRun:
    """Record the judgement, or take out a cautious run's rejected edits and judge the rest."""
    draft = run.drafts[-1]
    accepted = _accepted_edits(run)
    if accepted == draft.edited:
        return _end_pass(_update_draft(run, judged=True, approved=approved), "drafter")
    base = run.best_draft
    trimmed = ExpectedDraft(
        with_sentences(base.text, draft.untrimmed_text, accepted),
        fixes=0 if accepted else base.fixes,  # Without edits, it is the base, which is fixed.
        untrimmed_text=draft.untrimmed_text,
        edited=accepted,
        trimmed=True,
    )
    # The critic's objections to the base still stand for the sentences that did not change.
    if accepted and draft.verdict:
        faulty = base.verdict.sentences - accepted if base.verdict else frozenset()
        verdict = Meaning("verdict", reasons=len(faulty), located=len(faulty), sentences=faulty)
        if base.verdict and faulty:
            verdict = verdict._replace(text=base.verdict.text)
        trimmed = trimmed._replace(verdict=verdict)
    return _judge(_replace_draft(run, trimmed))


def _accepted_edits(run: ExpectedRun) -> frozenset[str]:
    """Return the edited sentences that a cautious run keeps: those that are no longer at fault."""
    draft = run.drafts[-1]
    # A new fault without a location could come from any edit, so none is kept.
    known = run.best_draft.judges_with_unlocated_faults(run.spec)
    if draft.judges_with_unlocated_faults(run.spec) - known:
        return frozenset()
    # If an edit is at fault in a draft that was already trimmed, none is kept either.
    if draft.trimmed and draft.edited & draft.faulty_sentences:
        return frozenset()
    return draft.edited - draft.faulty_sentences


def _end_pass(run: ExpectedRun, next_up: WaitsFor) -> ExpectedRun:
    """Count a pass, and go on to `next_up` unless the run must stop or remove a claim."""
    run = run._replace(passes=run.passes + 1)
    asks_again = next_up in ("critic", "check_model")
    if run.passes == run.spec.max_iterations:
        return _stop(run, "parse_error" if asks_again else "max_iterations")
    # An approval ends the run only once `min_iterations` drafts have been judged.
    if run.has_error or run.is_budget_spent or (run.has_approval and not run.judgements_owed):
        return _stop(run)
    # A cautious run with no sentence to edit stops, unless it still needs a usable verdict.
    if is_cautious(run.spec):
        base = run.best_draft
        if base.judged and base.damage == "none" and not base.faulty_sentences:
            if asks_again and not run.has_approval:
                return run._replace(waits_for=next_up)
            return _stop(run, "no_passage")
    # A claim that is unsupported after its repair is removed, or else it ends the run.
    if run.may_remove and not asks_again:
        return run._replace(waits_for="removal")
    is_hopeless = run.unrepaired_draft and run.drafts[-1].damage == "none" and not run.may_remove
    if is_hopeless and (run.has_approval or not asks_again):
        return _stop(run, "unsupported")
    return run._replace(waits_for=next_up)


def _stop(run: ExpectedRun, reason: str = "budget") -> ExpectedRun:
    """End the run for `reason`, unless one of the three reasons that take precedence applies."""
    if run.has_error:
        reason = "error"
    elif run.drafts and not run.spec.reflect:
        reason = "reflection_off"
    elif run.has_approval:
        reason = "approved"
    return run._replace(waits_for=None, stop_reason=reason)


def _update_draft(run: ExpectedRun, **changes: Any) -> ExpectedRun:
    """Return the run with these fields of its latest draft changed."""
    return _replace_draft(run, run.drafts[-1]._replace(**changes))


def _replace_draft(run: ExpectedRun, draft: ExpectedDraft) -> ExpectedRun:
    """Return the run with `draft` instead of its latest draft."""
    return run._replace(drafts=(*run.drafts[:-1], draft))
