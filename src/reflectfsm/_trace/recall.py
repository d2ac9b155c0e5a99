"""Rebuilds a run's state from its trace alone. No reply is parsed and no move is chosen again."""

from .._machine import call_checks, tool_rounds, withdrawal
from .._machine.drafting import with_draft
from .._machine.effects import AskCritic, AskPerson, CallModel, CheckCall, RunCheck, RunFix, RunKey
from .._machine.events import (
    CallEnded,
    CallStarted,
    Checked,
    Decided,
    Fixed,
    Replied,
    ToolEvent,
    ToolsRan,
)
from .._machine.run import Draft, Run, Transition, unbegun
from .._machine.spending import bill
from .._machine.states import State
from .._strategies.choice import strategy_for
from .._support.errors import TraceError
from .._support.text import digest
from .._support.types import evolve
from .trace import Step, Trace


def recall(trace: Trace) -> Run:
    """Return the run as it was after its last step, without a pending effect.

    Raises:
        TraceError: The trace contradicts itself.
    """
    run = unbegun(trace.spec)
    moves = trace.opening
    latest_move = moves[-1] if moves else None
    for number, step in enumerate(trace.steps, 1):
        if step.number not in (0, number) or _follows_gap(run, latest_move, step):
            raise TraceError(
                f"Step {number} of the trace cannot be trusted: the file is damaged, and a line is "
                "missing, repeated or out of order there. Restore the file. "
                "`reflectfsm trace show` still shows it as it is."
            )
        if not step.set_aside:
            if problem := _contradiction(run, step):
                raise TraceError(
                    f"Step {number} of the trace cannot be trusted: {problem}. Restore the file. "
                    "`reflectfsm trace show` still shows it as it is."
                )
            run = _after(run, step)
            moves = step.transitions
            latest_move = moves[-1] if moves else latest_move
        elif isinstance(step.effect, CallModel) and isinstance(step.event, Replied):
            run = evolve(run, early=tuple(r for r in run.early if r.early != step.effect.draft))
    path = trace.transitions
    ended = trace.outcome
    return evolve(
        run,
        state=path[-1].dest if path else State.DRAFT,
        moves=moves,
        passes=path[-1].iteration if path else 0,
        unreadable=_unreadable(trace),
        fault=ended.fault if ended and ended.stop_reason == "error" else None,
        # The steps that were set aside count too, because they were paid for.
        usage=trace.usage,
        tokens_charged=sum(step.charged for step in trace.steps),
        cost_charged=sum(map(_cost_charged, trace.steps)),
    )


def _follows_gap(run: Run, latest_move: Transition | None, step: Step) -> bool:
    """Return whether a step needs an earlier one that is lost. This works without step numbers."""
    if step.set_aside:
        return False
    state = latest_move.dest if latest_move else State.DRAFT
    if step.transitions and step.transitions[0].source != state:
        return True
    if step.writes:
        return run.awaits_tools
    if isinstance(step.effect, RunFix):
        return not run.drafts or step.effect.index > run.drafts[-1].fixes_run
    if isinstance(step.effect, RunCheck) and run.drafts:
        return step.effect.index > len(run.drafts[-1].checks)
    return False


def _unreadable(trace: Trace) -> str:
    """Return what was wrong with the latest unreadable reply, unless a readable one followed."""
    problem = ""
    for step in trace.standing:
        if isinstance(step.event, Checked):
            problem = ""
        for move in step.transitions:
            if move.trigger in ("judged", "unreadable"):
                problem = move.note if move.trigger == "unreadable" else ""
    return problem


def _cost_charged(step: Step) -> float:
    """Return the cost that a step charged to the budget."""
    is_known = isinstance(step.effect, CallModel) and step.effect.known
    if step.is_early or is_known:
        return bill(step.effect, step.event).cost or 0.0
    return step.usage.cost or 0.0


def _after(run: Run, step: Step) -> Run:
    """Return the run with the draft, the tool round or the early reply that a step recorded."""
    if isinstance(step.event, Replied) and step.is_early:
        return evolve(run, early=(*run.early, step.event))
    if step.round and step.writes:
        return tool_rounds.with_round(run, step.round)
    if _continues_round(step):
        return _with_round_continued(run, step)
    if step.draft and step.writes:
        return with_draft(run, step.draft)
    return withdrawal.with_judged(run, step.draft) if step.draft else run


def _continues_round(step: Step) -> bool:
    if isinstance(step.effect, CheckCall):
        return isinstance(step.event, Checked)
    return isinstance(step.event, ToolEvent) or bool(step.round and not step.writes)


def _with_round_continued(run: Run, step: Step) -> Run:
    """Return the run with what a step added to its latest round. Raise if it does not fit."""
    if not run.awaits_tools:
        raise ValueError("No tool call is open.")
    match step.effect, step.event:
        case CheckCall() as check, Checked() as result:
            run = call_checks.with_check(run, check, result)
        case AskPerson() as question, Decided() as decided:
            run = call_checks.with_decisions(run, question, decided)
        case _, (CallStarted() | CallEnded() | ToolsRan()) as event:
            run = tool_rounds.with_progress(run, event)
        case _:  # It is the critic's verdict.
            return evolve(run, rounds=(*run.rounds[:-1], step.round))
    return tool_rounds.with_results(run, step.results)  # These are in the words of their release.


def _contradiction(run: Run, step: Step) -> str | None:
    """Return how a step contradicts the run before it, or `None` if it is consistent."""
    effect = step.effect
    event = step.event
    draft = step.draft
    latest = run.drafts[-1].text if run.drafts else None
    is_independent = strategy_for(run.spec).drafts_are_independent
    if _continues_round(step):
        try:
            _with_round_continued(run, step)
        except ValueError:
            return "its results answer no tool calls"
    if step.judges:
        shown = effect.text if isinstance(effect, RunCheck | AskCritic | RunKey) else latest
        if (
            latest is None
            or (shown, step.about) != (latest, digest(latest))
            or (draft and draft.text != latest and not draft.declined)
        ):
            return "its judgement is not about the draft that the trace holds"
    elif draft and draft.iteration and not (draft.flaw or is_independent):
        # A draft that was judged without a judge must repeat an earlier one.
        earlier = run.drafts if step.writes else run.drafts[:-1]
        if not any((d.text, d.approved) == (draft.text, draft.approved) for d in earlier):
            return "it reuses a judgement that no earlier draft has"
    if draft and isinstance(event, Fixed) and draft.text != event.text and not draft.declined:
        return "its draft is not what the fix gave"
    if draft and draft.approved and not _judges_approved(run, draft):
        return "it approves a draft that its judges did not"
    return _contradiction_in_outcome(_after(run, step), step) if step.outcome else None


def _judges_approved(run: Run, draft: Draft) -> bool:
    if run.spec.review:
        return run.spec.review.accepts
    checked = len(draft.checks) == len(run.spec.checks) and not draft.reasons and not draft.flaw
    return checked and (draft.verdict.satisfactory if draft.verdict else run.spec.critic == "none")


def _contradiction_in_outcome(run: Run, step: Step) -> str | None:
    assert step.outcome is not None
    kept = step.outcome.kept
    completed = step.outcome.status == "completed"
    if step.outcome.pending:
        return None if run.awaits_tools else "it waits for a decision on no tool call"
    possible = range(len(run.drafts)) if run.drafts else [None]
    if kept not in possible:
        return "it keeps a draft that the trace does not hold"
    strategy = strategy_for(run.spec)
    if strategy.drafts_are_independent:
        is_agreed = strategy.has_approval(run)
        return "its status is not that of the votes" if completed != is_agreed else None
    if run.spec.reflect and completed != (kept is not None and run.drafts[kept].approved):
        return "its status is not that of the best draft"
    return None
