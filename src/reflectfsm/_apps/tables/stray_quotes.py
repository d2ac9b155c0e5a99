"""Tells a CSV cell that has several lines from rows that two stray quotes have joined.

Both are valid CSV, so this is a guess from how the lines look, and it only leads to a warning.
"""

import re
from collections.abc import Sequence

_MAX_RANGES_NAMED = 10
_IDENTIFIER = re.compile(r"(?=\D*\d)[\w./:#-]+")
# A number such as the one in "Total $3,237.00". At the start of a cell, "3,237" may be two cells.
_GROUPED_NUMBER = re.compile(r"(?<=[ ($£€¥₹])\d{1,3}(?:,\d{3})+(?!\d)")


def may_be_several_rows(lines: Sequence[str], cells: Sequence[str], delimiter: str) -> bool:
    """Return whether a record has several lines, and most of them look like rows of their own."""
    filled = [line for line in lines if line.strip()]
    if len(filled) < 2:
        return False
    starts_with_id = len(cells) > 1 and _is_identifier(cells[0])
    pads_cells = f'{delimiter} "' in lines[0]

    def looks_like_row(line: str) -> bool:
        if starts_with_id:
            first, *rest = line.split(delimiter)
            return _is_identifier(first) and len(rest) >= len(cells) - 1
        line = _GROUPED_NUMBER.sub("0", line)
        if not pads_cells:  # A comma before a space is punctuation.
            line = line.replace(f"{delimiter} ", " ")
        return line.count(delimiter) >= len(cells) - 1

    # The first line has every cell if the last cell is the one that continues, whatever it holds.
    first_is_row = lines[0].count(delimiter) >= len(cells) - 1
    rows = first_is_row + sum(map(looks_like_row, filled[1:]))
    return rows > len(filled) / 2


def first_warning(first_line: int, last_line: int) -> str:
    """Return the warning about a file's first record that may be several rows."""
    return (
        f"Lines {first_line} to {last_line} are read as one row, because they are inside one pair "
        'of quotes ("). If they should be separate rows, remove the quotes at both ends. If they '
        "are one cell with several lines, nothing is wrong."
    )


def later_warning(ranges: Sequence[tuple[int, int]]) -> str:
    """Return one warning about all the other records, given the first and last line of each."""
    named = ", ".join(f"{first} to {last}" for first, last in ranges[:_MAX_RANGES_NAMED])
    unnamed = len(ranges) - _MAX_RANGES_NAMED
    more = f", and in {unnamed:,} more places" if unnamed > 0 else ""
    return f"Quotes also join several lines into one row in lines {named}{more}."


def _is_identifier(cell: str) -> bool:
    """Return whether a cell is a single word with a digit, such as 17 or SKU-0041."""
    return bool(_IDENTIFIER.fullmatch(cell.strip()))
