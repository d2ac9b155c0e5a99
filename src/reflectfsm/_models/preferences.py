"""Leaves out the options of a call that are only preferences, if a model refuses them.

A client of the server does not know which model answers it, and many clients send a temperature or
a token limit without being asked. The server lists such options under `OPTIONAL`. An option that is
not listed there is never left out.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from .._machine.values import Request
from .._support.errors import ModelError

OPTIONAL = "drop_if_refused"
"""The key in a call's options whose value lists the names of those that may be left out."""

# A model that runs in this process refuses an option by raising, which has the kind "other".
_REFUSALS = ("bad_request", "context", "no_tools", "other")
# What providers call an option in their errors, where that is not simply its name.
_OTHER_NAMES = {
    "max_tokens": r"max_?(completion|output)?_?tokens",
    "reasoning_effort": r"reasoning|thinking|effort",
}


def preferences_in(request: Request) -> dict[str, tuple[str, object]]:
    """Return each optional option and its value, by the name of the adaptation that drops it."""
    options = request.options
    return {f"without_{name}": (name, options.get(name)) for name in options.get(OPTIONAL, ())}


def without_refused(request: Request, adaptations: Collection[str]) -> Request:
    """Return the request as a model gets it: without the list, and without refused options."""
    if OPTIONAL not in request.options:
        return request
    preferences = preferences_in(request)
    dropped = {OPTIONAL} | {preferences[name][0] for name in preferences if name in adaptations}
    options = {name: value for name, value in request.options.items() if name not in dropped}
    return replace(request, options=options)


def refused_by(error: ModelError, request: Request, tried: Collection[str]) -> set[str]:
    """Return the untried adaptations that drop an optional option which the error names."""
    if error.kind not in _REFUSALS:
        return set()
    text = getattr(error, "response_text", "") or str(error)
    found = set()
    for adaptation, (option, _) in preferences_in(request).items():
        pattern = _OTHER_NAMES.get(option, re.escape(option).replace("_", "_?"))
        if adaptation not in tried and re.search(pattern, text, re.IGNORECASE):
            found.add(adaptation)
    return found
