"""What must happen to a call of the one tool, from the reply that makes it to its result.

A call goes through a fixed list of stages. `ExpectedRun.call_stage` is its position in that list.
"""

from typing import Any, NamedTuple

from .drafts import Meaning
from .run import ExpectedRun, WaitsFor

TOOL_NAME = "tool"


class Stage(NamedTuple):
    """One thing that a call has to wait for."""

    waits_for: WaitsFor
    check: tuple[str, int] | None = None
    """The kind and the index of the function that examines the call."""
    gate: bool = False


def is_read_only(spec: Any) -> bool:
    """Return whether the tool is marked as having no side effects."""
    return TOOL_NAME in spec.tool_rules and spec.tool_rules[TOOL_NAME].read_only


def stages(spec: Any) -> list[Stage]:
    """Return the stages of a call, in order. A call that is handed over meets only the guards."""
    judges = []
    for index, check in enumerate(spec.checks):
        if check.guards_calls and not is_read_only(spec):
            judges.append(Stage("call_check", ("guard", index), check.gate))
    if spec.hands_over_calls:
        return judges
    if rules := spec.tool_rules.get(TOOL_NAME):
        for index, check in enumerate(rules.checks):
            judges.append(Stage("call_check", ("own", index), check.gate))
        if rules.critic:
            judges.append(Stage("call_critic"))
        if rules.approval == "function":
            judges.append(Stage("approval_function", ("approval", 0)))
        if rules.approval != "never":
            judges.append(Stage("person"))
    if judges:
        judges.insert(0, Stage("call_check", ("arguments", 0), gate=True))
    return [*judges, Stage("call_start"), Stage("call_end")]


def begin_call(run: ExpectedRun, call: Meaning) -> ExpectedRun:
    """Begin a round. A call that could repeat a side effect is answered at once."""
    run = run._replace(tool_rounds=run.tool_rounds + 1, call_id=call.text, told="")
    if not is_read_only(run.spec):
        if run.tool_outcome_unknown:
            return _answer(run, "error")
        if run.tool_succeeded_earlier:
            return _answer(run, "error" if call.is_another_call else "result")
    return _go_to(run, 0)


def continue_call(run: ExpectedRun, event: Meaning) -> ExpectedRun:
    """Take the call past its current stage. `event.reasons` is set if it did not pass."""
    all_stages = stages(run.spec)
    stage = all_stages[run.call_stage]
    following = run.call_stage + 1
    if event.kind == "lost":
        return _answer(run._replace(tool_outcome_unknown=True), "error")
    if event.kind == "results" and event.reasons:
        return _answer(run._replace(tool_has_failed=True), "error")
    if event.kind == "results":
        return _answer(run._replace(tool_succeeded_now=True), "result")
    if stage.waits_for == "approval_function":  # Without a reason to ask, the person is skipped.
        return _go_to(run, following if event.reasons else following + 1)
    # The checks all run, up to a gate that fails, so that the model hears all their reasons.
    has_failed = run.call_has_failed or bool(event.reasons)
    more_checks = [later for later in all_stages[following:] if later.waits_for == "call_check"]
    if has_failed and (not more_checks or (stage.gate and event.reasons)):
        return _answer(run, "error")
    return _go_to(run._replace(call_has_failed=has_failed), following)


def _go_to(run: ExpectedRun, position: int) -> ExpectedRun:
    all_stages = stages(run.spec)
    if position == len(all_stages):
        return run._replace(waits_for=None, stop_reason="tool_calls")
    return run._replace(waits_for=all_stages[position].waits_for, call_stage=position)


def _answer(run: ExpectedRun, told: str) -> ExpectedRun:
    return run._replace(waits_for="drafter", told=told, call_stage=0, call_has_failed=False)
