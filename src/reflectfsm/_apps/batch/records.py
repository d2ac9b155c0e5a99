"""The record that a batch stores about each row's answer, and the output columns that show it."""

from typing import Any, Final, TypedDict

from ... import Result, Usage
from ..._kit import describe_votes
from ..._support.plain import plain
from ..tables.rows import InputRow

COLUMNS: Final = (
    "id",
    "text",
    "status",
    "stop_reason",
    "iterations",
    "calls",
    "input_tokens",
    "output_tokens",
    "cost",
    "error",
    "run_id",
    "feedback",
)
"""The result columns that every output has, in the order of a text file."""

DOUBTFUL_CLAIMS: Final = "doubtful_claims"
VOTES: Final = "votes"
DOUBT: Final = "doubt"
REVIEW: Final = "review"
PREVIOUS_TEXT: Final = "previous_text"

NOT_IN_INPUT: Final = "not in the input"
"""The status of a row that has left the input but stays in a person's workbook."""


class Approval(TypedDict):
    """A text that the critic has approved, with a digest of the rules that it judged by."""

    text: str
    rules: str
    run_id: str | None


class RowRecord(TypedDict, total=False):
    """A row's answer and what is known about it. It is empty until the row has had a run.

    A record is stored as JSON exactly as it is, so its keys are part of the file format. Every
    record that is not empty has the keys in `COLUMNS`, unless an earlier release stored it.
    """

    id: str
    text: str
    status: str
    stop_reason: str | None
    iterations: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    error: str | None
    run_id: str | None
    feedback: str

    fields: Any
    """The typed output, as JSON data."""
    doubtful_claims: str
    """The claims that the sources do not support, one to a line."""
    votes: str
    """The count of a vote, in words."""
    doubt: str
    """The fields that a vote did not agree on, one to a line."""

    is_worded: bool
    """Whether a person wrote this text."""
    is_sent_back: bool
    """Whether a revision returned a text that a person had already rejected."""
    notes: list[str]
    """The reviewers' notes, which every later rewrite must follow."""
    previous_text: str
    """The answer that a note or `redo` has replaced, followed by the `own_texts`."""
    own_texts: list[str]
    """The texts that people wrote and the model was then asked to replace, newest first."""
    approvals: list[Approval]
    """The critic's earlier approvals, which count again when their rules are back in force."""
    review: str
    """The review cell. Only a record that describes a line of the output has it."""


def record_from_result(row: InputRow, result: Result[Any]) -> RowRecord:
    """Return the record of one run, without anything from the row's earlier runs."""
    spec = result.trace.spec
    record: RowRecord = {
        "id": row.id,
        "text": result.text,
        "status": result.status,
        "stop_reason": result.stop_reason,
        "iterations": result.iterations,
        **usage_cells(result.usage),
        "error": str(result.error) if result.error else None,
        "run_id": result.run_id,
        "feedback": result.feedback,
    }
    if spec.checks_claims:
        record[DOUBTFUL_CLAIMS] = _describe_doubtful_claims(result)
    if spec.agreement:
        record[VOTES] = describe_votes(result.votes)
        record[DOUBT] = "\n".join(_disputed_fields(result))
    if spec.review:
        record["is_worded"] = result.text != spec.review.answer
    if spec.feedback:
        has_no_vote = bool(spec.agreement and not result.votes)
        record["is_sent_back"] = has_no_vote or spec.was_sent_back(result.text)
    fields = output_as_json(result.draft_output) if result.draft_output else None
    if fields:
        record["fields"] = fields
    return record


def record_of_skipped_row(row: InputRow) -> RowRecord:
    """Return the record of a row that cannot be run, with its problem as the error."""
    return {
        "id": row.id,
        "text": "",
        "status": "failed",
        "stop_reason": "error",
        "iterations": 0,
        **usage_cells(Usage()),
        "error": row.problem,
        "run_id": None,
        "feedback": "",
    }


def output_as_json(output: Any) -> Any:
    """Return typed output as JSON data, with the field names that its schema uses."""
    return plain(output, lambda model: model.model_dump(mode="json", by_alias=True))


def usage_of(record: RowRecord) -> Usage:
    """Return what the row has cost so far."""
    return Usage(
        record.get("calls", 0),
        record.get("input_tokens", 0),
        record.get("output_tokens", 0),
        record.get("cost", 0),
    )


def usage_cells(usage: Usage) -> RowRecord:
    """Return the part of a record that holds its usage."""
    return {
        "calls": usage.calls,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cost": usage.cost,
    }


def is_accepted(record: RowRecord) -> bool:
    """Return whether a person has accepted the answer."""
    return record.get("stop_reason") == "accepted"


def is_rejected(record: RowRecord) -> bool:
    """Return whether a person has rejected the answer, or has asked for a different one."""
    return record["stop_reason"] == "rejected" or bool(record.get("is_sent_back"))


def _describe_doubtful_claims(result: Result[Any]) -> str:
    """List the best draft's unsupported claims, and the claims that were removed from it."""
    kept = result.trace.outcome.kept if result.trace.outcome else None
    if kept is None:
        return ""
    draft = result.drafts[kept]
    lines = [f"{link.path}: {link.claim}" if link.path else link.claim for link in draft.doubts]
    lines += [f"Removed: {claim}" for claim in draft.removed]
    return "\n".join(lines)


def _disputed_fields(result: Result[Any]) -> list[str]:
    """Return the fields whose vote fell short. A vote on the whole answer is named `text`."""
    return [finding.path or "text" for finding in result.findings if finding.name == "agreement"]
