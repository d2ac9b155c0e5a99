"""Measures the delay that checking a stream by sentence adds, and the output that it saves.

    python benchmarks/streams.py

The model is a local stand-in that waits 200 ms and then writes a word every 20 ms. The script
prints two ratios:

1. The time to the first checked sentence, divided by the time to the first complete sentence of an
   unchecked stream. Each time is the median of 15 runs.
2. The words that the model writes when the second of ten sentences fails a check, divided by the
   words it writes when only complete drafts are judged. A word counts once the server has sent it.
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
sent_words = []


class SlowModel(BaseHTTPRequestHandler):
    """Streams SENTENCES. The prompt "Fail." gets one faulty sentence in its first draft."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        messages = json.dumps(body["messages"])
        sentences = SENTENCES
        if "cannot be changed" in messages:  # The request is to continue after sentence one.
            sentences = SENTENCES[1:]
        elif "Fail" in messages and "Do not use" not in messages:
            sentences = [SENTENCES[0], FAULTY, *SENTENCES[2:]]
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        time.sleep(0.2)
        try:
            for word in re.findall(r" ?\w+|\.", " ".join(sentences)):
                self.send({"delta": {"content": word}})
                sent_words.append(word)
                time.sleep(0.02)
            self.send({"delta": {}, "finish_reason": "stop"})
            self.wfile.write(b"data: [DONE]\n\n")
        except OSError:  # The client has cancelled the request.
            pass

    def send(self, choice):
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    def log_message(self, *_):
        pass


def seconds_to_first_sentence(agent, **options):
    """Return how long the stream takes to deliver a complete sentence."""
    began = time.perf_counter()
    for item in agent.stream("Go.", **options):
        if isinstance(item, Delta) and item.text.endswith("."):
            return time.perf_counter() - began
    raise AssertionError("No sentence arrived.")


def words_written(agent, **options):
    """Return how many words the server sends in a run whose first draft has a fault."""
    time.sleep(0.5)  # Let cancelled replies end first.
    sent_words.clear()
    *_, result = agent.stream("Fail.", **options)
    assert result.reply == " ".join(SENTENCES)
    return len(sent_words)


def main():
    server = ThreadingHTTPServer(("127.0.0.1", 0), SlowModel)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    model = {"llm": "model", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
    judges = {"checks": [checks.forbids("guarantee"), checks.sourced()], "critic": False}
    plain = Agent(**model)
    checked = Agent(**model, reflection=judges)

    checked_times = []
    plain_times = []
    for _ in range(15):
        checked_times.append(seconds_to_first_sentence(checked, by_sentence=True))
        plain_times.append(seconds_to_first_sentence(plain))
    ratio = median(checked_times) / median(plain_times)
    print(f"first sentence: {ratio:.2f} times an unchecked stream's")

    ratio = words_written(checked, by_sentence=True) / words_written(checked, provisional=True)
    print(f"words written: {ratio:.2f} of a run that judges the complete draft")


if __name__ == "__main__":
    main()
