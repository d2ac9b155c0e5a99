"""What the checks `requires` and `forbids` share."""

from .._support.keywords import require
from .._text.words import NormalizedText, Term, is_json


def parse_terms(check_name: str, terms: tuple[str, ...], case_sensitive: bool) -> dict[str, Term]:
    """Validate the terms that a check was given, and return each by its text."""
    is_valid = bool(terms) and all(isinstance(term, str) and term.strip() for term in terms)
    expected = f'strings, as in {check_name}("tea", "milk")'
    require(f"The terms of {check_name}()", terms, is_valid, expected)
    return {term: Term(term, keep_case=case_sensitive) for term in map(str.strip, terms)}


def normalize(text: str, case_sensitive: bool) -> NormalizedText:
    """Return a text in the form that terms are searched in. The escapes of JSON are decoded."""
    return NormalizedText(text, keep_case=case_sensitive, escapes=is_json(text))
