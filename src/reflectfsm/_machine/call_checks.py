"""What a tool call has to pass before it runs. All of it happens within Draft and Improve.

The calls of a round go through these stages together, and none runs before the last stage is over:

1. Each call's arguments are validated, and then examined by the run's guards (`forbids`) and by
   the tool's own checks.
2. The critic judges the calls whose tools ask for it, in one request.
3. A person decides on the calls that need approval. Until somebody has, the run is paused.

A call that fails a stage is *refused*: the reasons become its result, and it skips the later
stages. A call that nothing judges skips them all, and its arguments are validated when it runs.
"""

from collections.abc import Iterator
from typing import NamedTuple

from .._support.types import evolve
from . import judging, tool_rounds
from .effects import AskPerson, CallCheck, CheckCall, Effect
from .events import Checked, Decided
from .run import Run
from .spec import CheckSpec, Spec
from .strategy import Strategy, Unreadable
from .values import Reply, ToolCall

_ARGUMENTS = CheckSpec("arguments", gate=True)
_BY_PERSON = "A person declined it."
_WITH_OTHERS = "Another call in the same reply was refused. Make this one again if you need it."


class _Examiner(NamedTuple):
    """One of the things that examine a call in the first stage."""

    kind: CallCheck
    position: int
    check: CheckSpec


def _examiners(spec: Spec, call: ToolCall) -> list[_Examiner]:
    rules = spec.rules_of(call.name)
    guards = [
        _Examiner("guard", position, check)
        for position, check in enumerate(spec.checks)
        if check.guards_calls and not rules.read_only
    ]
    own = [_Examiner("own", position, check) for position, check in enumerate(rules.checks)]
    is_judged = guards or own or rules.critic or rules.approval != "never"
    if spec.hands_over_calls or not is_judged:  # the caller validates the calls that it gets
        return guards
    return [_Examiner("arguments", 0, _ARGUMENTS), *guards, *own]


def _has_judges(spec: Spec) -> bool:
    """Return whether anything could judge a call. Most agents' calls need not be looked at."""
    rules = spec.tool_rules.values()
    has_own = any(one.checks or one.critic or one.approval != "never" for one in rules)
    return has_own or any(check.guards_calls for check in spec.checks)


def _examiners_left(run: Run) -> Iterator[tuple[ToolCall, _Examiner]]:
    round_ = run.rounds[-1]
    # The calls are examined in order, so all but the last of those with a result are done.
    for call in round_.waiting_from(max(len(round_.checks) - 1, 0)):
        for examiner in _examiners(run.spec, call)[len(round_.checks.get(call.id, ())) :]:
            yield call, examiner


def failed_checks(run: Run, call: ToolCall) -> list[str]:
    """Return the names of the checks that a call of the latest round has failed."""
    results = zip(_examiners(run.spec, call), run.rounds[-1].checks.get(call.id, ()), strict=False)
    return [examiner.check.name for examiner, result in results if result.reasons]


def _for_critic(run: Run) -> list[ToolCall]:
    """Return the calls that the critic still has to judge."""
    round_ = run.rounds[-1]
    if round_.critic_passed or not any(rules.critic for rules in run.spec.tool_rules.values()):
        return []
    return [call for call in round_.waiting if run.spec.rules_of(call.name).critic]


def _for_approval_function(run: Run) -> Iterator[ToolCall]:
    """Yield the calls of which it is not known yet whether they need approval."""
    round_ = run.rounds[-1]
    for call in round_.waiting_from(len(round_.needs_approval)):  # They are asked about in order.
        is_asked = call.id in round_.needs_approval
        if not is_asked and run.spec.rules_of(call.name).approval == "function":
            yield call


def pending(run: Run) -> tuple[ToolCall, ...]:
    """Return the calls of the latest round that wait for a person's decision."""
    round_ = run.rounds[-1]
    return tuple(
        call
        for call in round_.waiting
        if run.spec.rules_of(call.name).approval != "never"
        and round_.needs_approval.get(call.id, True)
        and call.id not in round_.approved
    )


def next_effect(run: Run, strategy: Strategy) -> Effect:
    """Return the next question about the calls of the latest round, or else have them run."""
    if not _has_judges(run.spec):
        return tool_rounds.run_tools(run)
    if left := next(_examiners_left(run), None):
        call, examiner = left
        given = {}
        if examiner.check.takes:  # the results of this draft's earlier rounds are evidence too
            informed = evolve(run, **tool_rounds.so_far(run))
            given = judging.arguments_for(informed, examiner.check)
        return CheckCall(call, examiner.kind, examiner.position, given=given)
    if calls := _for_critic(run):
        return strategy.ask_about_calls(run, calls)
    if unasked := next(_for_approval_function(run), None):
        return CheckCall(unasked, "approval")
    if undecided := pending(run):
        return AskPerson(undecided)
    return tool_rounds.run_tools(run)


def steps_left(run: Run) -> int:
    """Return the most events that the latest round can still take. Each event lowers it."""
    round_ = run.rounds[-1]
    questions = len(list(_examiners_left(run))) + len(list(_for_approval_function(run)))
    questions += len(_for_critic(run)) + len(pending(run))
    return questions + len(round_.waiting) + len(round_.open_calls)  # each call starts, and ends


def may_hand_over(run: Run) -> bool:
    """Return whether the calls of the latest round have passed, and are the caller's to run."""
    return run.spec.hands_over_calls and run.awaits_tools and not any(_examiners_left(run))


def with_check(run: Run, effect: CheckCall, result: Checked) -> Run:
    """Return the run with a check's result. A call is refused with the reasons of all checks."""
    round_ = run.rounds[-1]
    call = effect.call
    if effect.kind == "approval":
        answers = round_.needs_approval | {call.id: bool(result.reasons)}
        return tool_rounds.amend(run, needs_approval=answers)
    results = (*round_.checks.get(call.id, ()), result)
    run = tool_rounds.amend(run, checks=round_.checks | {call.id: results})
    examiners = _examiners(run.spec, call)
    reasons = [reason for checked in results for reason in checked.reasons]
    is_last = len(results) >= len(examiners)
    if not (is_last or (result.reasons and examiners[len(results) - 1].check.gate)) or not reasons:
        return run
    run = tool_rounds.with_results(run, [tool_rounds.refusal(call, reasons)])
    if run.spec.hands_over_calls:  # the caller gets all the calls of a reply, or none
        return _refuse(run, run.rounds[-1].waiting, [_WITH_OTHERS])
    return run


def with_verdict(run: Run, strategy: Strategy, reply: Reply) -> Run:
    """Return the run with the critic's verdict on the calls. An unreadable one refuses them."""
    calls = _for_critic(run)
    try:
        objections = strategy.objections_to_calls(reply, calls)
    except Unreadable as problem:
        objections = [f"It could not be reviewed, since the reply was unreadable: {problem}."]
    if objections:
        return _refuse(run, calls, objections)
    return tool_rounds.amend(run, critic_passed=True)


def with_decisions(run: Run, effect: AskPerson, event: Decided) -> Run:
    """Return the run with a person's decisions. Only `True` approves a call."""
    if event.decisions.keys() != {call.id for call in effect.calls}:
        raise ValueError("The decisions are not about exactly the calls that need approval.")
    for call in effect.calls:
        decision = event.decisions[call.id]
        if decision is True:
            run = tool_rounds.amend(run, approved=(*run.rounds[-1].approved, call.id))
        else:
            run = _refuse(run, [call], [f"{_BY_PERSON} {decision or ''}".strip()])
    return run


def _refuse(run: Run, calls: list[ToolCall], reasons: list[str]) -> Run:
    return tool_rounds.with_results(run, [tool_rounds.refusal(call, reasons) for call in calls])
