"""When two answers that are written differently are one."""

import re
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from math import gcd

_CASE_MATTERS = re.compile(  # as in mW, 5 Mb, and Co, which is not CO
    r"[a-z][A-Z]|\d ?(?![AaPp][Mm]\b)[A-Za-z]{1,2}\b|\A(?!No|Ok|Ja|Si)[A-Z][a-z]\Z"
)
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
    if (value := _value(answer)) is not None:
        return f"{value.normalize():f}"
    if re.search(r"\d", answer):
        answer = _SPACED_SIGN.sub(r"\1\2", answer)
    return answer if _CASE_MATTERS.search(answer) else answer.lower()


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
