"""The check `requires`."""

from functools import partial
from typing import Any

from .._text.words import Term
from .._user.check import Check
from .._user.demands import Required
from ._reading import texts_in
from ._terms import normalize, parse_terms


def requires(*terms: str, case_sensitive: bool = False) -> Check:
    """Return a check that every term occurs in the draft, as a whole word or phrase.

    Args:
        *terms: The words or phrases that must occur.
        case_sensitive: Whether upper and lower case must match too.

    Raises:
        ValueError: If there are no terms, or one is empty or not a string.
    """
    parsed = parse_terms("requires", terms, case_sensitive)
    listed = ", ".join(f'"{term}"' for term in parsed)
    rule = f"Use {'the word' if len(parsed) == 1 else 'each of the words'} {listed}."
    function = partial(_find_missing, parsed, case_sensitive)
    check = Check(function, name=f"requires({', '.join(map(repr, terms))})", rule=rule)
    check.demand = Required(tuple(parsed), case_sensitive)
    return check


def _find_missing(
    terms: dict[str, Term], case_sensitive: bool, text: str, output: Any = None
) -> list[str]:
    values = [normalize(value, case_sensitive) for _, value in texts_in(text, output)]
    reasons = []
    for name, term in terms.items():
        if not any(any(term.places(value)) for value in values):
            reasons.append(f'Use the word "{name}".')
    return reasons
