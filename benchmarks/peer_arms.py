"""A peer as an arm of `evals.compare`: with our first drafts, our feedback and our model."""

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
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server, case = self.server, self.server.cases[int(number)]
        if kind == "prompts":
            answer = [case["prompt"] for case in server.cases]
        elif kind == "feedback":
            answer = server.feedback(asked.strip(), case["context"])
        else:
            spent, first = (
                server.spent[case["prompt"]],
                [{"role": "user", "content": case["prompt"]}],
            )
            answer = server.model.completion(asked["messages"] if spent else first)
            spent.append(answer["usage"])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


class Played:
    """A `Model` that gives a peer's final answer, and charges all the tokens that it took."""

    def __init__(self, answers, spent):
        self.answers, self.spent = answers, spent

    def complete(self, request, timeout):
        prompt = request.messages[-1]["content"]
        sides = "prompt_tokens", "completion_tokens"
        counts = [sum(usage[side] for usage in self.spent[prompt]) for side in sides]
        return Reply(self.answers[prompt] or "(no answer)", "stop", (), *counts, 0.0)


def arm(peer, cases, model, feedback, drafts):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        vars(server).update(cases=cases, model=model, feedback=feedback, spent=defaultdict(list))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        answers = json.loads(peers.run(peer, "peer_loops.py", address, drafts))
        server.shutdown()
    assert all(len(spent) <= drafts for spent in server.spent.values()), f"{peer} broke the cap."
    by_prompt = {case["prompt"]: text for case, text in zip(cases, answers, strict=True)}
    return Agent(llm=Played(by_prompt, server.spent))
