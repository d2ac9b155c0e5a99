"""Measures `checks.supported()` on answers that people have labelled as faithful or unfaithful.

    python benchmarks/grounding.py judge [tune|report]
    python benchmarks/grounding.py seconds
    python benchmarks/grounding.py repair

- `judge` checks 50 faithful and 50 unfaithful answers of each set. It prints how many are misjudged
  and the balanced accuracy. It also counts the flagged sentences of the answers whose faults the
  annotators marked.
- `seconds` measures the CPU time to check five sentences on one thread. The source is either one
  page or 100 pages, at 3,000 characters a page.
- `repair` gives 30 unfaithful RAGTruth answers to an agent as `draft=`. It compares rewriting by
  BENCH_MODEL at BENCH_URL with only removing the unsupported claims. A fault counts as gone only if
  it has not come back in other words. Code cannot tell that, so the texts are saved for reading in
  benchmarks/.work/repaired.json.

The answers come from BENCH_DATA, through `labelled.py`. All tuning used the tuning part alone.
"""

import json
import sys
import time
from collections import Counter

from labelled import RAGTRUTH_SETS, SETS, cases, overlaps
from peers import WORK
from served import TIMEOUT_SECONDS, Served

from reflectfsm import Agent, checks, evals
from reflectfsm.checks._grounding.sentences import sentences

JUDGED_PER_LABEL = 50
REPAIRED_FROM_EACH_SET = 15
TIMED_ANSWERS = 20
PAGE_CHARACTERS = 3000


def make_agent(llm):
    """Return an agent whose only judge is `supported()`."""
    reflection = {"checks": [checks.supported()], "critic": False}
    return Agent(llm=llm, reflection=reflection, timeout=TIMEOUT_SECONDS)


def run_arguments(case):
    """Return the parts of a case that an agent is given."""
    return {name: case[name] for name in ("prompt", "sources", "draft")}


def judge(half="report"):
    """Print how often the check disagrees with the labels, by answer and by sentence."""
    accuracies = []
    sentence_counts = Counter()
    for name in SETS:
        chosen = cases(name, half, JUDGED_PER_LABEL)
        labelled = [run_arguments(case) | {"good": case["good"]} for case in chosen]
        # Calibration only judges the given drafts, so `print` stands in for the model.
        figures = evals.calibrate(make_agent(print), labelled, concurrency=1).to_dict()
        bad = figures["rates"]["bad_approved"]
        good = figures["rates"]["good_rejected"]
        accuracy = 1 - (bad["count"] / bad["of"] + good["count"] / good["of"]) / 2
        accuracies.append(accuracy)
        print(name, bad, good, f"{accuracy:.1%}", figures["p_value"], figures["errors"], flush=True)
        for case in chosen:
            if case["faults"]:
                sentence_counts.update(sentence_outcomes(case))
    print(f"Mean balanced accuracy: {sum(accuracies) / len(accuracies):.1%}")
    for kind, is_faulty in (("faulty", True), ("other", False)):
        flagged = sentence_counts[is_faulty, True]
        total = flagged + sentence_counts[is_faulty, False]
        print(f"Flagged: {flagged} of {total} {kind} sentences")


def sentence_outcomes(case):
    """Yield for each sentence whether the annotators marked it, and whether the check flags it."""
    findings = checks.supported()(case["draft"], sources=case["sources"])
    flagged_spans = [finding.span for finding in findings]
    for sentence in sentences(case["draft"]):
        yield overlaps(sentence.span, case["faults"]), overlaps(sentence.span, flagged_spans)


def seconds():
    """Print the mean CPU time to check five sentences against one page and against 100 pages."""
    import torch

    torch.set_num_threads(1)
    check = checks.supported()
    check("It is loaded.", sources="The model is loaded.")
    all_sources = [case["sources"] for name in SETS for case in cases(name, "report", 200)]
    articles = list(dict.fromkeys(all_sources))
    case_by_source = {
        case["sources"]: case
        for case in cases("summary", "report", 200)
        if len(list(sentences(case["draft"]))) >= 5
    }
    mean_seconds = Counter()
    for number, (source, case) in enumerate(list(case_by_source.items())[:TIMED_ANSWERS]):
        answer = " ".join([sentence.text for sentence in sentences(case["draft"])][:5])
        # The check caches its scores, so each answer is timed with only one of the two sizes.
        if number % 2 == 0:
            pages = 1
            text = source
        else:
            pages = 100
            text = "\n\n".join([source, *(other for other in articles if other != source)])
        began = time.process_time()
        check(answer, sources=text[: PAGE_CHARACTERS * pages])
        mean_seconds[pages] += (time.process_time() - began) / (TIMED_ANSWERS / 2)
    ratio = mean_seconds[100] / mean_seconds[1]
    print(f"One page: {mean_seconds[1]:.1f} s. 100 pages: {ratio:.2f} times that.")


def repair():
    """Repair each unfaithful answer in both ways. Print running totals, and save the texts."""
    found = [
        case for name in RAGTRUTH_SETS for case in cases(name, "report", REPAIRED_FROM_EACH_SET)
    ]
    unfaithful = [case for case in found if not case["good"]]
    # A model that replies "{}" proposes no edit, which leaves removal as the only repair.
    variants = {"removal alone": lambda messages: "{}", "model": Served(500, temperature=0)}
    totals = {variant: Counter() for variant in variants}
    records = []
    for case in unfaithful:
        draft = case["draft"]
        faults = [draft[start:end] for start, end in case["faults"]]
        other_sentences = [
            sentence.text
            for sentence in sentences(draft)
            if not overlaps(sentence.span, case["faults"])
        ]
        record = case | {"faults": faults}
        for variant, llm in variants.items():
            result = make_agent(llm).invoke(**run_arguments(case))
            record[variant] = {"text": result.text, "approved": result.approved}
            totals[variant].update(
                approved=result.approved,
                others=len(other_sentences),
                others_kept=sum(text in result.text for text in other_sentences),
                faults=len(faults),
                faults_as_they_were=sum(text in result.text for text in faults),
            )
        records.append(record)
        (WORK / "repaired.json").write_text(json.dumps(records, indent=1))
        print(len(records), {name: dict(counts) for name, counts in totals.items()}, flush=True)


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    command, *arguments = sys.argv[1:]
    {"judge": judge, "seconds": seconds, "repair": repair}[command](*arguments)
