"""Decides whether a date, a time or an amount is another English spelling of a given one."""

import re

from .ballot import quantity_in
from .equality import folded

_YEAR = re.compile(r"(?<!\d)[12]\d{3}(?!\d)")
_LEAP_YEAR = "2000"
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ZERO_SECONDS = re.compile(r"(?<=\d:\d\d):00\b")
# In many languages, "1.000" is a thousand.
_MAY_BE_GROUPED = re.compile(r"\d\.\d{3}\b")


def is_same_value(first: str, second: str) -> bool:
    """Return whether two texts must be one value, as "$5 a month" and "5 dollars a month" are."""
    first_words = first.split()
    second_words = second.split()
    while first_words and second_words:
        if _key(" ".join(first_words)) == _key(" ".join(second_words)):
            return True
        # Both may end in the same words, such as a rate or a time zone.
        if first_words.pop() != second_words.pop():
            break
    return False


def has_year(text: str) -> bool:
    """Return whether a text has four digits that could be a year."""
    return bool(_YEAR.search(text))


def is_day_of(day: str, date: str) -> bool:
    """Return whether `day`, such as "5 March", is the day and month of `date`."""
    whole = folded(date if has_year(date) else f"{date} {_LEAP_YEAR}")
    return bool(_ISO_DATE.fullmatch(whole)) and folded(f"{day} {whole[:4]}") == whole


def _key(value: str) -> tuple[str, str]:
    """Return a value and its unit, each in a standard spelling."""
    quantity = quantity_in(value)
    if quantity and not _MAY_BE_GROUPED.search(value):
        _, unit = quantity
        if unit or "." not in value:  # Version 2.10 is not version 2.1.
            return quantity
    return folded(_ZERO_SECONDS.sub("", value)), ""
