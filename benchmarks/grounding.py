"""`supported()` on answers that people have labelled: `judge`, `seconds` and `mend`.

Each set is split by source, and all choices were made on two fifths. `mend` gives 30 unfaithful
RAGTruth answers as `draft=`. A fault counts as gone if it is not there in new words either.
"""

import json
import sys
import time
from collections import Counter

from labelled import SETS, cases
from peers import WORK
from served import PATIENCE, Served

from reflectfsm import Agent, checks, evals
from reflectfsm.checks._grounding.sentences import sentences

EACH = 50
MENDED = 15


def agent_with(llm):
    return Agent(
        llm=llm, reflection={"checks": [checks.supported()], "critic": False}, timeout=PATIENCE
    )


def options(case):
    return {name: case[name] for name in ("prompt", "sources", "draft")}


def meets(span, others):
    return any(start < span[1] and span[0] < end for start, end in others)


def judge(half="report"):
    accuracies, places = [], Counter()
    for name in SETS:
        chosen = cases(name, half, EACH)
        labelled = [options(case) | {"good": case["good"]} for case in chosen]
        figures = evals.calibrate(agent_with(print), labelled, concurrency=1).to_dict()
        bad, good = (figures["rates"][kind] for kind in ("bad_approved", "good_rejected"))
        accuracies.append(1 - (bad["count"] / bad["of"] + good["count"] / good["of"]) / 2)
        print(
            name,
            bad,
            good,
            f"{accuracies[-1]:.1%}",
            figures["p_value"],
            figures["errors"],
            flush=True,
        )
        for case in (case for case in chosen if case["faults"]):
            flagged = [f.span for f in checks.supported()(case["draft"], sources=case["sources"])]
            for sentence in sentences(case["draft"]):
                places[meets(sentence.span, case["faults"]), meets(sentence.span, flagged)] += 1
    print(f"Mean balanced accuracy: {sum(accuracies) / len(accuracies):.1%}")
    for kind, is_faulty in (("faulty", True), ("other", False)):
        found, missed = places[is_faulty, True], places[is_faulty, False]
        print(f"Flagged: {found} of {found + missed} {kind} sentences")


def seconds():
    """CPU time for five sentences, against the first 3,000 characters of a source and 100 pages."""
    import torch

    torch.set_num_threads(1)
    check, found = checks.supported(), cases("summary", "report", 200)
    check("It is loaded.", sources="The model is loaded.")
    articles = list(dict.fromkeys(c["sources"] for s in SETS for c in cases(s, "report", 200)))
    own = {c["sources"]: c for c in found if len(list(sentences(c["draft"]))) >= 5}
    spent = Counter()
    for number, (source, case) in enumerate(list(own.items())[:20]):
        answer = " ".join([sentence.text for sentence in sentences(case["draft"])][:5])
        pages = 100 if number % 2 else 1  # no answer twice, since the model remembers
        text = "\n\n".join([source, *(other for other in articles if other != source)])
        began = time.process_time()
        check(answer, sources=(source if pages == 1 else text)[: 3000 * pages])
        spent[pages] += (time.process_time() - began) / 10
    print(f"One page: {spent[1]:.1f} s. 100 pages: {spent[100] / spent[1]:.2f} times that.")


def mend():
    """Whether a fault is gone takes reading, so the texts are saved for that."""
    chosen = [c for name in SETS[1:] for c in cases(name, "report", MENDED) if not c["good"]]
    arms = {"removal alone": lambda messages: "{}", "model": Served(500, temperature=0)}
    figures, texts = {arm: Counter() for arm in arms}, []
    for case in chosen:
        draft = case["draft"]
        texts.append(case | {"faults": [draft[start:end] for start, end in case["faults"]]})
        for arm, llm in arms.items():
            result = agent_with(llm).invoke(**options(case))
            texts[-1][arm] = {"text": result.text, "approved": result.approved}
            others = [s.text for s in sentences(draft) if not meets(s.span, case["faults"])]
            figures[arm].update(
                approved=result.approved,
                others=len(others),
                others_kept=sum(text in result.text for text in others),
                faults=len(case["faults"]),
                faults_as_they_were=sum(text in result.text for text in texts[-1]["faults"]),
            )
        (WORK / "mended.json").write_text(json.dumps(texts, indent=1))
        print(len(texts), {arm: dict(counts) for arm, counts in figures.items()}, flush=True)


if __name__ == "__main__":
    WORK.mkdir(exist_ok=True)
    {"judge": judge, "seconds": seconds, "mend": mend}[sys.argv[1]](*sys.argv[2:])
