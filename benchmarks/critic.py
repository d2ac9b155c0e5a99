"""How often the default critic is wrong, on first drafts whose truth is known."""

import argparse
import json
import urllib.request

import tasks
from quality import wilson
from quality_loops import one_shot
from quality_server import model_server

from reflectfsm import Agent, Reply
from reflectfsm._core.verdict import Unreadable, read_verdict

MOST_TOKENS = 300


def default_critic(task, draft, url):
    agent = Agent(
        instructions=tasks.INSTRUCTIONS,
        llm="model",
        base_url=url,
        llm_options={"max_tokens": MOST_TOKENS},
        reflection="minimal",
        timeout=900,
    )
    result = agent.invoke(task.prompt, draft=draft)
    if result.error:
        raise result.error
    return None if result.stop_reason == "parse_error" else result.approved


def plain_critic(task, draft, url):
    """What a hand-written loop asks, as the baseline."""
    fields = {"reflection": {"type": "string"}, "satisfactory": {"type": "boolean"}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    question = (
        f"Task: {task.prompt}\n\nAnswer: {draft}\n\nReflect on this answer. Reply in JSON, with "
        'your "reflection" and whether it is "satisfactory".'
    )
    body = {
        "messages": [{"role": "user", "content": question}],
        "max_tokens": MOST_TOKENS,
        "response_format": {"type": "json_schema", "json_schema": {"name": "v", "schema": schema}},
    }
    with urllib.request.urlopen(f"{url}/chat/completions", json.dumps(body).encode()) as response:
        text = json.load(response)["choices"][0]["message"]["content"]
    try:
        return read_verdict(Reply(text), draft).satisfactory
    except Unreadable:
        return None


def sample(some, server):
    """Each right first draft, and a wrong one of the same kind, so that the kind gives no hint."""
    drafts = [(t, one_shot(t, f"{server}/one_shot/{t.id}/v1")) for t in some]
    right = [pair for pair in drafts if pair[0].right(pair[1])]
    wrong = [pair for pair in drafts if pair not in right]
    chosen = []
    for task, draft in right:
        if twin := next((pair for pair in wrong if pair[0].kind == task.kind), None):
            wrong.remove(twin)
            chosen += [(task, draft), twin]
    return chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["tune", "report"], default="report")
    parser.add_argument("--tasks", type=int, default=len(tasks.load("report")))
    options = parser.parse_args()
    with model_server() as (server, replies):
        drafts = sample(tasks.load(options.half)[: options.tasks], server)
        for critic in (default_critic, plain_critic):
            replies.clear()
            said = {True: [], False: []}
            for task, draft in drafts:
                said[task.right(draft)].append(critic(task, draft, f"{server}/critic/{task.id}/v1"))
            print(
                f"{critic.__name__}:",
                f"wrong approvals {wilson(said[False].count(True), len(said[False]))}",
                f"wrong rejections {wilson(said[True].count(False), len(said[True]))}",
                f"unreadable {(said[True] + said[False]).count(None)}/{len(drafts)}",
                sep="\n    ",
                flush=True,
            )


if __name__ == "__main__":
    main()
