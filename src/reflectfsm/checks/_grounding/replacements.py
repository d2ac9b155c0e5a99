"""Finds the values in the evidence that could replace a wrong one in a draft."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..._text.excision import POINTS_BACK
from ..._text.passages import passages_at, sentences_in
from .claims import Claim
from .facts import Fact, facts_in, keys_in
from .search import bears_on, index_of
from .spelled import language_of
from .words import stems

_DIGITS = re.compile(r"\d+(?:[.,]\d+)*")


class Correction(NamedTuple):
    quote: str = ""
    """The sentences of the evidence that are likeliest to have the right value."""
    values: tuple[str, ...] = ()
    """The candidates, the likeliest first."""


class _Offer(NamedTuple):
    """One candidate, with the signs that it is the right one."""

    words_shared_with_draft: int
    words_shared_with_question: int
    has_same_unit: bool
    quote: str
    value: str


def correction_for(
    fact: Fact, text: str, path: str, evidence: Mapping[str, str], question: str
) -> Correction:
    """Return what the evidence offers in place of a fact of `text`, the value of field `path`.

    A candidate is of the same kind as the fact, such as a price for a price. It comes from a
    sentence on the same subject, and the text does not already use it for something else.
    """
    start, end = fact.span
    first, last = next(iter(passages_at(text, [fact.span])), fact.span)
    if first and POINTS_BACK.match(text, first):  # its subject is in the sentence before
        first = next(iter(passages_at(text, [(max(first - 2, 0), first - 1)])), (first,))[0]
    subject = stems(f"{path} {text[first:start]} {text[end:last]}")
    claim = f"{path} {text[first:last]}"
    excerpt = index_of(evidence).excerpt(Claim(fact.span, claim, context=question))
    offers = []
    previous = ""
    for span in sentences_in(excerpt.text):
        sentence = excerpt.text[slice(*span)]
        about = stems(f"{previous} {sentence}" if POINTS_BACK.match(sentence) else sentence)
        previous = sentence
        shared = len(subject & about), len(stems(question) & about)
        if not any(shared):
            continue
        for value, has_same_unit in _alike(fact, text, sentence):
            offers.append(_Offer(*shared, has_same_unit, sentence, value))
    if not offers:
        return Correction(excerpt.quote if bears_on(excerpt.quote, claim) else "")
    most = max(offer.words_shared_with_draft for offer in offers)
    close = [offer for offer in offers if 2 * offer.words_shared_with_draft >= most]
    close = [offer for offer in close if offer.has_same_unit] or close
    close.sort(key=lambda offer: offer[:2], reverse=True)
    quotes = dict.fromkeys(offer.quote for offer in close)
    return Correction(" ".join(quotes), tuple(dict.fromkeys(offer.value for offer in close)))


def _alike(fact: Fact, text: str, sentence: str) -> Iterator[tuple[str, bool]]:
    """Yield each unused value of the fact's kind in a sentence, and whether it has the fact's unit.

    One that has is written as the text writes the fact, so "2 years" for "5-year" is "2-year".
    """
    wrong = text[slice(*fact.span)]
    language = language_of(sentence)
    used = keys_in(text)
    for other in facts_in(sentence, language):
        is_alike = other.dimensions in (fact.dimensions, frozenset())
        if other.kind != fact.kind or not (is_alike or other.dimensions & fact.dimensions):
            continue
        if other.is_in(used):
            continue
        written = sentence[slice(*other.span)]
        old, new = _DIGITS.findall(wrong), _DIGITS.findall(written)
        if fact.kind == "number" and len(old) == len(new) == 1:
            swapped = wrong.replace(old[0], new[0])
            if all(one.is_in(frozenset(other.gives)) for one in facts_in(swapped, language)):
                changes_plural = "1" in (*old, *new) and "-" not in wrong and other.dimensions
                yield written if changes_plural else swapped, True
                continue
        if other.dimensions or not fact.dimensions:
            yield written, fact.kind != "number"
