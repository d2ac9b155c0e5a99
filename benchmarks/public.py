"""The public sets, from the folder that BENCH_DATA names, each split in two by a seed.

Each is JSON Lines that you make from the published set:

- `ifeval`: IFEval (Zhou et al., in google-research), with `gpt4_words`, the length of its recorded
  GPT-4 answer
- `mbpp`: MBPP, sanitised (Austin et al., in google-research)
- `gsm8k`: the first 400 test questions of GSM8K (Cobbe et al.): `question`, and the number `answer`
- `llmbar-natural`: LLMBar Natural (Zeng et al., labelled by them): `task`, `better`, `worse`
- `qags-xsum`: QAGS (Wang et al., labelled by their crowd workers), as packed by UniEval: `article`,
  `summary`, `faithful`
- `ragtruth`: 856 answers to 144 sources of RAGTruth (Niu et al., labelled by their annotators), not
  the paper's test set: `id`, `kind` (`qa` or `summary`), `question`, `source`, and `answers`, each
  with `text` and the spans of its `faults`

Beside them, `recorded.py` reads clones of jkomiyama/BoInf-code-publish and
MurongYue/LLM_MoT_cascade.
"""

import json
import os
import random
from pathlib import Path


def rows(name):
    lines = (Path(os.environ["BENCH_DATA"]) / f"{name}.jsonl").read_text(encoding="utf-8")
    return [json.loads(line) for line in lines.split("\n") if line]


def part(items, half):
    """The half to `tune` on or to `report`, shuffled, so that its first items are a fair sample."""
    items = list(items)
    random.Random(0).shuffle(items)
    return items[{"tune": 0, "report": 1}[half] :: 2]
