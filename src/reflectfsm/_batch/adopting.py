"""Takes in the reviews and revisions that were made in the terminal, among a batch's traces."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._support.errors import TraceError
from .._trace.result import replay
from .._trace.trace import Trace
from .ledger import Entry, Ledger
from .orders import Order
from .records import record_of, usage_in

_NOT_A_BATCHS = re.compile(r"[0-9a-f]{32}\.jsonl")


def adopt(ledger: Ledger, folder: Path) -> None:
    """The latest for each row, unless something later has been done to it in the sheet."""
    traces = {trace.run_id: trace for trace in _in_the_terminal(folder) if trace.parent}
    for trace in sorted(traces.values(), key=lambda trace: trace.started, reverse=True):
        root, unseen = trace.parent or "", dict(traces)
        while root in unseen:
            root = unseen.pop(root).parent or ""
        entry = ledger.of_run(root)
        if entry and _is_due(entry, trace, root, folder) and (order := _order(entry, trace)):
            ledger.give(entry.number, order)


def _in_the_terminal(folder: Path) -> Iterator[Trace]:
    with suppress(FileNotFoundError), os.scandir(folder) as found:
        for file in (file for file in found if _NOT_A_BATCHS.fullmatch(file.name)):
            with suppress(TraceError):
                yield Trace.load(file.path)


def _is_due(entry: Entry, trace: Trace, root: str, folder: Path) -> bool:
    if not entry.record or (entry.order and entry.order.kind != "mend"):
        return False
    with suppress(TraceError):
        latest = entry.record["run_id"]
        return latest == root or trace.started > Trace.load(folder / f"{latest}.jsonl").started
    return False


def _order(entry: Entry, trace: Trace) -> Order | None:
    record, text = entry.record, trace.spec.draft
    if review := trace.spec.review:
        if text == record["text"]:
            return Order.of("review", record, review.accepts, None, review.note, review.by)
        decision = True, text, review.note, review.by
        return Order.of("review", record, *decision) if review.accepts else None
    if not (trace.spec.feedback and trace.outcome) or (result := replay(trace)).text == text:
        return None
    notes = list(dict.fromkeys([*record.get("notes", ()), *trace.spec.feedback]))
    revised = record_of(entry.row, result) | vars(usage_in(record) + result.usage)
    return Order.of("recheck", revised | {"notes": notes})  # it may have had other judges
