"""Reads times of day and their time zones."""

import re

from .common import Interpretation

# "UTC+2", "ET", "EST", "CET" or "Eastern".
_ZONE = (
    r"(?:(?:UTC|GMT)(?:[+-]\d\d?(?::?\d\d)?)?|[ECMP]T|[A-Z]{1,2}[SD]T|[CEW]ET"
    r"|Eastern|Central(?! Europe)|Mountain|Pacific)\b"
)
# "17:30", "17h30", "5.30 pm", "17.30 Uhr" or "5 pm", with optional seconds and time zone. A full
# stop separates the minutes only before a word that marks a time, since "5.30" may be a price.
TIME = (
    r"(?:(?<![\d:.])|(?<=:)(?=\d ?[ap]m\b))(?P<hour>[01]?\d|2[0-4])"
    r"(?:(?:[:h]|\.(?=\d\d(?: ?[ap]\.?m|(?:[^\d\n]{1,5}\d\d?\.\d\d)? (?:Uhr|uur))))"
    r"(?P<minute>[0-5]\d)(?P<second>:\d\d)?(?!\d)|(?= ?(?i:[ap]\.?m)\b))"
    r"(?: ?(?P<half>[apAP])\.?[mM]\b)?"
    rf"(?:\.? (?P<zone>{_ZONE}|\({_ZONE}\)))?"
)
_AFTERNOON = re.compile(r"(?<!\d)(?:1[3-9]|2[0-3])[:h.][0-5]\d")


def read_time(written: str, match: re.Match[str], language: str) -> Interpretation:
    """Read a time of day. A full hour also matches the bare numbers of "open 9 to 5"."""
    hour = int(match["hour"])
    minute = int(match["minute"] or 0)
    keys = {f"time {possible % 24}:{minute}" for possible in _possible_hours(match)}
    if written == "00:00:00":  # This is how a date is written as a timestamp.
        return [], keys
    zone = _zone_name(match["zone"] or "unspecified")
    keys_in_zone = {f"{key} {zone}" for key in keys}
    accepted = keys
    if match["zone"]:  # A source that names no zone does not contradict this one.
        accepted = keys_in_zone | {f"{key} unspecified" for key in keys}
    readings = [{key} for key in accepted]
    gives = keys | keys_in_zone
    if minute == 0:
        readings.append({f"range {hour}" if match["half"] else str(hour)})
        gives |= {f"hour {hour}", f"clock {hour % 12 or 12}"}
    return readings, gives


def _possible_hours(match: re.Match[str]) -> list[int]:
    """Return the hours of a 24-hour clock that a time can mean. "8:00" may be in the evening."""
    hour = int(match["hour"])
    if match["half"]:
        return [hour % 12 + 12] if match["half"].lower() == "p" else [hour % 12]
    afternoon_nearby = _AFTERNOON.search(match.string, max(match.start() - 15, 0), match.end() + 15)
    is_24_hour_clock = hour >= 12 or match[0][0] == "0" or match["second"] or afternoon_nearby
    return [hour] if is_24_hour_clock else [hour, hour + 12]


def _zone_name(written: str) -> str:
    """Return one name for all spellings of a time zone, such as "ET" for EST, EDT and Eastern."""
    name = written.strip("()").replace("GMT", "UTC")
    if name.istitle():
        return f"{name[0]}T"
    return re.sub(r"^([ECMP]|[CEW]E)[SD]T$", r"\1T", name)
