"""How often the default critic is wrong, on first drafts whose truth is known."""

import argparse
import json
import urllib.request

import tasks
from quality import wilson
from quality_loops import PATIENCE, one_shot
from quality_server import model_server

from reflectfsm import Agent, Reply
from reflectfsm._core.verdict import Unreadable, read_verdict

MOST_TOKENS = 300
UNLISTED = -20


def default_critic(task, draft, url):
    agent = Agent(
        instructions=tasks.INSTRUCTIONS,
        llm="model",
        base_url=url,
        llm_options={"max_tokens": MOST_TOKENS},
        reflection="minimal",
        timeout=PATIENCE,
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
    try:
        return read_verdict(Reply(choice(url, body)["message"]["content"]), draft).satisfactory
    except Unreadable:
        return None


def leaning(task, draft, url):
    """The log odds of Yes to a bare question: what the model can tell, whatever the format."""
    question = (
        f"Task: {task.prompt}\n\nAnswer: {draft}\n\n"
        "Does the answer meet every requirement of the task? Reply Yes or No."
    )
    body = {"messages": [{"role": "user", "content": question}], "max_tokens": 1}
    first = choice(url, body | {"logprobs": True, "top_logprobs": 10})["logprobs"]["content"][0]
    odds = {entry["token"]: entry["logprob"] for entry in first["top_logprobs"]}
    return odds.get("Yes", UNLISTED) - odds.get("No", UNLISTED)


def choice(url, body):
    with urllib.request.urlopen(f"{url}/chat/completions", json.dumps(body).encode()) as response:
        return json.load(response)["choices"][0]


def sample(some, server):
    """Each right first draft, then a wrong one of the same kind, so that the kind gives no hint."""
    drafts = [(t, one_shot(t, f"{server}/one_shot/{t.id}/1/v1")) for t in some]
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
    parser.add_argument("--tasks", type=int, default=40)
    options = parser.parse_args()
    with model_server() as (server, replies):
        drafts = sample(tasks.load(options.half)[: options.tasks], server)
        urls = [f"{server}/critic/{task.id}/1/v1" for task, _ in drafts]

        def judged(critic):
            """What it says of the right drafts, and of the wrong ones."""
            replies.clear()
            said = [critic(*pair, url) for pair, url in zip(drafts, urls, strict=True)]
            return said[::2], said[1::2]

        for critic in (default_critic, plain_critic):
            right, wrong = judged(critic)
            print(
                f"{critic.__name__}:",
                f"wrong approvals {wilson(wrong.count(True), len(wrong))}",
                f"wrong rejections {wilson(right.count(False), len(right))}",
                f"unreadable {(right + wrong).count(None)}/{len(drafts)}",
                sep="\n    ",
                flush=True,
            )
        ranked = [right > wrong for right, wrong in zip(*judged(leaning), strict=True)]
        print(f"a bare question favours the right draft in {wilson(sum(ranked), len(ranked))}")


if __name__ == "__main__":
    main()
