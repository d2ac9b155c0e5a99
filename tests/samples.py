"""Texts, settings and tools that several test files use."""

from typing import Literal

from helpers import says_good

from reflectfsm import checks, fixes

PROMPT = ({"role": "user", "content": "Go."},)


def refund(order: int, kind: Literal["full", "part"] = "full", lines: list[int] | None = None):
    return [order, kind, lines]


def weather(city: str, schema: Literal["C", "F"] = "C"):
    """Today's weather.

    Args:
        city: Its English name.
    """
    if city == "Atlantis":
        raise LookupError("sunk")
    return {"city": city, "unit": schema}


FILLER = "The ferry leaves at noon. " * 20
FORBIDS_UTILIZE = {"checks": [checks.forbids("utilize")], "critic": False}


SWAPS = fixes.replace({"utilize": "use", "in order to": "to", "very": "", "a": "b", "b": "a"})


BY_CHECK = {"checks": [says_good], "critic": False}
