"""Loads published samples of strong models, and replays them as a model for `agreement.py`.

The result of a vote depends on the order of the samples. Each question is therefore used in several
orders, shuffled with fixed seeds. A question is only an identifier here, since no model reads it.
"""

import json
import os
import random
from collections import Counter
from pathlib import Path

from reflectfsm import Reply

NO_ANSWER = "(none)"


class Recorded:
    """A `Model` that replies with a question's samples in order.

    The question is the first line of the last message.
    """

    one_by_one = True

    def __init__(self, samples):
        self._samples = samples
        self.asked = Counter()

    def complete(self, request, timeout):
        question = request.messages[-1]["content"].partition("\n")[0]
        self.asked[question] += 1
        sample = self._samples[question][self.asked[question] - 1]
        return Reply(sample, input_tokens=0, output_tokens=1, cost=0.0)


def as_recorded(text):
    """Return the key to vote on. The data's authors have already normalised the answers."""
    return None if text == NO_ANSWER else text


def _answer_text(answer):
    text = str("" if answer is None else answer).strip()
    return NO_ANSWER if text in ("", "unextractable") else text


def _shuffled(answers, seed):
    return random.Random(seed).sample(list(map(_answer_text, answers)), len(answers))


def reasoning_samples(name, orders):
    """Return each question's samples and correct answer, for all models on one data set."""
    folder = Path(os.environ["BENCH_DATA"], "BoInf-code-publish/boinf/jsonl")
    samples = {}
    truth = {}
    for path in sorted(folder.glob(f"analysis_{name}_*.jsonl")):
        for row in map(json.loads, path.read_text().splitlines()):
            for order in range(orders):
                question = f"{path.stem} {row['problem_num']} {order}"
                answers = [answer for answer, _ in row["all_answers"]]
                samples[question] = _shuffled(answers, question)
                truth[question] = _answer_text(row["gold_answer"])
    return samples, truth


def date_samples(name, orders):
    """Return each question's samples and correct answer, from one file of date questions."""
    path = Path(os.environ["BENCH_DATA"], "LLM_MoT_cascade", f"{name}.json")
    samples = {}
    truth = {}
    for number, row in enumerate(json.loads(path.read_text())):
        for order in range(orders):
            question = f"{number} {order}"
            answers = _shuffled(row["results"], f"{name} {question}")
            # The padding lets a vote ask for more samples than were recorded.
            samples[question] = [*answers, NO_ANSWER, NO_ANSWER]
            truth[question] = row["answer"]
    return samples, truth
