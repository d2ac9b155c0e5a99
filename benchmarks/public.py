"""Loads the public data sets from the folder that BENCH_DATA names.

The data is not in this repository. Make each file below from the published set, as JSON Lines.

- `ifeval.jsonl` is IFEval (Zhou et al., in google-research). Add `gpt4_words` to each row, which is
  the number of words in the GPT-4 answer that was published with the set.
- `mbpp.jsonl` is the sanitised MBPP (Austin et al., in google-research).
- `gsm8k.jsonl` has the first 400 test questions of GSM8K (Cobbe et al.). Each row has a `question`
  and its numeric `answer`.
- `gsm8k-solutions.jsonl` has solutions to those questions. Each row has a `question`, a `solution`,
  and `right`, which says whether the solution is correct.
- `llmbar-natural.jsonl` is LLMBar Natural (Zeng et al., labelled by them). Each row has a `task`,
  a `better` answer and a `worse` one.
- `qags-xsum.jsonl` is QAGS (Wang et al., labelled by their crowd workers), as packaged by UniEval.
  Each row has an `article`, a `summary` and the label `faithful`.
- `ragtruth.jsonl` has 856 answers to 144 sources of RAGTruth (Niu et al., labelled by their
  annotators). It is not the paper's test set. Each row has `id`, `kind` (`qa` or `summary`),
  `question`, `source` and `answers`. Each answer has its `text` and the spans of its `faults`.
- `tool-calls.jsonl` is described in `tool_critic.py`.

`recorded.py` also expects clones of jkomiyama/BoInf-code-publish and MurongYue/LLM_MoT_cascade in
the same folder.
"""

import json
import os
import random
from pathlib import Path


def rows(name):
    """Return the rows of the data set with this name."""
    lines = (Path(os.environ["BENCH_DATA"]) / f"{name}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in lines.split("\n") if line]


def select_half(items, half):
    """Return the half of the items for tuning (`tune`) or for reporting (`report`).

    The items are shuffled with a fixed seed, so the first few of a half are a random sample.
    """
    items = list(items)
    random.Random(0).shuffle(items)
    first = {"tune": 0, "report": 1}[half]
    return items[first::2]
