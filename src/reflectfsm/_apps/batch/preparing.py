"""Turns a row and its action into a run that is ready to start."""

from collections.abc import Sequence
from pathlib import Path

from ... import Agent, Trace, TraceError, replay
from ..._kit import (
    AgentSettings,
    Decision,
    PendingRun,
    Repair,
    Revision,
    combine_criteria,
    fill_placeholders,
    follow_up,
    prepare,
)
from ..._support.text import digest
from ..._support.types import Json, evolve
from ..tables.rows import InputRow
from .actions import REPAIR, Action
from .records import RowRecord


def prepare_answer(
    agent: Agent,
    row: InputRow,
    notes: Sequence[str] = (),
    *,
    run_id: str = "",
    path: Path | None = None,
) -> PendingRun:
    """Return a run that answers the row from the start, with reviewers' notes as added criteria.

    `run_id` and `path` are as for the kit's `prepare`.
    """
    options: Json = {
        "context": row.context,
        "metadata": {"id": row.id},
        "draft": row.draft,
        "criteria": combine_criteria(*notes) or None,
        "sources": row.sources,
    }
    return prepare(agent, row.prompt, options, run_id=run_id, path=path)


def prepare_action(
    agent: Agent,
    row: InputRow,
    action: Action | None,
    traces: Path,
    *,
    run_id: str = "",
    path: Path | None = None,
) -> PendingRun:
    """Return the run that carries out any action but a recheck, which `rechecking` does.

    Args:
        agent: The batch's agent.
        row: The row.
        action: The action, or `None` for the row's first run.
        traces: The folder that has the row's earlier traces.
        run_id: The id of a new run.
        path: The file for its trace. If that file exists, its run is resumed.
    """
    if action is None or action.kind == "redo":
        return prepare_answer(agent, row, run_id=run_id, path=path)
    # A vote starts over. Otherwise the old answer would count once more, and its rivals not at all.
    if action.kind == "renew" or (action.kind == REPAIR and AgentSettings(agent).agreement):
        return prepare_answer(agent, row, action.before.get("notes", ()), run_id=run_id, path=path)
    earlier = earlier_run(agent, row, action.before, traces)
    request = _follow_up_request(action, earlier)
    return follow_up(agent, earlier, request, context=row.context, run_id=run_id, path=path)


def _follow_up_request(action: Action, earlier: Trace) -> Decision | Revision | Repair:
    if action.kind == "review":
        review = earlier.spec.review
        reviewer = review.by if review and action.is_repeat else action.by
        return Decision(action.accept, action.text, action.note, reviewer)
    if action.kind == "revise":
        return Revision(action.note)
    return Repair()


def earlier_run(agent: Agent, row: InputRow, record: RowRecord, traces: Path) -> Trace:
    """Return the run that gave the record's answer, with the row's task as it is today.

    If its trace is missing or has another answer, a trace that holds only the answer stands in.
    """
    today = prepare_answer(agent, row).trace
    trace = _trace_with_answer(record, traces)
    if trace is None:
        spec = evolve(
            today.spec,
            run_id=record.get("run_id") or "",
            draft=record.get("text") or None,
            made_from=row.draft or "",
        )
        trace = evolve(today, spec=spec, opening=())
    notes = [note for note in record.get("notes", ()) if note not in trace.spec.feedback]
    criteria = combine_criteria(today.spec.named_criteria or today.spec.criteria, *notes)
    spec = evolve(
        trace.spec,
        prompt=today.spec.prompt,
        sources=today.spec.sources,
        criteria=criteria if isinstance(criteria, str) else "",
        named_criteria={} if isinstance(criteria, str) else criteria,
    )
    return evolve(trace, spec=spec, metadata=today.metadata)


def _trace_with_answer(record: RowRecord, traces: Path) -> Trace | None:
    try:
        trace = Trace.load(traces / f"{record.get('run_id')}.jsonl")
        return trace if replay(trace).text == record["text"] else None
    except TraceError:
        return None


def critic_rules(row: InputRow, settings: Json) -> str:
    """Return a digest of the rules by which the critic judges this row under a batch's settings."""
    criteria = fill_placeholders(str(settings.get("criteria") or ""), row.context)
    return digest(f"{settings.get('critic', 'model')} {settings.get('threshold')} {criteria}")
