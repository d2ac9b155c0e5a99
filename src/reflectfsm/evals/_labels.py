"""Makes cases from people's decisions, as stored in a folder of traces or a batch's output."""

import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path

from .. import Trace, TraceError
from .._apps.batch.row_finder import RowFinder
from .._apps.batch.run import copy_of_progress
from .._apps.tables.rows import InputFile
from .._support.text import printable
from .._support.types import Json
from ._cases import Case, case_from_row


def holds_decisions(path: Path) -> bool:
    """Return whether the path is a folder or a batch's output, and not a plain file of cases."""
    return path.is_dir() or Path(f"{path}.progress").is_file()


def labelled_cases(path: Path) -> list[Case]:
    """Return a case for `calibrate` for each draft that a person has decided on.

    A person's own text is a good draft, and makes the one that it replaced a bad one.
    """
    cases = []
    for trace, options in _decisions(path):
        spec = trace.spec
        review = spec.review
        assert review is not None
        name = f"row {trace.metadata['id']}" if "id" in trace.metadata else f"run {review.of}"
        options["original"] = spec.made_from
        # If the person left the answer unchanged, the second entry replaces the first.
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


def accepted_cases(output: InputFile) -> list[Case]:
    """Return the rows of a batch's output that a person accepted, each expecting that answer."""
    with copy_of_progress(output.path) as progress:
        _warn_of_unread_changes(output.path, progress.note("digest"))
        progress.upgrade(dict)
        if output.template is None and "prompt" not in next(progress.in_order()).row.context:
            raise ValueError(f"Give the --template to answer the rows of {output.path} with.")
        cases = [
            case_from_row(
                output.rebuild(entry.row), output, has_ids=True, expected=entry.record["text"]
            )
            for entry in progress.in_order()
            if entry.record.get("stop_reason") == "accepted"
        ]
    if not cases:
        raise ValueError(
            f"No answer in {output.path} has been accepted by a person. Review some rows and run "
            "the batch again, or give --expected or --grader."
        )
    return cases


def traces_of(output: Path) -> Path:
    """Return the folder that holds the traces of a batch's output."""
    with copy_of_progress(output) as progress:
        _warn_of_unread_changes(output, progress.note("digest"))
        return Path(progress.note("traces") or f"{output}.traces")


def _warn_of_unread_changes(output: Path, written_digest: str | None) -> None:
    """Warn if a person has edited the output since the batch last wrote it."""
    with output.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if written_digest not in (None, digest):
        warning = (
            f"{output} has changes that are not read back yet. For those, run its batch again."
        )
        print(printable(f"Warning: {warning}"), file=sys.stderr)


def _decisions(path: Path) -> Iterator[tuple[Trace, Json]]:
    """Yield the trace of the latest review of each answer, with the options of its call."""
    output = None if path.is_dir() else path
    reviews = _latest_reviews(traces_of(output) if output else path)
    with RowFinder(output) as rows:
        for trace, file in reviews:
            context = rows.of(file)
            if output and context is None:  # The batch has no row for this trace.
                continue
            yield trace, {"context": context, "sources": trace.spec.sources or None}


def _latest_reviews(folder: Path) -> list[tuple[Trace, Path]]:
    latest: dict[str, tuple[Trace, Path]] = {}
    for file in sorted(folder.rglob("*.jsonl")):
        try:
            trace = Trace.load(file)
        except TraceError:
            continue
        review = trace.spec.review
        if not (review and trace.outcome):
            continue
        answer_id = review.of or trace.run_id
        if answer_id not in latest or trace.started >= latest[answer_id][0].started:
            latest[answer_id] = trace, file
    return list(latest.values())
