"""Formats a cell's value as its number format shows it, with English separators and month names.

A number format, such as `#,##0.00;(#,##0.00)`, has up to four *sections* between semicolons: for
positive numbers, negative numbers, zero and text. Each section is a list of *tokens*.
"""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any

_TOKEN = re.compile(
    r"""
      "[^"]*"        # quoted text
    | \\.            # an escaped character
    | [_*].          # padding
    | \[[^\]]*\]     # a colour, a condition, a currency or elapsed time: [Red], [$-409], [h]
    | am/pm
    | general
    | e[+-]0+        # an exponent
    | ([ymdhs])\1*   # a part of a date or time: yyyy, mm
    | .
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A spreadsheet shows these dates and times in the style of the reader's country.
_DEPENDS_ON_LOCALE = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(F[48]00|x-sys)", re.IGNORECASE)
_UNSUPPORTED_NUMBER_FORMAT = re.compile(
    r"""
      \[[<>=]                             # a condition: [>100]
    | \[(?:db|nat)num                     # the numerals of another script
    | \?/                                 # a fraction
    | ^@$                                 # text
    | (?<![.0#?])[0#?]{2}[0#?.]*e[+-]     # engineering notation
    """,
    re.IGNORECASE | re.VERBOSE,
)
_UNSUPPORTED_DATE_FORMAT = re.compile(
    r"""
      s\.0                                # fractions of a second
    | a/p                                 # AM or PM as one letter
    | mmmmm                               # the month as one letter
    | \[(?:dbnum|natnum|\$-\w{5,}\])      # other numerals, or another calendar
    """,
    re.IGNORECASE | re.VERBOSE,
)
_SECONDS_PER_UNIT = {"h": 3600, "m": 60, "s": 1}
_DIGIT_TOKENS = ("0", "#", "?")
_EXACT = Context(400, ROUND_HALF_UP)
_STRFTIME_CODES = {
    "y": "%y",
    "yy": "%y",
    "mmm": "%b",
    "mmmm": "%B",
    "ddd": "%a",
    "dddd": "%A",
    "am/pm": "%p",
}


def plain(value: Any, number_format: str) -> str:
    """Return the value as unformatted text, which is what checks receive."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and re.fullmatch("0+", number_format):
        return f"{value:0{len(number_format)}}"  # This is an id with leading zeros.
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else re.sub(r"\r+\n?", "\n", str(value))


def shown(value: Any, number_format: str) -> str:
    """Return the value as a spreadsheet shows it.

    A format that depends on a condition, a calendar or the reader's country is ignored.
    """
    if isinstance(value, bool):
        return str(value).upper()
    if value is None or isinstance(value, str) or _DEPENDS_ON_LOCALE.match(number_format):
        return plain(value, number_format)
    if isinstance(value, date | time | timedelta):
        return _shown_date_or_time(value, number_format)
    return _shown_number(value, number_format)


def for_text_file(stored: Any) -> Any:
    """Return a (number, format) pair as the text that it shows, and any other value unchanged."""
    if not isinstance(stored, list | tuple):
        return stored
    from openpyxl.styles.numbers import is_date_format, is_timedelta_format
    from openpyxl.utils.datetime import from_excel

    value, number_format = stored
    if is_date_format(number_format):
        value = from_excel(value, timedelta=is_timedelta_format(number_format))
    return shown(value, number_format)


@lru_cache(1024)
def _sections(number_format: str) -> list[list[str]]:
    """Return the tokens of each section of the format."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.finditer(number_format):
        if token[0] == ";":
            sections.append([])
        else:
            sections[-1].append(token[0])
    return sections


def _literal(token: str) -> str:
    """Return the text that a token shows when it does not stand for a part of the value."""
    match token[0]:
        case '"':
            return token[1:-1]
        case "\\":
            return token[1:]
        case "[" if token[1:2] == "$":  # A currency and a locale, as in [$EUR-407].
            return token[2:-1].partition("-")[0]
        case "[" | "_" | "*":
            return ""
    return token


def _shown_number(value: float, number_format: str) -> str:
    if _UNSUPPORTED_NUMBER_FORMAT.search(number_format):
        number_format = "General"
    sections = _sections(number_format)
    if value < 0 and len(sections) > 1:
        tokens = sections[1]
    elif value == 0 and len(sections) > 2:
        tokens = sections[2]
    else:
        tokens = sections[0]
    text = _format_magnitude(abs(Decimal(f"{value:.15g}")), tokens).strip()
    # A section for negative numbers brings its own sign, and what rounds to zero has none.
    needs_sign = value < 0 and len(sections) == 1 and re.search("[1-9]", text)
    return f"-{text}" if needs_sign else text


def _format_magnitude(value: Decimal, tokens: list[str]) -> str:
    """Format a number that is not negative. `pieces` has the output of each token."""
    pieces = [f"{value:f}" if token.lower() == "general" else _literal(token) for token in tokens]
    slots = [index for index, token in enumerate(tokens) if token in _DIGIT_TOKENS]
    if not slots:
        return "".join(pieces)
    first = slots[0]
    last = slots[-1]
    dots = (index for index in range(max(first - 1, 0), last) if tokens[index] == ".")
    point = next(dots, last + 1)
    integer_slots = [index for index in slots if index < point]
    decimal_slots = [index for index in slots if index > point]

    value = value.scaleb(2 * tokens.count("%"))
    value = _apply_commas(value, tokens, pieces, slots)
    value = _apply_exponent(value, tokens, pieces, decimal_slots)

    rounded = _EXACT.quantize(value, Decimal(1).scaleb(-len(decimal_slots)))
    integer, _, decimals = f"{rounded:f}".partition(".")
    integer = integer.lstrip("0").zfill(sum(tokens[index] == "0" for index in integer_slots))
    decimals = decimals.rstrip("0").ljust(sum(tokens[index] == "0" for index in decimal_slots), "0")
    is_grouped = integer and "," in tokens[first:last]
    digits = [f"{int(integer):,}"] if is_grouped else list(integer)

    # The slots are filled from the right, and the first one takes all the digits that are left.
    for index in reversed(integer_slots[1:]):
        pieces[index] = digits.pop() if digits else ""
    if integer_slots:
        pieces[integer_slots[0]] = "".join(digits)
    for position, index in enumerate(decimal_slots):
        pieces[index] = decimals[position : position + 1]
    if decimal_slots:
        unplaced_digits = "" if integer_slots else "".join(digits)
        pieces[point] = unplaced_digits + ("." if decimals else "")
    return "".join(pieces)


def _apply_commas(
    value: Decimal, tokens: list[str], pieces: list[str], slots: list[int]
) -> Decimal:
    """Blank the commas that are not literal. Each one right after the digits divides by 1,000."""
    for index in range(slots[0], len(tokens)):
        if tokens[index] != ",":
            continue
        if index < slots[-1]:
            pieces[index] = ""
        elif set(tokens[slots[-1] + 1 : index + 1]) == {","}:
            pieces[index] = ""
            value = value.scaleb(-3)
    return value


def _apply_exponent(
    value: Decimal, tokens: list[str], pieces: list[str], decimal_slots: list[int]
) -> Decimal:
    """Write the exponent into `pieces`, if the format has one, and return the mantissa."""
    for index, token in enumerate(tokens):
        if token[:2].lower() in ("e+", "e-"):
            precision = 1 + sum(slot < index for slot in decimal_slots)
            power = Context(precision, ROUND_HALF_UP).plus(value).adjusted() if value else 0
            value = value.scaleb(-power)
            pieces[index] = f"E{power:+0{len(token) - 1}}"
    return value


def _shown_date_or_time(value: date | time | timedelta, number_format: str) -> str:
    tokens = _sections(number_format)[0]
    has_era = any(t.isascii() and t.isalpha() and t[0].lower() not in "ymdhst" for t in tokens)
    if has_era or _UNSUPPORTED_DATE_FORMAT.search(number_format):
        return plain(value, number_format)
    if isinstance(value, timedelta):
        return _format_duration(value, tokens).strip()
    if isinstance(value, time):
        value = datetime.combine(date(1900, 1, 1), value)
    return _format_datetime(value, tokens).strip()


def _format_duration(value: timedelta, tokens: list[str]) -> str:
    seconds = abs(round(value.total_seconds()))
    pieces = ["-"] if value.days < 0 else []
    for token in tokens:
        code = token.lower().strip("[]")
        if re.fullmatch(r"h+|m+|s+", code):
            count, seconds = divmod(seconds, _SECONDS_PER_UNIT[code[0]])
            pieces.append(f"{count:0{len(code)}}")
        else:
            pieces.append(_literal(token))
    return "".join(pieces)


def _format_datetime(value: date, tokens: list[str]) -> str:
    codes = [token.lower() for token in tokens]
    hour = int(f"{value:%I}" if "am/pm" in codes else f"{value:%H}")
    numbers = {"d": value.day, "m": value.month, "h": hour, "s": int(f"{value:%S}")}
    pieces = []
    for index, code in enumerate(codes):
        if code in _STRFTIME_CODES or code[0] == "y":
            pieces.append(value.strftime(_STRFTIME_CODES.get(code, "%Y")))
        elif code[0] in numbers:
            number = int(f"{value:%M}") if _means_minutes(codes, index) else numbers[code[0]]
            pieces.append(f"{number:0{len(code)}}")
        else:
            pieces.append(_literal(tokens[index]))
    return "".join(pieces)


def _means_minutes(codes: list[str], index: int) -> bool:
    """Return whether the code is an "m" after hours or before seconds. Elsewhere it is a month."""
    if codes[index][0] != "m":
        return False
    before = [code[0] for code in codes[:index] if code[0] in "ymdhs"]
    after = [code[0] for code in codes[index + 1 :] if code[0] in "ymdhs"]
    return before[-1:] == ["h"] or after[:1] == ["s"]
