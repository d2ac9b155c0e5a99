"""Scores how well its evidence supports a claim, between 0 and 1."""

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
from .entailment import Pair, Probabilities
from .facts import facts_in, keys_in
from .search import Excerpt
from .spelled import language_of
from .statements import without_filler
from .words import stems

Model = str | os.PathLike[str] | Callable[[list[Pair]], Any]

THRESHOLD = 0.5

_DEFAULT_MODELS = (entailment.BASE, entailment.LARGE)
_CONFIDENT = 0.9
_SHARED_WORDS_WEIGHT = 8
"""How far the log odds rise between none of a claim's words being in the evidence, and all."""
_MISSING_FACT_PENALTY = 3
"""How far the log odds fall if the evidence lacks a figure of the claim."""


class Judge:
    """Scores claims with entailment models, or with the user's function.

    Its arguments are those of `supported`.
    """

    def __init__(
        self, model: Model | None, threshold: float, languages: Sequence[str] | None
    ) -> None:
        is_function = callable(model) and not is_async(model)
        is_valid = is_function or isinstance(model, str | os.PathLike | None)
        require("model", model, is_valid, "a Hugging Face id, a folder, or a plain function")
        is_list = isinstance(languages, list | tuple) and all(
            isinstance(code, str) for code in languages
        )
        require("languages", languages, languages is None or is_list, 'a list such as ["de"]')
        self.threshold = threshold
        self._languages = languages
        self._function = model if callable(model) else None
        self.models: tuple[str, ...] = ()
        """The models in order. Each judges only what the one before it is not sure of."""
        if not callable(model):
            entailment.require_extra()
            self.models = _DEFAULT_MODELS if model is None else (os.fspath(model),)

    def load(self) -> None:
        """Load the models now, so that loading does not count against a run's deadline."""
        for name in self.models:
            entailment.load_classifier(name)

    def scores(self, excerpts: Sequence[Excerpt], claims: Sequence[str]) -> list[float]:
        """Return each claim's score. Those from a user's function are not adjusted."""
        pairs = [(excerpt.text, claim) for excerpt, claim in zip(excerpts, claims, strict=True)]
        if not pairs:
            return []
        if self._function:
            return _call_function(self._function, pairs)
        return list(map(_adjusted_score, excerpts, claims, self._probabilities(pairs)))

    def denies(self, excerpt: Excerpt, stance: str) -> bool:
        """Return whether the excerpt contradicts the "yes" or "no" that opens a claim.

        A right "yes" seldom follows from the words alone, but a wrong one contradicts them. A
        user's function gives no probability of contradiction, so it never denies.
        """
        if self._function or not (stance and excerpt.text):
            return False
        return self._probabilities([(excerpt.text, stance)])[0].contradicted >= _CONFIDENT

    def mean_the_same(self, old: str, new: str) -> bool:
        """Return whether each of two sentences entails the other.

        Two versions of a sentence share most words whatever they mean, so the scores are not
        adjusted for shared words.
        """
        old = without_filler(old)
        new = without_filler(new)
        if drops_what_is_denied(old, new):  # The models overlook this change.
            return False
        pairs = [(old, new), (new, old)]
        if self._function:
            return min(_call_function(self._function, pairs)) >= self.threshold
        return (
            min(probabilities.entailed for probabilities in self._probabilities(pairs))
            >= self.threshold
        )

    def _probabilities(self, pairs: list[Pair]) -> list[Probabilities]:
        self._require_known_language(pairs)
        asked = [(evidence, _as_sentence(claim)) for evidence, claim in pairs]
        probabilities = dict.fromkeys(asked, Probabilities(0, 0))
        for name in self.models:
            unsure = [
                pair for pair, result in probabilities.items() if result.entailed < _CONFIDENT
            ]
            probabilities.update(
                zip(unsure, entailment.load_classifier(name).probabilities(unsure), strict=True)
            )
        return [probabilities[pair] for pair in asked]

    def _require_known_language(self, pairs: list[Pair]) -> None:
        name = self.models[0]
        known = self._languages or entailment.load_classifier(name).languages
        for role, texts in zip(("evidence", "draft"), zip(*pairs, strict=True), strict=True):
            if language := entailment.foreign_language(" ".join(texts), known):
                raise Misuse(
                    f"The {role} is in the language {language!r}, which {name} does not know. "
                    f"Name a model that does, such as {entailment.MULTILINGUAL}. If this one "
                    f"does, pass languages=[{language!r}]."
                )


def _as_sentence(claim: str) -> str:
    """Return the claim with a capital letter and a closing punctuation mark."""
    is_closed = claim.rstrip("\"')\u201d").endswith((".", "!", "?", "\u3002"))
    return claim[:1].upper() + claim[1:] + ("" if is_closed else ".")


def _adjusted_score(excerpt: Excerpt, claim: str, probabilities: Probabilities) -> float:
    """Return the model's probability, adjusted for the words and figures in the evidence.

    The model doubts a loose paraphrase too much, and an invented name or figure too little.
    """
    words = stems(claim)
    shared = len(words & excerpt.stems) / len(words) if words else 0.5
    shift = _SHARED_WORDS_WEIGHT * (shared - 0.5)
    if probabilities.contradicted > 0.5:
        shift = min(shift, 0)  # "Not" reverses a sentence, and leaves its words the same.
    known = keys_in(excerpt.text)
    if not all(fact.is_in(known) for fact in facts_in(claim, language_of(excerpt.text))):
        shift = min(shift, 0) - _MISSING_FACT_PENALTY
    weighted = probabilities.entailed * math.exp(shift)
    return weighted / (weighted + 1 - probabilities.entailed)


def _call_function(function: Callable[[list[Pair]], Any], pairs: list[Pair]) -> list[float]:
    try:
        given = function(list(pairs))
        scores = [native(score) for score in given]
    except Exception as error:  # A ValueError would be taken for a fault of the draft.
        raise Misuse(f"The function for model= failed: {describe_error(error)}.") from error
    if len(scores) != len(pairs) or not all(map(is_fraction, scores)):
        raise Misuse(
            f"The function for model= returned {clipped(repr(scores), 80)} for {len(pairs)} pairs. "
            "It must return one probability between 0 and 1 for each."
        )
    return [float(score) for score in scores]
