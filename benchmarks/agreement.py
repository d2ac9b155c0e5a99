"""Measures the accuracy and the cost of voting with `Agreement`, using `evals.compare`.

    python benchmarks/agreement.py recorded|cascade|peer|latency
    python benchmarks/agreement.py gsm8k|ways [QUESTIONS]

A vote ends when one answer has a given lead, which is how many more votes it has than any other.
These commands replay published samples of strong models from BENCH_DATA (see `recorded.py`):

- `recorded` compares a lead of three with a majority of 40 samples, and with Adaptive-Consistency.
- `cascade` takes two samples from GPT-3.5, and asks GPT-4 only if they do not agree.
- `peer` compares a lead of two, in at most five samples, with its-hub's majority of five.

`latency` needs no data. It times a lead of three against one call, on a scripted server that waits
200 ms before each reply.

These commands ask BENCH_MODEL at BENCH_URL, at temperature 0.7 and for at most 500 tokens:

- `gsm8k` compares a vote of at most three samples with one call, on 50 GSM8K questions.
- `ways` tries instructions that make the second sample differ from the first. It uses 20 questions
  from the tuning half.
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
from recorded import Recorded, as_recorded, date_samples, reasoning_samples
from served import TIMEOUT_SECONDS, Served

from reflectfsm import Agent, Agreement, Way, evals

ORDERS = 3
MAX_SAMPLES = 40
WAYS = {
    "plan": "First make a short plan, then carry it out.",
    "equation": "Where you can, set up equations and solve them.",
    "backwards": "Begin with what is asked for, and work backwards to what is given.",
    "restate": "First restate the question in your own words, then solve it.",
}


def voting_agent(llm, max_samples, improve_llm=None, **agreement):
    """Return an agent whose critic is `Agreement(**agreement)`."""
    config = {
        "critic": Agreement(**agreement),
        "max_iterations": max_samples,
        "improve_llm": improve_llm,
    }
    return Agent(llm=llm, reflection=config, timeout=TIMEOUT_SECONDS)


def compare(agent, truth, against=None):
    """Return the figures of `evals.compare`. `truth` maps each question to its correct answer."""

    def is_right(text, prompt):
        return text == truth[prompt]

    return evals.compare(agent, list(truth), is_right, against, concurrency=1).to_dict()


def show(name, variant):
    """Print the figures of one variant of a comparison."""
    cases = variant["cases"]
    print(
        f"{name}: {variant['right']} of {cases} right ({variant['share']:.2%}), "
        f"{variant['calls'] / cases:.2f} calls each, {variant['tokens']:,} tokens, "
        f"{variant['approved']} approved, {variant['approved_wrongly']} of them wrong",
        flush=True,
    )


def majority(samples):
    """Return the most common answer, or None if no sample has an answer."""
    votes = Counter(sample for sample in samples if as_recorded(sample))
    return votes.most_common(1)[0][0] if votes else None


@cache
def is_confident(leader_votes, runner_up_votes):
    """Return whether Adaptive-Consistency's Beta rule stops, at its default threshold of 0.95."""
    count = leader_votes + runner_up_votes + 1
    return sum(comb(count, n) for n in range(leader_votes + 1)) / 2**count >= 0.95


def until_confident(samples):
    """Return the samples that Adaptive-Consistency draws before it stops."""
    votes = Counter()
    for taken, answer in enumerate(samples[:MAX_SAMPLES], 1):
        if as_recorded(answer):
            votes[answer] += 1
        # The zeros stand in for a leader or a runner-up that does not exist yet.
        ranked = [*sorted(votes.values(), reverse=True), 0, 0]
        if is_confident(ranked[0], ranked[1]):
            return samples[:taken]
    return samples[:MAX_SAMPLES]


def recorded():
    """Compare a lead of three with two other rules for when to stop sampling."""
    rules = {
        "forty": lambda samples: samples[:MAX_SAMPLES],
        "Adaptive-Consistency": until_confident,
    }
    for name in ("gpqa_diamond", "math500"):
        samples, truth = reasoning_samples(name, ORDERS)
        agent = voting_agent(Recorded(samples), MAX_SAMPLES, lead=3, key=as_recorded)
        for variant, figures in compare(agent, truth)["arms"].items():
            show(f"{name}, {variant}", figures)
        for rule, take in rules.items():
            taken = {question: take(samples[question]) for question in truth}
            right = sum(majority(taken[question]) == truth[question] for question in truth)
            calls = sum(map(len, taken.values()))
            print(f"{name}, {rule}: {right / len(truth):.2%}, {calls / len(truth):.2f} calls each")


def cascade():
    """Compare GPT-4 alone with a vote of a cheap model that falls back on GPT-4."""
    gpt4_samples, truth = date_samples("GPT4_result/date_greedy_cot1", ORDERS)
    right = sum(gpt4_samples[question][0] == truth[question] for question in truth)
    print(f"GPT-4 alone: {right / len(truth):.2%}")
    # The "cot1" samples reason in words (chain of thought), and "pot1" in a program.
    for pair in (("cot1", "cot1"), ("cot1", "pot1")):
        cheap_models = {}
        for name in pair:
            samples, _ = date_samples(f"GPT3_result/date_{name}", ORDERS)
            cheap_models[name] = Recorded(samples)
        ways = [Way(name, llm=cheap_models[name]) for name in pair]
        gpt4 = Recorded(gpt4_samples)
        agent = voting_agent(cheap_models["cot1"], 3, gpt4, ways=ways, key=as_recorded)
        figures = compare(agent, truth)["arms"]["agent"]
        show(f"{pair}, {len(gpt4.asked) / len(truth):.1%} sent to GPT-4", figures)


def peer():
    """Compare `Agreement` with its-hub's vote on the same samples."""
    for name in ("gpqa_diamond", "math500"):
        samples, truth = reasoning_samples(name, 1)
        samples_file = peers.WORK / "samples.json"
        samples_file.write_text(json.dumps(samples))
        winners = json.loads(peers.run("its_hub", "peer_votes.py", samples_file))
        its_hub = Agent(llm=Recorded({question: [text] for question, text in winners.items()}))
        agent = voting_agent(Recorded(samples), 5, key=as_recorded)
        figures = compare(agent, truth, {"its": its_hub})
        show(f"{name}, a lead of two in five", figures["arms"]["agent"])
        print(f"its-hub, 5 calls each: {figures['arms']['its']['share']:.2%}", figures["leads"])


def latency():
    """Compare the time of a unanimous vote of three with the time of one call."""

    def median_seconds(run, agent):
        times = []
        for _ in range(21):
            began = time.perf_counter()
            run(agent, "Go.")
            times.append(time.perf_counter() - began)
        return median(times)

    with scripted_server() as server, asyncio.Runner() as loop:
        model = {"llm": "m", "base_url": f"{server}/x/1/200/v1"}
        plain = Agent(**model)
        voting = Agent(**model, reflection={"critic": Agreement(lead=3)})
        assert voting.invoke("Go.").usage.calls == 3
        runners = {
            "sync": Agent.invoke,
            "async": lambda agent, prompt: loop.run(agent.ainvoke(prompt)),
        }
        for name, run in runners.items():
            one_call = median_seconds(run, plain)
            vote = median_seconds(run, voting)
            print(f"{name}: a lead of three takes {vote / one_call:.2f} times one call")


def last_number_is_right(text, context):
    """Grade a reply by its last number. The grader uses no code from reflectfsm."""
    numbers = re.findall(r"-?\d[\d,]*(?:\.\d+)?", text)
    expected = float(str(context).replace(",", ""))
    return bool(numbers) and float(numbers[-1].replace(",", "")) == expected


def measure_on_gsm8k(name, agent, half, count):
    """Print the figures of the agent and of a single call, on `count` GSM8K questions."""
    rows = public.select_half(public.rows("gsm8k"), half)[: int(count)]
    cases = [{"prompt": row["question"], "context": row["answer"]} for row in rows]
    figures = evals.compare(agent, cases, last_number_is_right, concurrency=16).to_dict()
    for variant in ("one_shot", "agent"):
        show(f"{name}, {variant}", figures["arms"][variant])
    print(figures["conclusion"], flush=True)


def gsm8k(count=50):
    """Measure a vote of at most three samples on the reporting half."""
    measure_on_gsm8k("agreement", voting_agent(Served(500), 3), "report", count)


def ways(count=20):
    """Measure two samples with the same prompt, and then with each of WAYS for the second."""
    pairs = {"same": [], **{name: ["", way] for name, way in WAYS.items()}}
    for name, pair in pairs.items():
        measure_on_gsm8k(name, voting_agent(Served(500), 2, ways=pair), "tune", count)


if __name__ == "__main__":
    peers.WORK.mkdir(exist_ok=True)
    parts = (recorded, cascade, peer, latency, gsm8k, ways)
    {part.__name__: part for part in parts}[sys.argv[1]](*sys.argv[2:])
