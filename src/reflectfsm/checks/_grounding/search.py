"""Finds the sentences that are relevant to a claim, in evidence of any length."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from ..._support.caching import computed_once
from ..._support.types import Span
from ..._text.excision import POINTS_BACK
from .claims import Claim
from .sentences import Sentence, is_question, row_in_words, rows_of_csv, sentences
from .words import stems

_MAX_SENTENCES = 5
_ENOUGH_CHARACTERS = 650
"""Once the chosen sentences are this long, the search adds no more."""
_CANDIDATES_PER_WORD = 50
_MINOR_WEIGHT = 0.3
"""The weight of a word that is only in a claim's context, or already in a chosen sentence."""
# An entailment model takes a label at the start for a title, and then doubts all that follows.
_LABEL = re.compile(
    r"^(?:(?i:passage|source|document|excerpt|step) ?\d+ ?[:.)] ?|\d\d?[.)]? +(?=[A-Z]))+"
)
_BARE_VALUE = re.compile(r"\s*(?:\S+ ){0,2}\S*[^\s.!?]\s*")
"""A source such as "shipped" means nothing without its source's name."""


class Excerpt(NamedTuple):
    """The part of the evidence that is relevant to one claim."""

    text: str
    """The chosen sentences in the order of the evidence, for the entailment model."""
    source: str = ""
    """The name of the source that has the best sentence."""
    quote: str = ""
    """The best sentence, exactly as that source has it."""
    stems: frozenset[str] = frozenset()
    """The stems of the best two sentences. Words that are scattered over more prove little."""


class Index:
    """An inverted index over the sentences of the evidence, which it refers to by position."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._sentences: list[Sentence] = []
        self._source_names: list[str] = []
        for name, text in texts.items():
            for sentence in _searchable_sentences(name, text):
                self._sentences.append(sentence)
                self._source_names.append(name)
        self._stems = [stems(" ".join(_in_words(sentence))) for sentence in self._sentences]
        self._positions: defaultdict[str, list[int]] = defaultdict(list)
        for position, sentence_stems in enumerate(self._stems):
            for stem in sentence_stems:
                self._positions[stem].append(position)

    @property
    def vocabulary(self) -> frozenset[str]:
        """The stems of all the words in the evidence."""
        return frozenset(self._positions)

    def excerpt(self, claim: Claim) -> Excerpt:
        """Return the evidence for a claim, from the sources that it cites or else from all."""
        chosen = self._choose(claim)
        if not chosen:
            return Excerpt("")
        positions = sorted({*chosen, *self._neighbours_needed(chosen)})
        text = " ".join(_with_headings(self._sentences[position] for position in positions))
        source = self._source_names[chosen[0]]
        start, end = self._span_to_quote(claim, chosen)
        best_stems = frozenset().union(*(self._stems[position] for position in chosen[:2]))
        return Excerpt(text, source, self._texts[source][start:end], best_stems)

    def _neighbours_needed(self, chosen: list[int]) -> Iterator[int]:
        """Yield the sentences without which the chosen ones could be misread.

        They are the one before the best, the one before the second best if that points back to
        it, and the answer to each chosen question.
        """
        for rank, position in enumerate(chosen):
            text = self._sentences[position].text
            needs_previous = rank == 0 or (rank == 1 and POINTS_BACK.search(text[:40]))
            if needs_previous and self._are_neighbours(position, position - 1):
                yield position - 1
            if is_question(text) and self._are_neighbours(position, position + 1):
                yield position + 1

    def _span_to_quote(self, claim: Claim, chosen: list[int]) -> Span:
        """Return the span of the best sentence, or of the best two if the claim joins them."""
        best = chosen[0]
        start, end = self._sentences[best].span
        if len(chosen) > 1 and self._are_neighbours(best, chosen[1]):
            added_stems = (stems(claim.statement) & self._stems[chosen[1]]) - self._stems[best]
            if len(added_stems) > 1:
                other_start, other_end = self._sentences[chosen[1]].span
                return min(start, other_start), max(end, other_end)
        return start, end

    def _are_neighbours(self, position: int, other: int) -> bool:
        if abs(position - other) != 1 or not 0 <= other < len(self._sentences):
            return False
        return self._source_names[position] == self._source_names[other]

    def _choose(self, claim: Claim) -> list[int]:
        """Return the best sentences for a claim, the best first.

        Each has the most of the claim's rare words that the earlier ones lack.
        """
        cited = claim.cited
        weights = {stem: _MINOR_WEIGHT * self._rarity(stem) for stem in stems(claim.context)}
        weights |= {stem: self._rarity(stem) for stem in stems(claim.statement)}

        def is_allowed(position: int) -> bool:
            return not cited or self._source_names[position] in cited

        def rank(position: int) -> tuple[float, int]:
            shared = self._stems[position] & weights.keys()
            return math.fsum(weights[stem] for stem in shared), -position

        # Each word adds its own candidates, so common words cannot crowd out a rare one.
        pool = set(islice(filter(is_allowed, range(len(self._sentences))), _MAX_SENTENCES))
        for stem in weights:
            allowed = filter(is_allowed, self._positions.get(stem, ()))
            pool.update(nlargest(_CANDIDATES_PER_WORD, allowed, key=rank))
        chosen: list[int] = []
        length = 0
        while pool and len(chosen) < _MAX_SENTENCES and length < _ENOUGH_CHARACTERS:
            best = max(pool, key=rank)
            chosen.append(best)
            pool = {position for position in pool if not self._are_duplicates(position, best)}
            length += len(self._sentences[best].text)
            for stem in self._stems[best] & weights.keys():
                weights[stem] *= _MINOR_WEIGHT
        return chosen

    def _are_duplicates(self, position: int, other: int) -> bool:
        has_same_text = self._sentences[position].text == self._sentences[other].text
        return has_same_text and self._stems[position] == self._stems[other]

    def _rarity(self, stem: str) -> float:
        """Return the stem's inverse document frequency."""
        occurrences = max(len(self._positions.get(stem, ())), 1)
        return math.log(1 + len(self._sentences) / occurrences)


def bears_on(quote: str, claim: str) -> bool:
    """Return whether a quote shares a word with the claim. Even the best quote may not."""
    return bool(stems(claim) & stems(quote))


def index_of(texts: Mapping[str, str]) -> Index:
    """Return the index of the texts. It is cached, since every pass has the same evidence."""
    return _cached_index(tuple(texts.items()))


@computed_once(maxsize=8)
def _cached_index(texts: tuple[tuple[str, str], ...]) -> Index:
    return Index(dict(texts))


def _searchable_sentences(name: str, text: str) -> list[Sentence]:
    """Return a source's sentences, apart from headings, which come with those below them."""
    found = rows_of_csv(text) or list(sentences(text))
    if len(found) == 1 and _BARE_VALUE.fullmatch(text) and name.isidentifier():
        return [found[0]._replace(text=f"{name}: {text.strip()}.")]
    headings = set()
    for sentence in found:
        headings |= {above.span for above in _ancestors(sentence) if above.kind == "heading"}
        if sentence.parent and _is_under_a_header(sentence):
            headings.add(sentence.parent.span)
    return [sentence for sentence in found if sentence.span not in headings]


def _ancestors(sentence: Sentence) -> list[Sentence]:
    return [*_ancestors(sentence.parent), sentence.parent] if sentence.parent else []


def _is_under_a_header(sentence: Sentence) -> bool:
    return bool(sentence.kind == "row" and sentence.parent and "|" in sentence.parent.text)


def _with_headings(chosen: Iterable[Sentence]) -> Iterator[str]:
    """Yield each sentence once, after the headings that it does not share with the one before."""
    seen: list[list[str]] = []
    previous: list[str] = []
    is_an_answer = False
    for pieces in map(_in_words, chosen):
        if is_an_answer or pieces not in seen:  # A second "No." answers another question.
            for depth, piece in enumerate(pieces, 1):
                if pieces[:depth] != previous[:depth]:
                    yield piece
            seen.append(pieces)
            previous = pieces
        is_an_answer = is_question(pieces[-1])


def _in_words(sentence: Sentence) -> list[str]:
    """Return the texts of a sentence's headings and lead-in, followed by its own."""
    pieces = [_without_label(part) for part in (*_ancestors(sentence), sentence)]
    if sentence.parent and _is_under_a_header(sentence):
        pieces[-2:] = [row_in_words(sentence.parent.cells(pieces[-2]), sentence.cells(pieces[-1]))]
    return pieces


def _without_label(sentence: Sentence) -> str:
    words = _LABEL.sub("", " ".join(sentence.text.split()))
    return f"{words}:" if sentence.kind == "heading" else words
