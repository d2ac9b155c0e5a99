"""Compares the result of a rerun with the recorded one, and says what differs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..._machine.feedback import without_advice_to_resume
from ..._machine.run import Draft
from ..._machine.spec import Spec
from ..._machine.values import ToolCall
from ..._support.text import clipped
from ..._trace.recall import recall
from ..._trace.result import Result
from .recording import changed_results

_MAX_QUOTE_LENGTH = 160
_LEAD_LENGTH = 30
_ASK_FOR_CONTEXT = (
    "That function takes context, which a trace does not store. Pass it with context= (--context)."
)


@dataclass(frozen=True)
class Rerun:
    """What becomes of a stored run under an agent's current rules.

    Attributes:
        result: The result under those rules. Its usage is that of the recorded replies.
        same: Whether the reply and the approval are as recorded. It is also false if the run needs
            something that was not recorded, or if other tool calls wait for approval.
        changes: Sentences that say what differs, from the cause to the effect. A run that is the
            same may have some, if it now takes another way to its reply.
    """

    result: Result[Any]
    same: bool
    changes: list[str]


def compare(old: Result[Any], new: Result[Any], *, is_complete: bool, lacks_context: bool) -> Rerun:
    """Return how a rerun differs.

    Args:
        old: The recorded result.
        new: The result of the rerun.
        is_complete: Whether every answer that the rerun needed was on record.
        lacks_context: Whether it ended in a function that takes `context`, and none was given.
    """
    causes = list(_changes_to_drafts(old, new))
    if new.trace.spec.tools:
        causes += _changes_to_calls(old, new)
    if new.error and not is_complete:
        causes.append(str(new.error))
    elif new.error and str(new.error) != without_advice_to_resume(str(old.error)):
        causes.append(f"It now ends with an error: {new.error}")
        if lacks_context:
            causes.append(_ASK_FOR_CONTEXT)
    effects = list(_changes_to_outcome(old, new))
    return Rerun(new, is_complete and not effects, [*causes, *effects])


def _changes_to_drafts(old: Result[Any], new: Result[Any]) -> Iterator[str]:
    for number, (before, after) in enumerate(zip(old.drafts, new.drafts, strict=False), 1):
        if before.text != after.text:
            was, now = _where_they_differ(before.text, after.text)
            yield f"Draft {number} read {was}, and now reads {now}."
        if after.reasons and not before.reasons:
            name, reason = _first_failure(new.trace.spec, after)
            yield f"Draft {number} now fails the check {name}: {reason}"
        elif (
            before.reasons and not after.reasons and len(after.checks) == len(new.trace.spec.checks)
        ):
            name, _ = _first_failure(old.trace.spec, before)
            yield f"Draft {number} no longer fails the check {name}."
        elif before.approved and not after.approved and after.verdict:
            yield f"Draft {number} is now rejected: {clipped(after.feedback, _MAX_QUOTE_LENGTH)}"


def _first_failure(spec: Spec, draft: Draft) -> tuple[str, str]:
    """Return the name of the first check that a draft fails, and its reason."""
    pairs = zip(spec.checks, draft.checks, strict=False)
    check, answer = next((check, answer) for check, answer in pairs if answer.reasons)
    return check.name, clipped(answer.reasons[0], _MAX_QUOTE_LENGTH)


def _changes_to_calls(old: Result[Any], new: Result[Any]) -> Iterator[str]:
    for result in changed_results(recall(old.trace), recall(new.trace)):
        if result.outcome == "refused":
            # A judge's reasons follow a heading. An error in the arguments is a single line.
            heading, _, reasons = result.text.partition("\n")
            reason = clipped(reasons or heading.removeprefix("Error: "), _MAX_QUOTE_LENGTH)
            yield f"The call {_written(result.call)} is now refused: {reason}"


def _changes_to_outcome(old: Result[Any], new: Result[Any]) -> Iterator[str]:
    was_pending = ", ".join(map(_written, old.pending))
    is_pending = ", ".join(map(_written, new.pending))
    if is_pending != was_pending:
        if is_pending:
            yield f"It now waits for the approval of {is_pending}."
        else:
            yield f"It no longer waits for the approval of {was_pending}."
    if (old.status == "tool_calls") != (new.status == "tool_calls"):
        now = "now" if new.status == "tool_calls" else "no longer"
        yield f"Its tool calls are {now} returned to the client."
    if old.approved and not new.approved:
        yield "It was approved, and now it is not."
    if new.approved and not old.approved:
        yield "It was not approved, and now it is."
    if _has_reply_from_function(old):  # A trace does not hold that reply.
        if not _has_reply_from_function(new):
            yield f"The reply came from otherwise=, and now {_describe_reply(new)}."
    elif old.reply is not None and new.reply is not None:
        if old.reply != new.reply:
            was, now = _where_they_differ(old.reply, new.reply)
            yield f"The reply was {was}, and now it is {now}."
    elif old.reply is not None:
        yield f"The reply was {_quoted(old.reply)}, and now there is none."
    elif new.reply is not None:
        yield f"There was no reply, and now {_describe_reply(new)}."


def _has_reply_from_function(result: Result[Any]) -> bool:
    outcome = result.trace.outcome
    return bool(outcome and outcome.shown == "otherwise" and result.trace.spec.otherwise is None)


def _describe_reply(result: Result[Any]) -> str:
    return "there is none" if result.reply is None else f"it is {_quoted(result.reply)}"


def _where_they_differ(one: str, other: str) -> tuple[str, str]:
    """Return a quotation of each text. Those of long texts begin near the first difference."""
    if max(len(one), len(other)) <= _MAX_QUOTE_LENGTH:
        return _quoted(one), _quoted(other)
    pairs = enumerate(zip(one, other, strict=False))
    first = next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)))
    start = max(first - _LEAD_LENGTH, 0)
    lead = "..." if start else ""
    return _quoted(lead + one[start:]), _quoted(lead + other[start:])


def _quoted(text: str) -> str:
    return repr(text if len(text) <= _MAX_QUOTE_LENGTH else f"{text[:_MAX_QUOTE_LENGTH]}...")


def _written(call: ToolCall) -> str:
    return f"{call.name}({call.arguments})"
