"""How many of RAGTruth's faithful and unfaithful answers `sourced()` rejects. It calls no model.

The answers are split by their source's id. `sourced.py failures` lists the findings on the faithful
answers of the tuning part, the only ones that may inform a change.
"""

import sys

from labelled import cases

from reflectfsm import Agent, checks

EVERY_CASE = 10**6


def judged(half):
    """Yields each case with its result. The question is the user's turn, as in real use."""
    config = {"checks": [checks.sourced()], "critic": False, "max_iterations": 1}
    for case in cases("summary", half, EVERY_CASE) + cases("qa", half, EVERY_CASE):
        agent = Agent(llm=lambda messages, draft=case["draft"]: draft, reflection=config)
        yield case, agent.invoke(case["prompt"], sources=case["sources"])


def figures():
    parts = {half: list(judged(half)) for half in ("tune", "report")}
    parts["whole"] = parts["tune"] + parts["report"]
    for name, results in parts.items():
        for label, is_good in (("faithful", True), ("unfaithful", False)):
            rejected = [not result.approved for case, result in results if case["good"] == is_good]
            count, total = sum(rejected), len(rejected)
            print(f"{name}: {count} of {total} {label} answers rejected ({count / total:.1%})")


def failures():
    for case, result in judged("tune"):
        for finding in result.findings if case["good"] else ():
            start, end = finding.span
            print(repr(case["draft"][max(start - 30, 0) : end + 30]), finding.reason)


if __name__ == "__main__":
    failures() if sys.argv[1:] == ["failures"] else figures()
