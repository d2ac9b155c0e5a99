"""Draft and Improve: ask for a draft, run the tools that the model calls, and take its answer."""

from .._support.types import evolve
from . import call_checks, feedback, judging, spending, tool_rounds
from .effects import CallModel, Effect, Remove
from .events import Replied
from .run import Draft, Handled, Run
from .strategy import Strategy
from .values import Reply


def next_effect(run: Run, strategy: Strategy) -> Effect:
    """Return what the open tool calls are waiting for, or else the request for the draft."""
    if run.awaits_tools:
        return call_checks.next_effect(run, strategy)
    return strategy.ask_for_draft(run)


def on_reply(run: Run, strategy: Strategy, call: CallModel, event: Replied) -> Handled:
    """Handle the drafting model's reply, which either calls tools or is the next draft."""
    reply = event.reply
    may_call_tools = call.request.tools and tool_rounds.may_call(run)
    # In a reply that was cut off or filtered, the arguments of a call may be incomplete.
    if reply.tool_calls and may_call_tools and reply.finish == "stop":
        return _on_tool_calls(run, reply)
    draft = strategy.draft_from(run, call, event)
    if not draft.usable:
        if _unusable_reply_fails_run(run, strategy):
            return evolve(run, fault=feedback.no_draft(draft, reply)), "halted"
        draft = evolve(draft, text="", raw="")  # a blank draft, which uses up one pass
    run = with_draft(run, draft)
    if not run.spec.reflect:  # there is no pass, but typed output is still validated, within Draft
        return judging.advance(run, strategy)
    return run, "drafted"


def _on_tool_calls(run: Run, reply: Reply) -> Handled:
    if run.fault or (spending.is_over_budget(run) and not run.spec.hands_over_calls):
        return run, "halted"
    return advance_round(tool_rounds.begin(run, reply))


def advance_round(run: Run) -> Handled:
    """Go on with the latest round, which has just begun or has heard from a check or the critic."""
    if run.fault:
        return run, "halted"
    if call_checks.may_hand_over(run):
        return run, "called"
    # Examining a call that is handed over costs nothing, but a request after its refusal would.
    is_free = run.spec.hands_over_calls and run.awaits_tools
    if spending.is_over_budget(run) and not is_free:
        return run, "halted"
    return run, None


def _unusable_reply_fails_run(run: Run, strategy: Strategy) -> bool:
    """Return whether the run has no usable draft, and no way left to get one."""
    if not strategy.drafts_are_independent:
        return not run.drafts  # a rewrite needs a draft to start from
    is_last_pass = run.passes + 1 == run.spec.max_iterations
    return is_last_pass and not any(draft.usable for draft in run.drafts)


def on_removal(run: Run, removal: Remove) -> Handled:
    """Add the draft that code made by removing claims from an earlier one."""
    removed = (*run.drafts[removal.base - 1].removed, *removal.claims)
    # The model has not yet been told which of its latest replacements were refused.
    draft = Draft(removal.text, removed=removed, refused=run.drafts[-1].refused)
    return with_draft(run, draft), "drafted"


def hold_early_reply(run: Run, strategy: Strategy, event: Replied) -> Run:
    """Keep a reply that arrived before its turn.

    It counts as usage now, but is read only when its draft is due. So the order in which parallel
    replies arrive decides nothing.
    """
    is_held = any(held.early == event.early for held in run.early)
    if is_held or strategy.early_call(run, event.early) is None:
        raise ValueError(f"The run is not waiting for a draft {event.early}.")
    usage = run.usage + spending.bill(None, event).usage
    return evolve(run, early=(*run.early, event), usage=usage)


def with_draft(run: Run, draft: Draft) -> Run:
    """Return the run with a new draft, and with that draft's tool rounds moved to its record."""
    tool_record = {}
    if run.rounds:
        tool_record = tool_rounds.so_far(run)
        tool_record["earlier_rounds"] = (*run.earlier_rounds, *run.rounds)
    still_early = tuple(held for held in run.early if held.early > len(run.drafts) + 1)
    return evolve(run, drafts=(*run.drafts, draft), rounds=(), early=still_early, **tool_record)
