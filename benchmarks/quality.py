"""Right answers for each call, beside the peers, on a real model."""

import argparse
import json
import random
import re
from collections import Counter
from statistics import fmean, quantiles

import peers
import tasks
from quality_server import model_server

SYSTEMS = ["resampling", "pydantic_ai", "dspy", "reflectfsm"]
DSPY_TASKS = 5  # its request for advice is so long that it takes a minute on two cores
COMMENTARY = re.compile(
    r"here('s| is)|apolog|\b(revised|corrected|updated|previous|mistake|error|attempt)s?\b"
    r"|make sure of|</?draft",
    re.IGNORECASE,
)


def wilson(hits, count):
    """A share and its 95% interval."""
    z, share = 1.96, hits / count
    centre = (share + z * z / (2 * count)) / (1 + z * z / count)
    spread = z * (share * (1 - share) / count + (z / count) ** 2 / 4) ** 0.5 / (1 + z * z / count)
    return f"{hits}/{count} = {share:.0%} ({max(centre - spread, 0):.0%} to {centre + spread:.0%})"


def lead(ours, theirs):
    """The ratio of repair rates, and their difference with a paired bootstrap's 95% interval."""
    rng, gaps = random.Random(0), [ours[task] - theirs[task] for task in theirs if task in ours]
    low, *_, high = quantiles([fmean(rng.choices(gaps, k=len(gaps))) for _ in range(9999)], n=40)
    mine, others = sum(ours[task] for task in theirs), sum(theirs.values())
    ratio = f"{mine / others:.2f}x" if others else f"{mine} to 0"
    return f"{ratio}, {fmean(gaps) * 100:+.0f} points ({low * 100:+.0f} to {high * 100:+.0f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--tasks", type=int, default=len(tasks.load("report")))
    parser.add_argument("systems", nargs="*", default=SYSTEMS)
    options = parser.parse_args()
    by_id = {task.id: task for task in tasks.load(options.half)}
    repaired = {}
    with model_server() as (server, replies):

        def graded(system):
            count = min(options.tasks, DSPY_TASKS) if system == "dspy" else options.tasks
            answers = json.loads(peers.run(system, "quality_loops.py", options.half, count, server))
            return {task: by_id[task].right(answer) for task, answer in answers.items()}

        first = graded("one_shot")
        print(f"one_shot: right {wilson(sum(first.values()), len(first))}", flush=True)
        for system in options.systems:
            right = graded(system)
            fixed = repaired[system] = {task: ok for task, ok in right.items() if not first[task]}
            runs = [replies[system, task] for task in right]
            assert all(runs), f"{system} made no call for some task."
            later = [(text, run[:n]) for run in runs for n, (text, _) in enumerate(run) if n]
            repeats = sum(text in dict(earlier) for text, earlier in later)
            print(
                f"{system}: right {wilson(sum(right.values()), len(right))}",
                f"repaired {wilson(sum(fixed.values()), len(fixed))}",
                f"by kind {dict(Counter(by_id[task].kind for task in fixed if fixed[task]))}",
                f"a task {fmean(map(len, runs)):.2f} calls, "
                f"{fmean(sum(tokens for _, tokens in run) for run in runs):.0f} tokens",
                f"of {len(later)} later replies {repeats} repeat an earlier one, "
                f"{sum(bool(COMMENTARY.search(text)) for text, _ in later)} carry commentary",
                sep="\n    ",
                flush=True,
            )
    for system in repaired.keys() - {"reflectfsm"} if "reflectfsm" in repaired else ():
        print(f"reflectfsm against {system}: {lead(repaired['reflectfsm'], repaired[system])}")


if __name__ == "__main__":
    main()
