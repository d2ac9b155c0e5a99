"""The default critic on drafts that people have labelled, alone and in the whole loop.

    critic.py verdicts HALF EACH [praisonai]   judge EACH good and EACH bad drafts of every set
    critic.py loop HALF                        give 60 drafts as `draft=` to the whole loop

HALF is `tune` or `report`. The critic is BENCH_MODEL at BENCH_URL, and the model that rewrites is
BENCH_WRITER. To measure another commit, put its `src` on PYTHONPATH. A verdict that cannot be read
counts as a rejection. Each run prints its figures, and writes its cases to benchmarks/.work.

In the loop, a GSM8K answer is right if its last number is. The other sets have no answer that code
can check, so their changed texts are written out to be read.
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

PATIENCE = 7200
LOOP_SIZES = {"gsm8k": 15, "llmbar": 5, "xsum": 5, "ragtruth": 5}


def gsm8k(half, each):
    answers = {row["question"]: row["answer"] for row in public.rows("gsm8k")}
    rows = public.part(public.rows("gsm8k-solutions"), half)
    return [
        {
            "prompt": row["question"],
            "draft": row["solution"],
            "good": good,
            "answer": answers[row["question"]],
        }
        for good in (True, False)
        for row in [row for row in rows if row["right"] == good][:each]
    ]


def llmbar(half, each):
    """The good and the bad answers are from different pairs, as far as there are enough."""
    rows = public.part(public.rows("llmbar-natural"), half)
    good = [{"prompt": r["task"], "draft": r["better"], "good": True} for r in rows[:each]]
    bad = [{"prompt": r["task"], "draft": r["worse"], "good": False} for r in rows[::-1][:each]]
    return good + bad


def ragtruth(half, each):
    summaries = labelled.cases("summary", half, each // 2)
    return summaries + labelled.cases("qa", half, each - each // 2)


def xsum(half, each):
    cases = labelled.cases("xsum", half, each)
    return [case | {"prompt": "Summarise the source in one sentence."} for case in cases]


SETS = {"gsm8k": gsm8k, "llmbar": llmbar, "xsum": xsum, "ragtruth": ragtruth}


def model(variable):
    return OpenAICompatible(os.environ[variable], base_url=os.environ["BENCH_URL"])


def answer(case, passes):
    writer = model("BENCH_WRITER" if passes > 1 else "BENCH_MODEL")
    config = ReflectionConfig(1, passes, llm=model("BENCH_MODEL"))
    agent = Agent(llm=writer, reflection=config, timeout=PATIENCE, max_retries=0)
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


def all_at_once(cases, passes):
    with ThreadPoolExecutor(int(os.getenv("BENCH_AT_ONCE", len(cases)))) as pool:
        return list(pool.map(lambda case: answer(case, passes), cases))


def by_praisonai(cases):
    path = peers.WORK / "critic-cases.json"
    peers.WORK.mkdir(exist_ok=True)
    path.write_text(json.dumps(cases))
    verdicts = json.loads(peers.run("praisonai", "peer_critic.py", path))
    return [case | verdict for case, verdict in zip(cases, verdicts, strict=True)]


def verdicts(half, each, peer=None):
    cases = [case | {"set": name} for name, make in SETS.items() for case in make(half, int(each))]
    judged = by_praisonai(cases) if peer else all_at_once(cases, 1)
    for name in (*SETS, "all"):
        good = [c for c in judged if name in (c["set"], "all") and c["good"]]
        bad = [c for c in judged if name in (c["set"], "all") and not c["good"]]
        rejected = sum(not case["approved"] for case in good)
        approved = sum(case["approved"] for case in bad)
        accuracy = 1 - (rejected / len(good) + approved / len(bad)) / 2
        print(
            f"{name}: {approved} of {len(bad)} bad approved, {rejected} of {len(good)} good "
            f"rejected, balanced accuracy {accuracy:.1%}"
        )
    print({name: sum(c[name] for c in judged) for name in ("unreadable", "tokens", "written")})
    return judged


def is_right(case):
    numbers = re.findall(r"-?\d[\d,]*(?:\.\d+)?", case["text"])
    expected = float(str(case["answer"]).replace(",", ""))
    return bool(numbers) and float(numbers[-1].replace(",", "")) == expected


def loop(half):
    """The drafts are among those of `verdicts HALF 20`."""
    cases = [
        case | {"set": name}
        for name, size in LOOP_SIZES.items()
        for good in (True, False)
        for case in [case for case in SETS[name](half, 20) if case["good"] == good][:size]
    ]
    ended = all_at_once(cases, 3)
    for good in (False, True):
        part = [case for case in ended if case["good"] == good]
        sums = [case for case in part if case["set"] == "gsm8k"]
        print(
            f"{len(part)} {'good' if good else 'bad'} drafts: "
            f"{sum(case['text'] != case['draft'] for case in part)} changed, "
            f"{sum(case['approved'] for case in part)} approved in the end; "
            f"{sum(map(is_right, sums))} of {len(sums)} GSM8K answers are right"
        )
    print({name: sum(case[name] for case in ended) for name in ("tokens", "written")})
    return ended


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    results = {"verdicts": verdicts, "loop": loop}[command](*arguments)
    peers.WORK.mkdir(exist_ok=True)
    name = "-".join([command, os.environ["BENCH_MODEL"], *arguments])
    (peers.WORK / f"{name}.json").write_text(json.dumps(results, indent=1))
