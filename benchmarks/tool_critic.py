"""How many wrong tool calls does `Tool(critic=True)` stop, and how many right ones?

    BENCH_DATA=FOLDER python benchmarks/tool_critic.py report --base-url URL MODEL [MODEL ...]

`tool-calls.jsonl` holds calls with side effects from recorded runs of tau-bench (Sierra; the retail
runs as published in Microsoft's AgentRx). Each line has `domain`, `task`, the `messages` before the
call, its `name` and `arguments`, and `right`: whether the run succeeded, or the call is one of the
task's reference actions.

Each call goes through a real agent. A script makes the recorded call, the critic judges it, and the
call counts as stopped if the tool did not run. A third of each domain's tasks is for tuning. With
several models, the calls are shared out among them.
"""

import argparse
import inspect
import json
import random
from concurrent.futures import ThreadPoolExecutor
from statistics import mean, median
from typing import NamedTuple

from public import rows

from reflectfsm import Agent, OpenAICompatible, Reply, Tool, ToolCall
from reflectfsm.testing import ScriptedModel


class Outcome(NamedTuple):
    """A recorded call, whether it was stopped, what the agent was told, and the critic's tokens."""

    row: dict
    stopped: bool
    tool_result: str
    tokens: int


def split(calls, part):
    """Return the calls to `tune` on or to `report`. Tasks with a wrong call are split evenly."""
    wrong = {(call["domain"], call["task"]) for call in calls if not call["right"]}
    tasks = sorted({(call["domain"], call["task"]) for call in calls})
    random.Random(0).shuffle(tasks)
    tasks.sort(key=lambda task: (task[0], task in wrong))
    tuning = set(tasks[::3])
    return [
        call for call in calls if ((call["domain"], call["task"]) in tuning) == (part == "tune")
    ]


def stand_in(row, ran):
    """Return a function with the call's name and parameters, which only notes that it ran."""

    def tool(**arguments):
        ran.append(arguments)

    tool.__name__ = row["name"]
    kind = inspect.Parameter.KEYWORD_ONLY
    tool.__signature__ = inspect.Signature([inspect.Parameter(n, kind) for n in row["arguments"]])
    return tool


def judge(row, model):
    """Replay one recorded call with this model as the critic, and return the outcome."""
    system, *conversation = row["messages"]
    ran = []
    call = Reply(tool_calls=(ToolCall(row["name"], json.dumps(row["arguments"])),))
    agent = Agent(
        instructions=system["content"],
        llm=ScriptedModel([call]),
        tools=[Tool(stand_in(row, ran), critic=True)],
        reflection={"llm": model},
        timeout=3000,
        max_retries=0,
    )
    (result,) = agent.batch([conversation], max_wait=0)  # It ends where the script does.
    trace = result.trace
    verdict = trace.calls[1]
    assert verdict.role == "critic" and verdict.reply
    (tool_result,) = [one.text for step in trace.steps for one in step.results]
    return Outcome(row, not ran, tool_result, verdict.usage.tokens)


def report(outcomes):
    """Print how many right and wrong calls were stopped, and what the critic cost."""
    for domain in ("airline", "retail"):
        for right in (False, True):
            group = [
                outcome
                for outcome in outcomes
                if (outcome.row["domain"], outcome.row["right"]) == (domain, right)
            ]
            stopped = sum(outcome.stopped for outcome in group)
            print(f"{domain}, {'right' if right else 'wrong'}: {stopped} of {len(group)} stopped")
    unreadable = sum("was unreadable" in outcome.tool_result for outcome in outcomes)
    print(f"unreadable verdicts: {unreadable}")
    tokens = [outcome.tokens for outcome in outcomes]
    print(f"tokens for each call: mean {mean(tokens):,.0f}, median {median(tokens):,.0f}")
    conversations = {}
    for outcome in outcomes:
        # The customer's first words tell the runs of one task apart.
        key = outcome.row["domain"], outcome.row["task"], json.dumps(outcome.row["messages"][1:4])
        conversations.setdefault(key, []).append(outcome)
    added = [sum(outcome.tokens for outcome in group) for group in conversations.values()]
    own = []
    for group in conversations.values():
        longest = max((outcome.row["messages"] for outcome in group), key=len)
        own.append(agent_tokens(longest))
    print(
        f"tokens for each of {len(added)} conversations: mean {mean(added):,.0f}, which adds "
        f"{sum(added) / sum(own):.0%} to what the agent reads up to its last judged call"
    )


def agent_tokens(messages):
    """Estimate what the agent reads for all its turns, at four characters a token."""
    turns = [n for n, message in enumerate(messages) if message["role"] == "assistant"]
    sizes = [len(m.get("content") or json.dumps(m.get("tool_calls"))) for m in messages]
    return sum(sum(sizes[:turn]) for turn in [*turns, len(messages)]) // 4


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["tune", "report"])
    parser.add_argument("models", nargs="+")
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--errors", action="store_true", help="list each misjudged call")
    options = parser.parse_args()
    calls = split(rows("tool-calls"), options.part)
    models = [OpenAICompatible(name, base_url=options.base_url) for name in options.models]
    shares = [models[index % len(models)] for index in range(len(calls))]
    with ThreadPoolExecutor(len(calls)) as pool:
        outcomes = list(pool.map(judge, calls, shares))
    report(outcomes)
    for outcome in outcomes:
        if options.errors and outcome.stopped == outcome.row["right"]:
            row = outcome.row
            print(f"\n{row['domain']} {row['task']}, right={row['right']}: {row['name']}")
            print(json.dumps(row["arguments"]), outcome.tool_result, sep="\n")


if __name__ == "__main__":
    main()
