"""Measures `supported(llm=)` on answers that people have labelled as faithful or unfaithful.

    python benchmarks/claims.py URL judge tune MODEL [MODEL ...]
    python benchmarks/claims.py URL judge report MODEL [MODEL ...]
    python benchmarks/claims.py URL repair JUDGE WRITER

URL is any OpenAI-compatible endpoint. The answers come from BENCH_DATA, through `labelled.py`. The
prompt was chosen on the tuning part alone.

- `judge` has each answer judged once, and prints how many are misjudged. If you name several
  models, the answers are divided among them.
- `repair` gives 30 unfaithful RAGTruth answers to an agent as `draft=`. Code cannot tell whether a
  fault has come back in other words, so the texts are saved for reading in benchmarks/.work.
"""

import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from labelled import RAGTRUTH_SETS, SETS, cases, overlaps
from peers import WORK

from reflectfsm import Agent, checks
from reflectfsm.checks._grounding.sentences import sentences

FAITHFUL_AND_UNFAITHFUL_COUNTS = {"tune": (8, 7), "report": (25, 25)}
REPAIRED_FROM_EACH_SET = 15
TIMEOUT_SECONDS = 3000


def run_all(url, jobs, passes):
    """Return the result for each case, given with the names of its judge and its writer."""

    def run(job):
        case, judge, writer = job
        config = {"checks": [checks.supported(llm=judge)], "critic": False}
        config["max_iterations"] = passes
        agent = Agent(llm=writer, base_url=url, reflection=config, timeout=TIMEOUT_SECONDS)
        return agent.invoke(case["prompt"], sources=case["sources"], draft=case["draft"])

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def sample_of(name, half):
    """Return the faithful and the unfaithful cases to judge from one set."""
    faithful, unfaithful = FAITHFUL_AND_UNFAITHFUL_COUNTS[half]
    found = [case | {"set": name} for case in cases(name, half, max(faithful, unfaithful))]
    good = [case for case in found if case["good"]]
    bad = [case for case in found if not case["good"]]
    return good[:faithful] + bad[:unfaithful]


def judge(url, half, *models):
    """Print how often the check disagrees with the labels, for each set and in total."""
    chosen = [case for name in SETS for case in sample_of(name, half)]
    names = [models[number % len(models)] for number in range(len(chosen))]
    results = run_all(url, list(zip(chosen, names, names, strict=True)), passes=1)
    pairs = list(zip(chosen, results, strict=True))
    for name in (*SETS, "all"):
        counts = Counter(
            (case["good"], result.approved)
            for case, result in pairs
            if name in (case["set"], "all")
        )
        good = counts[True, True] + counts[True, False]
        bad = counts[False, True] + counts[False, False]
        accuracy = (counts[True, True] / good + counts[False, False] / bad) / 2
        print(
            f"{name}: {counts[False, True]} of {bad} unfaithful approved, "
            f"{counts[True, False]} of {good} faithful rejected, balanced accuracy {accuracy:.1%}"
        )
    print("Stop reasons:", dict(Counter(result.stop_reason for result in results)))
    print("Tokens for each answer:", sum(r.usage.tokens for r in results) // len(results))
    save(f"claims-{half}-{models[0]}.json", pairs)


def repair(url, judge, writer):
    """Repair the unfaithful answers, and print how many faults and other sentences remain."""
    found = [
        case for name in RAGTRUTH_SETS for case in cases(name, "report", REPAIRED_FROM_EACH_SET)
    ]
    chosen = [case for case in found if not case["good"]]
    results = run_all(url, [(case, judge, writer) for case in chosen], passes=3)
    pairs = list(zip(chosen, results, strict=True))
    counts = Counter()
    for case, result in pairs:
        draft = case["draft"]
        others = [s.text for s in sentences(draft) if not overlaps(s.span, case["faults"])]
        counts.update(
            approved=result.approved,
            calls=result.usage.calls,
            other_sentences=len(others),
            other_sentences_kept=sum(text in result.text for text in others),
            faults=len(case["faults"]),
            faults_unchanged=sum(draft[start:end] in result.text for start, end in case["faults"]),
        )
    print(dict(counts))
    save("claims-repaired.json", pairs)


def save(name, pairs):
    """Write each case with its result, for reading."""
    rows = []
    for case, result in pairs:
        faults = [case["draft"][start:end] for start, end in case["faults"]]
        outcome = {"text": result.text, "approved": result.approved, "feedback": result.feedback}
        replies = [call.reply.text for call in result.trace.calls if call.reply]
        rows.append(case | outcome | {"faults": faults, "replies": replies})
    WORK.mkdir(exist_ok=True)
    (WORK / name).write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    url, command, *arguments = sys.argv[1:]
    {"judge": judge, "repair": repair}[command](url, *arguments)
