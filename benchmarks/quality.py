"""Right answers for each call, on public tasks and a real model, measured by `reflectfsm.evals`.

It takes hours on two cores. Drafts are at temperature 0.7, and verdicts at 0.

- IFEval: prompts that GPT-4 answered in 150 words or fewer, without the rules that need NLTK's data
  or count a sign as a letter. Replies are cut at 400 tokens. Mellea runs `RepairTemplateStrategy`,
  and pydantic-ai a validator's retry.
- MBPP: `fixes.code_block`, and `checks.command` with the three asserts. Replies are cut at 300.
- Editing: texts of 200 to 320 words from `pydoc_data.topics`, against 16 terms. Cut at 700.
- The critic: verdicts are cut at 400 tokens, and an unreadable one counts as no error.
- Escalation needs BENCH_SMALL_URL and BENCH_SMALL_MODEL. A token costs by its model's parameters.
"""

import argparse
import os
import sys

import judged
import mbpp
import peer_arms
import prose
from served import PATIENCE, Served

from reflectfsm import Agent, ReflectionConfig, checks, evals, fixes

DRAFTS = 3
AT_ONCE = {"concurrency": 16, "progress": True}


def agent(model, instructions=None, **config):
    reflection = ReflectionConfig(max_iterations=DRAFTS, **config)
    return Agent(llm=model, instructions=instructions, reflection=reflection, timeout=PATIENCE)


def instructions(half, count, rivals=("mellea", "pydantic_ai")):
    import ifeval

    def feedback(text, context):
        return "\n".join(dict.fromkeys(finding.reason for finding in ifeval.rules(text, context)))

    cases = ifeval.cases(half)[:count]
    ours = agent(Served(ifeval.MOST_TOKENS), checks=[ifeval.rules], critic=False)
    others = {
        peer: peer_arms.arm(peer, cases, Served(ifeval.MOST_TOKENS), feedback, DRAFTS)
        for peer in rivals
    }
    show(
        evals.compare(
            ours, cases, lambda text, context: not ifeval.rules(text, context), others, **AT_ONCE
        )
    )


def code(half, count):
    def tests(text, context):
        command = [sys.executable, "-c", mbpp.tests(context)]
        return checks.command(command, "solution.py", timeout=10, score=mbpp.score)(text)

    judges = {"fixes": [fixes.code_block("python")], "checks": [tests], "critic": False}
    ours, cases = agent(Served(mbpp.MOST_TOKENS), mbpp.INSTRUCTIONS, **judges), mbpp.cases(half)
    show(
        evals.compare(
            ours, cases[:count], lambda text, context: tests(text, context).passed, **AT_ONCE
        )
    )


def escalation(half, count):
    """A small model with the large one behind it, against each alone. Cost goes by parameters."""
    if "BENCH_SMALL_URL" not in os.environ:
        print("Not measured: set BENCH_SMALL_URL and BENCH_SMALL_MODEL to a smaller model.")
        return
    import ifeval

    def ours(model, **config):
        return agent(model, checks=[ifeval.rules], critic=False, **config)

    small = Served(ifeval.MOST_TOKENS, server="BENCH_SMALL", price=0.36 / 2.5)
    large = [Served(ifeval.MOST_TOKENS, price=1.0) for _ in range(2)]  # each with its own seeds
    both, alone = ours(small, improve_llm=large[0]), {"small": ours(small), "large": ours(large[1])}
    cases = ifeval.cases(half)[:count]
    show(
        evals.compare(
            both, cases, lambda text, context: not ifeval.rules(text, context), alone, **AT_ONCE
        )
    )


def show(comparison):
    figures = comparison.to_dict()
    first = figures["arms"]["one_shot"]
    print(comparison.conclusion, f"Fixes in code repaired {figures['fixed_in_code']} first drafts.")
    for name, arm in figures["arms"].items():
        line = f"{name}: {arm['right']} of {arm['cases']} right, {arm['tokens']:,} tokens"
        line += f", cost {arm['cost']:,.0f}" if arm["cost"] else ""
        if name != "one_shot":
            price = (arm["tokens"] - first["tokens"]) / (arm["repaired"] or 1)
            line += f", {arm['repaired']} repairs at {price:,.0f} tokens each"
        if lead := figures["leads"].get(name):
            line += "; our lead {difference:+.1%} ({low:+.1%} to {high:+.1%})".format_map(lead)
        print("   ", line)


def editing(half, count, rewrites=("auto", "edit")):
    cases = prose.cases(half)[:count]
    for rewrite in rewrites:
        judges = {"checks": [checks.forbids(*prose.BANNED)], "critic": False, "rewrite": rewrite}
        results = agent(Served(prose.MOST_TOKENS), **judges).batch(cases, concurrency=16)
        pairs = [(case["draft"], result.text) for case, result in zip(cases, results, strict=True)]
        before, after = (sum(map(prose.faults, texts)) for texts in zip(*pairs, strict=True))
        kept = [
            s in " ".join(new.split()) for old, new in pairs for s in prose.clean_sentences(old)
        ]
        print(
            f"{rewrite}: {sum(r.approved for r in results)} of {len(cases)} texts pass, "
            f"{before - after} of {before} faults gone, {sum(kept)} of {len(kept)} clean sentences "
            f"intact, {sum(r.usage.input_tokens for r in results):,} tokens in and "
            f"{sum(r.usage.output_tokens for r in results):,} out"
        )


def critics(name, cases, ways):
    for way, judges in ways.items():
        critic = agent(Served(judged.MOST_TOKENS, temperature=0), **judges)
        found = evals.calibrate(critic, cases, **AT_ONCE)
        written = found.to_dict()["usage"]["output_tokens"]
        print(f"{name}, {way}: {found.conclusion} Tokens written: {written:,}.")


def llmbar(half, count):
    named = judged.CRITERIA["llmbar"]
    ways = {"one text": {"criteria": " ".join(named.values())}, "named": {"criteria": named}}
    critics("LLMBar", judged.llmbar(half)[:count], ways)


def qags(half, count):
    named = judged.CRITERIA["qags"]
    ways = {"one text": {"criteria": " ".join(named.values())}, "named": {"criteria": named}}
    critics("QAGS", judged.qags(half)[:count], ways)
    no_critic = {"checks": [checks.sourced()], "critic": False}  # it is free, so it takes them all
    critics("QAGS", judged.qags(half), {"sourced() alone": no_critic})


# How many cases of the half each row takes, kept small for two cores.
ROWS = {instructions: 68, code: 40, editing: 9, llmbar: 16, qags: 16, escalation: 12}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--cases", type=int, help="for each row, in place of its own number")
    parser.add_argument("rows", nargs="*", default=[row.__name__ for row in ROWS])
    options = parser.parse_args()
    for row in (row for row in ROWS if row.__name__ in options.rows):
        print(f"\n{row.__name__}", flush=True)
        row(options.half, options.cases or ROWS[row])
