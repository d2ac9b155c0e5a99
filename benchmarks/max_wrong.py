"""Measures how often `eval --max-wrong 5%` passes an agent that is just over the limit.

    python benchmarks/max_wrong.py

Each trial runs the command, in this process, on 70 different cases. The model is a seeded function.
Its check rejects a tenth of the answers, and each of the others is wrong with a chance of 5.1%.
Each exit code is checked against SciPy's test of the answers that the model really gave.

The exact chance of a pass is SciPy's binomial chance of a count that the product's bound accepts.
"""

import random
import tempfile
from collections import Counter
from contextlib import chdir
from itertools import count
from pathlib import Path

from click.testing import CliRunner
from scipy.stats import binom, binomtest

from reflectfsm import Agent
from reflectfsm._apps.cli import main
from reflectfsm.evals._statistics import upper_bound

LIMIT = 0.05
TRUE_RATE = 0.051
REJECTED_SHARE = 0.1
CASES = 70
TRIALS = 1000

rng = random.Random(0)
answers = Counter()


def model(messages):
    if rng.random() < REJECTED_SHARE:
        return "unsure"
    answer = "wrong" if rng.random() < TRUE_RATE else "right"
    answers[answer] += 1
    return answer


def is_sure(text):
    return text != "unsure"


agent = Agent(llm=model, reflection={"checks": [is_sure], "critic": False, "max_iterations": 1})


def passes(command):
    """Run one trial, and return whether the agent passed."""
    answers.clear()
    exit_code = CliRunner().invoke(main, command).exit_code
    should_pass = binom.cdf(answers["wrong"], answers.total(), LIMIT) <= 0.05
    assert exit_code == (0 if should_pass else 3), (exit_code, answers)
    return exit_code == 0


def simulate():
    """Return how many trials the agent passed."""
    command = ["eval", "cases.csv", "--agent", "__main__:agent", "--expected", "{answer}"]
    command += ["--max-wrong", str(LIMIT), "--concurrency", "1"]
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        rows = "".join(f"Question {number},right\n" for number in range(CASES))
        Path("cases.csv").write_text(f"prompt,answer\n{rows}")
        return sum(passes(command) for _ in range(TRIALS))


def max_wrong_allowed(approved):
    """Return the largest number of wrong answers that passes, or -1 if none does."""
    return next(wrong for wrong in count() if upper_bound(wrong, approved) > LIMIT) - 1


def chance_of_passing(approved, rate):
    """Return the exact chance of a pass, for this many approved answers and this true rate."""
    return binom.cdf(max_wrong_allowed(approved), approved, rate)


if __name__ == "__main__":
    for approved in (59, 100, 300, 1000, 10_000):
        chances = [f"{chance_of_passing(approved, rate):.2%}" for rate in (TRUE_RATE, 0.02, 0.01)]
        print(
            f"{approved} approved, at most {max_wrong_allowed(approved)} wrong: "
            f"passes at true rates of 5.1%, 2% and 1%: {', '.join(chances)}"
        )
    exact = sum(
        binom.pmf(approved, CASES, 1 - REJECTED_SHARE) * chance_of_passing(approved, TRUE_RATE)
        for approved in range(1, CASES + 1)
    )
    print(f"The exact chance for the simulated agent is {exact:.2%}.", flush=True)
    passed = simulate()
    low, high = binomtest(passed, TRIALS).proportion_ci()
    print(f"It passed {passed} of {TRIALS} trials ({low:.1%} to {high:.1%}).")
