"""Decides whether two answers that are written differently mean the same."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from math import gcd

from .letter_case import without_stylistic_case

# A time on the 12-hour clock, such as "3pm" or "3:30 p.m.".
_TIME_OF_DAY = re.compile(r"(?i)(0?[1-9]|1[0-2])(?:[:.]([0-5]\d))? ?([ap])\.?m\.?")
_NUMBER_WORDS = re.compile(r"[A-Za-z][A-Za-z, -]{2,80}")
# A word that may be an ordinal, such as "third" or "twenty-first".
_ORDINAL_WORD = re.compile(r"(?<!\S)(?:[a-z]{3,7}-)?(?:first|second|third|[a-z]{3,9}th)(?!\S)")
_LONE_ORDINAL = re.compile(r"(?i)(?:the )?(\d+(?:st|nd|rd|th))")
# A fraction with an optional whole part, such as "-2 1/2".
_FRACTION = re.compile(r"(-?)(?:([1-9]\d{0,8}) )?([1-9]\d{0,8})/([1-9]\d{0,8})")
_SCALED = re.compile(r"(?i)(-?\d{1,9}(?:\.\d{1,9})?) (thousand|million|billion)")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
# An operator or bracket with the spaces around it, which do not matter in a formula.
_SPACED_SIGN = re.compile(r" ?([+=^(),]) ?| (-) ")
# The rough shape of a date. It spares most answers the slow attempts to parse one.
_DATE = re.compile(r"(?:\w{1,9}[-/., ]{1,2}){2,4}\d{2,4}")
# What `strptime` cannot read in "the 3rd of Sept., 2024".
_DATE_FILLER = re.compile(r"(?i)(?<=\d)(?:st|nd|rd|th)\b|\b(?:the|of)\b|,|(?<=[a-z])\.|(?<=sep)t\b")
_DATE_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y"),
    *("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y"),
)


@lru_cache(maxsize=8192)
def folded(answer: str) -> str:
    """Return a key that is equal for two answers only if they must mean the same."""
    if days := _possible_dates(answer):
        return " or ".join(days)
    if time := _TIME_OF_DAY.fullmatch(answer):
        hour = int(time[1]) % 12 + (12 if time[3] in "Pp" else 0)
        return f"{hour:02}:{time[2] or '00'}"
    value = _numeric_value(answer)
    if value is not None:
        return f"{value.normalize():f}"
    digits = with_digits(answer)
    if digits.isdecimal():
        return digits
    if re.search(r"\d", answer):
        answer = _SPACED_SIGN.sub(r"\1\2", answer)
    return _with_ordinal_digits(without_stylistic_case(answer))


def _with_ordinal_digits(answer: str) -> str:
    """Return the answer with each ordinal in digits: "third place" is "3rd place"."""
    answer = _ORDINAL_WORD.sub(lambda word: with_digits(word[0]), answer)
    alone = _LONE_ORDINAL.fullmatch(answer)
    return alone[1].lower() if alone else answer


@lru_cache(maxsize=1024)
def with_digits(answer: str) -> str:
    """Return a short answer with its English number words as digits: "two days" is "2 days"."""
    if not _NUMBER_WORDS.fullmatch(answer):
        return answer
    from text_to_num import alpha2digit

    return str(alpha2digit(answer, "en", threshold=0))


def may_mean(written: str, answer: str) -> bool:
    """Return whether `answer` is one reading of `written`: 3/5/2024 may be March 5 or May 3.

    People also type "uk" for "UK", and the letter of a choice in either case.
    """
    is_case_open = len(written) == 1 or (written.islower() and not re.search(r"\d", written))
    if is_case_open and written.lower() == answer.lower():
        return True
    return folded(answer) in (folded(written), *_possible_dates(written))


def _numeric_value(answer: str) -> Decimal | None:
    """Return the value of an answer such as "2 million" or "2 1/2", or `None`.

    An unreduced fraction such as 2/4 may be a date or a score, so it does not equal 1/2.
    """
    if scaled := _SCALED.fullmatch(answer):
        return Decimal(scaled[1]) * _SCALES[scaled[2].lower()]
    if fraction := _FRACTION.fullmatch(answer):
        whole, numerator, denominator = (int(part or 0) for part in fraction.groups()[1:])
        if gcd(numerator, denominator) == 1 and 10**6 % denominator == 0:
            value = whole + Decimal(numerator) / denominator
            return -value if fraction[1] else value
    return None


def _possible_dates(answer: str) -> list[str]:
    """Return, in ISO format, each date that the answer could mean in some country."""
    if not _DATE.fullmatch(answer):
        return []
    plain = _DATE_FILLER.sub(" ", answer).strip()
    days = []
    for form in _DATE_FORMS:
        with suppress(ValueError):
            days.append(datetime.strptime(plain, form).date().isoformat())
    return list(dict.fromkeys(days))
