"""When two answers that are written differently are one."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from math import gcd

# Letter case tells units and chemical symbols apart: mW and MW, 5 Mb and 5 MB, CoCl and COCl.
_CASE_MATTERS = re.compile(
    r"(?<![A-Za-z])(?=[A-Za-z]*[a-z][A-Z])(?:[A-Za-z]{2,3}|(?:[A-Z][a-z]?\d*)+)(?![A-Za-z])"
    r"|\d ?(?![AaPp][Mm]\b)[A-Za-z]{1,2}\b|\A(?!No|Ok|Ja|Si)[A-Z][a-z]\Z"
)
_TIME_OF_DAY = re.compile(r"(?i)(0?[1-9]|1[0-2])(?:[:.]([0-5]\d))? ?([ap])\.?m\.?")
_NUMBER_WORDS = re.compile(r"[A-Za-z][A-Za-z, -]{2,80}")
_FRACTION = re.compile(r"(-?)(?:([1-9]\d{0,8}) )?([1-9]\d{0,8})/([1-9]\d{0,8})")
_SCALED = re.compile(r"(?i)(-?\d{1,9}(?:\.\d{1,9})?) (thousand|million|billion)")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_SPACED_SIGN = re.compile(r" ?([+=^(),]) ?| (-) ")
_DATE = re.compile(r"(?:\w{1,9}[-/., ]{1,2}){2,4}\d{2,4}")
_AROUND_A_DAY = re.compile(
    r"(?i)(?<=\d)(?:st|nd|rd|th)\b|\b(?:the|of)\b|,|(?<=[a-z])\.|(?<=sep)t\b"
)
_DATE_FORMS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y"),
    *("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%d-%b-%Y", "%d-%b-%y"),
    *("%m/%d/%Y", "%d/%m/%Y", "%m/%d/%y", "%d/%m/%y"),
)


def folded(answer: str) -> str:
    """Equal for answers that can only mean the same."""
    if days := _days(answer):
        return " or ".join(days)
    if time := _TIME_OF_DAY.fullmatch(answer):
        hour = int(time[1]) % 12 + (12 if time[3] in "Pp" else 0)
        return f"{hour:02}:{time[2] or '00'}"
    if (value := _value(answer)) is not None:
        return f"{value.normalize():f}"
    if (digits := with_digits(answer)).isdecimal():
        return digits
    if re.search(r"\d", answer):
        answer = _SPACED_SIGN.sub(r"\1\2", answer)
    return answer if _CASE_MATTERS.search(answer) else answer.lower()


@lru_cache(maxsize=1024)
def with_digits(answer: str) -> str:
    """Return a short answer with its English number words as digits: "two days" is "2 days"."""
    if not _NUMBER_WORDS.fullmatch(answer):
        return answer
    from text_to_num import alpha2digit

    return str(alpha2digit(answer, "en", threshold=0))


def may_mean(written: str, answer: str) -> bool:
    """3/5/2024 may mean March 5, or May 3."""
    return folded(answer) in (folded(written), *_days(written))


def _value(answer: str) -> Decimal | None:
    """Of "2 million" or "2 1/2". 2/4 may be a date or a score, and so is not 1/2."""
    if scaled := _SCALED.fullmatch(answer):
        return Decimal(scaled[1]) * _SCALES[scaled[2].lower()]
    if fraction := _FRACTION.fullmatch(answer):
        whole, above, below = (int(part or 0) for part in fraction.groups()[1:])
        if gcd(above, below) == 1 and 10**6 % below == 0:
            return (whole + Decimal(above) / below) * (-1 if fraction[1] else 1)
    return None


def _days(answer: str) -> list[str]:
    """Each day that it is in some country."""
    if not _DATE.fullmatch(answer):
        return []
    plain, days = _AROUND_A_DAY.sub(" ", answer).strip(), []
    for form in _DATE_FORMS:
        with suppress(ValueError):
            days.append(datetime.strptime(plain, form).date().isoformat())
    return list(dict.fromkeys(days))
