"""The public sets, from the folder that BENCH_DATA names, each split in two by a seed."""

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
