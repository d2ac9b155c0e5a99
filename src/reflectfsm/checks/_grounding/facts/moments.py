"""Dates and times."""

import re

from ..spelled import months, unaccented
from .common import UNTIL, Read
from .units import as_count, measure_of

_DAY = r"(?:3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th|er)?(?![\w:%]|[.,]\d)"
_YEAR = r"[12]\d{3}(?![\d%]|[.,]\d)"
_ZONE = (
    r"(?:(?:UTC|GMT)(?:[+-]\d\d?(?::?\d\d)?)?|[ECMP]T|[A-Z]{1,2}[SD]T|[CEW]ET"
    r"|Eastern|Central(?! Europe)|Mountain|Pacific)\b"
)
DATE = (
    r"(?<![\d.])(?:(?P<iso>[12]\d{3}[-/.]\d\d?[-/.]\d\d?)"
    rf"|(?P<short>\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d)"
    rf"|(?P<dayless>\d\d?/{_YEAR})"
    r"|(?P<yearless>\d\d?/\d\d?)(?![/%]|[.,]\d))(?!\d)"
    rf"|\b(?:(?P<before>{_DAY}(?:{UNTIL}{_DAY})?)\.?[ -]?(?:of |de )?)?(?P<month>MONTH)\b\.?"
    rf"(?(before)|(?: (?:the )?(?P<after>{_DAY}(?:{UNTIL}{_DAY})?))?)"
    rf"(?:,?[ -](?:of |de |in )?(?P<year>{_YEAR}))?"
)
TIME = (
    r"(?:(?<![\d:.])|(?<=:)(?=\d ?[ap]m\b))(?P<hour>[01]?\d|2[0-4])"
    r"(?:(?:[:h]|\.(?=\d\d(?: ?[ap]\.?m|(?:[^\d\n]{1,5}\d\d?\.\d\d)? (?:Uhr|uur))))"
    r"(?P<minute>[0-5]\d)(?P<second>:\d\d)?(?!\d)|(?= ?(?i:[ap]\.?m)\b))"
    r"(?: ?(?P<half>[apAP])\.?[mM]\b)?"
    rf"(?:\.? (?P<zone>{_ZONE}|\({_ZONE}\)))?"
)
QUARTER = (
    rf"\b(?:Q[1-4]|[1-4](?:st|nd|rd|th)[ -][Qq]uarter),?[ /-](?:of )?(?:FY ?|fiscal )?{_YEAR}"
    rf"|\b{_YEAR}[ -]?Q[1-4]\b"
)
_BEFORE_A_DAY = re.compile(r"(?i)\b(?:on|by|until|from|before|after|since|due|ends?) \Z")
_AFTERNOON = re.compile(r"(?<!\d)(?:1[3-9]|2[0-3])[:h.][0-5]\d")
_TO_A_DATE = re.compile(rf"{UNTIL}| through | until ")
_FRACTIONS = ("24/7", "1/2", "1/3", "2/3", "1/4", "3/4")


def date(written: str, match: re.Match[str], language: str) -> Read:
    if match["yearless"]:  # or a fraction, as in "1/2 cup" and "open 24/7"
        a, b = map(int, written.split("/"))
        is_a_day = _BEFORE_A_DAY.search(match.string, max(match.start() - 9, 0), match.start())
        measure = measure_of(match.string, match.span(), match.span())
        if measure.units and not is_a_day:
            return measure.applied_to(([{f"fraction {a}/{b}"}], {f"fraction {a}/{b}"}))
        ways = [{f"date ?-{a}-{b}"}, {f"date ?-{b}-{a}"}]
        if not is_a_day:
            ways += [{str(a), str(b)}, {f"fraction {a}/{b}"}]
        gives = measure.applied_to(([], {f"fraction {a}/{b}"}))[1] | {str(a), str(b)}
        if written in _FRACTIONS and not is_a_day:
            return ways, gives
        return ways, gives | _calendar(0, a, b)[1] | _calendar(0, b, a)[1]
    if match["dayless"]:
        month, year = map(int, written.split("/"))
        readings, gives = _calendar(year, month, 0)
        return [*readings, {str(month), str(year)}], gives | {str(month)}
    if not match["month"]:
        a, b, c = map(int, re.findall(r"\d+", written))
        year = c if c > 99 else 2000 + c
        orders = [(year, b, a)] if "." in written else [(year, b, a), (year, a, b)]
        read = [_calendar(*date) for date in ([(a, b, c)] if match["iso"] else orders)]
        return [one for some, _ in read for one in some], set().union(*(k for _, k in read))
    days = re.findall(r"\d+", match["before"] or match["after"] or "")
    if match["month"] in ("may", "march", "mar") and not match["year"]:  # as in "5 may be left"
        return [set(days)], set(days)
    month = months(language)[unaccented(match["month"]).lower()]
    (first, gives), (last, more) = (
        _calendar(int(match["year"] or 0), month, int(day)) for day in (days * 2 or ["0"] * 2)[:2]
    )
    if not match["year"] and (shared := _year_at_end_of_range(match, month, language)):
        gives |= _calendar(shared, month, int(days[0]) if days else 0)[1]
    return [a | b for a in first for b in last], gives | more


def _year_at_end_of_range(match: re.Match[str], month: int, language: str) -> int | None:
    """In "March 5 to April 7, 2024", the year is that of both dates."""
    joint = _TO_A_DATE.match(match.string, match.end())
    last = match.re.match(match.string, joint.end()) if joint else None
    if not (last and last["month"] and last["year"]):
        return None
    is_same_year = month <= months(language)[unaccented(last["month"]).lower()]
    return int(last["year"]) if is_same_year else int(last["year"]) - 1


def _calendar(year: int, month: int, day: int) -> Read:
    """0 is a part that is not named. A year must be in the source's date itself."""
    whole, some_year = f"date {year}-{month}-{day}", f"date ?-{month}-{day}"
    gives = {whole, some_year, f"day {day}", f"date {year}-{month}-0"}
    if year:
        return [{whole}], gives | as_count(str(year))
    return [{some_year}] if day else [], gives


def time(written: str, match: re.Match[str], _: str) -> Read:
    hour, minute = int(match["hour"]), int(match["minute"] or 0)
    if half := (match["half"] or "").lower():
        hours = [hour % 12 + 12 * (half == "p")]
    else:  # 8:00 may be in the evening, unless the clock is plainly one of 24 hours
        beside = _AFTERNOON.search(match.string, max(match.start() - 15, 0), match.end() + 15)
        is_plain = hour >= 12 or written[0] == "0" or match["second"] or beside
        hours = [hour] if is_plain else [hour, hour + 12]
    keys = {f"time {one % 24}:{minute}" for one in hours}
    if written == "00:00:00":  # how a date is written as a moment
        return [], keys
    bare = [] if minute else [{f"range {hour}" if half else str(hour)}]  # as in "open 9 to 5"
    on_the_hour = set() if minute else {f"hour {hour}", f"clock {hour % 12 or 12}"}
    zone = _zone_name(match["zone"] or "unspecified")
    zoned = {f"{key} {zone}" for key in keys}
    accepted = keys
    if match["zone"]:  # A source that names no zone does not contradict this one.
        accepted = zoned | {f"{key} unspecified" for key in keys}
    return [*({key} for key in accepted), *bare], keys | zoned | on_the_hour


def _zone_name(written: str) -> str:
    """Return one name for all spellings of a time zone, such as "ET" for EST, EDT and Eastern."""
    name = written.strip("()").replace("GMT", "UTC")
    if name.istitle():
        return f"{name[0]}T"
    return re.sub(r"^([ECMP]|[CEW]E)[SD]T$", r"\1T", name)


def read_quarter(written: str, match: re.Match[str], language: str) -> Read:
    """Read a quarter with its year. Its source has the same year, or a quarter without any."""
    quarter, year = sorted(re.findall(r"\d+", written), key=len)
    key = f"quarter {year}-{quarter}"
    readings = [{key}, {f"quarter ?-{quarter}", year}, {f"{quarter} [any]", year}]
    return readings, {key} | as_count(quarter) | as_count(year)
