"""Compares `supported()` as it runs on this machine with the same model in 32 bits on the CPU.

    python benchmarks/precision.py [MODEL [CLAIMS]]

Both score the same claims on one thread, about 150 by default. The claims come from RAGTruth's
reporting part in BENCH_DATA, from faithful and unfaithful answers in turn. The script prints the
CPU times, how many verdicts stay the same, and the largest change of a score.
"""

import sys
import time
from itertools import chain
from unittest.mock import patch

import torch
from labelled import RAGTRUTH_SETS, cases

from reflectfsm import checks
from reflectfsm.checks._grounding import entailment
from reflectfsm.checks._grounding.judge import THRESHOLD, Judge


def score_claims(answers, name, limit):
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
    groups = []
    for set_name in RAGTRUTH_SETS:
        found = cases(set_name, "report", 50)
        groups.append([case for case in found if case["good"]])
        groups.append([case for case in found if not case["good"]])
    # Take one answer from each group in turn.
    answers = list(chain(*zip(*groups, strict=False)))
    seconds, scores = score_claims(answers, name, int(limit))
    with patch.object(entailment, "_fastest_setup", lambda: ("cpu", torch.float32)):
        float32_seconds, float32_scores = score_claims(answers, name, int(limit))
    pairs = list(zip(scores, float32_scores, strict=True))
    same = sum(
        (score >= THRESHOLD) == (float32_score >= THRESHOLD) for score, float32_score in pairs
    )
    largest_change = max(abs(score - float32_score) for score, float32_score in pairs)
    speedup = float32_seconds / seconds
    print(f"{entailment._fastest_setup()}: {seconds:.1f} s of CPU, against {float32_seconds:.1f} s")
    print(f"{speedup:.1f} times as fast, {same} of {len(pairs)} verdicts unchanged")
    print(f"the largest change of a score: {largest_change:.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
