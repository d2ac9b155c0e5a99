"""Chooses the workbook that a batch writes into: the saved output, the input, or a new one."""

from collections.abc import Callable
from itertools import islice

from ..tables.headers import WORKBOOK_SUFFIXES
from ..tables.rows import InputFile
from .merging import SavedWorkbook, Unsafe
from .output import Output
from .progress import ProgressFile
from .workbook import MAX_ROWS, MOST_MEGABYTES, TheirWorkbook

_MOST_NAMED = 5
_VALUES_ONLY = "only the rows' values, without colours, formulas, charts, images or other sheets"


def choose_workbook(
    source: InputFile,
    output: Output,
    ledger: ProgressFile,
    saved: SavedWorkbook | None,
    say: Callable[[str], None],
) -> bool:
    """Set `output.workbook`, and return whether the saved output is replaced by another."""
    kind, rows = source.path.suffix.lower(), ledger.count()
    original = None
    if source.table and kind in WORKBOOK_SUFFIXES:
        original = TheirWorkbook(source.path, source.table)
    base = original if kind == output.path.suffix.lower() else None
    is_too_large = any(book.is_too_large(rows) for book in (base, saved and saved.book) if book)
    if is_too_large:
        base = None
        say(
            f"The sheet has over {MAX_ROWS:,} rows or {MOST_MEGABYTES} MB, so it is streamed: "
            f"{output.path} gets {_VALUES_ONLY}."
        )
    elif saved:
        try:
            entries = list(ledger.in_order())
            saved.book.edits = saved.edits(output.layout, entries, original, source.has_ids)
            base = saved.book
        except Unsafe as cause:
            said = f"{output.path} cannot follow the input in place, because {cause}."
            _require_nothing_left_out(saved, source if base else None, output, said)
            say(f"{said} It is made anew, with the answers, the reviews and your columns.")
    if not base and original and not is_too_large:
        say(f"{output.path} gets {_VALUES_ONLY}. To keep those, end its name in {kind}.")
    if not base and output.path.suffix.lower() == ".xlsm":
        raise ValueError(f"{output.path} would have no macros. End its name in .xlsx.")
    output.workbook = base
    ledger.keep_notes(sheet=base.table.form if base else "Answers")
    return saved is not None and base is not saved.book


def _require_nothing_left_out(
    saved: SavedWorkbook, source: InputFile | None, output: Output, cause: str
) -> None:
    """A copy that the user has made is their word that the output may be replaced."""
    if output.existing_copy():
        return
    if lost := list(
        islice(saved.left_out(output.path, source.path if source else None), _MOST_NAMED)
    ):
        raise ValueError(
            f"{cause} Making it anew would leave out {', '.join(lost)}. Nothing was changed, and "
            f"no call was made. Undo the change in the input, or copy the output to "
            f"{output.next_copy()} and run the same command again: the output is then made anew, "
            "with the answers, the reviews and the values of your columns."
        )
