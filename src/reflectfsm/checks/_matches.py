"""The check `matches`."""

import re
import unicodedata
from functools import partial
from typing import Any

from .._user.check import Check
from .._user.demands import Required
from ._reading import compiled, spans_of, texts_in

# A pattern with a quotation mark, or an escaped "{" or "[", may be meant for the JSON itself.
_ABOUT_JSON = re.compile(r'"|\\[{\[]')


def matches(pattern: str | re.Pattern[str], *, feedback: str | None = None) -> Check:
    """Return a check that a regular expression is found somewhere in the draft.

    Args:
        pattern: The regular expression, as a string or compiled.
        feedback: What the pattern requires, in words. The model is given this instead of the
            pattern, and follows it better.

    Raises:
        ValueError: If the pattern is not a valid regular expression.
    """
    regex = compiled(pattern)
    reason = feedback or f"The answer must match the regular expression {regex.pattern}"
    function = partial(_check_match, regex, reason)
    check = Check(function, name=f"matches({regex.pattern})", rule=reason)
    check.demand = Required(patterns=(regex,))
    return check


def _check_match(pattern: re.Pattern[str], reason: str, text: str, output: Any = None) -> list[str]:
    values = [value for _, value in texts_in(text, output)]
    if _ABOUT_JSON.search(pattern.pattern):
        values.append(text)
    for value in values:
        if any(spans_of(pattern, value)):
            return []
        composed = unicodedata.normalize("NFC", value)
        if composed != value and any(spans_of(pattern, composed)):
            return []
    return [reason]
