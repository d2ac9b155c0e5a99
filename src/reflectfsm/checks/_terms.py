"""`requires` and `forbids`."""

import re
from functools import partial
from typing import Any

from .._machine.values import Finding
from .._support.keywords import require
from .._support.text import digest
from .._support.types import Span
from .._text.words import NormalizedText, Term, is_json
from .._trace.identity import FORBIDS
from .._user.check import Check
from ._reading import finding_at, spans_of, texts_in


def requires(*terms: str, case_sensitive: bool = False) -> Check:
    """Every term occurs, as a whole word or phrase."""
    found = _terms("requires", terms, case_sensitive)
    listed = ", ".join(f'"{term}"' for term in found)
    rule = f"Use {'the word' if len(found) == 1 else 'each of the words'} {listed}."
    check = partial(_missing, found, case_sensitive)
    return Check(check, name=f"requires({', '.join(map(repr, terms))})", rule=rule)


def forbids(*terms: str | re.Pattern[str], case_sensitive: bool = False) -> Check:
    """No term occurs, as a whole word or phrase, and no compiled pattern is found.

    The list may be confidential, and naming a word invites it, so no rule or name holds it.
    """
    patterns = [term for term in terms if isinstance(term, re.Pattern)]
    words = tuple(term for term in terms if not isinstance(term, re.Pattern))
    found = _terms("forbids", words, case_sensitive) if words or not patterns else {}
    check = Check(partial(_present, found, patterns, case_sensitive), name=FORBIDS)
    check.digest = digest(f"forbids({', '.join(map(repr, terms))})")
    return check


def _terms(name: str, terms: tuple[str, ...], keep_case: bool) -> dict[str, Term]:
    texts = bool(terms) and all(isinstance(term, str) and term.strip() for term in terms)
    require(f"The terms of {name}()", terms, texts, f'strings, as in {name}("tea", "milk")')
    return {term: Term(term, keep_case=keep_case) for term in map(str.strip, terms)}


def _plain(text: str, keep_case: bool) -> NormalizedText:
    return NormalizedText(text, keep_case=keep_case, escapes=is_json(text))


def _missing(terms: dict[str, Term], keep_case: bool, text: str, output: Any = None) -> list[str]:
    parts = [_plain(part, keep_case) for _, part in texts_in(text, output)]
    absent = (name for name, term in terms.items() if not any(any(term.places(p)) for p in parts))
    return [f'Use the word "{name}".' for name in absent]


def _present(
    terms: dict[str, Term],
    patterns: list[re.Pattern[str]],
    keep_case: bool,
    text: str,
    output: Any = None,
) -> list[Finding]:
    findings = []
    for path, part in texts_in(text, output, keys=True):
        plain = _plain(part, keep_case)
        hits = [(name, span) for name, term in terms.items() for span in term.places(plain)]
        hits += [
            (part[slice(*span)], span) for pattern in patterns for span in _found(pattern, part)
        ]
        findings += [finding_at(f'Do not use "{name}".', path, part, span) for name, span in hits]
    return findings


def _found(pattern: re.Pattern[str], text: str) -> list[Span]:
    plain = _plain(text, keep_case=True)
    respelled = spans_of(pattern, plain.text) if plain.text != text else ()
    spans = {*spans_of(pattern, text), *(plain.place(*span) for span in respelled)}
    return sorted(span for span in spans if span[0] < span[1])
