"""The limits of the xlsx format."""

MAX_ROWS = 1_048_576
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767


def fits_number_cell(number: float) -> bool:
    """Return whether a cell keeps all the digits of the number. Infinity and NaN do not fit."""
    return abs(number) < 1e15
