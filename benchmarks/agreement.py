"""`Agreement`, through `evals.compare`. Name one part.

`recorded`, `cascade` and `peer` replay strong models' samples, shuffled by a seed. `latency` needs
no data. `gsm8k` and `ways` ask the served model at temperature 0.7, for 500 tokens.
"""

import asyncio
import json
import re
import sys
import time
from collections import Counter
from functools import cache
from math import comb
from statistics import median

import peers
import public
from overhead import scripted_server
from recorded import Recorded, as_recorded, dates, reasoning
from served import PATIENCE, Served

from reflectfsm import Agent, Agreement, Way, evals

ORDERS = 3
WAYS = {
    "plan": "First make a short plan, then carry it out.",
    "equation": "Where you can, set up equations and solve them.",
    "backwards": "Begin with what is asked for, and work backwards to what is given.",
    "restate": "First restate the question in your own words, then solve it.",
}


def voting(llm, most, improve_llm=None, **agreement):
    config = {"critic": Agreement(**agreement), "max_iterations": most, "improve_llm": improve_llm}
    return Agent(llm=llm, reflection=config, timeout=PATIENCE)


def compared(agent, truth, against=None):
    def is_right(text, prompt):
        return text == truth[prompt]

    return evals.compare(agent, list(truth), is_right, against, concurrency=1).to_dict()


def show(name, arm):
    cases = arm["cases"]
    print(
        f"{name}: {arm['right']} of {cases} right ({arm['share']:.2%}), "
        f"{arm['calls'] / cases:.2f} calls each, {arm['tokens']:,} tokens, "
        f"{arm['approved']} approved, {arm['approved_wrongly']} of them wrong",
        flush=True,
    )


def majority(samples):
    return next(iter(Counter(filter(as_recorded, samples)).most_common(1)), [None])[0]


@cache
def is_confident(first, second):
    """Adaptive-Consistency's Beta rule, at its default of 0.95."""
    count = first + second + 1
    return sum(comb(count, n) for n in range(first + 1)) / 2**count >= 0.95


def until_confident(samples):
    tally = Counter()
    for taken, answer in enumerate(samples[:40], 1):
        tally.update(filter(as_recorded, [answer]))
        if is_confident(*[*sorted(tally.values(), reverse=True), 0, 0][:2]):
            return samples[:taken]
    return samples[:40]


def recorded():
    rules = {"forty": lambda samples: samples[:40], "Adaptive-Consistency": until_confident}
    for name in ("gpqa_diamond", "math500"):
        samples, truth = reasoning(name, ORDERS)
        arms = compared(voting(Recorded(samples), 40, lead=3, key=as_recorded), truth)["arms"]
        for arm, figures in arms.items():
            show(f"{name}, {arm}", figures)
        for rule, take in rules.items():
            taken = {question: take(samples[question]) for question in truth}
            right = sum(majority(taken[question]) == truth[question] for question in truth)
            calls = sum(map(len, taken.values()))
            print(f"{name}, {rule}: {right / len(truth):.2%}, {calls / len(truth):.2f} calls each")


def cascade():
    strong, truth = dates("GPT4_result/date_greedy_cot1", ORDERS)
    print(f"GPT-4 alone: {sum(strong[q][0] == truth[q] for q in truth) / len(truth):.2%}")
    for pair in (("cot1", "cot1"), ("cot1", "pot1")):
        cheap = {name: Recorded(dates(f"GPT3_result/date_{name}", ORDERS)[0]) for name in pair}
        ways, gpt4 = [Way(name, llm=cheap[name]) for name in pair], Recorded(strong)
        arms = compared(voting(cheap["cot1"], 3, gpt4, ways=ways, key=as_recorded), truth)["arms"]
        show(f"{pair}, {len(gpt4.asked) / len(truth):.1%} sent to GPT-4", arms["agent"])


def peer():
    for name in ("gpqa_diamond", "math500"):
        samples, truth = reasoning(name, 1)
        (given := peers.WORK / "samples.json").write_text(json.dumps(samples))
        chosen = json.loads(peers.run("its_hub", "peer_votes.py", given))
        theirs = Agent(llm=Recorded({question: [text] for question, text in chosen.items()}))
        figures = compared(voting(Recorded(samples), 5, key=as_recorded), truth, {"its": theirs})
        show(f"{name}, a lead of two in five", figures["arms"]["agent"])
        print(f"its-hub, 5 calls each: {figures['arms']['its']['share']:.2%}", figures["leads"])


def latency():
    def timed(call):
        began = time.perf_counter()
        call()
        return time.perf_counter() - began

    with scripted_server() as server, asyncio.Runner() as loop:
        model = {"llm": "m", "base_url": f"{server}/x/1/200/v1"}
        agents = Agent(**model), Agent(**model, reflection={"critic": Agreement(lead=3)})
        assert agents[1].invoke("Go.").usage.calls == 3
        runners = {"sync": Agent.invoke, "async": lambda a, prompt: loop.run(a.ainvoke(prompt))}
        for name, run in runners.items():
            one, three = (
                median(timed(lambda a=agent, run=run: run(a, "Go.")) for _ in range(21))
                for agent in agents
            )
            print(f"{name}: a lead of three takes {three / one:.2f} times one call")


def has_the_number(text, context):
    """The last number of the reply, which is read with none of the product's code."""
    numbers = re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)
    expected = float(str(context).replace(",", ""))
    return bool(numbers) and float(numbers[-1].replace(",", "")) == expected


def on_gsm8k(name, agent, half, count):
    rows = public.part(public.rows("gsm8k"), half)[: int(count)]
    cases = [{"prompt": row["question"], "context": row["answer"]} for row in rows]
    figures = evals.compare(agent, cases, has_the_number, concurrency=16).to_dict()
    for arm in ("one_shot", "agent"):
        show(f"{name}, {arm}", figures["arms"][arm])
    print(figures["conclusion"], flush=True)


def gsm8k(count=50):
    on_gsm8k("agreement", voting(Served(500), 3), "report", count)


def ways(count=20):
    pairs = {"same": [], **{name: ["", way] for name, way in WAYS.items()}}
    for name, pair in pairs.items():
        on_gsm8k(name, voting(Served(500), 2, ways=pair), "tune", count)


if __name__ == "__main__":
    peers.WORK.mkdir(exist_ok=True)
    parts = (recorded, cascade, peer, latency, gsm8k, ways)
    {part.__name__: part for part in parts}[sys.argv[1]](*sys.argv[2:])
