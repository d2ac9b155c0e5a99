"""The check `forbids`."""

import re
from functools import partial
from typing import Any

from .._machine.values import Finding
from .._support.text import digest
from .._support.types import Span
from .._text.words import Term
from .._trace.identity import FORBIDS
from .._user.check import Check
from .._user.demands import Forbidden
from ._reading import finding_at, spans_of, texts_in
from ._terms import normalize, parse_terms


def forbids(*terms: str | re.Pattern[str], case_sensitive: bool = False) -> Check:
    """Return a check that none of the terms occurs in the draft.

    The terms appear neither in the prompt nor in the check's name. They may be confidential, and a
    model that reads a word is more likely to use it.

    It also refuses a tool call that has one of the terms in its arguments, unless the tool is
    read-only.

    Args:
        *terms: Words or phrases, which match only as a whole, and compiled regular expressions,
            which match anywhere.
        case_sensitive: Whether upper and lower case must match too. A regular expression follows
            its own flags instead.

    Raises:
        ValueError: If there are no terms, or one is empty or of another type.
    """
    patterns = [term for term in terms if isinstance(term, re.Pattern)]
    words = tuple(term for term in terms if not isinstance(term, re.Pattern))
    has_only_patterns = bool(patterns) and not words
    parsed = {} if has_only_patterns else parse_terms("forbids", words, case_sensitive)
    check = Check(
        partial(_find_forbidden, parsed, patterns, case_sensitive), name=FORBIDS, by_sentence=True
    )
    check.digest = digest(f"forbids({', '.join(map(repr, terms))})")
    check.demand = Forbidden(tuple(parsed), case_sensitive, tuple(patterns))
    check.guards_calls = True
    return check


def _find_forbidden(
    terms: dict[str, Term],
    patterns: list[re.Pattern[str]],
    case_sensitive: bool,
    text: str,
    output: Any = None,
) -> list[Finding]:
    findings = []
    for path, value in texts_in(text, output, keys=True):
        normalized = normalize(value, case_sensitive)
        hits = [(name, span) for name, term in terms.items() for span in term.places(normalized)]
        for pattern in patterns:
            hits += [(value[slice(*span)], span) for span in _find_pattern(pattern, value)]
        findings += [finding_at(f'Do not use "{name}".', path, value, span) for name, span in hits]
    return findings


def _find_pattern(pattern: re.Pattern[str], text: str) -> list[Span]:
    """Return the spans that match, in the text as it is written or in its normalized form."""
    spans = set(spans_of(pattern, text))
    normalized = normalize(text, case_sensitive=True)
    if normalized.text != text:
        spans.update(normalized.place(*span) for span in spans_of(pattern, normalized.text))
    return sorted((start, end) for start, end in spans if start < end)
