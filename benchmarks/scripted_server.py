"""An OpenAI-compatible server with scripted replies, for measuring the cost of its clients.

    python benchmarks/scripted_server.py PORT

A client's base URL is /NAME/PASSES/LATENCY/v1. The server waits LATENCY milliseconds before each
reply, and its critic approves draft number PASSES. `GET /NAME` returns how many calls and bytes
were sent under that name, and resets those counts.

The server does not remember conversations. Each draft starts with DRAFT-n and each critique with
NOTE-n, so the highest number in a request shows which pass it belongs to.
"""

import asyncio
import json
import re
import sys
from collections import Counter, defaultdict

from aiohttp import web

counts = defaultdict(Counter)


def padded(text, size):
    """Return the text, filled up to `size` characters."""
    return (text + " lorem ipsum dolor sit amet" * 40)[:size]


def answer(body, passes):
    """Return a draft or a verdict, in the format that the request asks for."""
    text = json.dumps(body["messages"])
    number = max(map(int, re.findall(r"(?:DRAFT|NOTE)-(\d+)", text)), default=0)
    draft = padded(f"DRAFT-{number + 1}", 1000)
    is_approved = number >= passes
    note = padded(f"NOTE-{number}", 200)
    if "<discussion>" in text:  # DSPy asks for advice before it tries again.
        return dspy_fields(discussion=note, advice=json.dumps({"self": note}))
    if "<satisfactory>" in text:
        return dspy_fields(reflection=note, satisfactory=is_approved)
    if "<answer>" in text:
        return dspy_fields(answer=draft)
    last = json.dumps(body["messages"][-1])
    if body.get("response_format") or "satisfactory" in last:
        is_praisonai = '"yes"' in json.dumps(body).replace("\\", "") or "'yes'" in last
        decision = is_approved
        if is_praisonai:  # PraisonAI expects a word, where the others expect a boolean.
            decision = "yes" if is_approved else "no"
        return json.dumps({"reflection": note, "satisfactory": decision})
    return draft


def dspy_fields(**values):
    """Return the values in DSPy's format, with a tag around each."""
    return "".join(f"<{name}>\n{value}\n</{name}>\n" for name, value in values.items())


async def complete(request):
    """Serve a chat completion. A streamed one arrives in a single chunk."""
    raw = await request.read()
    route = request.match_info
    counts[route["name"]].update(calls=1, bytes=len(raw))
    if latency := int(route["latency"]):
        await asyncio.sleep(latency / 1000)
    body = json.loads(raw)
    message = {"role": "assistant", "content": answer(body, int(route["passes"]))}
    reply = {
        "id": "x",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 300, "completion_tokens": 200, "total_tokens": 500},
    }
    if not body.get("stream"):
        return web.json_response(reply)
    reply |= {"object": "chat.completion.chunk"}
    reply["choices"] = [{"index": 0, "delta": message, "finish_reason": "stop"}]
    events = f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n"
    return web.Response(text=events, content_type="text/event-stream")


async def take_counts(request):
    """Serve the counts for a name, and reset them."""
    return web.json_response(counts.pop(request.match_info["name"], {}))


if __name__ == "__main__":
    app = web.Application(client_max_size=1 << 24)
    app.router.add_post("/{name}/{passes}/{latency}/v1/chat/completions", complete)
    app.router.add_get("/{name}", take_counts)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=2048, access_log=None)
