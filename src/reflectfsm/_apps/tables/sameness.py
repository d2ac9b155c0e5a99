"""Tells whether a cell still holds what was written, after a spreadsheet has opened and saved it.

Throughout, `written` is the value that was written to the cell, and `found` is its text now.
"""

import re
import unicodedata
from decimal import Context, Decimal, InvalidOperation
from typing import Any

from ..._kit import as_text

CONTINUED_COLUMN = ", continued"
"""The end of the heading of a column that holds the rest of long texts."""

_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\ufeff]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
# In a CSV file, this apostrophe keeps text such as "=1+1" from being read as a formula.
_FORMULA_GUARD = re.compile(r"^'(?=\s|[=+\-@\uff1d\uff0b\uff0d\uff20])")
_FIRST_PIECE = re.compile(r"(?s)(.{30000,}) \[continued [^\]]*\]")
_BOOLEANS = {
    **dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"), True),
    **dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), False),
}
_NUMBER = re.compile(
    r"""
    (?P<prefix>[$\u20ac\u00a3]?) [ ]?                        # a dollar, euro or pound sign
    (?P<amount>[-+]?[\d.,]*\d(?:[eE][-+]?\d{1,3})?) [ ]?     # 1,234.5 or 1.2E+15
    (?P<suffix>[%$\u20ac\u00a3]?)
    """,
    re.VERBOSE,
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = re.compile(rf"\b({'|'.join(_MONTHS)})[a-z]{{0,6}}\b")
_DATE_AND_TIME = re.compile(
    r"""
    (?P<date>\d{1,4}(?:[-/., ]+\d{1,4}){1,2}(?![\d:]))?      # 2024-03-05, 5.3.24 or 3/5
    [ t]*
    (?P<time>\d+(?::\d+)+)? [ ]?                             # 9:30 or 09:30:00
    (?P<half>[ap]m)?
    """,
    re.VERBOSE,
)


def escape_surrogates(text: str) -> str:
    """Return the text with each lone surrogate, which no file can hold, as a backslash escape."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def normalize_cell_text(text: str) -> str:
    """Return a cell's text without what a file format adds: other line ends, and formula guards."""
    return _FORMULA_GUARD.sub("", text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def is_same_text(found: str, written: Any) -> bool:
    """Return whether the cell holds the written text, or its first piece if it was too long."""
    before = _visible_text(escape_surrogates(as_text(written)))
    after = _visible_text(found)
    piece = _FIRST_PIECE.fullmatch(after)
    return before.startswith(piece[1]) if piece else before == after


def _visible_text(text: str) -> str:
    composed = unicodedata.normalize("NFC", normalize_cell_text(text))
    return _INVISIBLE.sub("", composed).replace("\xa0", " ")


def is_same_value(found: str, written: Any, *, decimal_comma: bool) -> bool:
    """Return whether the cell holds the written value, perhaps respelled by the spreadsheet.

    A spreadsheet respells whatever it takes for a number, a date or a boolean. `decimal_comma`
    says whether it may have done so in a locale that writes 1,5 for 1.5.
    """
    if is_same_text(found, written):
        return True
    before = as_text(written).strip()
    after = normalize_cell_text(found)
    was_text = isinstance(written, str)
    boolean = parse_boolean(before)
    if boolean is not None and boolean == parse_boolean(after):
        return after.isupper() or not was_text  # A spreadsheet writes booleans in capitals.
    if was_text and _is_padded(after, before, decimal_comma):
        return False

    old_numbers = _possible_numbers(before, decimal_comma and was_text)
    may_be_rounded = "e" in after.lower() or len(before) > 15
    for amount, currency in _possible_numbers(after, decimal_comma):
        precision = len(amount.normalize().as_tuple().digits) if may_be_rounded else 100
        rounding = Context(precision)
        if any((rounding.plus(old), unit) == (amount, currency) for old, unit in old_numbers):
            return True

    # If only the digits differ, as in 3/5 and 5/3, a person has changed them.
    is_reshaped = re.sub(r"\d", "0", before) != re.sub(r"\d", "0", after)
    return is_reshaped and bool(_possible_datetimes(before) & _possible_datetimes(after))


def _possible_numbers(text: str, decimal_comma: bool) -> set[tuple[Decimal, str]]:
    """Return what the text means with a decimal point and, if allowed, with a decimal comma."""
    readings = (parse_number(text, comma) for comma in {False, decimal_comma})
    return {reading for reading in readings if reading}


def _is_padded(found: str, written: str, decimal_comma: bool) -> bool:
    """Return whether a number has gained a sign, zeros or separators that no spreadsheet adds."""
    if not all(re.fullmatch(r"[-+]?[\d.,]+", text) for text in (found, written)):
        return False
    if not _possible_numbers(found, decimal_comma):
        return False
    with_point = found.replace(",", ".") if decimal_comma else found
    is_shortest = re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*[1-9])?", with_point)
    return not is_shortest and found.replace(",", ".") != written.replace(",", ".")


def is_continued(text: str) -> bool:
    """Return whether this is the first piece of a text that was too long for its cell."""
    return bool(_FIRST_PIECE.fullmatch(text))


def is_same_but_for_lost_letters(found: str, written: Any) -> bool:
    """Return whether the cell holds the written text as saved in a code page that lacks letters."""
    before = normalize_cell_text(as_text(written))
    if before.isascii():
        return False
    pattern = "".join(map(_pattern_after_code_page, before))
    return bool(re.fullmatch(pattern, normalize_cell_text(found)))


def _pattern_after_code_page(letter: str) -> str:
    """Return a pattern for the letter itself, a question mark, or the letter without its accent."""
    if letter.isascii():
        return re.escape(letter)
    alternatives = [f"[{letter}?]"]
    if not letter.encode("cp1252", "ignore") and "LATIN" in unicodedata.name(letter, ""):
        alternatives.append("[A-Za-z]")
    if ord(letter) > 0xFFFF:  # Each half of a surrogate pair becomes a question mark.
        alternatives.append("[?][?]")
    return f"(?:{'|'.join(alternatives)})"


def looks_garbled(found: str, written: Any) -> bool:
    """Return whether the text looks as if it was opened in the wrong encoding.

    That is so if only its non-ASCII letters differ, or if all of those do.
    """
    before = normalize_cell_text(as_text(written))
    after = normalize_cell_text(found)
    old_letters = set(_NON_ASCII.findall(before))
    new_letters = set(_NON_ASCII.findall(after))
    if not (old_letters - new_letters and new_letters - old_letters):
        return False
    is_otherwise_equal = _NON_ASCII.sub("?", before) == _NON_ASCII.sub("?", after)
    return is_otherwise_equal or old_letters.isdisjoint(new_letters)


def parse_boolean(text: str) -> bool | None:
    """Return the boolean that a spreadsheet in some language spells this way, if there is one."""
    return _BOOLEANS.get(text.lower())


def parse_number(text: str, decimal_comma: bool) -> tuple[Decimal, str] | None:
    """Return the amount and the currency sign, or `None` if the text is not a number."""
    thousands, point = ".," if decimal_comma else ",."
    match = _NUMBER.fullmatch(text)
    if not match or re.search(rf"[{thousands}](?!\d{{3}}\b)", text):
        return None
    try:
        amount = Decimal(match["amount"].replace(thousands, "").replace(point, "."))
    except InvalidOperation:
        return None
    if match["suffix"] == "%":
        return amount / 100, ""
    return amount, match["prefix"] + match["suffix"]


def _possible_datetimes(text: str) -> set[tuple[int, ...]]:
    """Return what a date, a time or both may mean, in each order that some country uses.

    Each result has the two-digit year, month and day, as far as they are given, and then the time.
    """
    text = text.lower()
    named_month = 0
    month_name = _MONTH_NAME.search(text)
    if month_name:
        named_month = _MONTHS.index(month_name[1]) + 1
        text = text.replace(month_name[0], str(named_month))
    match = _DATE_AND_TIME.fullmatch(text)
    is_plain_number = not named_month and re.fullmatch(r"\d+[., ]+\d+", text)
    if not text or not match or is_plain_number:
        return set()

    clock = [*_integers(match["time"]), 0, 0, 0][:3]
    if match["half"]:
        clock[0] = clock[0] % 12 + (12 if match["half"] == "pm" else 0)
    parts = _integers(match["date"])
    if parts and parts[0] > 999:
        orders = [parts]
    else:
        day_first = parts[::-1]
        month_first = [*parts[2:], *parts[:2]]
        orders = [day_first, month_first]
    if len(parts) == 3 and (named_month or "." in match["date"]):
        month = named_month or parts[1]  # A name, or dots, leave no doubt about the month.
        orders = [order for order in orders if order[1] == month]
    return {(*(part % 100 for part in order), *clock) for order in orders}


def _integers(text: str | None) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", text or "")]
