"""Lets `quality.py` compare a peer's retry loop with reflectfsm under the same conditions.

The peer runs `peer_loops.py` in its own environment, and talks to a relay server in this process.
The relay gives it the same first drafts, the same feedback and the same model as reflectfsm gets.
The peer's final answers are then wrapped in an agent that `evals.compare` can grade.
"""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import peers

from reflectfsm import Agent, Reply


class Relay(BaseHTTPRequestHandler):
    """Serves /<case>/prompts, /<case>/feedback and /<case>/v1/chat/completions."""

    def do_POST(self):
        _, number, kind, *_ = self.path.split("/")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server = self.server
        case = server.cases[int(number)]
        if kind == "prompts":
            answer = [case["prompt"] for case in server.cases]
        elif kind == "feedback":
            answer = server.feedback(body.strip(), case["context"])
        else:
            usages = server.usages[case["prompt"]]
            # The first call sends the bare prompt, so that every library gets the same first draft.
            bare_prompt = [{"role": "user", "content": case["prompt"]}]
            answer = server.model.completion(body["messages"] if usages else bare_prompt)
            usages.append(answer["usage"])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


class PeerAnswers:
    """A `Model` that replies with a peer's final answer, and reports all the tokens it took."""

    def __init__(self, answers, usages):
        self.answers = answers
        self.usages = usages

    def complete(self, request, timeout):
        prompt = request.messages[-1]["content"]
        return Reply(
            self.answers[prompt] or "(no answer)",
            input_tokens=sum(usage["prompt_tokens"] for usage in self.usages[prompt]),
            output_tokens=sum(usage["completion_tokens"] for usage in self.usages[prompt]),
            cost=0.0,
        )


def peer_agent(peer, cases, model, feedback, max_drafts):
    """Run the peer on all the cases, and return an agent that replays its final answers."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.cases = cases
        server.model = model
        server.feedback = feedback
        server.usages = defaultdict(list)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        answers = json.loads(peers.run(peer, "peer_loops.py", address, max_drafts))
        server.shutdown()
    for usages in server.usages.values():
        assert len(usages) <= max_drafts, f"{peer} wrote more than {max_drafts} drafts."
    by_prompt = {case["prompt"]: text for case, text in zip(cases, answers, strict=True)}
    return Agent(llm=PeerAnswers(by_prompt, server.usages))
