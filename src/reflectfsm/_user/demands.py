"""What the built-in checks demand of a text, and which demands contradict each other.

Only a contradiction that is certain is reported here, because it stops the config from being made.
`testing.verify_checks` searches for the others.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from .._support.errors import Misuse
from .._text.words import NormalizedText, Term, split

# With an anchor or a lookaround, whether a pattern matches a term depends on the words around it.
_DEPENDS_ON_CONTEXT = re.compile(r"(?<!\[)\^|\$|\\[AZB]|\(\?<?[=!]")


@dataclass(frozen=True)
class Length:
    """The text must have this many words or characters."""

    unit: str
    at_least: int | None
    at_most: int | None


@dataclass(frozen=True)
class Required:
    """The text must contain each of these terms, and a match of each of these patterns."""

    terms: tuple[str, ...] = ()
    case_sensitive: bool = False
    patterns: tuple[re.Pattern[str], ...] = ()


@dataclass(frozen=True)
class Forbidden:
    """The text must contain none of these terms, and no match of these patterns."""

    terms: tuple[str, ...] = ()
    case_sensitive: bool = False
    patterns: tuple[re.Pattern[str], ...] = ()


Demand = Length | Required | Forbidden


def require_satisfiable(checks: Sequence[tuple[str, Demand]]) -> None:
    """Raise `Misuse` if no text can meet two of the demands. Each comes with its check's name."""
    for (name, demand), (other_name, other) in permutations(checks, 2):
        if reason := _contradiction(demand, other):
            raise Misuse(
                f"No text can pass both {name} and {other_name}: {reason}. "
                "Change or remove one of the two checks."
            )


def _contradiction(demand: Demand, other: Demand) -> str | None:
    """Return why `other` rules out what `demand` asks for, or `None` if it may not."""
    if isinstance(demand, Required) and isinstance(other, Forbidden):
        for term in demand.terms:
            if _is_forbidden(term, demand.case_sensitive, other):
                return f'"{term}" is both required and forbidden'
        for pattern in demand.patterns:
            if pattern in other.patterns and not pattern.search(""):
                return f"the pattern {pattern.pattern} is both required and forbidden"
    if isinstance(other, Length) and other.at_most is not None:
        needed = _least_length(demand, other.unit)
        if needed > other.at_most:
            return f"that takes at least {needed} {other.unit}, and {other.at_most} are allowed"
    return None


def _is_forbidden(term: str, case_is_fixed: bool, forbidden: Forbidden) -> bool:
    """Return whether a required term is forbidden in every case in which it may be written."""

    def cannot_change_case(words: str) -> bool:
        return case_is_fixed or words.lower() == words.upper()

    keep_case = forbidden.case_sensitive
    normalized = NormalizedText(term, keep_case=keep_case)
    for word in forbidden.terms:
        occurs = any(Term(word, keep_case=keep_case).places(normalized))
        if occurs and (not keep_case or cannot_change_case(word)):
            return True
    for pattern in forbidden.patterns:
        if _DEPENDS_ON_CONTEXT.search(pattern.pattern):
            continue
        found = _first_match(pattern, term)
        if found and (pattern.flags & re.IGNORECASE or cannot_change_case(found)):
            return True
    return False


def _first_match(pattern: re.Pattern[str], term: str) -> str:
    """Return the pattern's first match in the start of a term, which limits any backtracking."""
    if len(term) > 24:
        term = term[:25].rpartition(" ")[0]
    match = pattern.search(term)
    return match[0] if match else ""


def _least_length(demand: Demand, unit: str) -> int:
    """Return a number of words or characters below which no text meets the demand."""
    if isinstance(demand, Length):
        # In Chinese and Japanese, one character is enough for a word.
        is_comparable = demand.unit == unit or unit == "characters"
        return (demand.at_least or 0) if is_comparable else 0
    if isinstance(demand, Forbidden) or not demand.terms:
        return 0
    if unit == "words":  # "tea/milk" is one word, and contains both terms.
        return max(len(split(term)) for term in demand.terms)
    terms = [" ".join(unicodedata.normalize("NFC", term).split()) for term in demand.terms]
    distinct_words = set(re.findall(r"[a-z0-9]+", " ".join(terms).lower()))
    return max(len(" ".join(distinct_words)), *map(len, terms))
