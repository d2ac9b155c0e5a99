"""From a claim and its evidence to a score between 0 and 1."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from .._core.values import Misuse, is_fraction, native
from .._support.keywords import require
from .._support.text import clipped, described
from .._support.threads import is_async
from . import entailment
from .entailment import Odds, Pair
from .statements import unframed

Model = str | os.PathLike[str] | Callable[[list[Pair]], Any]

THRESHOLD = 0.5


class Judge:
    def __init__(self, model: Model, threshold: float, languages: Sequence[str] | None) -> None:
        is_valid = isinstance(model, str | os.PathLike) or (callable(model) and not is_async(model))
        require("model", model, is_valid, "a Hugging Face id, a folder, or a plain function")
        is_list = isinstance(languages, list | tuple) and all(isinstance(n, str) for n in languages)
        require("languages", languages, languages is None or is_list, 'a list such as ["de"]')
        self.threshold, self._languages = threshold, languages
        self._function = model if callable(model) else None
        self.name = "a function" if callable(model) else os.fspath(model)
        if not self._function:
            entailment.require_extra()

    def load(self) -> None:
        if not self._function:
            entailment.loaded(self.name)

    def scores(self, pairs: list[Pair]) -> list[float]:
        """A function's probabilities are taken as they are."""
        if not pairs:
            return []
        if self._function:
            return _from_function(self._function, pairs)
        odds = self._odds(pairs)
        return [_blended(*pair, one) for pair, one in zip(pairs, odds, strict=True)]

    def mean_the_same(self, old: str, new: str) -> bool:
        """Two wordings share most words whatever they mean, so only the model's odds count."""
        old, new = unframed(old), unframed(new)
        pairs = [(old, new), (new, old)]
        scores = self.scores(pairs) if self._function else [o.entailed for o in self._odds(pairs)]
        return min(scores) >= self.threshold

    def _odds(self, pairs: list[Pair]) -> list[Odds]:
        classifier = entailment.loaded(self.name)
        known = self._languages or classifier.languages
        for what, texts in zip(("evidence", "draft"), zip(*pairs, strict=True), strict=True):
            if language := entailment.foreign_language(" ".join(texts), known):
                raise Misuse(
                    f"The {what} is in the language {language!r}, which {self.name} does not know. "
                    f"Name a model that does, such as {entailment.MULTILINGUAL}. If this one "
                    f"does, pass languages=[{language!r}]."
                )
        return classifier.odds([(evidence, _as_sentence(claim)) for evidence, claim in pairs])


def _as_sentence(claim: str) -> str:
    is_closed = claim.rstrip("\"')\u201d").endswith((".", "!", "?", "\u3002"))
    return claim[:1].upper() + claim[1:] + ("" if is_closed else ".")


def _blended(evidence: str, claim: str, odds: Odds) -> float:
    return odds.entailed


def _from_function(function: Callable[[list[Pair]], Any], pairs: list[Pair]) -> list[float]:
    try:
        given = function(list(pairs))
        scores = [native(score) for score in given]
    except Exception as error:  # a ValueError would pass for a fault of the draft
        raise Misuse(f"The function for model= failed: {described(error)}.") from error
    if len(scores) != len(pairs) or not all(map(is_fraction, scores)):
        raise Misuse(
            f"The function for model= gave {clipped(repr(scores), 80)} for {len(pairs)} pairs. "
            "It must give one probability, 0 to 1, for each."
        )
    return [float(score) for score in scores]
