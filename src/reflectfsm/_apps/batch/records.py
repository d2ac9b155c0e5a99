"""What a batch keeps of a row's run: the cells of its output."""

from typing import Any

from ..._machine.values import Usage
from ..._strategies import tallies as voting
from ..._support.plain import plain
from ..._support.types import Json
from ..._trace.result import Result
from ..tables.rows import InputRow

_USAGE = tuple(vars(Usage()))
COLUMNS = (
    "id",
    "text",
    "status",
    "stop_reason",
    "iterations",
    *_USAGE,
    "error",
    "run_id",
    "feedback",
)
DOUBTFUL_CLAIMS, VOTES, DOUBT, REVIEW = "doubtful_claims", "votes", "doubt", "review"
PREVIOUS = "previous_text"
"""The answer that a note or `redo` has replaced."""
GONE = "not in the input"
"""The status of a row that stays in a person's workbook."""


def record_of(row: InputRow, result: Result[Any]) -> Json:
    values = row.id, result.text, result.status, result.stop_reason, result.iterations
    ending = result.error and str(result.error), result.run_id, result.feedback
    record = dict(zip(COLUMNS, (*values, *vars(result.usage).values(), *ending), strict=True))
    if result.trace.spec.checks_claims:
        record[DOUBTFUL_CLAIMS] = _doubts(result)
    if result.trace.spec.agreement:
        record |= {VOTES: voting.in_words(result.votes), DOUBT: "\n".join(_in_doubt(result))}
    if review := result.trace.spec.review:
        record["is_worded"] = result.text != review.answer
    if result.trace.spec.feedback:
        has_no_vote = bool(result.trace.spec.agreement and not result.votes)
        record["is_sent_back"] = has_no_vote or result.trace.spec.was_sent_back(result.text)
    typed = result.output and fields_of(result.output)
    return record | {"fields": typed} if typed else record


def fields_of(output: Any) -> Any:
    return plain(output, lambda model: model.model_dump(mode="json", by_alias=True))


def _doubts(result: Result[Any]) -> str:
    """The kept draft's unsupported claims, and those that were removed from it."""
    kept = result.trace.outcome.kept if result.trace.outcome else None
    if kept is None:
        return ""
    draft = result.drafts[kept]
    held = (f"{link.path}: {link.claim}" if link.path else link.claim for link in draft.doubts)
    return "\n".join([*held, *(f"Removed: {claim}" for claim in draft.removed)])


def _in_doubt(result: Result[Any]) -> list[str]:
    """The paths that were not agreed. Where the whole answer was not, that is its column."""
    paths = [finding.path for finding in result.findings if finding.name == "agreement"]
    return [path or "text" for path in paths or [""] * (result.status == "partial")]


def record_of_bad_row(row: InputRow) -> Json:
    values = row.id, "", "failed", "error", 0, *vars(Usage()).values(), row.problem, None, ""
    return dict(zip(COLUMNS, values, strict=True))


def usage_in(record: Json) -> Usage:
    return Usage(*(record.get(name, 0) for name in _USAGE))
