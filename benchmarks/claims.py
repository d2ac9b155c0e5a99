"""`supported(llm=)` on answers that people have labelled, with any OpenAI-compatible endpoint.

    python benchmarks/claims.py URL judge tune MODEL [MODEL ...]
    python benchmarks/claims.py URL judge report MODEL [MODEL ...]
    python benchmarks/claims.py URL repair JUDGE WRITER

`judge` has each answer judged once. With several models, they share the answers between them.
`repair` gives 30 unfaithful RAGTruth answers as `draft=`. Whether a fault is gone takes reading, so
it saves the texts. Each set is split by source, and the prompt was chosen on the tuning part alone.
"""

import json
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from labelled import SETS, cases
from peers import WORK

from reflectfsm import Agent, checks
from reflectfsm.checks._grounding.sentences import sentences

FAITHFUL_AND_NOT = {"tune": (8, 7), "report": (25, 25)}
REPAIRED_FROM_EACH_SET = 15
PATIENCE = 3000


def run_all(url, jobs, passes):
    """Return the result for each case, given with the names of its judge and its writer."""

    def run(job):
        case, judge, writer = job
        config = {"checks": [checks.supported(llm=judge)], "critic": False}
        config["max_iterations"] = passes
        agent = Agent(llm=writer, base_url=url, reflection=config, timeout=PATIENCE)
        return agent.invoke(case["prompt"], sources=case["sources"], draft=case["draft"])

    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(run, jobs))


def overlaps(span, others):
    return any(start < span[1] and span[0] < end for start, end in others)


def chosen_from(name, half):
    faithful, unfaithful = FAITHFUL_AND_NOT[half]
    found = [case | {"set": name} for case in cases(name, half, max(faithful, unfaithful))]
    good = [case for case in found if case["good"]]
    bad = [case for case in found if not case["good"]]
    return good[:faithful] + bad[:unfaithful]


def judge(url, half, *models):
    chosen = [case for name in SETS for case in chosen_from(name, half)]
    names = [models[number % len(models)] for number in range(len(chosen))]
    results = run_all(url, list(zip(chosen, names, names, strict=True)), passes=1)
    pairs = list(zip(chosen, results, strict=True))
    for name in (*SETS, "all"):
        counts = Counter((c["good"], r.approved) for c, r in pairs if name in (c["set"], "all"))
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
    found = [case for name in SETS[1:] for case in cases(name, "report", REPAIRED_FROM_EACH_SET)]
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
