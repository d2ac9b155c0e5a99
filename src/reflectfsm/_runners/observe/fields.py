"""What logs and spans say about a run. Both take their fields from here.

A field is a number, a name from the agent's settings, or a phrase of this library. No message of
a provider or an exception is used, and no reason of a check, since each may quote a prompt.
"""

import json
from collections.abc import Iterator
from typing import Any

from ..._machine.call_checks import failed_checks
from ..._machine.effects import (
    AskCritic,
    AskPerson,
    CallModel,
    CheckCall,
    Remove,
    RunCheck,
    RunFix,
    RunKey,
    RunTools,
)
from ..._machine.events import CallEnded, Expired, Failed, Replied
from ..._machine.run import Run, Transition
from ..._machine.spec import Spec
from ..._machine.values import Fault, ToolCall
from ..._models.faults import advice, has_advice
from ..._strategies import tallies
from ..._support.plain import plain
from ..._trace.failures import FailedAttempt, Raised
from ..._trace.trace import Step, Trace

Fields = dict[str, Any]

_TIMER_SLACK = 0.05  # A deadline may interrupt a step this many seconds early.


def present(fields: Fields) -> Fields:
    """Return the fields that have a value."""
    return {name: value for name, value in fields.items() if value not in (None, "", [])}


def rounded(seconds: float) -> float:
    """Return a duration to the millisecond. Clocks of two machines may make it negative."""
    return round(max(seconds, 0.0), 3)


def activity(step: Step, spec: Spec) -> str:
    """Return what a step did, such as "check polite". It is also the name of the step's span."""
    match step.effect:
        case CallModel():
            return f"chat {step.model}".strip()
        case RunCheck(index):
            return f"check {spec.checks[index].name}"
        case RunFix(index):
            return f"fix {spec.fixes[index]}"
        case AskCritic():
            return "critic function"
        case RunKey():
            return "key function"
        case Remove():
            return "removal"
        case CheckCall(call) as effect:
            return f"check {_name_of_call_check(effect, spec)} of {tool_name(call, spec)}"
        case AskPerson():
            return "approval"
        case RunTools(started=started):
            ended = [result.call for result in step.results]
            names = dict.fromkeys(tool_name(call, spec) for call in ended or started)
            return f"execute_tool {', '.join(names)}".strip()


# Tool calls


def tool_name(call: ToolCall, spec: Spec) -> str:
    """Return the name of a call's tool. A name that the model made up could hold any text."""
    names = (tool.get("function", {}).get("name") for tool in spec.tools)
    return call.name if call.name in names else "(no such tool)"


def of_tool_calls(step: Step, run: Run) -> Iterator[Fields]:
    """Yield the fields of each tool call that got its result in this step, or was cut short."""
    for result in step.results:
        fields: Fields = {
            "tool": tool_name(result.call, run.spec),
            "seconds": rounded(step.seconds) if isinstance(step.event, CallEnded) else 0.0,
            "outcome": result.outcome,
        }
        if result.outcome in ("ok", "reused"):
            fields["result_characters"] = len(result.text)
        if result.outcome == "refused":
            fields["why"] = _refused_by(step)
        if fields.get("why") == "check":
            fields["failed"] = failed_checks(run, result.call)
        yield present(fields | of_exception(step.raised))
    if isinstance(step.effect, RunTools) and isinstance(step.event, Expired | Failed):
        for call in step.effect.started:
            name = tool_name(call, run.spec)
            yield {"tool": name, "seconds": rounded(step.seconds), "outcome": "unknown"}


def has_succeeded(tool_call: Fields) -> bool:
    """Return whether a tool call from `of_tool_calls` gave the model a result."""
    return tool_call["outcome"] in ("ok", "reused")


def _refused_by(step: Step) -> str:
    match step.effect:
        case CallModel(role="critic"):
            return "critic"
        case CallModel():
            return "repeat"
        case AskPerson():
            return "person"
        case CheckCall(kind="guard" | "own"):
            return "check"
        case _:
            return "invalid"


def _name_of_call_check(effect: CheckCall, spec: Spec) -> str:
    match effect.kind:
        case "guard":
            return spec.checks[effect.index].name
        case "own":
            return spec.rules_of(effect.call.name).checks[effect.index].name
        case "approval":
            return "needs_approval"
        case "arguments":
            return "arguments"


# Model calls


def of_call(step: Step, spec: Spec) -> Fields | None:
    """Return the fields of the model call that a step made, or `None` if it made none."""
    if not (isinstance(step.effect, CallModel) and step.usage.calls):
        return None
    fields = {
        **_names(step, spec),
        "seconds": rounded(step.seconds),
        "attempts": step.attempts,
        "input_tokens": step.usage.input_tokens,
        "output_tokens": step.usage.output_tokens,
    }
    if isinstance(step.event, Replied):
        fields["finish"] = step.event.reply.finish
    else:
        fields["kind"] = error_kind(step)
    return fields


def of_retry(attempt: FailedAttempt) -> Fields:
    """Return the fields of a failed attempt after which the call is tried again."""
    return present(
        {
            "model": attempt.model,
            "kind": attempt.kind,
            "wait": rounded(attempt.wait or 0),
            "http_status": attempt.status,
            "seconds": rounded(attempt.seconds),
        }
    )


def of_fallbacks(step: Step) -> Iterator[Fields]:
    """Yield the fields of each model that was passed over before another one answered."""
    latest = {(attempt.model, attempt.kind): attempt for attempt in step.failed_attempts}
    for other in step.passed_over:
        fields: Fields = {"model": other.model, "kind": other.kind, "answered_by": step.model}
        attempt = latest.get((other.model, other.kind))
        if attempt:
            fields |= {"http_status": attempt.status, "seconds": rounded(attempt.seconds)}
        yield present(fields)


# Failures


def error_kind(step: Step) -> str | None:
    """Return how a step's own work failed, or `None` if it did not."""
    if isinstance(step.event, Expired):
        return "deadline"
    if isinstance(step.event, Failed):
        return _kind_of(step.event.fault, step)
    return None


def of_exception(raised: Raised | None) -> Fields:
    """Return the type and the location of an exception, if there was one."""
    if raised is None:
        return {}
    return present({"error_type": raised.exception, "where": raised.where})


def of_failure(step: Step, run: Run) -> Fields | None:
    """Return the fields of the error that ended the run at this step, or `None` if none did."""
    fault = step.outcome.fault if step.outcome else None
    if fault is None:
        return None
    fields: Fields = {"origin": fault.source, "kind": _kind_of(fault, step)}
    if isinstance(step.event, Failed | Expired) and not step.event.begun:
        fields["begun"] = False
    fields |= _names(step, run.spec)
    if fields["kind"] != "bad_return":
        fields |= of_exception(step.raised)
    if fault.source == "model":
        fields |= _model_failure(fault, step)
    elif fields["kind"] == "spent":
        fields |= _spent_limit(step, run)
    return present(fields)


def of_late_failure(error: Exception, trace: Trace) -> Fields:
    """Return the fields of an error from `otherwise` or the output type, after the last step."""
    is_replaced = trace.outcome is not None and trace.outcome.shown == "otherwise"
    raised = Raised.of(error.__cause__) if error.__cause__ else None
    return {
        "origin": "otherwise" if is_replaced else "output_type",
        "kind": "raised" if raised else "bad_return",
        **of_exception(raised),
    }


def _kind_of(fault: Fault, step: Step) -> str:
    """Return a fault's kind, or a more telling one if the fault has only the default."""
    if fault.kind != "other" or fault.source == "model":
        return fault.kind
    if fault.source == "budget":
        return "spent"
    if fault.source == "input":
        return "invalid"
    return "raised" if step.raised else "bad_return"


def _names(step: Step, spec: Spec) -> Fields:
    """Return the names of the model, the check or the fix that a step called."""
    match step.effect:
        case CallModel(role=role, check=int(index)):
            return {"role": role, "model": step.model, "check": spec.checks[index].name}
        case CallModel(role=role):
            return {"role": role, "model": step.model}
        case RunCheck(index):
            return {"check": spec.checks[index].name}
        case CheckCall(call) as effect:
            return {"check": _name_of_call_check(effect, spec), "tool": tool_name(call, spec)}
        case RunFix(index):
            return {"fix": spec.fixes[index]}
        case _:
            return {}


def _model_failure(fault: Fault, step: Step) -> Fields:
    """Return which model caused a fault, and how each of the others in its `Fallback` failed."""
    fields: Fields = {"attempts": step.attempts}
    latest = {attempt.model: attempt for attempt in step.failed_attempts}
    culprit = next((attempt for attempt in latest.values() if attempt.kind == fault.kind), None)
    if culprit:
        del latest[culprit.model]
        fields |= {"model": culprit.model, "http_status": culprit.status}
        fields["also_failed"] = [f"{other.model}: {other.kind}" for other in latest.values()]
    if has_advice(fault.kind):
        fields["error"] = advice(fault.kind, fault.message)
    return fields


def _spent_limit(step: Step | None, run: Run) -> Fields:
    """Return which limit of a budget stopped the run, with what it allowed and what was spent."""
    budget = run.spec.budget
    if step and isinstance(step.event, Expired):
        if budget.seconds and step.at >= budget.seconds - _TIMER_SLACK:
            return {"limit": "seconds", "allowed": budget.seconds}
        return {"limit": "batch"}
    if budget.tokens and run.tokens_charged >= budget.tokens:
        return {"limit": "tokens", "allowed": budget.tokens, "spent": run.tokens_charged}
    return {"limit": "cost", "allowed": budget.cost, "spent": run.cost_charged}


# Transitions


class StateTimer:
    """Times the current state from the steps of a run, and describes each transition.

    It reads the steps' own timestamps, because steps from Temporal arrive long after they ran.
    """

    def __init__(self, is_resumed: bool) -> None:
        self._is_resumed = is_resumed
        self._began: float | None = None  # All times are in seconds since the trace started.
        self._entered = 0.0
        self._waited: float | None = None
        self._latest: Step | None = None
        self._slowest: Step | None = None

    def add(self, step: Step) -> None:
        """Take note of a step, before any of its transitions."""
        if self._began is None:
            self._began = max(step.at - step.seconds, 0.0)
            self._entered = self._began
            self._waited = None if self._is_resumed else self._began
        self._latest = step
        if self._slowest is None or step.seconds > self._slowest.seconds:
            self._slowest = step

    def leave(self, move: Transition, run: Run) -> Fields:
        """Return the fields of a transition, and start to time the state that it enters."""
        now = self._latest.at if self._latest else 0.0
        fields: Fields = {
            "source": move.source.value,
            "dest": move.dest.value,
            "trigger": move.trigger,
            "iteration": move.iteration,
            "seconds": rounded(now - self._entered),
        }
        if self._slowest:
            fields["slowest"] = activity(self._slowest, run.spec)
            fields["slowest_seconds"] = rounded(self._slowest.seconds)
        if self._waited:
            fields["queued"] = rounded(self._waited) or None
        if move.trigger == "judged":
            fields |= _judgement(run, move.iteration)
        elif move.trigger == "unreadable":
            fields["why"] = why_unreadable(move.note, run.spec)
        if move.stop_reason in ("max_iterations", "budget") and run.spec.agreement:
            fields |= _failed_vote(run, fields.get("failed", []))
        if move.stop_reason:
            fields["stop_reason"] = move.stop_reason
            fields["run_seconds"] = rounded(now - (self._began or 0.0))
            fields["usage"] = plain(run.usage)
        if move.stop_reason == "budget":
            fields |= _spent_limit(self._latest, run)
        self._entered = now
        self._waited = None
        self._slowest = None
        return present(fields)


def _judgement(run: Run, iteration: int) -> Fields:
    """Return a pass's score, its draft's flaw, and the checks and criteria that failed in it."""
    fields: Fields = {}
    names = []
    for draft in run.drafts:
        if draft.iteration == iteration:
            fields["score"] = draft.verdict.score if draft.verdict else None
            fields["flaw"] = draft.flaw
            names += [finding.name for finding in draft.findings]
    numbered = _unnamed_criteria(run.spec)
    fields["failed"] = [numbered.get(name, name) for name in dict.fromkeys(names)]
    return fields


def _failed_vote(run: Run, checks: list[str]) -> Fields:
    """Return why a vote reached a limit without an approval. Until then, it had not failed."""
    return {"failed": [*checks, tallies.JUDGE], "why": tallies.why_not_agreed(run)}


def why_unreadable(problem: str, spec: Spec) -> str:
    """Return why a judge's reply was unreadable, without the text of any criterion."""
    for name, label in _unnamed_criteria(spec).items():
        problem = problem.replace(json.dumps(name, ensure_ascii=False), label)
    return problem


def _unnamed_criteria(spec: Spec) -> dict[str, str]:
    """Return a label for each criterion whose name is its own text, and so part of the prompt.

    Such a name differs from the text only where a placeholder in braces has been filled in.
    """
    return {
        name: f"criterion {number}"
        for number, (name, text) in enumerate(spec.named_criteria.items(), 1)
        if text == name or text.startswith(f"{name} ") or "{" in name
    }
