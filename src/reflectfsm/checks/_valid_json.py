"""The check `valid_json`."""

import json
from typing import NoReturn

from .._user.check import Check

_RULE = "Reply with valid JSON alone, with no code fence or other text"


def valid_json() -> Check:
    """Return a check that the whole draft is JSON, with no code fence around it.

    It is a gate: later checks run only if it passes, so they can parse the draft.
    """
    return Check(_check_json, gate=True, name="valid_json()", rule=f"{_RULE}.")


def _check_json(text: str) -> list[str]:
    try:
        json.loads(text, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        return [f"{_RULE} ({error})."]
    return []


def _refuse_constant(constant: str) -> NoReturn:
    """Refuse NaN and Infinity, which Python accepts although JSON does not."""
    raise ValueError(f"{constant} is not JSON")
