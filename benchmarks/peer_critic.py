"""PraisonAI's verdict on each draft in a file of cases. `critic.py` runs this in its environment.

A stand-in for the model answers PraisonAI's first request with the draft, and records its second,
which asks for a reflection. That request is then sent to BENCH_MODEL.
"""

import json
import os
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

APPROVAL = json.dumps({"reflection": "Fine.", "satisfactory": "yes"})
scripted_replies = []
requests = []


class StandIn(BaseHTTPRequestHandler):
    """Records each request. It replies with the scripted draft, and after that with approval."""

    def do_POST(self):
        requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        message = {
            "role": "assistant",
            "content": scripted_replies.pop() if scripted_replies else APPROVAL,
        }
        choice = {"index": 0, "message": message, "finish_reason": "stop"}
        reply = {"id": "1", "object": "chat.completion", "created": 0, "choices": [choice]}
        data = json.dumps(reply | {"model": "gpt-4o"}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def reflection_request(case):
    """Return the request with which PraisonAI asks for a reflection on the case's draft."""
    from praisonaiagents import Agent, ReflectionConfig

    requests.clear()
    scripted_replies.append(case["draft"])
    config = ReflectionConfig(min_iterations=1, max_iterations=1)
    agent = Agent(instructions="Answer the user.", llm="gpt-4o", reflection=config)
    agent.chat("\n\n".join(filter(None, [case.get("sources"), case["prompt"]])))
    return requests[1] | {"model": os.environ["BENCH_MODEL"], "stream": False}


def verdict(body):
    """Send a reflection request to the real model, and return its verdict and token counts."""
    url = f"{os.environ['BENCH_URL']}/chat/completions"
    post = urllib.request.Request(
        url, json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(post, timeout=7200) as response:
        reply = json.load(response)
    try:
        decision = json.loads(reply["choices"][0]["message"]["content"])["satisfactory"]
    except (ValueError, KeyError):
        decision = None
    return {
        "approved": decision == "yes",
        "unreadable": decision is None,
        "tokens": reply["usage"]["total_tokens"],
        "written": reply["usage"]["completion_tokens"],
    }


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), StandIn)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}/v1"
    os.environ["OPENAI_API_BASE"] = os.environ["OPENAI_BASE_URL"] = address
    bodies = [reflection_request(case) for case in json.loads(Path(sys.argv[2]).read_text())]
    with ThreadPoolExecutor(len(bodies)) as pool:
        print(json.dumps(list(pool.map(verdict, bodies))))
