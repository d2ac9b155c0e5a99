"""Chooses the workbook that a batch writes into: the saved output, the input, or a new one."""

from collections.abc import Callable
from itertools import islice
from pathlib import Path

from ..tables.headers import WORKBOOK_SUFFIXES
from ..tables.rows import InputFile
from .output import Output
from .progress import ProgressFile
from .saved_workbook import SavedWorkbook, UnsafeEdit
from .workbook import MAX_MEGABYTES, MAX_ROWS, UserWorkbook

_MAX_LOSSES_NAMED = 5
_VALUES_ONLY = "only the rows' values, without colours, formulas, charts, images or other sheets"


def choose_workbook(
    source: InputFile,
    output: Output,
    progress: ProgressFile,
    saved: SavedWorkbook | None,
    say: Callable[[str], None],
) -> bool:
    """Set `output.workbook`, and return whether another workbook replaces the saved output.

    Args:
        source: The batch's input.
        output: The batch's output, which is a workbook.
        progress: The progress file, with today's input imported.
        saved: The output as it was read back, if there is one.
        say: Shows a message to the user.
    """
    input_suffix = source.path.suffix.lower()
    output_suffix = output.path.suffix.lower()
    input_book = None
    if source.table and input_suffix in WORKBOOK_SUFFIXES:
        input_book = UserWorkbook(source.path, source.table)
    chosen = input_book if input_suffix == output_suffix else None
    candidates = (chosen, saved.book if saved else None)
    is_too_large = any(book.is_too_large(progress.count()) for book in candidates if book)
    if is_too_large:
        chosen = None
        say(
            f"The sheet has over {MAX_ROWS:,} rows or {MAX_MEGABYTES} MB, so it is streamed: "
            f"{output.path} gets {_VALUES_ONLY}."
        )
    elif saved:
        try:
            rows = list(progress.in_order())
            saved.book.edits = saved.plan_edits(output.columns, rows, input_book, source.has_ids)
            chosen = saved.book
        except UnsafeEdit as error:
            cause = f"{output.path} cannot follow the input in place, because {error}."
            _require_nothing_lost(saved, source.path if chosen else None, output, cause)
            say(f"{cause} It is made anew, with the answers, the reviews and your columns.")
    if not chosen and input_book and not is_too_large:
        say(f"{output.path} gets {_VALUES_ONLY}. To keep those, end its name in {input_suffix}.")
    if not chosen and output_suffix == ".xlsm":
        raise ValueError(f"{output.path} would have no macros. End its name in .xlsx.")
    output.workbook = chosen
    progress.set_notes(sheet=chosen.sheet_name if chosen else "Answers")
    return saved is not None and chosen is not saved.book


def _require_nothing_lost(
    saved: SavedWorkbook, source: Path | None, output: Output, cause: str
) -> None:
    """Stop if a new output would lack something. By making a copy, the user permits that."""
    if output.has_copy():
        return
    losses = list(islice(saved.describe_losses(output.path, source), _MAX_LOSSES_NAMED))
    if losses:
        raise ValueError(
            f"{cause} Making it anew would leave out {', '.join(losses)}. Nothing was changed, and "
            f"no call was made. Undo the change in the input, or copy the output to "
            f"{output.next_copy()} and run the same command again: the output is then made anew, "
            "with the answers, the reviews and the values of your columns."
        )
