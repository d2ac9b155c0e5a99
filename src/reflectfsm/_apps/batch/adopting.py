"""Takes in the reviews and revisions that were made in the terminal, among a batch's traces."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ..._support.errors import TraceError
from ..._trace.result import replay
from ..._trace.trace import Trace
from .orders import Order, earlier_texts
from .progress import ProgressFile, StoredRow
from .records import record_of, usage_in

_NOT_A_BATCHS = re.compile(r"[0-9a-f]{32}\.jsonl")


def adopt(ledger: ProgressFile, folder: Path, in_the_sheet: Mapping[int, int]) -> None:
    """The latest for each row. `in_the_sheet` has the line of each row that was decided there."""
    traces = {trace.run_id: trace for trace in _in_the_terminal(folder) if trace.parent}
    taken = set[int]()
    for trace in sorted(traces.values(), key=lambda trace: trace.started, reverse=True):
        chain = [trace]
        while chain[0].parent in traces and len(chain) <= len(traces):
            chain.insert(0, traces[chain[0].parent])
        entry = ledger.of_run(chain[0].parent or "")
        if not (entry and entry.record) or entry.number in taken:
            continue
        if not (order := _order(entry, _since_its_run(entry, chain, folder))):
            continue
        if entry.number in in_the_sheet and entry.order and not _is_alike(order, entry.order):
            raise ValueError(
                f"Line {in_the_sheet[entry.number]} of the output has a decision, and "
                f"{folder / trace.run_id}.jsonl has another. Undo the one, or delete the other."
            )
        ledger.give(entry.number, order)
        taken.add(entry.number)


def _in_the_terminal(folder: Path) -> Iterator[Trace]:
    with suppress(FileNotFoundError), os.scandir(folder) as found:
        for file in (file for file in found if _NOT_A_BATCHS.fullmatch(file.name)):
            with suppress(TraceError):
                yield Trace.load(file.path)


def _since_its_run(entry: StoredRow, chain: list[Trace], folder: Path) -> list[Trace]:
    """Those that the row has not taken in, and that nothing later has been done over."""
    if (latest := entry.record["run_id"]) == chain[0].parent:
        return chain
    with suppress(TraceError):
        began = Trace.load(folder / f"{latest}.jsonl").started
        return [trace for trace in chain if trace.started > began]
    return []


def _order(entry: StoredRow, chain: list[Trace]) -> Order | None:
    record, order = entry.record, None
    for trace in (trace for trace in chain if trace.outcome):
        if review := trace.spec.review:
            text = None if trace.spec.draft == record["text"] else trace.spec.draft
            if review.accepts or text is None:
                order = Order.of("review", record, review.accepts, text, review.note, review.by)
        elif trace.spec.feedback:
            result = replay(trace)
            notes = list(dict.fromkeys([*record.get("notes", ()), *trace.spec.feedback]))
            usage = vars(usage_in(record) + result.usage)
            earlier = earlier_texts("revise", record, result.text)
            record = record_of(entry.row, result) | usage | earlier | {"notes": notes}
            order = Order.of("recheck", record)  # it may have had other judges
            if record["is_sent_back"]:
                order = Order.of("review", record, False, None, notes[-1], "a person")
    return order


def _is_alike(one: Order, other: Order) -> bool:
    return one.accept and (one.kind, one.accept, one.text, one.before["text"]) == (
        other.kind,
        other.accept,
        other.text,
        other.before["text"],
    )
