"""An OpenAI-compatible server whose answers cost nothing, for measuring its clients.

At /<name>/<passes>/<latency in ms>/v1 the critic approves draft number <passes>. It keeps no state
between requests but counts: each draft carries its number, and a rewrite is the next one.
"""

import asyncio
import json
import re
import sys
from collections import Counter, defaultdict

from aiohttp import web

counts = defaultdict(Counter)


def padded(text, size):
    return (text + " lorem ipsum dolor sit amet" * 40)[:size]


def answer(body, passes):
    text = json.dumps(body["messages"])
    number = max(map(int, re.findall(r"(?:DRAFT|NOTE)-(\d+)", text)), default=0)
    draft, good = padded(f"DRAFT-{number + 1}", 1000), number >= passes
    note = padded(f"NOTE-{number}", 200)
    if "<discussion>" in text:  # DSPy asks for advice
        return fields(discussion=note, advice=json.dumps({"self": note}))
    if "<satisfactory>" in text:
        return fields(reflection=note, satisfactory=good)
    if "<answer>" in text:
        return fields(answer=draft)
    last = json.dumps(body["messages"][-1])
    if body.get("response_format") or "satisfactory" in last:
        praison = '"yes"' in json.dumps(body).replace("\\", "") or "'yes'" in last
        decision = ("yes" if good else "no") if praison else good
        return json.dumps({"reflection": note, "satisfactory": decision})
    return draft


def fields(**values):
    """DSPy's format."""
    return "".join(f"<{name}>\n{value}\n</{name}>\n" for name, value in values.items())


async def complete(request):
    raw, route = await request.read(), request.match_info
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


async def counted(request):
    return web.json_response(counts.pop(request.match_info["name"], {}))


if __name__ == "__main__":
    app = web.Application(client_max_size=1 << 24)
    app.router.add_post("/{name}/{passes}/{latency}/v1/chat/completions", complete)
    app.router.add_get("/{name}", counted)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), backlog=2048, access_log=None)
