"""Counts how many of RAGTruth's faithful and unfaithful answers `sourced()` rejects.

    python benchmarks/sourced.py
    python benchmarks/sourced.py failures

Each answer from BENCH_DATA is judged once against its source, and no model is called. The script
prints the counts for the tuning part, the reporting part and both together (see `labelled.py`).

`failures` lists the findings on the faithful answers of the tuning part. Use only these when you
change the check, so that the reporting part stays a fair test.
"""

import sys

from labelled import cases

from reflectfsm import Agent, checks

EVERY_CASE = 10**6


def judge_all(half):
    """Yield each case with its result. The question is the user's message, as in real use."""
    config = {"checks": [checks.sourced()], "critic": False, "max_iterations": 1}
    for case in cases("summary", half, EVERY_CASE) + cases("qa", half, EVERY_CASE):
        agent = Agent(llm=lambda messages, draft=case["draft"]: draft, reflection=config)
        yield case, agent.invoke(case["prompt"], sources=case["sources"])


def print_figures():
    """Print the share of rejected answers for each part and label."""
    parts = {half: list(judge_all(half)) for half in ("tune", "report")}
    parts["whole"] = parts["tune"] + parts["report"]
    for name, results in parts.items():
        for label, is_good in (("faithful", True), ("unfaithful", False)):
            rejected = [not result.approved for case, result in results if case["good"] == is_good]
            count = sum(rejected)
            total = len(rejected)
            print(f"{name}: {count} of {total} {label} answers rejected ({count / total:.1%})")


def print_failures():
    """Print each finding on a faithful answer, with the text around it."""
    for case, result in judge_all("tune"):
        if not case["good"]:
            continue
        for finding in result.findings:
            start, end = finding.span
            print(repr(case["draft"][max(start - 30, 0) : end + 30]), finding.reason)


if __name__ == "__main__":
    if sys.argv[1:] == ["failures"]:
        print_failures()
    else:
        print_figures()
