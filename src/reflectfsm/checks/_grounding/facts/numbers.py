"""Reads amounts, counts and versions.

Besides its value, a number has keys that let it match the same fact in another form:

- "written 2.10" and "copy 1,250 1" hold the digits as they are written.
- "share 0.19" and "plain 0.19" let "19%" match "0.19".
- "range 9", "clock 9" and "hour 9" let the "9" of "open 9 to 5" match a time.
- "day 5" lets "the 5th" match a date, and "ending 1234" lets "1234" match a telephone number.
- "code IPHONE15" and "apart IPHONE15" let "iPhone 15" match a code.
- "lettered 14F" holds a letter that follows the digits.
"""

import re
from decimal import Decimal

from ...._text.ballot import value_as_text
from ..spelled import SCALES, unaccented
from .common import ACCENT, CURRENCY, RANGE_JOINER, UNIT_PREFIX, Interpretation
from .number_roles import PERCENT, describes_own_text, is_version
from .unit_names import units_named
from .units import Measure, measure_of

# "1 200,50" or "1'200", "1,200.50" or "2.1.3", and ".5".
_DIGITS = r"\d{1,3}(?:[ ']\d{3})++(?!\d)(?:[.,]\d++)?|\d++(?:[.,]\d++)*+|(?<![\w.])\.\d++"
_SCALE = rf"[ -]?(?i:{'|'.join(map(ACCENT.join, SCALES))})\b|[kKmMB]\b"
# A number with its optional parts, as in "-$3.2bn", "2 and a half million" or "4th". The hyphen of
# "5-7" is not a minus sign.
NUMBER = (
    rf"(?P<sign>(?<![\w).%-])(?<![\d%] )-(?={CURRENCY}?\.?\d)|\b(?i:minus|negative) )?"
    rf"(?:{CURRENCY}(?P<inner_sign>-)?)?(?P<digits>{_DIGITS})(?P<plus> and a half)?"
    rf"(?:(?P<scale>{_SCALE})|(?P<ordinal>st|nd|rd|th)\b)?"
)
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9}
# The rest of "5 to 10 million", whose scale applies to both numbers.
_SHARED_SCALE = re.compile(rf"{RANGE_JOINER}{CURRENCY}?(?:{_DIGITS})({_SCALE})")
_CENTS = re.compile(r" ?(?:cents?|pence)\b|\u00a2")
_UNTIL_A_TIME = re.compile(rf"(?i){RANGE_JOINER}[\d:]+ ?[ap]\.?m")
_AFTER_HOURS = re.compile(  # What follows "open 9 to 5", unlike "5-7 business days".
    rf"(?:{RANGE_JOINER}\d\d?)?+ ?(?:$|[,.;:)|\n\"]|[A-Z]{{1,3}}T\b"
    r"|(?i:on\b|from|daily|every|week[de]|mon\b|[a-z]+day\b|tue|wed|thu|fri|sat|sun|o'clock|uhr|uur))"
)
_RANGE_AFTER = re.compile(rf"{RANGE_JOINER}\d")
_RANGE_BEFORE = re.compile(rf"{RANGE_JOINER}\Z")
_PLURAL = re.compile(r" (?:[a-z]{2,}[^\Ws]s|people)\b")
_LETTER = re.compile(r"[A-Z]\b")
_WORD_BEFORE = re.compile(r"\b([A-Za-z]+)[ -]\Z")
# The rounding error of a float, as when a tool returns 3.3000000000000003 for 1.1 * 3.
_FLOAT_NOISE = re.compile(r"\d+\.\d*?(?:0{8}|9{8})\d{1,4}")
# "1,200,000.50", the Indian "12,00,000", and "1 200".
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:(?:,\d\d)*(?:,\d{3})+|(?:[ ']\d{3})+)(?:\.\d+)?")
# "1.200,50", "1.200.000" and "3,5".
_GROUPED_BY_DOTS = re.compile(r"[1-9]\d{0,2}(?:(?:[. ']\d{3})+,\d+|(?:\.\d{3}){2,})|\d+,\d+")


def read_number(
    written: str, match: re.Match[str], language: str, measure: Measure
) -> Interpretation:
    """Read a number, given its match of `NUMBER` and what it measures."""
    text = match.string
    start, end = match.span()
    digits = match["digits"]
    if match["ordinal"]:
        readings = [{digits}, {f"day {digits}"}]
        gives = {digits}
    else:
        readings, gives = _with_unit(_read_value(written, match, language), match, measure)
    if re.fullmatch(r"\d{1,3}", written):  # 60W is 60 watts, but seat 14F is not 14A.
        key = f"lettered {written}"
        if letter := _LETTER.match(text, end):
            accepted = (key + letter[0], key)
            readings = [reading | {lettered} for reading in readings for lettered in accepted]
            key += letter[0]
        gives.add(key)
    if text.endswith("Q", 0, start) or text.startswith((" quarter", "-quarter"), end):
        gives.add(f"quarter ?-{digits}")
    word = _WORD_BEFORE.search(text, max(start - 30, 0), start)
    if word and readings:  # With the word before it, it may be a code: iPhone 15 is iPhone15.
        code = (word[1] + written).upper()
        readings.append({f"code {code}"})
        gives.add(f"apart {code}")
    return readings, gives


def _with_unit(value: Interpretation, match: re.Match[str], measure: Measure) -> Interpretation:
    """Tie a value to its unit, and add the second meaning of "99 cents" and of "5m"."""
    text = match.string
    readings, gives = measure.applied_to(value)
    cents = _CENTS.match(text, match.end())
    if cents and re.fullmatch(r"\d*\.?\d+", match[0]):
        amount = value_as_text(Decimal(match[0]) / 100)
        is_pence = "p" in cents[0]
        currencies = units_named("\u00a3") if is_pence else units_named("$") | units_named("EUR")
        other_measure = measure._replace(units=currencies)
    elif match["scale"] == "m" and not measure.units and not _PLURAL.match(text, match.end()):
        # "5m long" is in metres, but "5m users" are millions.
        amount = match["digits"]
        other_measure = measure_of(text, match.span("digits"), match.span("digits"))
    else:
        return readings, gives
    other_readings, other_gives = other_measure.applied_to(([{amount}], {amount}))
    return readings + other_readings, gives | other_gives


def _read_value(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read a number without regard to its unit."""
    digits = match["digits"]
    before, after = _surroundings(match)
    is_among_cells = before.endswith((",", "[")) or re.match(r",\w", after)  # In CSV or JSON.
    ungrouped = digits if is_among_cells and "," in digits else _ungrouped(digits, language)
    if not re.fullmatch(r"\d*\.?\d+", ungrouped):  # It is a version, or a list such as 1,2,3.
        parts = {_key_of_part(part) for part in re.split("[, ']", ungrouped)}
        return [parts], set(parts)
    sign = "-" if match["sign"] or match["inner_sign"] else ""
    half = ".5" if match["plus"] and ungrouped.isdigit() else ""
    value = Decimal(sign + ungrouped + half)
    if _FLOAT_NOISE.fullmatch(ungrouped):
        value = Decimal(f"{value:.12g}")
    readings = [{value_as_text(scaled)} for scaled in _scaled_values(value, written, match)]
    if re.fullmatch(r"\d+( \d+)+", digits):  # "1 200" is one number, or two.
        readings.append({value_as_text(Decimal(part)) for part in digits.split()})
    if re.fullmatch(r"\d+[.,]\d{3}", digits):  # An exact copy matches in any language.
        readings.append({f"copy {sign}{digits} {_scale(match['scale'])}"})
    gives = {f"written {digits}"}.union(*readings)
    if is_version(match):
        return [{f"written {digits}"}], gives  # Version 2.10 is not version 2.1.
    if describes_own_text(match):
        return [], gives
    other_readings, other_gives = _other_forms(value, written, match)
    return readings + other_readings, gives | other_gives


def _surroundings(match: re.Match[str]) -> tuple[str, str]:
    """Return the few characters before a number, and those after it."""
    start, end = match.span()
    return match.string[max(start - 5, 0) : start], match.string[end : end + 12]


def _key_of_part(part: str) -> str:
    return value_as_text(Decimal(part)) if part.count(".") < 2 else part


def _scaled_values(value: Decimal, written: str, match: re.Match[str]) -> list[Decimal]:
    """Return the values that a number can have with a scale such as "million"."""
    if match["scale"] == "m" and not re.search(CURRENCY, written):  # It may be metres or minutes.
        return [value * _scale("m"), value]
    if match["scale"]:
        return [value * _scale(match["scale"])]
    if shared := _SHARED_SCALE.match(match.string, match.end()):
        return [value, value * _scale(shared[1])]
    return [value]


def _other_forms(value: Decimal, written: str, match: re.Match[str]) -> Interpretation:
    """Return the keys that match a number with a time, a share or a telephone number's end."""
    text = match.string
    digits = match["digits"]
    if _UNTIL_A_TIME.match(text, match.end()):
        return [{f"clock {digits}"}], {f"range {digits}"}
    before, after = _surroundings(match)
    gives = set()
    if before.endswith("(") and after.startswith(")"):  # Accountants write -5 as (5).
        gives.add(value_as_text(-value))
    is_in_range = _RANGE_AFTER.match(after) or _RANGE_BEFORE.search(before)
    if is_in_range and written == digits and _AFTER_HOURS.match(text, match.end()):
        gives.add(f"range {digits}")
    if PERCENT.match(after):  # 19% is 0.19, but not 0.19%.
        share = value_as_text(value / 100)
        return [{f"plain {share}"}], gives | {f"share {share}"}
    readings = []
    if written == digits:
        readings = [{f"share {value_as_text(value)}"}, {f"ending {digits}"}]
        if not UNIT_PREFIX.match(text, match.end()):
            readings.append({f"hour {digits}"})
    return readings, gives | {f"plain {value_as_text(value)}"}


def _ungrouped(digits: str, language: str) -> str:
    """Return digits without group separators, and with a full stop as the decimal point.

    Only the language tells whether 1,250 and 1.250 are more than a thousand.
    """
    if digits.isdecimal():
        return digits
    if language != "en" and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", digits):
        digits = digits.translate(str.maketrans(".,", ",."))
    if _GROUPED.fullmatch(digits):
        return re.sub("[, ']", "", digits)
    if _GROUPED_BY_DOTS.fullmatch(digits):
        return re.sub("[. ']", "", digits).replace(",", ".")
    return digits


def _scale(word: str | None) -> int:
    """Return the factor that a word such as "million" or "k" stands for, or else 1."""
    word = unaccented(word or "").strip(" -").lower()
    return SCALES.get(word) or _SHORT_SCALES.get(word, 1)
