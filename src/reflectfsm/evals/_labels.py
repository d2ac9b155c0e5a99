"""People's decisions as cases: from a folder of traces, or from a batch's output."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .._apps.batch.row_finder import RowFinder
from .._apps.batch.run import copy_of_progress
from .._apps.tables.rows import InputFile
from .._support.errors import TraceError
from .._support.text import printable
from .._support.types import Json
from .._trace.trace import Trace
from ._cases import Case, from_row


def holds_decisions(path: Path) -> bool:
    return path.is_dir() or Path(f"{path}.progress").is_file()


def labelled(path: Path) -> list[Case]:
    """A person's own wording is a good draft, and makes the one that it replaced a bad one."""
    cases = []
    for trace, options in _decisions(path):
        review, spec = trace.spec.review, trace.spec
        assert review is not None
        name = f"row {trace.metadata['id']}" if "id" in trace.metadata else f"run {review.of}"
        options |= {"original": spec.made_from}
        labels = {review.answer: False, spec.draft: review.accepts}
        cases += [
            Case(name, spec.prompt, options | {"draft": text, "good": good})
            for text, good in labels.items()
            if text
        ]
    if not cases:
        raise ValueError(
            f"{path} holds no decision of a person's. Review some rows and run the batch again, "
            "or use `reflectfsm review`."
        )
    return cases


def accepted_cases(source: InputFile) -> list[Case]:
    """The rows of a batch's output that a person has accepted, each with that answer expected."""
    traces_of(source.path)
    with copy_of_progress(source.path) as ledger:
        ledger.upgrade(dict)
        if source.template is None and "prompt" not in next(ledger.in_order()).row.context:
            raise ValueError(f"Give the --template to answer the rows of {source.path} with.")
        cases = [
            from_row(source.anew(row), source.path, has_ids=True, expected=record["text"])
            for _, _, row, record, *_ in ledger.in_order()
            if record.get("stop_reason") == "accepted"
        ]
    if not cases:
        raise ValueError(
            f"No answer in {source.path} has been accepted by a person. Review some rows and run "
            "the batch again, or give --expected or --grader."
        )
    return cases


def traces_of(output: Path) -> Path:
    with copy_of_progress(output) as ledger, output.open("rb") as file:
        if ledger.note("digest") not in (None, hashlib.file_digest(file, "sha256").hexdigest()):
            said = (
                f"{output} has changes that are not read back yet. For those, run its batch again."
            )
            print(printable(f"Warning: {said}"), file=sys.stderr)
        return Path(ledger.note("traces") or f"{output}.traces")


def _decisions(path: Path) -> Iterator[tuple[Trace, Json]]:
    """The latest about each answer, with the options of its call."""
    output, latest = None if path.is_dir() else path, dict[str, tuple[Trace, Path]]()
    for file in sorted((traces_of(output) if output else path).rglob("*.jsonl")):
        with suppress(TraceError):
            trace = Trace.load(file)
            if (review := trace.spec.review) and trace.outcome:
                other, _ = latest.get(name := review.of or trace.run_id, (trace, file))
                if trace.started >= other.started:
                    latest[name] = trace, file
    with RowFinder(output) as cells:
        for trace, file in latest.values():
            if (context := cells.of(file)) is not None or not output:
                yield trace, {"context": context, "sources": trace.spec.sources or None}
