"""What the checks `words` and `characters` share."""

from collections.abc import Callable
from functools import partial
from typing import Any

from .._support.errors import Misuse
from .._support.keywords import require
from .._user.check import Check
from .._user.demands import Length
from ._reading import texts_in


def length_check(
    unit: str, count: Callable[[str], int], at_least: int | None, at_most: int | None
) -> Check:
    """Return a check that limits a draft's length, which `count` measures in `unit`."""
    given = {"at_least": at_least, "at_most": at_most}
    limits = {name: limit for name, limit in given.items() if limit is not None}
    for name, limit in limits.items():
        require(name, limit, type(limit) is int and limit >= 0, "a whole number, 0 or more")
    if not limits or (at_least is not None and at_most is not None and at_least > at_most):
        raise Misuse(f"{unit}() needs at_least=, at_most= or both, with at_least <= at_most.")
    bounds = " and ".join(f"{name.replace('_', ' ')} {limit}" for name, limit in limits.items())
    arguments = ", ".join(f"{name}={limit}" for name, limit in limits.items())
    function = partial(_check_length, unit, count, at_least, at_most)
    check = Check(
        function,
        name=f"{unit}({arguments})",
        rule=f"Use {bounds} {unit}.",
        by_sentence=not at_least,
    )
    check.demand = Length(unit, at_least, at_most)
    return check


def _check_length(
    unit: str,
    count: Callable[[str], int],
    at_least: int | None,
    at_most: int | None,
    text: str,
    output: Any = None,
) -> list[str]:
    length = sum(count(value) for _, value in texts_in(text, output))
    if at_most is not None and length > at_most:
        return [f"Use at most {at_most} {unit}; {length} is too many."]
    if at_least is not None and length < at_least:
        return [f"Use at least {at_least} {unit}; {length} is too few."]
    return []
