"""An entailment model from Hugging Face, loaded once for all runs."""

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

_MOST_TOKENS = 512
_BATCH = 4
_REMEMBERED = 4096
_ENTAILS = re.compile(r"(?i)entail(ment|ed|s)?|supported|consistent")
_LOADING = threading.Lock()

Pair = tuple[str, str]
"""Evidence, and a claim."""


class Odds(NamedTuple):
    entailed: float
    contradicted: float


def require_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers", "py3langid"))):
        raise Misuse(
            "supported() needs an entailment model's runtime. Install reflectfsm with its extra "
            '"grounding": in a clone, pip install ".[grounding]". docs/sources.md says how to get '
            "the small build of torch."
        )


def loaded(name: str) -> "Classifier":
    with _LOADING:
        return _classifier(name)


class Classifier:
    def __init__(self, name: str) -> None:
        import torch
        from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

        # Unless trust_remote_code is set, transformers asks on the terminal whether to run it.
        with _loading(name):
            config = AutoConfig.from_pretrained(name, trust_remote_code=False)
            labels = {int(number): str(label) for number, label in config.id2label.items()}
            self._entails = [n for n, label in labels.items() if _ENTAILS.fullmatch(label)]
            self._contradicts = [n for n, label in labels.items() if "contradict" in label.lower()]
            if not self._entails:
                raise Misuse(
                    f"{name} is no entailment classifier: its labels are "
                    f"{clipped(', '.join(labels.values()), 80)}. Name one with the label "
                    f'"entailment", such as {BASE}, or give a function as model=.'
                )
            self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            # 16-bit weights are several times slower on a CPU.
            self._model, report = AutoModelForSequenceClassification.from_pretrained(
                name, dtype=torch.float32, output_loading_info=True, trust_remote_code=False
            )
        if report["missing_keys"]:  # which would be made up at random
            raise Misuse(f"{name} lacks a classifier's weights. Name one such as {BASE}.")
        self.languages = _languages_on_card(name)
        _identifier()
        self._known: OrderedDict[Pair, Odds] = OrderedDict()
        self._turn = threading.Lock()

    def odds(self, pairs: Sequence[Pair]) -> list[Odds]:
        """A claim that a rewrite left as it was costs nothing the second time."""
        with self._turn:
            new = sorted(
                set(pairs) - self._known.keys(), key=lambda pair: (len("".join(pair)), pair)
            )
            for first in range(0, len(new), _BATCH):
                batch = new[first : first + _BATCH]
                self._known.update(zip(batch, self._computed(batch), strict=True))
            found = [self._known[pair] for pair in pairs]
            while len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
        return found

    def _computed(self, pairs: Sequence[Pair]) -> Iterator[Odds]:
        """Evidence that is too long for the model is read in windows, and the best one counts."""
        import torch

        sides = zip(*pairs, strict=True)
        inputs = self._tokenizer(
            *([text.encode(errors="replace").decode() for text in side] for side in sides),
            truncation="only_first",
            max_length=_MOST_TOKENS,
            stride=32,
            return_overflowing_tokens=True,
            padding=True,
            return_tensors="pt",
        )
        owners = inputs.pop("overflow_to_sample_mapping").tolist()
        with torch.inference_mode():
            rows = self._model(**inputs).logits.softmax(-1).tolist()
        for _, windows in groupby(zip(owners, rows, strict=True), key=lambda window: window[0]):
            yield max(
                Odds(sum(row[n] for n in self._entails), sum(row[n] for n in self._contradicts))
                for _, row in windows
            )


_classifier = cache(Classifier)


@contextmanager
def _loading(name: str) -> Iterator[None]:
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
    """A model that names none is taken to know English alone."""
    from huggingface_hub import hf_hub_download, metadata_load

    with suppress(Exception):
        card = (
            Path(name, "README.md") if Path(name).is_dir() else hf_hub_download(name, "README.md")
        )
        named = (metadata_load(card) or {})["language"]
        return [named] if isinstance(named, str) else list(map(str, named))
    return ["en"]


def foreign_language(text: str, known: Collection[str]) -> str | None:
    """The language of a text that is plainly in none of these. Names tell nothing, so they go."""
    words = " ".join(word for word in re.findall(r"[^\W\d_]+", text[:5000]) if not word.istitle())
    likely = dict(_identifier().rank(words))
    first: str = next(iter(likely))
    is_foreign = likely[first] > 0.3 and sum(likely.get(one, 0) for one in known) < 0.003
    return first if is_foreign and first != "zxx" else None


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
