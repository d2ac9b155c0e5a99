"""Finds the values in the evidence that could replace a wrong one in a draft."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ..._text.excision import POINTS_BACK
from ..._text.numbers import NUMBER
from ..._text.passages import passages_at, sentences_in
from .claims import Claim
from .facts import Fact, facts_in, keys_in
from .search import bears_on, index_of
from .spelled import in_digits, language_of
from .words import stems

_DIGITS = re.compile(NUMBER)
_RANGE = re.compile(rf"{_DIGITS.pattern}(?: ?[-\u2013] ?| to )[^\w\s]?{_DIGITS.pattern}")
_RATE = re.compile(r"(?: (?:per|an?|each) |/)[^\W\d]+\Z")


class Correction(NamedTuple):
    """What the evidence offers in place of a wrong value."""

    quote: str = ""
    """The sentences of the evidence that are likeliest to have the right value."""
    values: tuple[str, ...] = ()
    """The candidates that are equally likely to be right."""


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
    # A small model that is given a worse candidate sometimes takes it, and no check would notice.
    best = max(offer[:2] for offer in close)
    close = [offer for offer in close if offer[:2] == best]
    quotes = dict.fromkeys(offer.quote for offer in close)
    values = tuple(dict.fromkeys(offer.value for offer in close))
    is_ambiguous = len(quotes) > 1 and len(values) > 1  # so the model gets no list to guess from
    is_article = text.startswith(("a ", "an "), start)  # "an hour's session" takes no number
    return Correction(" ".join(quotes), () if is_ambiguous or is_article else values)


def _alike(fact: Fact, text: str, sentence: str) -> Iterator[tuple[str, bool]]:
    """Yield a sentence's unused values of the fact's kind, and whether its unit is the same."""
    wrong = text[slice(*fact.span)]
    language = language_of(sentence)
    used = keys_in(text)
    ranges = [match.span() for match in _RANGE.finditer(sentence)]
    if any(m.start() < fact.span[1] and fact.span[0] < m.end() for m in _RANGE.finditer(text)):
        ranges = []  # the wrong value is itself one end of a range
    for other in facts_in(sentence, language):
        is_alike = other.dimensions in (fact.dimensions, frozenset())
        if other.kind != fact.kind or not (is_alike or other.dimensions & fact.dimensions):
            continue
        if other.is_in(used):
            continue
        start, end = other.span
        for first, last in ranges:  # one end of "3-5 days" would be a false promise
            if fact.kind == "number" and first < end and start < last:
                start = min(start, first)
                end = max(end, last)
        written = sentence[start:end]
        if fact.kind != "number":
            yield written, True
        elif swapped := _with_other_digits(wrong, written, other, language):
            yield swapped, True
        elif other.dimensions or not fact.dimensions:
            rate = _RATE.search(wrong)
            yield written + (rate[0] if rate and not _RATE.search(written) else ""), False


def _with_other_digits(wrong: str, written: str, source: Fact, language: str) -> str | None:
    """Return the wrong value with the source's digits, if the two have the same unit.

    That keeps the draft's grammar: for "5-year", the source's "2 years" gives "2-year".
    """
    written = in_digits(written, language).applied(written)
    wrong = in_digits(wrong, language).applied(wrong)
    old = _DIGITS.findall(wrong)
    new = _DIGITS.findall(written)
    if len(old) != 1 or not new:
        return None
    if not any(
        all(fact.is_in(frozenset(source.gives)) for fact in facts_in(candidate, language))
        for candidate in (wrong.replace(old[0], digits) for digits in new)
    ):
        return None
    if both_ends := _RANGE.search(written):
        return wrong.replace(old[0], both_ends[0])
    changes_plural = "1" in (*old, *new) and "-" not in wrong and bool(source.dimensions)
    return written if changes_plural else wrong.replace(old[0], new[0])
