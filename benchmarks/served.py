"""The model at BENCH_URL, with seeds that repeat and a cache of its replies on disk."""

import hashlib
import json
import os
import threading
import urllib.request
import zlib
from collections import Counter

from peers import WORK

from reflectfsm import Reply

TEMPERATURE = 0.7
PATIENCE = 7200


class Served:
    """A `Model`. The nth time that it is asked the same thing, it draws with the nth seed."""

    def __init__(self, most_tokens, *, temperature=TEMPERATURE, name=None):
        self.name = name or os.environ["BENCH_MODEL"]
        self._url = os.environ["BENCH_URL"]
        self._options = {"temperature": temperature, "max_tokens": most_tokens}
        self._asked, self._lock = Counter(), threading.Lock()

    def complete(self, request, timeout):
        data = self.completion(request.messages, request.schema)
        choice, usage = data["choices"][0], data["usage"]
        finish = "length" if choice["finish_reason"] == "length" else "stop"
        counts = usage["prompt_tokens"], usage["completion_tokens"]
        return Reply(choice["message"]["content"], finish, (), *counts, 0.0)

    def completion(self, messages, schema=None):
        messages = [{"role": m["role"], "content": m["content"]} for m in messages]
        words = json.dumps(messages)
        with self._lock:
            self._asked[words] += 1
            seed = zlib.crc32(f"{self._asked[words]} {words}".encode()) % 2**31
        body = {"model": self.name, "messages": messages, **self._options, "seed": seed}
        if schema:
            named = {"name": "answer", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        encoded = json.dumps(body).encode()
        cached = WORK / "replies" / hashlib.sha1(encoded).hexdigest()
        if not cached.exists():
            headers = {"Content-Type": "application/json"}
            post = urllib.request.Request(f"{self._url}/chat/completions", encoded, headers)
            with urllib.request.urlopen(post, timeout=PATIENCE) as response:
                reply = response.read()
            cached.parent.mkdir(parents=True, exist_ok=True)
            cached.write_bytes(reply)
        return json.loads(cached.read_bytes())
