"""Measures the default critic on drafts that people have labelled as good or bad.

    python benchmarks/critic.py verdicts HALF COUNT [praisonai]
    python benchmarks/critic.py loop HALF

- `verdicts` judges COUNT good and COUNT bad drafts of every set, and prints how many are misjudged.
  A verdict that cannot be parsed counts as a rejection. With `praisonai`, PraisonAI's reflection
  prompt judges the drafts instead.
- `loop` gives 60 drafts to the whole loop as `draft=`, and prints how many are changed and
  approved. A GSM8K answer is right if its last number is. Code cannot grade the other sets, so
  their changed texts have to be read.

HALF is `tune` or `report`. The critic is BENCH_MODEL at BENCH_URL, and the model that rewrites is
BENCH_WRITER. BENCH_AT_ONCE limits how many cases run at the same time. To measure another commit,
put its `src` on PYTHONPATH. Each run saves its cases and results in benchmarks/.work.
"""

import json
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import labelled
import peers
import public

from reflectfsm import Agent, OpenAICompatible, ReflectionConfig

TIMEOUT_SECONDS = 7200
LOOP_SIZES = {"gsm8k": 15, "llmbar": 5, "xsum": 5, "ragtruth": 5}


def gsm8k(half, per_label):
    """Return right and wrong solutions to GSM8K questions."""
    answers = {row["question"]: row["answer"] for row in public.rows("gsm8k")}
    rows = public.select_half(public.rows("gsm8k-solutions"), half)
    cases = [
        {
            "prompt": row["question"],
            "draft": row["solution"],
            "good": bool(row["right"]),
            "answer": answers[row["question"]],
        }
        for row in rows
    ]
    return first_of_each_label(cases, per_label)


def llmbar(half, per_label):
    """Return good and bad LLMBar answers, from different pairs as long as there are enough."""
    rows = public.select_half(public.rows("llmbar-natural"), half)
    good = [{"prompt": row["task"], "draft": row["better"], "good": True} for row in rows]
    bad = [{"prompt": row["task"], "draft": row["worse"], "good": False} for row in reversed(rows)]
    return good[:per_label] + bad[:per_label]


def ragtruth(half, per_label):
    """Return RAGTruth cases, of which half are summaries and half are answers to questions."""
    summaries = labelled.cases("summary", half, per_label // 2)
    return summaries + labelled.cases("qa", half, per_label - per_label // 2)


def xsum(half, per_label):
    """Return faithful and unfaithful summaries from QAGS XSum."""
    cases = labelled.cases("xsum", half, per_label)
    return [case | {"prompt": "Summarise the source in one sentence."} for case in cases]


def first_of_each_label(cases, count):
    """Return the first `count` good cases, followed by the first `count` bad ones."""
    good = [case for case in cases if case["good"]]
    bad = [case for case in cases if not case["good"]]
    return good[:count] + bad[:count]


SETS = {"gsm8k": gsm8k, "llmbar": llmbar, "xsum": xsum, "ragtruth": ragtruth}


def model(variable):
    """Return the model that this environment variable names."""
    return OpenAICompatible(os.environ[variable], base_url=os.environ["BENCH_URL"])


def run_case(case, passes):
    """Run an agent on the draft, and return the case with the outcome added."""
    writer = model("BENCH_WRITER" if passes > 1 else "BENCH_MODEL")
    config = ReflectionConfig(1, passes, llm=model("BENCH_MODEL"))
    agent = Agent(llm=writer, reflection=config, timeout=TIMEOUT_SECONDS, max_retries=0)
    result = agent.invoke(case["prompt"], draft=case["draft"], sources=case.get("sources"))
    assert not result.error, result.error
    return case | {
        "approved": result.approved,
        "unreadable": result.stop_reason == "parse_error",
        "text": result.text,
        "feedback": result.drafts[0].feedback,
        "tokens": result.usage.tokens,
        "written": result.usage.output_tokens,
    }


def run_all(cases, passes):
    """Run the cases concurrently, and return them with their outcomes."""
    with ThreadPoolExecutor(int(os.getenv("BENCH_AT_ONCE", len(cases)))) as pool:
        return list(pool.map(lambda case: run_case(case, passes), cases))


def judge_with_praisonai(cases):
    """Return the cases with PraisonAI's verdicts added."""
    path = peers.WORK / "critic-cases.json"
    peers.WORK.mkdir(exist_ok=True)
    path.write_text(json.dumps(cases))
    verdicts = json.loads(peers.run("praisonai", "peer_critic.py", path))
    return [case | verdict for case, verdict in zip(cases, verdicts, strict=True)]


def verdicts(half, per_label, peer=None):
    """Judge each draft once, and print how often the verdict disagrees with the label."""
    cases = [
        case | {"set": name} for name, load in SETS.items() for case in load(half, int(per_label))
    ]
    judged = judge_with_praisonai(cases) if peer else run_all(cases, 1)
    for name in (*SETS, "all"):
        in_set = [case for case in judged if name in (case["set"], "all")]
        good = [case for case in in_set if case["good"]]
        bad = [case for case in in_set if not case["good"]]
        rejected = sum(not case["approved"] for case in good)
        approved = sum(case["approved"] for case in bad)
        accuracy = 1 - (rejected / len(good) + approved / len(bad)) / 2
        print(
            f"{name}: {approved} of {len(bad)} bad approved, {rejected} of {len(good)} good "
            f"rejected, balanced accuracy {accuracy:.1%}"
        )
    print(
        {name: sum(case[name] for case in judged) for name in ("unreadable", "tokens", "written")}
    )
    return judged


def is_right(case):
    """Return whether the last number in the final text is the correct answer."""
    numbers = re.findall(r"-?\d[\d,]*(?:\.\d+)?", case["text"])
    expected = float(str(case["answer"]).replace(",", ""))
    return bool(numbers) and float(numbers[-1].replace(",", "")) == expected


def loop(half):
    """Run up to three passes on some of the drafts that `verdicts HALF 20` judges."""
    cases = [
        case | {"set": name}
        for name, size in LOOP_SIZES.items()
        for case in first_of_each_label(SETS[name](half, 20), size)
    ]
    finished = run_all(cases, 3)
    for good in (False, True):
        part = [case for case in finished if case["good"] == good]
        gsm8k_cases = [case for case in part if case["set"] == "gsm8k"]
        print(
            f"{len(part)} {'good' if good else 'bad'} drafts: "
            f"{sum(case['text'] != case['draft'] for case in part)} changed, "
            f"{sum(case['approved'] for case in part)} approved in the end; "
            f"{sum(map(is_right, gsm8k_cases))} of {len(gsm8k_cases)} GSM8K answers are right"
        )
    print({name: sum(case[name] for case in finished) for name in ("tokens", "written")})
    return finished


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    results = {"verdicts": verdicts, "loop": loop}[command](*arguments)
    peers.WORK.mkdir(exist_ok=True)
    name = "-".join([command, os.environ["BENCH_MODEL"], *arguments])
    (peers.WORK / f"{name}.json").write_text(json.dumps(results, indent=1))
