"""The fields that a verdict may have, and how their values are read.

A field that we do not understand might take an approval back, as `"correction": "It is wrong."`
does. So this module lists what an approval may hold, and anything else makes it unreadable.
"""

import re
from typing import Any

from .._support.types import Json, is_number

FREE_TEXT = frozenset({"reflection", "insights", "reason", "quote"})
"""The fields in which the critic explains itself. They decide nothing."""

_MAX_SCORE = 1e9
_DECISIONS = {"yes": True, "true": True, "no": False, "false": False}
_SCORE = re.compile(r"(-?\d{0,9}\.?\d{1,20}) ?(?:(%)|(?:/|out of) ?([1-9]\d{0,3}))?")
_FAULT_FIELDS = frozenset({"quote", "reason", "blocking"})
_CRITERION_FIELDS = frozenset({"name", "quote", "reason", "met"})
_FAULTS = r"(?:fault|error|issue|problem|violation|blocker)s?"
_FAULT_LIST = re.compile(rf"(?:has[-_ ]?)?(?:(?:blocking[-_ ]?)?{_FAULTS}|blocking)")
_MINOR_FAULT_LIST = re.compile(rf"(?:non[-_ ]?blocking|minor)(?:[-_ ]?{_FAULTS})?")


def is_fully_understood(approval: Json) -> bool:
    """Return whether each field of an approval, at any depth, is a known one or is empty."""
    return all(_is_empty(value) or _is_known(key, value) for key, value in approval.items())


def _is_known(key: str, value: Any) -> bool:
    if key in FREE_TEXT or key in ("satisfactory", "improvements"):
        return True
    if key == "score":
        return as_number(value) is not None
    if key == "confidence":
        return as_number(value) is not None or str(value).lower() in ("high", "medium", "low")
    if key == "criteria":
        answers = list(value.values()) if isinstance(value, dict) else _as_list(value)
        return all(map(_is_met, answers))
    if _MINOR_FAULT_LIST.fullmatch(key):
        return all(isinstance(item, str) or _is_minor(item, False) for item in _as_list(value))
    if _FAULT_LIST.fullmatch(key):
        return as_boolean(value) is False or all(map(_is_minor, filter(None, _as_list(value))))
    return False


def _is_met(answer: Any) -> bool:
    if not isinstance(answer, dict):
        return as_boolean(answer) is True
    return as_boolean(answer.get("met")) is True and _has_only(answer, _CRITERION_FIELDS)


def _is_minor(fault: Any, is_blocking_by_default: bool = True) -> bool:
    if not isinstance(fault, dict):
        return False
    is_blocking = as_boolean(fault.get("blocking", is_blocking_by_default))
    return is_blocking is False and _has_only(fault, _FAULT_FIELDS)


def _has_only(fields: Json, known: frozenset[str]) -> bool:
    return all(key in known or _is_empty(value) for key, value in fields.items())


def _is_empty(value: Any) -> bool:
    """Return whether a value says nothing. `false` and 0 do say something: `"correct": false`."""
    return value in (None, "", [], {})


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def as_boolean(value: Any) -> bool | None:
    """Return a decision, also from a text such as "yes", or `None` if the value is not one."""
    if isinstance(value, str):
        return _DECISIONS.get(value.strip().lower())
    return value if isinstance(value, bool) else None


def as_number(value: Any) -> float | None:
    """Return a number, also from a text such as "0.8", "8/10" or "80%"."""
    if isinstance(value, str) and (written := _SCORE.fullmatch(value.strip())):
        return float(written[1]) / (100 if written[2] else int(written[3] or 1))
    if type(value) in (int, float) and abs(value) >= _MAX_SCORE:  # even too large for a float
        return _MAX_SCORE if value > 0 else -_MAX_SCORE
    return float(value) if is_number(value) else None
