"""Finds the sentences of the evidence that bear on a claim, however long the evidence is."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from heapq import nlargest
from itertools import islice
from typing import NamedTuple

from ..._text.excision import POINTS_BACK
from .claims import Claim
from .sentences import Sentence, is_question, row_in_words, rows_of_csv, sentences
from .words import stems

_MOST_SENTENCES = 5
_ENOUGH = 650
"""Characters of evidence, after which no further sentence is taken for its words."""
_CANDIDATES = 50
_MINOR = 0.3
"""The weight of a word that is only in a claim's context, or that a chosen sentence has."""
# An entailment model takes a label at the start for a title, and then doubts all that follows.
_LABEL = re.compile(
    r"^(?:(?i:passage|source|document|excerpt|step) ?\d+ ?[:.)] ?|\d\d?[.)]? +(?=[A-Z]))+"
)
_BARE_VALUE = re.compile(r"\s*(?:\S+ ){0,2}\S*[^\s.!?]\s*")
"""Such as "shipped", which means nothing without its source's name."""


class Excerpt(NamedTuple):
    text: str
    """For the model: the chosen sentences, in the order of the evidence."""
    source: str = ""
    quote: str = ""
    """The nearest of them, as that source has them."""
    stems: frozenset[str] = frozenset()
    """Of the nearest two. Words that are scattered over more of them show little."""


class Index:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self._texts = texts
        self._found = [(name, one) for name, text in texts.items() for one in _parts(name, text)]
        self._stems = [_stems(sentence) for _, sentence in self._found]
        self._places: defaultdict[str, list[int]] = defaultdict(list)
        for number, held in enumerate(self._stems):
            for stem in held:
                self._places[stem].append(number)

    @property
    def vocabulary(self) -> frozenset[str]:
        return frozenset(self._places)

    def excerpt(self, claim: Claim) -> Excerpt:
        """From the sources that it cites, or else from all."""
        if not (chosen := self._chosen(claim, claim.cited)):
            return Excerpt("")
        name, best = self._found[chosen[0]]
        needs_more = [n for n in chosen[1:2] if POINTS_BACK.search(self._found[n][1].text[:40])]
        earlier = [n - 1 for n in (chosen[0], *needs_more) if n and self._is_joined(n - 1, n)]
        answers = [n + 1 for n in chosen if self._is_answered(n)]
        told = _told(self._found[n][1] for n in sorted({*chosen, *earlier, *answers}))
        start, end = best.span
        for other in chosen[1:2]:  # a claim may join two neighbours
            adds = (stems(claim.statement) & self._stems[other]) - self._stems[chosen[0]]
            if abs(other - chosen[0]) == 1 and self._is_joined(other, chosen[0]) and len(adds) > 1:
                first, last = self._found[other][1].span
                start, end = min(start, first), max(end, last)
        held = frozenset().union(*(self._stems[number] for number in chosen[:2]))
        return Excerpt(" ".join(told), name, self._texts[name][start:end], held)

    def _is_joined(self, one: int, other: int) -> bool:
        return self._found[one][0] == self._found[other][0]

    def _is_answered(self, number: int) -> bool:
        has_next = number + 1 < len(self._found) and self._is_joined(number, number + 1)
        return has_next and is_question(self._found[number][1].text)

    def _chosen(self, claim: Claim, within: Collection[str]) -> list[int]:
        """Each next sentence has the most of the claim's rare words that are still lacking."""
        weights = {stem: _MINOR * self._rarity(stem) for stem in stems(claim.context)}
        weights |= {stem: self._rarity(stem) for stem in stems(claim.statement)}

        def is_allowed(number: int) -> bool:
            return not within or self._found[number][0] in within

        def worth(number: int) -> tuple[float, int]:
            return math.fsum(
                weights[stem] for stem in self._stems[number] & weights.keys()
            ), -number

        # The commonest words cannot drive out the sentence that alone has one of the others.
        pool = set(islice(filter(is_allowed, range(len(self._found))), _MOST_SENTENCES))
        for stem in weights:
            pool.update(
                nlargest(_CANDIDATES, filter(is_allowed, self._places.get(stem, ())), key=worth)
            )
        chosen: list[int] = []
        size = 0
        while pool and len(chosen) < _MOST_SENTENCES and size < _ENOUGH:
            chosen.append(best := max(pool, key=worth))
            words = self._found[best][1].text
            pool -= {
                number
                for number in pool
                if self._found[number][1].text == words and self._stems[number] == self._stems[best]
            }
            size += len(words)
            weights |= {stem: _MINOR * weights[stem] for stem in self._stems[best] & weights.keys()}
        return chosen

    def _rarity(self, stem: str) -> float:
        return math.log(1 + len(self._found) / len(self._places.get(stem) or [0]))


def bears_on(quote: str, claim: str) -> bool:
    """The nearest words of all may still have nothing to do with it."""
    return bool(stems(claim) & stems(quote))


def index_of(texts: Mapping[str, str]) -> Index:
    """Every pass of a run, and often every run, has the same evidence."""
    return _index(tuple(texts.items()))


@lru_cache(maxsize=8)
def _index(texts: tuple[tuple[str, str], ...]) -> Index:
    return Index(dict(texts))


def _parts(name: str, text: str) -> list[Sentence]:
    """A heading comes along with each sentence under it, so alone it is of no use."""
    found = rows_of_csv(text) or list(sentences(text))
    if len(found) == 1 and _BARE_VALUE.fullmatch(text) and name.isidentifier():
        return [found[0]._replace(text=f"{name}: {text.strip()}.")]
    leads = {lead.span for one in found for lead in _leads(one) if lead.kind == "heading"}
    leads |= {one.lead.span for one in found if _is_under_a_header(one) and one.lead}
    return [one for one in found if one.span not in leads]


def _leads(sentence: Sentence) -> list[Sentence]:
    return [*_leads(sentence.lead), sentence.lead] if sentence.lead else []


def _is_under_a_header(sentence: Sentence) -> bool:
    return bool(sentence.kind == "row" and sentence.lead and "|" in sentence.lead.text)


def _told(chosen: Iterable[Sentence]) -> Iterator[str]:
    """Each after those of its headings that it does not share with the one before."""
    told: list[list[str]] = [[]]
    is_an_answer = False
    for pieces in map(_in_words, chosen):
        if is_an_answer or pieces not in told:  # a second "No." answers another question
            yield from (one for n, one in enumerate(pieces, 1) if pieces[:n] != told[-1][:n])
            told.append(pieces)
        is_an_answer = is_question(pieces[-1])


def _stems(sentence: Sentence) -> frozenset[str]:
    return stems(" ".join(_in_words(sentence)))


def _in_words(sentence: Sentence) -> list[str]:
    """With the headings and the lead-in that it stands under."""
    pieces = [_plainly(one) for one in (*_leads(sentence), sentence)]
    if sentence.lead and _is_under_a_header(sentence):
        pieces[-2:] = [row_in_words(sentence.lead.cells(pieces[-2]), sentence.cells(pieces[-1]))]
    return pieces


def _plainly(sentence: Sentence) -> str:
    words = _LABEL.sub("", " ".join(sentence.text.split()))
    return f"{words}:" if sentence.kind == "heading" else words
