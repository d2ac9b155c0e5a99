"""Checked streams against a loopback model that waits 200 ms, and then writes a word each 20 ms.

1. The time to the first checked sentence, over the time at which an unchecked stream has its first
   complete sentence. Each is the median of 15 turns.
2. The words written when the second of ten sentences fails, over those that a run writes which
   judges the complete draft. Words count when the server has sent them.
"""

import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

from reflectfsm import Agent, Delta, checks

SENTENCES = [f"The {name} step of a return is short and easy to follow." for name in "ABCDEFGHIJ"]
FAULTY = "We guarantee that this step is short and easy to follow."
written = []


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        asked = json.dumps(body["messages"])
        sentences = SENTENCES
        if "cannot be changed" in asked:
            sentences = SENTENCES[1:]
        elif "Fail" in asked and "Do not use" not in asked:
            sentences = [SENTENCES[0], FAULTY, *SENTENCES[2:]]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        time.sleep(0.2)
        try:
            for word in re.findall(r" ?\w+|\.", " ".join(sentences)):
                self.send({"delta": {"content": word}})
                written.append(word)
                time.sleep(0.02)
            self.send({"delta": {}, "finish_reason": "stop"})
            self.wfile.write(b"data: [DONE]\n\n")
        except OSError:  # the client has cancelled
            pass

    def send(self, choice):
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_):
        pass


def first_sentence(agent, **options):
    began = time.perf_counter()
    for item in agent.stream("Go.", **options):
        if isinstance(item, Delta) and item.text.endswith("."):
            return time.perf_counter() - began
    raise AssertionError("No sentence arrived.")


def words_written(agent, **options):
    time.sleep(0.5)  # for cancelled replies to end
    written.clear()
    *_, result = agent.stream("Fail.", **options)
    assert result.reply == " ".join(SENTENCES)
    return len(written)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    model = {"llm": "model", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
    judges = {"checks": [checks.forbids("guarantee"), checks.sourced()], "critic": False}
    plain, checked = Agent(**model), Agent(**model, reflection=judges)
    turns = [(first_sentence(checked, by_sentence=True), first_sentence(plain)) for _ in range(15)]
    ours, unchecked = map(median, zip(*turns, strict=True))
    print(f"first sentence: {ours / unchecked:.2f} times an unchecked stream's")
    ratio = words_written(checked, by_sentence=True) / words_written(checked, provisional=True)
    print(f"words written: {ratio:.2f} of a run that judges the complete draft")
