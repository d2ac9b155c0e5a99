"""`requires` and `forbids`."""

import re
from collections import defaultdict
from functools import partial
from typing import Any

from .._core.identity import FORBIDS, digest
from .._core.values import Span
from .._support.keywords import require
from .._support.words import Plain, Term
from .._user.check import Check
from ._reading import is_json, placed, spans_of, texts_in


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


def _plain(texts: list[str], keep_case: bool) -> list[Plain]:
    return [Plain(text, keep_case=keep_case, escapes=is_json(text)) for text in texts]


def _missing(terms: dict[str, Term], keep_case: bool, text: str, output: Any = None) -> list[str]:
    parts = _plain(texts_in(text, output), keep_case)
    absent = (name for name, term in terms.items() if not any(any(term.places(p)) for p in parts))
    return [f'Use the word "{name}".' for name in absent]


def _present(
    terms: dict[str, Term],
    patterns: list[re.Pattern[str]],
    keep_case: bool,
    text: str,
    output: Any = None,
) -> list[str]:
    hits: defaultdict[str, list[tuple[str, Span]]] = defaultdict(list)
    texts = texts_in(text, output, keys=True)
    parts = _plain(texts, keep_case)
    for name, term in terms.items():
        for part in parts:
            hits[name] += [(part.source, span) for span in term.places(part)]
    for part in _plain(texts, keep_case=True) if patterns else ():
        for pattern in patterns:
            respelled = spans_of(pattern, part.text) if part.text != part.source else ()
            spans = {*spans_of(pattern, part.source), *(part.place(*span) for span in respelled)}
            for span in sorted(span for span in spans if span[0] < span[1]):
                hits[part.source[slice(*span)]].append((part.source, span))
    return [placed(f'Do not use "{name}".', places) for name, places in hits.items() if places]
