"""One server for every system: the same model, first draft, seeds and cap, and a cache on disk.

Behind it is a private Ollama, or the OpenAI-compatible server that BENCH_URL and BENCH_MODEL name.
"""

import hashlib
import json
import os
import threading
import urllib.request
import zlib
from collections import defaultdict
from contextlib import contextmanager, nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer

import tasks
from ollama_server import ollama
from peers import WORK

URL = os.environ.get("BENCH_URL")
MODEL = os.environ["BENCH_MODEL"] if URL else "smol"
REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
TEMPERATURE, MOST_TOKENS = 0.7, 120
TASKS = {task.id: task for half in ("tune", "report") for task in tasks.load(half)}


def complete(upstream, task, number, asked):
    body = {
        "model": MODEL,
        "messages": [{"role": m["role"], "content": m["content"]} for m in asked["messages"]],
        "temperature": asked.get("temperature", TEMPERATURE),
        "seed": zlib.crc32(f"{task.id}/{number}".encode()) % 2**31,
        "max_tokens": asked.get("max_tokens") or asked.get("max_completion_tokens", MOST_TOKENS),
    }
    body |= {
        key: asked[key] for key in ("response_format", "logprobs", "top_logprobs") if key in asked
    }
    encoded = json.dumps(body).encode()
    cached = WORK / "replies" / hashlib.sha1(encoded).hexdigest()
    if not cached.exists():
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{upstream}/chat/completions", encoded, headers)
        with urllib.request.urlopen(request) as response:
            reply = response.read()
        cached.write_bytes(reply)
    return json.loads(cached.read_bytes())


class Handler(BaseHTTPRequestHandler):
    """Answers at /<system>/<task>/<cap on calls>/v1."""

    def do_POST(self):
        _, system, task_id, cap, *_ = self.path.split("/")
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        task, replies = TASKS[task_id], self.server.replies[system, task_id]
        if len(replies) >= int(cap):
            return self.answer(400, {"error": {"message": "The cap on calls is reached."}})
        drafting = not replies and system != "critic"
        if drafting:
            roles = {"system": tasks.INSTRUCTIONS, "user": task.prompt}
            asked = {"messages": [{"role": r, "content": text} for r, text in roles.items()]}
        try:
            reply = complete(self.server.upstream, task, len(replies), asked)
        except OSError as error:  # peers swallow errors, and this one must not count against them
            self.server.failures.append(f"{system}, {task_id}: {error}")
            return self.answer(400, {"error": {"message": str(error)}})
        message = reply["choices"][0]["message"]
        replies.append((message["content"].strip(), reply["usage"]["total_tokens"]))
        if drafting and system == "dspy":
            message["content"] = f"<answer>\n{message['content']}\n</answer>"
        return self.answer(200, reply)

    def answer(self, status, data):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    def log_message(self, *_):
        pass


@contextmanager
def model_server():
    """Yields its address, and each (system, task)'s replies as (text, tokens)."""
    (WORK / "replies").mkdir(parents=True, exist_ok=True)
    own = ollama(MODEL, REPOSITORY, WORK / "ollama", ["-q", "q4_K_M"])
    with (
        nullcontext(URL) if URL else own as upstream,
        HTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        server.upstream, server.replies, server.failures = upstream, defaultdict(list), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", server.replies
        server.shutdown()
    if server.failures:
        raise SystemExit(
            f"These figures are void: the model's server failed {len(server.failures)} times "
            f"({server.failures[0]}). Is it up, with room for 8,192 tokens in each request?"
        )
