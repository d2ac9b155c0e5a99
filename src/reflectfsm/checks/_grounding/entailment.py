"""Runs an entailment model from Hugging Face, which is loaded once for all runs."""

import re
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from ..._support.errors import Misuse
from ..._support.text import clipped

LARGE = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
BASE = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"

_MAX_TOKENS = 512
_BATCH_SIZE = 4
_CACHE_SIZE = 4096
_ENTAILS = re.compile(r"(?i)entail(ment|ed|s)?|supported|consistent")
_LOAD_LOCK = threading.Lock()

Pair = tuple[str, str]
"""The evidence and the claim that a model compares."""


class Probabilities(NamedTuple):
    """How likely it is that the evidence entails a claim, and that it contradicts it."""

    entailed: float
    contradicted: float


def require_extra() -> None:
    """Raise `Misuse` unless the extra "grounding" is installed."""
    if not all(map(find_spec, ("torch", "transformers", "py3langid"))):
        raise Misuse(
            "supported() needs an entailment model's runtime. Install reflectfsm with its extra "
            '"grounding": in a clone, pip install ".[grounding]". docs/sources.md says how to get '
            "the small build of torch."
        )


def load_classifier(name: str) -> "Classifier":
    """Return the model with this Hugging Face id or folder, loading it on first use."""
    with _LOAD_LOCK:
        return _classifier(name)


class Classifier:
    """An entailment model with its tokenizer, which several threads may share."""

    def __init__(self, name: str) -> None:
        from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

        # Unless trust_remote_code is set, transformers asks on the terminal whether to run it.
        with _explain_load_errors(name):
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            labels = {int(number): str(label) for number, label in config.id2label.items()}
            self._entails = [index for index, label in labels.items() if _ENTAILS.fullmatch(label)]
            self._contradicts = [
                index for index, label in labels.items() if "contradict" in label.lower()
            ]
            if not self._entails:
                raise Misuse(
                    f"{name} is not an entailment classifier: its labels are "
                    f"{clipped(', '.join(labels.values()), 80)}. Name one with the label "
                    f'"entailment", such as {BASE}, or give a function as model=.'
                )
            self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            device, dtype = _fastest_setup()
            self._model, report = AutoModelForSequenceClassification.from_pretrained(
                name, dtype=dtype, output_loading_info=True, trust_remote_code=False
            )
            self._model.to(device)
        if report["missing_keys"]:  # The missing weights would be random.
            raise Misuse(f"{name} lacks a classifier's weights. Name one such as {BASE}.")
        self.languages = _languages_on_card(name)
        _language_identifier()
        self._cache: OrderedDict[Pair, Probabilities] = OrderedDict()
        self._lock = threading.Lock()

    def probabilities(self, pairs: Sequence[Pair]) -> list[Probabilities]:
        """Return the result for each pair. A claim that a rewrite left unchanged is cached."""
        with self._lock:
            new = sorted(
                set(pairs) - self._cache.keys(), key=lambda pair: (len("".join(pair)), pair)
            )
            for first in range(0, len(new), _BATCH_SIZE):
                batch = new[first : first + _BATCH_SIZE]
                self._cache.update(zip(batch, self._compute(batch), strict=True))
            found = [self._cache[pair] for pair in pairs]
            while len(self._cache) > _CACHE_SIZE:
                self._cache.popitem(last=False)
        return found

    def _compute(self, pairs: Sequence[Pair]) -> Iterator[Probabilities]:
        """Run the model. Evidence that is too long is read in windows, and the best one counts."""
        import torch

        sides = zip(*pairs, strict=True)
        inputs = self._tokenizer(
            *([text.encode(errors="replace").decode() for text in side] for side in sides),
            truncation="only_first",
            max_length=_MAX_TOKENS,
            stride=32,
            return_overflowing_tokens=True,
            padding=True,
            return_tensors="pt",
        )
        pair_indexes = inputs.pop("overflow_to_sample_mapping").tolist()
        with torch.inference_mode():
            rows = self._model(**inputs.to(self._model.device)).logits.float().softmax(-1).tolist()
        for _, windows in groupby(
            zip(pair_indexes, rows, strict=True), key=lambda window: window[0]
        ):
            yield max(
                Probabilities(
                    sum(row[index] for index in self._entails),
                    sum(row[index] for index in self._contradicts),
                )
                for _, row in windows
            )


_classifier = cache(Classifier)


def _fastest_setup() -> tuple[str, Any]:
    """Return the device to run a model on, and the type of its weights.

    16-bit weights are several times slower on a CPU, unless it has instructions for bfloat16.
    """
    import torch

    if torch.cuda.is_available():
        return "cuda", torch.float32
    if torch.backends.mps.is_available():
        return "mps", torch.float32
    # The oldest torch that is supported has no public test for this.
    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return "cpu", torch.bfloat16 if has_bfloat16 and has_bfloat16() else torch.float32


@contextmanager
def _explain_load_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Misuse:
        raise
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise Misuse(
                f"The entailment model {name} needs to run code of its own, which reflectfsm "
                f"never does. Name a plain classifier, such as {BASE}. If you trust this one, "
                "load it yourself and pass a function as model=."
            ) from error
        raise Misuse(
            f"The entailment model {name} cannot be loaded. Check its Hugging Face id or its "
            f"folder, and that the first use can download it. {clipped(str(error), 300)}"
        ) from error


def _languages_on_card(name: str) -> list[str]:
    """Return the languages on a model's card, or English if it names none."""
    from huggingface_hub import hf_hub_download, metadata_load

    with suppress(Exception):
        card = (
            Path(name, "README.md") if Path(name).is_dir() else hf_hub_download(name, "README.md")
        )
        named = (metadata_load(card) or {})["language"]
        return [named] if isinstance(named, str) else list(map(str, named))
    return ["en"]


def foreign_language(text: str, known: Collection[str]) -> str | None:
    """Return a text's language if it is clearly none of the known ones, or else None.

    Capitalized words are ignored, because names say nothing about the language.
    """
    words = " ".join(word for word in re.findall(r"[^\W\d_]+", text[:5000]) if not word.istitle())
    likelihoods = dict(_language_identifier().rank(words))
    first: str = next(iter(likelihoods))
    is_foreign = (
        likelihoods[first] > 0.3 and sum(likelihoods.get(code, 0) for code in known) < 0.003
    )
    return first if is_foreign and first != "zxx" else None


@cache
def _language_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
