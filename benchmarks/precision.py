"""`supported()` as it runs on this machine, against the same model in 32 bits on the CPU.

The sample is the first claims of RAGTruth's reporting part, from faithful and unfaithful answers in
turn. Usage: `precision.py [MODEL [CLAIMS]]`.
"""

import sys
import time
from itertools import chain
from unittest.mock import patch

import torch
from labelled import SETS, cases

from reflectfsm import checks
from reflectfsm.checks._grounding import entailment
from reflectfsm.checks._grounding.judge import THRESHOLD, Judge


def judged(answers, name, limit):
    """Return the CPU seconds, and the score of each claim, for a model that is loaded afresh."""
    entailment._classifier.cache_clear()
    check = checks.supported(name)
    check("It is red.", sources="It is blue.")
    scores = []
    original = Judge.scores

    def record(judge, excerpts, claims):
        found = original(judge, excerpts, claims)
        scores.extend(found)
        return found

    began = time.process_time()
    with patch.object(Judge, "scores", record):
        for case in answers:
            if len(scores) < limit:
                check(case["draft"], sources=case["sources"])
    return time.process_time() - began, scores


def main(name=entailment.BASE, limit=150):
    torch.set_num_threads(1)
    sets = [cases(kind, "report", 50) for kind in SETS[1:]]
    halves = [[c for c in found if c["good"] == good] for found in sets for good in (True, False)]
    answers = list(chain(*zip(*halves, strict=False)))
    seconds, scores = judged(answers, name, int(limit))
    with patch.object(entailment, "_fastest_setup", lambda: ("cpu", torch.float32)):
        plain_seconds, plain_scores = judged(answers, name, int(limit))
    pairs = list(zip(scores, plain_scores, strict=True))
    same = sum((ours >= THRESHOLD) == (plain >= THRESHOLD) for ours, plain in pairs)
    print(f"{entailment._fastest_setup()}: {seconds:.1f} s of CPU, against {plain_seconds:.1f} s")
    print(f"{plain_seconds / seconds:.1f} times as fast, {same} of {len(pairs)} verdicts unchanged")
    print(f"the largest change of a score: {max(abs(ours - plain) for ours, plain in pairs):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
