"""A provider on loopback, in OpenAI's and Anthropic's formats, that misbehaves on request."""

import json
import select
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from reflectfsm.testing import approval


@dataclass
class Say:
    text: str = ""
    finish: str = "stop"
    tools: tuple = ()  # of (name, arguments)
    then: str = "end"  # or a stream may "hang" or "cut" after its text


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def failure(status, message="It failed.", code=None, **headers):
    body = {"type": "error", "error": {"message": message, "code": code, "type": code or "error"}}
    return Raw(status, body, {name.replace("_", "-"): str(v) for name, v in headers.items()})


HANG, DRIP, DRIP_HEADERS, DROP = object(), object(), object(), object()


def is_critic(body):
    return "You review a draft" in json.dumps(body)


def agreeable(body):
    return approval() if is_critic(body) else "An answer."


def eventually(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


class Provider(ThreadingHTTPServer):
    """Answers from `script` while it lasts, and then from `respond(body)`."""

    request_queue_size = 2048

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/v1"
        self.script, self.respond = [], agreeable
        self.bodies, self.headers, self.paths, self.peers = [], [], [], set()
        self.busy = set()
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        pass


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.busy.add(self)
        server.bodies.append(body)
        server.headers.append(self.headers)
        server.paths.append(self.path)
        server.peers.add(self.client_address)
        try:
            with suppress(OSError):
                self.answer(server.script.pop(0) if server.script else server.respond(body), body)
        finally:
            server.busy.discard(self)

    def answer(self, line, body):
        line = Say(line) if isinstance(line, str) else line
        anthropic = self.path.endswith("/messages")
        if isinstance(line, Raw):
            self.send(line.status, line.body, line.headers)
        elif isinstance(line, Say) and body.get("stream"):
            self.stream(anthropic_events(line) if anthropic else openai_events(line), line.then)
        elif isinstance(line, Say):
            self.send(200, anthropic_reply(line) if anthropic else openai_reply(line), {})
        elif line is DRIP:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n")
            self.linger(b" ")
        elif line is DRIP_HEADERS:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            self.linger(b"a")
        elif line is HANG:
            self.linger(b"")
        else:
            self.close_connection = True

    def linger(self, drip):
        """Until the client hangs up."""
        self.close_connection = True
        while not self.server.closing.is_set():
            if select.select([self.connection], [], [], 0.02)[0]:
                return
            self.wfile.write(drip)

    def send(self, status, body, headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        self.wfile.write(data)

    def stream(self, events, then):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        opening, ending = events
        for event in opening + (ending if then == "end" else []):
            name = f"event: {event['type']}\n" if "type" in event else ""
            data = f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if then == "hang":
            self.linger(b"")
        elif then == "cut":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


USAGE = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
STOPS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


def pieces(text):
    return [text[at : at + 4] for at in range(0, len(text), 4)]


def openai_calls(say):
    return [
        {"id": f"c{i}", "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
        for i, (n, a) in enumerate(say.tools)
    ]


def completion(message, finish="stop", **rest):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}
    head = {"id": "x", "object": "chat.completion", "created": 1, "model": "gpt-5.4-mini"}
    return {**head, "choices": [choice], "usage": USAGE, **rest}


def openai_reply(say):
    message = {"content": say.text, "tool_calls": openai_calls(say) or None}
    return completion(message, "tool_calls" if say.tools else say.finish)


def openai_events(say):
    head = {"id": "x", "object": "chat.completion.chunk", "created": 1, "model": "gpt-5.4-mini"}

    def chunk(delta, finish=None):
        return {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

    deltas = [{"role": "assistant", "content": piece} for piece in pieces(say.text)]
    for index, call in enumerate(openai_calls(say)):
        named = {"name": call["function"]["name"], "arguments": ""}
        deltas.append({"tool_calls": [{**call, "index": index, "function": named}]})
        for piece in pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    last = chunk({}, "tool_calls" if say.tools else say.finish)
    return list(map(chunk, deltas)), [last, {**head, "choices": [], "usage": USAGE}, "[DONE]"]


def anthropic_reply(say):
    blocks = [{"type": "text", "text": say.text}] if say.text else []
    for index, (name, arguments) in enumerate(say.tools):
        blocks.append({"type": "tool_use", "id": f"c{index}", "name": name, "input": arguments})
    return {
        "id": "x",
        "type": "message",
        "role": "assistant",
        "model": "claude-haiku-4-5",
        "content": blocks,
        "stop_reason": "tool_use" if say.tools else STOPS[say.finish],
        "usage": {"input_tokens": 10, "output_tokens": 5},
    }


def anthropic_events(say):
    whole = anthropic_reply(say)
    events = [{"type": "message_start", "message": {**whole, "content": [], "stop_reason": None}}]
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty = {**block, "text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in pieces(say.text)]
        else:
            empty, parts = {**block, "input": {}}, pieces(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in parts]
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": whole["stop_reason"]}
    last = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}}
    return events, [last, {"type": "message_stop"}]
