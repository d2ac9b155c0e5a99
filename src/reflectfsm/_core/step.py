"""`start` and `step`: take in an event, let the table pick the move, ask for the next effect."""

from typing import Any

from . import feedback, prompts
from .outcome import is_checked, stop_reason
from .reading.reasoning import without_reasoning
from .reading.verdict import Unreadable, read_verdict
from .run import Draft, Flaw, Round, Run, Spec, State, Transition
from .signals import (
    AskCritic,
    CallModel,
    Checked,
    Effect,
    Event,
    Expired,
    Failed,
    Judged,
    Replied,
    RunCheck,
    RunTools,
    ToolsRan,
)
from .table import budget_spent, destination
from .values import Reply, Request, Usage, Verdict, evolve

_CHARACTERS_PER_TOKEN = 4


def start(spec: Spec) -> tuple[Run, Effect | None]:
    """The run before anything has happened, and its first effect."""
    if spec.draft is None:
        run = _ask_drafter(Run(spec))
    else:
        run = _move(Run(spec, drafts=(Draft(spec.draft),)), "drafted")
    return run, run.effect


def step(run: Run, event: Event) -> tuple[Run, Effect | None]:
    """The run after `event`, and the effect to perform next: `None` once it is Done."""
    effect, run = run.effect, evolve(run, effect=None, moves=())
    match effect, event:
        case None, _:
            raise ValueError(f"The run is Done and takes no more events, but got {event.type}.")
        case _, Failed() | Expired():
            unanswered = Usage(calls=int(isinstance(effect, CallModel) and event.begun))
            fault = event.fault if isinstance(event, Failed) else None
            run = _move(evolve(run, fault=fault, usage=run.usage + unanswered), "halted")
        case CallModel(role="drafter", request=request), Replied(reply):
            run = _drafter_replied(_charge(run, request, reply), request, reply)
        case CallModel(role="critic", request=request), Replied(reply):
            run = _critic_replied(_charge(run, request, reply), reply)
        case RunTools(calls), ToolsRan(results) if len(results) == len(calls):
            finished = evolve(run.rounds[-1], results=results)
            run = _ask_drafter(evolve(run, rounds=(*run.rounds[:-1], finished)))
        case RunCheck(), Checked():
            run = _evaluate(_amend(run, checks=(*run.drafts[-1].checks, event)))
        case AskCritic(), Judged(verdict) if _lacks_score(run, verdict):
            run = _move(evolve(run, fault=feedback.UNSCORED_FUNCTION), "halted")
        case AskCritic(), Judged(verdict):
            run = _conclude(run, verdict)
        case _:
            raise ValueError(f"In {run.state}, {event.type} does not answer {effect.type}.")
    return run, run.effect


def _move(run: Run, trigger: str, note: str = "") -> Run:
    """Make one transition, and do what its destination does on entry."""
    dest = destination(run, trigger)
    reason = stop_reason(run) if dest is State.DONE else None
    move = Transition(run.state, dest, trigger, run.passes, note, reason, run.spec.run_id)
    run = evolve(run, state=dest, moves=(*run.moves, move))
    match dest:
        case State.EVALUATE:
            return _evaluate(run)
        case State.IMPROVE:
            return _ask_drafter(run)
        case State.PARSE_ERROR:
            return _move(run, "retry")
        case _:
            return run


def _charge(run: Run, request: Request, reply: Reply) -> Run:
    usage = Usage.of(reply)
    tokens = usage.tokens
    if reply.input_tokens is None and reply.output_tokens is None:
        texts = [reply.text, *map(prompts.text_of, request.messages)]
        tokens = sum(map(len, texts)) // _CHARACTERS_PER_TOKEN
    unpriced = run.spec.budget.cost is not None and reply.cost is None
    return evolve(
        run,
        usage=run.usage + usage,
        tokens_charged=run.tokens_charged + tokens,
        fault=feedback.UNPRICED if unpriced else None,
    )


# Draft and Improve


def _ask_drafter(run: Run) -> Run:
    effect = CallModel("drafter", len(run.drafts) + 1, prompts.drafter_request(run))
    return evolve(run, effect=effect)


def _drafter_replied(run: Run, request: Request, reply: Reply) -> Run:
    if reply.tool_calls and request.tools and not request.forbid_tools:
        return _run_tools(run, reply)
    text = without_reasoning(reply.text)
    if run.drafts and prompts.without_block(run.drafts[0].text) == run.drafts[0].text:
        text = prompts.without_block(text)  # unless the task is to write in such tags
    draft = Draft(text, _flaw(reply, text))
    if not draft.usable:
        if not run.drafts:
            return _move(evolve(run, fault=feedback.no_draft(draft, reply)), "halted")
        draft = Draft("", draft.flaw)
    log = run.tool_log + prompts.tool_log(run.rounds)
    run = evolve(run, drafts=(*run.drafts, draft), rounds=(), tool_log=log)
    # With reflection off there is no pass, but the output type is still validated, within Draft.
    return _move(run, "drafted") if run.spec.reflect else _evaluate(run)


def _flaw(reply: Reply, text: str) -> Flaw | None:
    if reply.finish == "refusal":
        return "refused"
    if reply.finish == "filtered":
        return "filtered"
    if reply.tool_calls:
        return "tool_call"
    if not text:
        return "only_reasoning" if reply.text.strip() else "empty"
    return "cut_off" if reply.finish == "length" else None


def _run_tools(run: Run, reply: Reply) -> Run:
    if run.fault or budget_spent(run):
        return _move(run, "halted")
    calls = reply.tool_calls
    if len({call.id for call in calls if call.id}) < len(calls):  # results are matched by id
        calls = tuple(evolve(c, id=f"call_{run.usage.calls}_{i}") for i, c in enumerate(calls))
    begun = Round(evolve(reply, text=without_reasoning(reply.text), tool_calls=calls))
    return evolve(run, rounds=(*run.rounds, begun), effect=RunTools(calls))


# Evaluate


def _evaluate(run: Run) -> Run:
    """The next thing to do in a pass: a check, the critic, or the conclusion."""
    spec, draft = run.spec, run.drafts[-1]
    if run.fault:
        return _move(run, "halted")
    if earlier := _earlier_twin(run):
        return _finish_pass(run, evolve(earlier, repeat=True))
    if not draft.flaw and not is_checked(spec, draft):
        return evolve(run, effect=RunCheck(len(draft.checks), draft.text))
    if not spec.reflect:
        return _move(_amend(run, feedback=feedback.on_draft(draft)), "drafted")
    if draft.flaw or draft.reasons or spec.critic == "none":
        return _conclude(run, None)
    if spec.critic == "function":
        return evolve(run, effect=AskCritic(prompts.task_with_criteria(spec), draft.text))
    return evolve(run, effect=CallModel("critic", len(run.drafts), prompts.critic_request(run)))


def _earlier_twin(run: Run) -> Draft | None:
    text, flaw = run.drafts[-1].text, run.drafts[-1].flaw
    for earlier in run.drafts[:-1]:
        if earlier.text == text and not earlier.flaw and not flaw:
            return earlier
    return None


def _critic_replied(run: Run, reply: Reply) -> Run:
    try:
        verdict = read_verdict(reply, run.drafts[-1].text)
        if _lacks_score(run, verdict):
            raise Unreadable("it approves without a score between 0 and 1")
    except Unreadable as problem:
        run = evolve(run, passes=run.passes + 1, unreadable=str(problem))
        return _move(run, "unreadable", run.unreadable)
    return _conclude(run, verdict)


def _lacks_score(run: Run, verdict: Verdict) -> bool:
    return run.spec.threshold is not None and verdict.satisfactory and verdict.score is None


def _conclude(run: Run, verdict: Verdict | None) -> Run:
    draft, threshold = run.drafts[-1], run.spec.threshold
    if verdict is None:
        approved, note = not draft.flaw and not draft.reasons, feedback.on_draft(draft)
    else:
        approved = verdict.satisfactory and (verdict.score or 0) >= (threshold or 0)
        note = feedback.on_verdict(verdict, approved, threshold)
    return _finish_pass(run, evolve(draft, verdict=verdict, approved=approved, feedback=note))


def _finish_pass(run: Run, draft: Draft) -> Run:
    run = evolve(
        run,
        drafts=(*run.drafts[:-1], evolve(draft, iteration=run.passes + 1)),
        passes=run.passes + 1,
        judged=run.judged + 1,
        any_approved=run.any_approved or draft.approved,
        unreadable="",
    )
    return _move(run, "judged", draft.feedback)


def _amend(run: Run, **changes: Any) -> Run:
    return evolve(run, drafts=(*run.drafts[:-1], evolve(run.drafts[-1], **changes)))
