"""Whether a cell still holds what was written, after a spreadsheet has opened and saved it."""

import re
import unicodedata
from decimal import Context, Decimal, InvalidOperation
from typing import Any

from ..._user.cells import as_text

CONTINUED_COLUMN = ", continued"
"""Ends the heading of a column that holds the rest of long texts."""
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\ufeff]")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_QUOTED_FORMULA = re.compile(r"^'(?=\s|[=+\-@\uff1d\uff0b\uff0d\uff20])")
_CONTINUED = re.compile(r"(?s)(.{30000,}) \[continued [^\]]*\]")
_TRUTHS = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "vero", "waar", "verdadeiro"), True)
_TRUTHS |= dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), False)
_NUMBER = re.compile(
    r"([$\u20ac\u00a3]?) ?([-+]?[\d.,]*\d(?:[eE][-+]?\d{1,3})?) ?([%$\u20ac\u00a3]?)"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]


def normalize_cell_text(text: str) -> str:
    """A cell's text without what a file format has put around it."""
    return _QUOTED_FORMULA.sub("", text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def is_same_text(found: str, written: Any) -> bool:
    ours, theirs = (
        _INVISIBLE.sub("", unicodedata.normalize("NFC", normalize_cell_text(text))).replace(
            "\xa0", " "
        )
        for text in (as_text(written).encode(errors="backslashreplace").decode(), found)
    )
    piece = _CONTINUED.fullmatch(theirs)
    return ours.startswith(piece[1]) if piece else ours == theirs


def is_same_value(found: str, written: Any, *, decimal_comma: bool) -> bool:
    """For a cell that the spreadsheet may have taken for a number, a date or a truth value."""
    ours, theirs = as_text(written).strip(), normalize_cell_text(found)
    if is_same_text(found, written):
        return True
    if parse_boolean(ours) == parse_boolean(theirs) is not None:
        return theirs.isupper() or not isinstance(written, str)
    if isinstance(written, str) and _is_padded(theirs, ours, decimal_comma):
        return False
    for value in filter(None, {parse_number(theirs, comma) for comma in (False, decimal_comma)}):
        is_rounded = "e" in theirs.lower() or len(ours) > 15
        digits = Context(len(value[0].normalize().as_tuple().digits) if is_rounded else 100)
        commas = (False, decimal_comma and isinstance(written, str))
        own = filter(None, {parse_number(ours, comma) for comma in commas})
        if any((digits.plus(amount), unit) == value for amount, unit in own):
            return True
    is_reshaped = re.sub(r"\d", "0", ours) != re.sub(r"\d", "0", theirs)
    return is_reshaped and bool(_moments(ours) & _moments(theirs))


def _is_padded(found: str, written: str, decimal_comma: bool) -> bool:
    """Whether a plain number has a sign, zeros or separators that a spreadsheet does not add."""
    if not all(re.fullmatch(r"[-+]?[\d.,]+", text) for text in (found, written)):
        return False
    if not (parse_number(found, False) or parse_number(found, decimal_comma)):
        return False
    with_point = found.replace(",", ".") if decimal_comma else found
    is_shortest = re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*[1-9])?", with_point)
    return not is_shortest and re.sub("[.,]", ".", found) != re.sub("[.,]", ".", written)


def is_continued(text: str) -> bool:
    """Whether it is the first piece of a text that was too long for its cell."""
    return bool(_CONTINUED.fullmatch(text))


def is_same_but_for_lost_letters(found: str, written: Any) -> bool:
    """Saved in a code page, a letter that it lacks becomes a question mark, or loses its accent."""

    def as_saved(letter: str) -> str:
        if letter.isascii():
            return re.escape(letter)
        is_rare = not letter.encode("cp1252", "ignore") and "LATIN" in unicodedata.name(letter, "")
        return f"(?:[{letter}?{'A-Za-z' * is_rare}]{'|[?][?]' * (ord(letter) > 0xFFFF)})"

    ours = normalize_cell_text(as_text(written))
    return not ours.isascii() and bool(
        re.fullmatch("".join(map(as_saved, ours)), normalize_cell_text(found))
    )


def looks_garbled(found: str, written: Any) -> bool:
    """As by a wrong guess at the encoding: only letters beyond ASCII differ, or all of them do."""
    ours, theirs = normalize_cell_text(as_text(written)), normalize_cell_text(found)
    own, other = (set(_BEYOND_ASCII.findall(text)) for text in (ours, theirs))
    is_alike = _BEYOND_ASCII.sub("?", ours) == _BEYOND_ASCII.sub("?", theirs)
    return bool(own - other and other - own) and (is_alike or own.isdisjoint(other))


def parse_boolean(text: str) -> bool | None:
    return _TRUTHS.get(text.lower())


def parse_number(text: str, decimal_comma: bool) -> tuple[Decimal, str] | None:
    """And its currency."""
    group, point = ".," if decimal_comma else ",."
    if not (found := _NUMBER.fullmatch(text)) or re.search(rf"[{group}](?!\d{{3}}\b)", text):
        return None
    try:
        amount = Decimal(found[2].replace(group, "").replace(point, "."))
    except InvalidOperation:
        return None
    return (amount / 100, "") if found[3] == "%" else (amount, found[1] + found[3])


def _moments(text: str) -> set[tuple[int, ...]]:
    """A date, a time or both, in each order in which some country writes it."""
    month = re.search(rf"\b({'|'.join(_MONTHS)})[a-z]{{0,6}}\b", text := text.lower())
    named = _MONTHS.index(month[1]) + 1 if month else 0
    text = text.replace(month[0], str(named)) if month else text
    found = re.fullmatch(
        r"(\d{1,4}(?:[-/., ]+\d{1,4}){1,2}(?![\d:]))?[ t]*(\d+(?::\d+)+)? ?([ap]m)?", text
    )
    if not (found and text) or (re.fullmatch(r"\d+[., ]+\d+", text) and not named):
        return set()
    day, clock = ([int(n) for n in re.findall(r"\d+", part or "")] for part in found.groups()[:2])
    clock = [*clock, 0, 0, 0][:3]
    if found[3]:
        clock[0] = clock[0] % 12 + 12 * (found[3] == "pm")
    orders = [day] if day and day[0] > 999 else [day[::-1], [*day[2:], *day[:2]]]
    if len(day) == 3 and (named or "." in found[1]):  # these leave no doubt about the month
        orders = [order for order in orders if order[1] == (named or day[1])]
    return {(*(n % 100 for n in order), *clock) for order in orders}
