"""Right answers for each call, beside the peers, on a real model."""

import argparse
import json
import random
import re
from collections import Counter
from statistics import fmean, quantiles

import peers
import tasks
from quality_server import TASKS, model_server

ALL = len(tasks.load("report"))
# How many tasks each system gets. Long requests and replies are slow on two cores.
SYSTEMS = {
    "resampling": ALL,
    "reflectfsm": ALL,
    "reflectfsm_editing": 30,
    "pydantic_ai": 40,
    "dspy": 5,
}
COMMENTARY = re.compile(
    r"here('s| is)|apolog|\b(revised|corrected|updated|previous|mistake|error|attempt)s?\b"
    r"|make sure of|act on this|feedback|remarks|new answer|</?draft",
    re.IGNORECASE,
)


def wilson(hits, count):
    """A share and its 95% interval."""
    if not count:
        return "0/0"
    z, share = 1.96, hits / count
    centre = (share + z * z / (2 * count)) / (1 + z * z / count)
    spread = z * (share * (1 - share) / count + (z / count) ** 2 / 4) ** 0.5 / (1 + z * z / count)
    return f"{hits}/{count} = {share:.0%} ({max(centre - spread, 0):.0%} to {centre + spread:.0%})"


def lead(ours, theirs):
    """On the tasks that both ran: the repairs, and the gap with a paired bootstrap's interval."""
    shared = sorted(ours.keys() & theirs.keys())
    rng, gaps = random.Random(0), [ours[task] - theirs[task] for task in shared]
    low, *_, high = quantiles([fmean(rng.choices(gaps, k=len(gaps))) for _ in range(9999)], n=40)
    mine, others = (sum(side[task] for task in shared) for side in (ours, theirs))
    points = f"{fmean(gaps) * 100:+.0f} points ({low * 100:+.0f} to {high * 100:+.0f})"
    return f"{mine} to {others} of {len(shared)}, {points}"


def described(runs, right, fixed):
    later = [(text, dict(run[:n])) for run in runs for n, (text, _) in enumerate(run) if n]
    kinds = Counter(TASKS[task].kind for task in fixed)
    repairs = Counter(TASKS[task].kind for task in fixed if fixed[task])
    return [
        f"right {wilson(sum(right.values()), len(right))}",
        f"repaired {wilson(sum(fixed.values()), len(fixed))}",
        ", ".join(f"{kind} {repairs[kind]}/{count}" for kind, count in sorted(kinds.items())),
        f"a task takes {fmean(map(len, runs)):.2f} calls "
        f"and {fmean(sum(tokens for _, tokens in run) for run in runs):.0f} tokens",
        f"of {len(later)} later replies {sum(text in earlier for text, earlier in later)} repeat "
        f"and {sum(bool(COMMENTARY.search(text)) for text, _ in later)} carry commentary",
    ]


def second_drafts(runs):
    """Where repairs are lost: does the check repeat a reason, or find a new one?"""
    fates = Counter()
    for task, run in runs.items():
        if len(run) > 1:
            before, after = (set(TASKS[task].check(text)) for text, _ in run[:2])
            fates["keep a fault" if before & after else "make another" if after else "pass"] += 1
    return "second drafts: " + ", ".join(f"{n} {fate}" for fate, n in sorted(fates.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--tasks", type=int, default=ALL)
    parser.add_argument("--calls", type=int, default=3, help="the cap for each task")
    parser.add_argument("systems", nargs="*", default=SYSTEMS)
    options = parser.parse_args()
    repaired = {}
    with model_server() as (server, replies):

        def graded(system, count, cap):
            replies.clear()
            given = options.half, min(options.tasks, count), cap, server
            answers = json.loads(peers.run(system, "quality_loops.py", *given))
            return {task: TASKS[task].right(answer) for task, answer in answers.items()}

        first = graded("one_shot", ALL, 1)
        print(f"one_shot: right {wilson(sum(first.values()), len(first))}", flush=True)
        for system in options.systems:
            right = graded(system, SYSTEMS[system], options.calls)
            fixed = repaired[system] = {task: ok for task, ok in right.items() if not first[task]}
            runs = {task: replies[system, task] for task in right}
            assert all(runs.values()), f"{system} made no call for some task."
            lines = described(runs.values(), right, fixed)
            if system != "dspy":  # its second call is for advice
                lines.append(second_drafts(runs))
            print(f"{system}:", *lines, sep="\n    ", flush=True)
    ours = repaired.pop("reflectfsm", None)
    for system, theirs in repaired.items() if ours else ():
        print(f"reflectfsm against {system}: {lead(ours, theirs)}")


if __name__ == "__main__":
    main()
