"""From a claim and its evidence to a score between 0 and 1."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Any

from ..._support.errors import Misuse
from ..._support.keywords import require
from ..._support.text import clipped, describe_error
from ..._support.threads import is_async
from ..._support.types import is_fraction, native
from ..._text.negations import drops_what_is_denied
from . import entailment
from .entailment import Odds, Pair
from .facts import facts_in, keys_in
from .search import Excerpt
from .spelled import language_of
from .statements import unframed
from .words import stems

Model = str | os.PathLike[str] | Callable[[list[Pair]], Any]

THRESHOLD = 0.5

_DEFAULT = (entailment.BASE, entailment.LARGE)
_SURE = 0.9
_WORDS, _FIGURE = 8, 3
"""In log odds: from none of a claim's words in the evidence to all, and for a figure it lacks."""


class Judge:
    def __init__(
        self, model: Model | None, threshold: float, languages: Sequence[str] | None
    ) -> None:
        is_function = callable(model) and not is_async(model)
        is_valid = is_function or isinstance(model, str | os.PathLike | None)
        require("model", model, is_valid, "a Hugging Face id, a folder, or a plain function")
        is_list = isinstance(languages, list | tuple) and all(isinstance(n, str) for n in languages)
        require("languages", languages, languages is None or is_list, 'a list such as ["de"]')
        self.threshold, self._languages = threshold, languages
        self._function = model if callable(model) else None
        self.models: tuple[str, ...] = ()
        """Each later one judges only what the one before it is not sure of."""
        if not callable(model):
            entailment.require_extra()
            self.models = _DEFAULT if model is None else (os.fspath(model),)

    def load(self) -> None:
        for name in self.models:
            entailment.loaded(name)

    def scores(self, excerpts: Sequence[Excerpt], claims: Sequence[str]) -> list[float]:
        """A function's probabilities are taken as they are."""
        if not (pairs := [(e.text, claim) for e, claim in zip(excerpts, claims, strict=True)]):
            return []
        if self._function:
            return _from_function(self._function, pairs)
        return list(map(_blended, excerpts, claims, self._odds(pairs)))

    def denies(self, excerpt: Excerpt, stance: str) -> bool:
        """A right "yes" seldom follows from the words alone, but a wrong one contradicts them.

        A function gives no odds of that.
        """
        if self._function or not (stance and excerpt.text):
            return False
        return self._odds([(excerpt.text, stance)])[0].contradicted >= _SURE

    def mean_the_same(self, old: str, new: str) -> bool:
        """Two wordings share most words whatever they mean, so only the model's odds count."""
        old, new = unframed(old), unframed(new)
        if drops_what_is_denied(old, new):  # which the models take for the same
            return False
        pairs = [(old, new), (new, old)]
        if self._function:
            return min(_from_function(self._function, pairs)) >= self.threshold
        return min(odds.entailed for odds in self._odds(pairs)) >= self.threshold

    def _odds(self, pairs: list[Pair]) -> list[Odds]:
        self._require_known_language(pairs)
        asked = [(evidence, _as_sentence(claim)) for evidence, claim in pairs]
        odds = dict.fromkeys(asked, Odds(0, 0))
        for name in self.models:
            unsure = [pair for pair, one in odds.items() if one.entailed < _SURE]
            odds.update(zip(unsure, entailment.loaded(name).odds(unsure), strict=True))
        return [odds[pair] for pair in asked]

    def _require_known_language(self, pairs: list[Pair]) -> None:
        name = self.models[0]
        known = self._languages or entailment.loaded(name).languages
        for what, texts in zip(("evidence", "draft"), zip(*pairs, strict=True), strict=True):
            if language := entailment.foreign_language(" ".join(texts), known):
                raise Misuse(
                    f"The {what} is in the language {language!r}, which {name} does not know. "
                    f"Name a model that does, such as {entailment.MULTILINGUAL}. If this one "
                    f"does, pass languages=[{language!r}]."
                )


def _as_sentence(claim: str) -> str:
    is_closed = claim.rstrip("\"')\u201d").endswith((".", "!", "?", "\u3002"))
    return claim[:1].upper() + claim[1:] + ("" if is_closed else ".")


def _blended(excerpt: Excerpt, claim: str, odds: Odds) -> float:
    """The model doubts a loose paraphrase too much, and a made-up name or figure too little."""
    words = stems(claim)
    shared = len(words & excerpt.stems) / len(words) if words else 0.5
    shift = _WORDS * (shared - 0.5)
    if odds.contradicted > 0.5:
        shift = min(shift, 0)  # "not" turns a sentence round, and leaves its words the same
    known = keys_in(excerpt.text)
    if not all(fact.is_in(known) for fact in facts_in(claim, language_of(excerpt.text))):
        shift = min(shift, 0) - _FIGURE
    weighted = odds.entailed * math.exp(shift)
    return weighted / (weighted + 1 - odds.entailed)


def _from_function(function: Callable[[list[Pair]], Any], pairs: list[Pair]) -> list[float]:
    try:
        given = function(list(pairs))
        scores = [native(score) for score in given]
    except Exception as error:  # a ValueError would pass for a fault of the draft
        raise Misuse(f"The function for model= failed: {describe_error(error)}.") from error
    if len(scores) != len(pairs) or not all(map(is_fraction, scores)):
        raise Misuse(
            f"The function for model= gave {clipped(repr(scores), 80)} for {len(pairs)} pairs. "
            "It must give one probability, 0 to 1, for each."
        )
    return [float(score) for score in scores]
