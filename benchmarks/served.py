"""The client through which the benchmarks call the model BENCH_MODEL at BENCH_URL.

Each request has a seed that is computed from its messages, so a benchmark sends the same requests
every time it runs. Replies are cached in benchmarks/.work/replies under a hash of the request. A
second run therefore replays the first, and an interrupted run continues where it stopped.
"""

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
TIMEOUT_SECONDS = 7200


class Served:
    """A `Model` with repeatable seeds and a cache on disk.

    The seed also depends on how often this instance has sent the same messages. Asking again thus
    draws a new sample, while two instances get the same first reply to the same messages.
    """

    def __init__(self, max_tokens, *, temperature=TEMPERATURE, name=None):
        self.name = name or os.environ["BENCH_MODEL"]
        self._url = os.environ["BENCH_URL"]
        self._options = {"temperature": temperature, "max_tokens": max_tokens}
        self._times_asked = Counter()
        self._lock = threading.Lock()

    def complete(self, request, timeout):
        data = self.completion(request.messages, request.schema)
        choice = data["choices"][0]
        usage = data["usage"]
        finish = "length" if choice["finish_reason"] == "length" else "stop"
        return Reply(
            choice["message"]["content"],
            finish,
            input_tokens=usage["prompt_tokens"],
            output_tokens=usage["completion_tokens"],
            cost=0.0,
        )

    def completion(self, messages, schema=None):
        """Return the server's chat completion as a dict, from the cache if it is there."""
        messages = [{"role": m["role"], "content": m["content"]} for m in messages]
        messages_json = json.dumps(messages)
        with self._lock:
            self._times_asked[messages_json] += 1
            count = self._times_asked[messages_json]
        seed = zlib.crc32(f"{count} {messages_json}".encode()) % 2**31
        body = {"model": self.name, "messages": messages, **self._options, "seed": seed}
        if schema:
            named_schema = {"name": "answer", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named_schema}
        encoded = json.dumps(body).encode()
        cache_file = WORK / "replies" / hashlib.sha1(encoded).hexdigest()
        if not cache_file.exists():
            headers = {"Content-Type": "application/json"}
            post = urllib.request.Request(f"{self._url}/chat/completions", encoded, headers)
            with urllib.request.urlopen(post, timeout=TIMEOUT_SECONDS) as response:
                reply = response.read()
            cache_file.parent.mkdir(parents=True, exist_ok=True)
            cache_file.write_bytes(reply)
        return json.loads(cache_file.read_bytes())
