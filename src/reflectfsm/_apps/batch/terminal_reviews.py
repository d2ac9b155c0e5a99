"""Imports the reviews and revisions that were made in the terminal, from a batch's trace folder."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ... import Trace, TraceError, replay
from .actions import Action, earlier_texts, new_action
from .progress import ProgressFile
from .records import record_from_result, usage_cells, usage_of
from .schema import StoredRow

# A run that was started outside the batch has a random id, without a row's number.
_TERMINAL_TRACE = re.compile(r"[0-9a-f]{32}\.jsonl")


def import_terminal_reviews(
    progress: ProgressFile, folder: Path, decided_lines: Mapping[int, int]
) -> None:
    """Give each row the action for the latest review or revision that was made of it.

    Args:
        progress: The batch's progress file.
        folder: The batch's trace folder.
        decided_lines: The line of each row that has a decision in the output, by the row's number.

    Raises:
        ValueError: The output and the terminal have different decisions for one row.
    """
    traces = {trace.run_id: trace for trace in _terminal_traces(folder) if trace.parent}
    imported: set[int] = set()
    for trace in sorted(traces.values(), key=lambda trace: trace.started, reverse=True):
        chain = [trace]
        while chain[0].parent in traces and len(chain) <= len(traces):
            chain.insert(0, traces[chain[0].parent])
        stored = progress.row_of_run(chain[0].parent or "")
        if not stored or not stored.record or stored.number in imported:
            continue
        action = _action_for(stored, _newer_than_record(stored, chain, folder))
        if not action:
            continue
        line = decided_lines.get(stored.number)
        if line and stored.action and not _is_same_acceptance(action, stored.action):
            raise ValueError(
                f"Line {line} of the output has a decision, and {folder / trace.run_id}.jsonl has "
                "another. Undo the one, or delete the other."
            )
        progress.set_action(stored.number, action)
        imported.add(stored.number)


def _terminal_traces(folder: Path) -> Iterator[Trace]:
    with suppress(FileNotFoundError), os.scandir(folder) as files:
        for file in files:
            if _TERMINAL_TRACE.fullmatch(file.name):
                with suppress(TraceError):
                    yield Trace.load(file.path)


def _newer_than_record(stored: StoredRow, chain: list[Trace], folder: Path) -> list[Trace]:
    """Return the runs of the chain that came after the run which gave the row its record."""
    latest_run = stored.record["run_id"]
    if latest_run == chain[0].parent:
        return chain
    try:
        started = Trace.load(folder / f"{latest_run}.jsonl").started
    except TraceError:
        return []
    return [trace for trace in chain if trace.started > started]


def _action_for(stored: StoredRow, chain: list[Trace]) -> Action | None:
    """Return the one action that has the effect of these reviews and revisions, oldest first."""
    record = stored.record
    action = None
    for trace in chain:
        if not trace.outcome:
            continue
        review = trace.spec.review
        if review:
            text = None if trace.spec.draft == record["text"] else trace.spec.draft
            if review.accepts or text is None:
                action = new_action(
                    "review",
                    record,
                    accept=review.accepts,
                    text=text,
                    note=review.note,
                    by=review.by,
                )
        elif trace.spec.feedback:
            result = replay(trace)
            notes = list(dict.fromkeys([*record.get("notes", ()), *trace.spec.feedback]))
            usage = usage_cells(usage_of(record) + result.usage)
            earlier = earlier_texts("revise", record, result.text)
            record = record_from_result(stored.row, result) | usage | earlier
            record["notes"] = notes
            if record["is_sent_back"]:
                action = new_action("review", record, note=notes[-1], by="a person")
            else:  # The terminal may have had other checks and another critic.
                action = new_action("recheck", record)
    return action


def _is_same_acceptance(one: Action, other: Action) -> bool:
    return (
        one.accept
        and other.accept
        and one.kind == other.kind
        and one.text == other.text
        and one.before["text"] == other.before["text"]
    )
