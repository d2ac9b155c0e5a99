"""Finds the values in the evidence that could replace a wrong one in a draft."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .._core.asking.excision import POINTS_BACK
from .._core.asking.passages import passages_at, sentences_in
from .claims import Claim
from .facts import Fact, facts_in
from .search import bears_on, index_of
from .spelled import language_of
from .words import stems

_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")


class Correction(NamedTuple):
    quote: str = ""
    """The sentence of the evidence that is likeliest to have the right value."""
    values: tuple[str, ...] = ()
    """The candidates, the likeliest first."""


def correction_for(fact: Fact, text: str, path: str, evidence: Mapping[str, str]) -> Correction:
    """Return what the evidence offers in place of a fact of `text`, the value of field `path`.

    A candidate is of the same kind as the fact, such as a price for a price. It comes from a
    sentence on the same subject, and the text does not already use it for something else.
    """
    start, end = fact.span
    wrong = text[start:end]
    first, last = next(iter(passages_at(text, [fact.span])), fact.span)
    subject = f"{path} {text[first:start]} {text[end:last]}"
    claim = f"{path} {text[first:last]}"
    excerpt = index_of(evidence).excerpt(Claim(fact.span, claim))
    language = language_of(excerpt.text)
    used = {text[slice(*other.span)] for other in facts_in(text, language)}
    offers: list[tuple[int, Correction]] = []
    previous = ""
    for span in sentences_in(excerpt.text):
        sentence = excerpt.text[slice(*span)]
        about = f"{previous} {sentence}" if POINTS_BACK.match(sentence) else sentence
        previous = sentence
        shared = len(stems(subject) & stems(about))
        values = [new for new in _alike(wrong, fact, sentence, language) if new not in used]
        if shared and values:
            offers.append((shared, Correction(sentence, tuple(values))))
    if not offers:
        return Correction(excerpt.quote if bears_on(excerpt.quote, claim) else "")
    offers.sort(key=lambda offer: -offer[0])
    candidates = dict.fromkeys(value for _, offer in offers for value in offer.values)
    return Correction(offers[0][1].quote, tuple(candidates))


def _alike(wrong: str, fact: Fact, sentence: str, language: str) -> Iterator[str]:
    """Yield each value of the sentence that is of the fact's kind, written to fit in its place."""
    for other in facts_in(sentence, language):
        if other.kind != fact.kind or not other.readings:
            continue
        written = sentence[slice(*other.span)]
        if other.dimensions == fact.dimensions or other.dimensions & fact.dimensions:
            yield _with_digits_of(written, wrong) if _has_same_unit(written, wrong) else written
        elif not other.dimensions and _DIGITS.search(wrong):  # a bare number takes the draft's unit
            yield _with_digits_of(written, wrong)


def _has_same_unit(one: str, other: str) -> bool:
    """Return whether "2 years" is like "5-year". The number 1 needs a form of its own."""
    numbers = [_DIGITS.findall(value) for value in (one, other)]
    units = {re.sub(r"[ -]|s$", "", _DIGITS.sub("0", value)) for value in (one, other)}
    is_plural = ["1"] not in numbers or "-" in other
    return len(units) == 1 and len(numbers[0]) == 1 and is_plural


def _with_digits_of(source: str, value: str) -> str:
    digits = _DIGITS.search(source)
    return _DIGITS.sub(digits[0] if digits else source, value, count=1)
