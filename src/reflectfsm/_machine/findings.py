"""Locates findings in a draft's text, by their span, their quote or their path."""

import re
from collections.abc import Iterable

from .._support.types import Span, evolve
from .._text.paths import spans_by_path, strict_json
from .._text.quotes import find_quote
from .values import Finding

_POSITION = re.compile(r"(?<![^.])\d+(?![^.])")


def located(findings: Iterable[Finding], text: str) -> tuple[Finding, ...]:
    """Return one finding for each location, with the text there as its quote.

    A finding that cannot be located is kept, with no quote and no span.
    """
    distinct = dict.fromkeys(findings)
    values = _spans_of_values(text) if any(finding.path for finding in distinct) else {}
    result = []
    for finding in distinct:
        spans = _locations(finding, text, values)
        result += [evolve(finding, quote=text[slice(*span)], span=span) for span in spans]
        if not spans:
            result.append(evolve(finding, quote="", span=None))
    return tuple(dict.fromkeys(result))


def relocated(findings: Iterable[Finding], text: str) -> tuple[Finding, ...]:
    """Return findings about another draft at each location of their words in this one.

    The words of a field count only in that field, although a list may be in another order.
    """
    quoted = [finding for finding in findings if finding.quote.strip()]
    values = _spans_of_values(text) if any(finding.path for finding in quoted) else {}
    result = []
    for finding in quoted:
        for path, (start, end) in _places_to_search(finding.path, text, values).items():
            for a, b in find_quote(finding.quote, text[start:end]):
                span = (start + a, start + b)
                result.append(evolve(finding, quote=text[slice(*span)], span=span, path=path))
    return tuple(dict.fromkeys(result))


def _places_to_search(path: str, text: str, values: dict[str, Span]) -> dict[str, Span]:
    """Return the values that have this path apart from positions in lists, or else all the text."""
    field = _POSITION.sub("*", path)
    same = {other: span for other, span in values.items() if _POSITION.sub("*", other) == field}
    return same if path and same else {"": (0, len(text))}


def _spans_of_values(text: str) -> dict[str, Span]:
    source = strict_json(text)
    if source is None or source not in text:
        return {}
    offset = text.index(source)
    return {path: (offset + a, offset + b) for path, (a, b) in spans_by_path(source).items()}


def _locations(finding: Finding, text: str, values: dict[str, Span]) -> list[Span]:
    span = finding.span
    quote = finding.quote
    if value := values.get(finding.path):
        start = text.find(quote, *value) if quote else -1
        return [value if start < 0 else (start, start + len(quote))]
    # A check may have looked at only a part of the text, so its span must fit its quote.
    if span and span[1] <= len(text) and quote in ("", text[slice(*span)]):
        return [span]
    return find_quote(quote, text)
