"""The server on a thread of the test's own process, and a plain client for it."""

import asyncio
import threading
from contextlib import contextmanager

import httpx

from reflectfsm._apps.serve.app import Limits, Server

ASK = {"model": "any", "messages": [{"role": "user", "content": "Hello?"}]}


class Client(httpx.Client):
    def ask(self, headers=None, **fields):
        return self.post("chat/completions", json=ASK | fields, headers=headers)


@contextmanager
def served(*agents, token="", sources=None, by_sentence=False, **limits):
    limits = Limits(512, 512, 0.2, 5)._replace(**limits)
    by_name = {agent.name: agent for agent in agents}
    server = Server(by_name, sources or {}, limits, token, by_sentence)
    with asyncio.Runner() as runner:
        loop, listening = runner.get_loop(), server.listening("127.0.0.1", 0)
        port, stop = runner.run(listening.__aenter__()), loop.create_future()
        thread = threading.Thread(target=loop.run_until_complete, args=(stop,))
        thread.start()
        try:
            with Client(base_url=f"http://127.0.0.1:{port}/v1/", timeout=60) as client:
                yield client
        finally:
            loop.call_soon_threadsafe(stop.set_result, None)
            thread.join()
            runner.run(listening.__aexit__(None, None, None))
