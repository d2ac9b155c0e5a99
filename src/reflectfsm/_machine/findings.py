"""Gives each finding its places in the draft's text."""

import re
from collections.abc import Iterable, Iterator

from .._support.types import Span, evolve
from .._text.paths import spans_by_path, strict_json
from .values import Finding

_MARKS = "'\"`\u2018\u2019\u201c\u201d"
_BETWEEN_WORDS = r"(?:\]\([^()\s]{0,500}\)|[\s*_>\[\]\x60])+"  # a quote leaves Markdown out
_LONGEST_LOOSE_QUOTE = 2000


def located(findings: Iterable[Finding], text: str) -> tuple[Finding, ...]:
    """One finding for each place, whose quote is the text there. One without a place has none."""
    given = dict.fromkeys(findings)
    values = _values_in(text) if any(finding.path for finding in given) else {}
    found = (
        [_in_value(f, text, values[f.path])] if f.path in values else _at(f, text) for f in given
    )
    return tuple(dict.fromkeys(finding for places in found for finding in places))


def _values_in(text: str) -> dict[str, Span]:
    source = strict_json(text)
    if source is None or (at := text.find(source)) < 0:
        return {}
    return {path: (at + start, at + end) for path, (start, end) in spans_by_path(source).items()}


def _in_value(finding: Finding, text: str, value: Span) -> Finding:
    at = text.find(finding.quote, *value) if finding.quote else -1
    start, end = value if at < 0 else (at, at + len(finding.quote))
    return evolve(finding, quote=text[start:end], span=(start, end))


def _at(finding: Finding, text: str) -> Iterator[Finding]:
    span, quote = finding.span, finding.quote
    # A check may have looked at a part of the text, or at a copy in lower case.
    if span and span[1] <= len(text) and quote in ("", text[span[0] : span[1]]):
        places = [span]
    else:
        places = _places(quote, text)
    for start, end in places:
        yield evolve(finding, quote=text[start:end], span=(start, end))
    if not places:
        yield evolve(finding, quote="", span=None)


def _places(quote: str, text: str) -> list[Span]:
    """Where it stands exactly, or else as models quote: in marks, on one line, in another case."""
    if quote and quote in text:
        return [match.span() for match in re.finditer(re.escape(quote), text)]
    words = quote.strip().strip(_MARKS).strip(".\u2026").split()
    if not words or len(quote) > _LONGEST_LOOSE_QUOTE:
        return []
    pattern = re.sub(f"[{_MARKS}]", f"[{_MARKS}]", _BETWEEN_WORDS.join(map(re.escape, words)))
    return [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]
