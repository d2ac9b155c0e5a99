"""Reads dates and quarters."""

import re

from ..spelled import months, unaccented
from .common import RANGE_JOINER, Interpretation
from .units import count_keys, measure_of

_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|er)?(?![\w:%]|[.,]\d)"
_YEAR = r"[12]\d{3}(?![\d%]|[.,]\d)"
# The forms are "2024-03-05" (iso), "05.03.2024" (short), "03/2024" (dayless), "3/5" (yearless), and
# a month's name with optional days before or after it and an optional year.
DATE = (
    r"(?<![\d.])(?:(?P<iso>[12]\d{3}[-/.]\d\d?[-/.]\d\d?)"
    rf"|(?P<short>\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d)"
    rf"|(?P<dayless>\d\d?/{_YEAR})"
    r"|(?P<yearless>\d\d?/\d\d?)(?![/%]|[.,]\d))(?!\d)"
    rf"|\b(?:(?P<before>{_DAY}(?:{RANGE_JOINER}{_DAY})?)\.?[ -]?(?:of |de )?)?(?P<month>MONTH)\b\.?"
    rf"(?(before)|(?: (?:the )?(?P<after>{_DAY}(?:{RANGE_JOINER}{_DAY})?))?)"
    rf"(?:,?[ -](?:of |de |in )?(?P<year>{_YEAR}))?"
)
# "Q1 2024", "1st quarter of 2024" or "2024-Q1".
QUARTER = (
    rf"\b(?:Q[1-4]|[1-4](?:st|nd|rd|th)[ -][Qq]uarter),?[ /-](?:of )?(?:FY ?|fiscal )?{_YEAR}"
    rf"|\b{_YEAR}[ -]?Q[1-4]\b"
)
_BEFORE_A_DAY = re.compile(r"(?i)\b(?:on|by|until|from|before|after|since|due|ends?) \Z")
_TO_A_DATE = re.compile(rf"{RANGE_JOINER}| through | until ")
_FRACTIONS = ("24/7", "1/2", "1/3", "2/3", "1/4", "3/4")


def read_date(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read a date in any of the forms of `DATE`."""
    if match["yearless"]:
        return _read_date_or_fraction(written, match)
    if match["dayless"]:
        month, year = map(int, written.split("/"))
        readings, gives = _date_keys(year, month, 0)
        return [*readings, {str(month), str(year)}], gives | {str(month)}
    if match["month"]:
        return _read_date_with_month_name(match, language)
    return _read_date_in_digits(written, match)


def read_quarter(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read a quarter with its year. Its source has the same year, or a quarter without any."""
    quarter, year = sorted(re.findall(r"\d+", written), key=len)
    key = f"quarter {year}-{quarter}"
    readings = [{key}, {f"quarter ?-{quarter}", year}, {f"{quarter} [any]", year}]
    return readings, {key} | count_keys(quarter) | count_keys(year)


def _read_date_or_fraction(written: str, match: re.Match[str]) -> Interpretation:
    """Read "1/2", which is a day and a month in either order, or a fraction as in "1/2 cup"."""
    first, second = map(int, written.split("/"))
    fraction = f"fraction {first}/{second}"
    parts = {str(first), str(second)}
    is_a_day = _BEFORE_A_DAY.search(match.string, max(match.start() - 9, 0), match.start())
    measure = measure_of(match.string, match.span(), match.span())
    if measure.units and not is_a_day:
        return measure.applied_to(([{fraction}], {fraction}))
    readings = [{f"date ?-{first}-{second}"}, {f"date ?-{second}-{first}"}]
    if not is_a_day:
        readings += [parts, {fraction}]
    _, gives = measure.applied_to(([], {fraction}))
    gives |= parts
    if is_a_day or written not in _FRACTIONS:
        gives |= _date_keys(0, first, second)[1] | _date_keys(0, second, first)[1]
    return readings, gives


def _read_date_in_digits(written: str, match: re.Match[str]) -> Interpretation:
    """Read "2024-03-05", "05.03.2024", or "03/05/2024", which stands for two dates."""
    first, second, third = map(int, re.findall(r"\d+", written))
    if match["iso"]:
        return _date_keys(first, second, third)
    year = third if third > 99 else 2000 + third
    readings, gives = _date_keys(year, month=second, day=first)
    if "." in written:
        return readings, gives
    american_readings, american_gives = _date_keys(year, month=first, day=second)
    return readings + american_readings, gives | american_gives


def _read_date_with_month_name(match: re.Match[str], language: str) -> Interpretation:
    """Read "March 2024", "5 March" or a range of days such as "March 5-7, 2024"."""
    days = re.findall(r"\d+", match["before"] or match["after"] or "")
    if match["month"] in ("may", "march", "mar") and not match["year"]:  # As in "5 may be left".
        return [set(days)], set(days)
    year = int(match["year"] or 0)
    month = _month_number(match, language)
    first_day = int(days[0]) if days else 0
    last_day = int(days[-1]) if days else 0
    first_readings, gives = _date_keys(year, month, first_day)
    last_readings, last_gives = _date_keys(year, month, last_day)
    if not year and (shared_year := _year_at_end_of_range(match, month, language)):
        gives |= _date_keys(shared_year, month, first_day)[1]
    readings = [first | last for first in first_readings for last in last_readings]
    return readings, gives | last_gives


def _month_number(match: re.Match[str], language: str) -> int:
    return months(language)[unaccented(match["month"]).lower()]


def _year_at_end_of_range(match: re.Match[str], month: int, language: str) -> int | None:
    """Return the year of the first date in a range such as "March 5 to April 7, 2024"."""
    joiner = _TO_A_DATE.match(match.string, match.end())
    last = match.re.match(match.string, joiner.end()) if joiner else None
    if not (last and last["month"] and last["year"]):
        return None
    is_same_year = month <= _month_number(last, language)
    return int(last["year"]) if is_same_year else int(last["year"]) - 1


def _date_keys(year: int, month: int, day: int) -> Interpretation:
    """Return the keys of a date, where 0 stands for a part that is not written.

    A date with a year matches only a source that has that year in the same date.
    """
    whole = f"date {year}-{month}-{day}"
    in_any_year = f"date ?-{month}-{day}"
    gives = {whole, in_any_year, f"day {day}", f"date {year}-{month}-0"}
    if year:
        return [{whole}], gives | count_keys(str(year))
    return ([{in_any_year}] if day else []), gives
