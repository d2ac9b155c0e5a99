"""`matches` and `valid_json`."""

import json
import re
import unicodedata
from functools import partial
from typing import Any, NoReturn

from .._user.check import Check
from ._reading import compiled, spans_of, texts_in

_JSON_RULE = "Reply with valid JSON alone, with no code fence or other text"
_ABOUT_JSON = re.compile(r'"|\\[{\[]')


def matches(pattern: str | re.Pattern[str], *, feedback: str | None = None) -> Check:
    """The pattern is found somewhere. Say in `feedback` what it means: models read words better."""
    wanted = compiled(pattern)
    reason = feedback or f"The answer must match the regular expression {wanted.pattern}"
    return Check(partial(_matches, wanted, reason), name=f"matches({wanted.pattern})", rule=reason)


def _matches(pattern: re.Pattern[str], reason: str, text: str, output: Any = None) -> list[str]:
    texts = [value for _, value in texts_in(text, output)]
    if _ABOUT_JSON.search(pattern.pattern):
        texts.append(text)
    spellings = (s for t in texts for s in dict.fromkeys([t, unicodedata.normalize("NFC", t)]))
    return [] if any(any(spans_of(pattern, spelling)) for spelling in spellings) else [reason]


def valid_json() -> Check:
    """The whole text is JSON, with no fence around it. It is a gate: later checks may parse it."""
    return Check(_is_valid_json, gate=True, name="valid_json()", rule=f"{_JSON_RULE}.")


def _is_valid_json(text: str) -> list[str]:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    try:
        json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        return [f"{_JSON_RULE} ({error})."]
    return []
