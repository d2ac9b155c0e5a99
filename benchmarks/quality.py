"""What reflection gains and costs on public tasks, measured by `reflectfsm.evals`.

    python benchmarks/quality.py [instructions] [peers] [code] [editing]

The model is BENCH_MODEL at BENCH_URL. It is also the critic, unless BENCH_CRITIC names another
model on that server. Drafts are sampled at temperature 0.7, and verdicts at 0. Every method starts
from the same first drafts, and writes three drafts at most. A small model takes hours on two cores.

- `instructions` uses the IFEval prompts that GPT-4 answered in 150 words or fewer. It leaves out
  the rules that need NLTK's data or that count a sign as a letter. Replies are cut at 400 tokens.
  It compares checks with asking again, and with the default critic, which is given no check.
- `peers` gives the same prompts and feedback to Mellea's `RepairTemplateStrategy`, and to a
  pydantic-ai validator that asks for a retry.
- `code` uses MBPP, with `fixes.code_block` and a `checks.command` that runs the task's three
  asserts. Replies are cut at 300 tokens.
- `editing` removes 16 terms from texts of 200 to 320 words, which come from `pydoc_data.topics`.
  Replies are cut at 700 tokens.
"""

import argparse
import os
import sys

import mbpp
import peer_relay
import prose
from served import TIMEOUT_SECONDS, Served

from reflectfsm import Agent, ReflectionConfig, checks, evals, fixes

MAX_DRAFTS = 3
CONCURRENCY = 16


def make_agent(model, instructions=None, **settings):
    """Return an agent with these reflection settings, which writes at most MAX_DRAFTS drafts."""
    reflection = ReflectionConfig(max_iterations=MAX_DRAFTS, **settings)
    return Agent(
        llm=model, instructions=instructions, reflection=reflection, timeout=TIMEOUT_SECONDS
    )


def compare(agent, cases, grader, against=None):
    """Measure the agent and its variants, and print their figures."""
    comparison = evals.compare(agent, cases, grader, against, concurrency=CONCURRENCY)
    figures = comparison.to_dict()
    first_drafts = figures["arms"]["one_shot"]
    print(comparison.conclusion, f"Fixes in code repaired {figures['fixed_in_code']} first drafts.")
    for name, variant in figures["arms"].items():
        line = (
            f"{name}: {variant['right']} of {variant['cases']} right, {variant['tokens']:,} tokens"
        )
        line += f", {variant['calls']} calls"
        if name != "one_shot":
            extra_tokens = variant["tokens"] - first_drafts["tokens"]
            tokens_per_repair = extra_tokens / max(variant["repaired"], 1)
            line += f", {variant['repaired']} repairs at {tokens_per_repair:,.0f} tokens each"
            line += f", {variant['approved']} approved, {variant['approved_wrongly']} of them wrong"
        if name in figures["leads"]:
            lead = "; the agent leads by {difference:+.1%} ({low:+.1%} to {high:+.1%})"
            line += lead.format_map(figures["leads"][name])
        print("   ", line, flush=True)


def compare_on_ifeval(cases, against):
    """Compare an agent whose checks are IFEval's own grader with the other agents."""
    import ifeval

    def is_right(text, context):
        return not ifeval.rules(text, context)

    agent = make_agent(Served(ifeval.MAX_TOKENS), checks=[ifeval.rules], critic=False)
    compare(agent, cases, is_right, against)


def instructions(half, count):
    """Compare checks with the default critic on IFEval."""
    import ifeval

    critic = Served(ifeval.MAX_TOKENS, temperature=0, name=os.getenv("BENCH_CRITIC"))
    with_critic = make_agent(Served(ifeval.MAX_TOKENS), llm=critic)
    compare_on_ifeval(ifeval.cases(half)[:count], {"critic": with_critic})


def peers(half, count):
    """Compare the agent with other libraries' retry loops on IFEval."""
    import ifeval

    def feedback(text, context):
        return "\n".join(dict.fromkeys(finding.reason for finding in ifeval.rules(text, context)))

    cases = ifeval.cases(half)[:count]
    for peer in ("mellea", "pydantic_ai"):
        agent = peer_relay.peer_agent(peer, cases, Served(ifeval.MAX_TOKENS), feedback, MAX_DRAFTS)
        compare_on_ifeval(cases, {peer: agent})


def code(half, count):
    """Measure what feedback from failing tests gains on MBPP."""

    def tests(text, context):
        command = [sys.executable, "-c", mbpp.tests(context)]
        return checks.command(command, "solution.py", timeout=10, score=mbpp.score)(text)

    def is_right(text, context):
        return tests(text, context).passed

    agent = make_agent(
        Served(mbpp.MAX_TOKENS),
        mbpp.INSTRUCTIONS,
        fixes=[fixes.code_block("python")],
        checks=[tests],
        critic=False,
    )
    compare(agent, mbpp.cases(half)[:count], is_right)


def editing(half, count):
    """Compare two `rewrite` settings by the faults they remove and the sentences they keep."""
    cases = prose.cases(half)[:count]
    for rewrite in ("auto", "edit"):
        agent = make_agent(
            Served(prose.MAX_TOKENS),
            checks=[checks.forbids(*prose.BANNED)],
            critic=False,
            rewrite=rewrite,
        )
        results = agent.batch(cases, concurrency=CONCURRENCY)
        faults_before = sum(prose.faults(case["draft"]) for case in cases)
        faults_after = sum(prose.faults(result.text) for result in results)
        is_kept = [
            sentence in " ".join(result.text.split())
            for case, result in zip(cases, results, strict=True)
            for sentence in prose.clean_sentences(case["draft"])
        ]
        print(
            f"{rewrite}: {sum(result.approved for result in results)} of {len(cases)} texts pass, "
            f"{faults_before - faults_after} of {faults_before} faults gone, "
            f"{sum(is_kept)} of {len(is_kept)} clean sentences intact, "
            f"{sum(result.usage.input_tokens for result in results):,} tokens in and "
            f"{sum(result.usage.output_tokens for result in results):,} out",
            flush=True,
        )


# The samples are small enough for a small model on two cores.
SAMPLE_SIZES = {instructions: 68, peers: 68, code: 40, editing: 20}

if __name__ == "__main__":
    by_name = {part.__name__: part for part in SAMPLE_SIZES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--cases", type=int, help="the sample size, in place of each part's own")
    parser.add_argument("parts", nargs="*", default=list(by_name))
    options = parser.parse_args()
    for part in (by_name[name] for name in options.parts):
        print(f"\n{part.__name__}", flush=True)
        part(options.half, options.cases or SAMPLE_SIZES[part])
