"""Recorded samples of strong models, as models that an agent can ask."""

import json
import os
import random
from collections import Counter
from pathlib import Path

from reflectfsm import Reply

NO_ANSWER = "(none)"


class Recorded:
    """Gives the samples for a question in turn. The question is the request's first line."""

    one_by_one = True

    def __init__(self, samples):
        self._samples, self.asked = samples, Counter()

    def complete(self, request, timeout):
        question = request.messages[-1]["content"].partition("\n")[0]
        self.asked[question] += 1
        return Reply(self._samples[question][self.asked[question] - 1], "stop", (), 0, 1, 0.0)


def as_recorded(text):
    """The key. The authors have already brought equal answers to one spelling."""
    return None if text == NO_ANSWER else text


def _text(answer):
    text = str("" if answer is None else answer).strip()
    return NO_ANSWER if text in ("", "unextractable") else text


def _shuffled(answers, seed):
    return random.Random(seed).sample(list(map(_text, answers)), len(answers))


def reasoning(name, orders):
    """For each model, question and order of its samples: those, and the right answer."""
    folder = Path(os.environ["BENCH_DATA"], "BoInf-code-publish/boinf/jsonl")
    samples, truth = {}, {}
    for path in sorted(folder.glob(f"analysis_{name}_*.jsonl")):
        for row in map(json.loads, path.read_text().splitlines()):
            for order in range(orders):
                question = f"{path.stem} {row['problem_num']} {order}"
                samples[question] = _shuffled([a for a, _ in row["all_answers"]], question)
                truth[question] = _text(row["gold_answer"])
    return samples, truth


def dates(name, orders):
    path = Path(os.environ["BENCH_DATA"], "LLM_MoT_cascade", f"{name}.json")
    samples, truth = {}, {}
    for number, row in enumerate(json.loads(path.read_text())):
        for order in range(orders):
            question = f"{number} {order}"
            answers = _shuffled(row["results"], f"{name} {question}")
            samples[question], truth[question] = [*answers, *[NO_ANSWER] * 2], row["answer"]
    return samples, truth
