"""The protocol, the guards and the limits of `reflectfsm serve`."""

import asyncio
import json
import logging
import re
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import aiohttp
import pytest
from helpers import COMMAND, cli
from loopback import HANG, Say, eventually, failure, is_critic
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from serving import ASK, Client, served

from reflectfsm import Agent, Agreement, Budget, Trace, checks, replay
from reflectfsm._apps.serve import app
from reflectfsm.testing import approval, rejection

KEY, TERM = "our-key-0123456789", "SAVE90"
TOOLS = [{"type": "function", "function": {"name": "stock", "parameters": {"type": "object"}}}]


@pytest.fixture
def agent(provider):
    def make(name="shop", settings=None, **config):
        config = {"checks": [checks.forbids(TERM)], "critic": False} | config
        model = {"llm": "m", "base_url": provider.url, "api_key": KEY, "max_retries": 0}
        return Agent(name, reflection=config, **model | (settings or {}))

    return make


@pytest.fixture
def client(agent):
    with served(agent()) as client:
        yield client


def events(response):
    lines = [line for line in response.text.split("\n\n") if line.startswith("data: ")]
    return [line[6:] if "[DONE]" in line else json.loads(line[6:]) for line in lines]


def content(response):
    return response.json()["choices"][0]["message"]["content"]


def formatted(schema):
    return {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}


def test_the_answer_is_the_reply_with_the_whole_runs_usage(client, provider):
    provider.script = [f"Use {TERM}.", "No code."]
    response = client.ask({"Authorization": "Bearer their-key"})
    body = ChatCompletion.model_validate(response.json(), strict=True)
    assert (content(response), body.model, body.usage.total_tokens) == ("No code.", "shop", 30)
    run_id = response.headers["x-reflectfsm-run-id"]
    about = {"status": "completed", "approved": True, "stop_reason": "approved", "iterations": 2}
    assert body.reflectfsm == about | {"run_id": run_id}
    assert response.headers["x-reflectfsm-status"] == "completed"
    assert {headers["Authorization"] for headers in provider.headers} == {f"Bearer {KEY}"}


def test_a_stream_opens_at_once_keeps_the_line_and_ends_in_order(client, provider, monkeypatch):
    monkeypatch.setattr(app, "_KEEP_ALIVE_SECONDS", 0.01)
    may_answer, lines = threading.Event(), []
    provider.script, provider.respond = [TERM], lambda _: may_answer.wait(30) and "Fine."
    asked = ASK | {"stream": True, "stream_options": {"include_usage": True}}
    with client.stream("POST", "chat/completions", json=asked) as response:
        for line in filter(None, response.iter_lines()):
            may_answer.set() if line.startswith(":") else lines.append(line.removeprefix("data: "))
    role, text, end, usage = map(ChatCompletionChunk.model_validate_json, lines[:-1])
    assert (role.choices[0].delta.role, text.choices[0].delta.content) == ("assistant", "Fine.")
    assert (end.choices[0].finish_reason, end.reflectfsm["approved"]) == ("stop", True)
    assert (usage.choices, usage.usage.total_tokens, lines[-1]) == ([], 30, "[DONE]")


def test_the_log_names_the_model_that_failed_after_a_draft(agent, provider, caplog):
    provider.script = [f"Use {TERM}.", failure(404, "The model `bigg` does not exist")]
    with served(agent(improve_llm="bigg")) as client:
        assert client.ask().status_code == 502
    assert re.search("model=bigg.*Check the name", caplog.text)


def test_a_failure_is_logged_once_without_the_providers_words(agent, provider, logged):
    provider.script = [failure(503, f"Cannot read {TERM}."), failure(400, f"Cannot read {TERM}.")]
    with served(agent(settings={"max_retries": 1})) as client:
        client.ask({"X-Request-Id": "r-1"})
    assert [(event["event"], event.get("kind"), event["request_id"]) for event in logged] == [
        ("reflection.retry", "server", "r-1"),
        ("reflection.call", "bad_request", "r-1"),
        ("reflection.transition", None, "r-1"),
        ("reflection.failed", "bad_request", "r-1"),
    ]
    assert TERM not in str(logged)


def test_a_withheld_draft_is_in_no_error_header_or_log(client, provider, caplog):
    caplog.set_level(logging.INFO, "reflectfsm")
    echo = failure(400, f"Bad: Use {TERM}. Key {KEY}")
    for script, status in (([f"Use {TERM}."] * 3, 422), ([f"Use {TERM}.", echo], 400)):
        for stream in (False, True):
            provider.script = list(script)
            response = client.ask(stream=stream)
            assert not re.search(
                f"{TERM}|{KEY}", f"{response.headers} {response.text} {caplog.text}"
            )
            if stream:
                assert events(response)[-1]["error"]["message"]
            else:
                assert (response.status_code, response.headers["x-should-retry"]) == (
                    status,
                    "false",
                )
                assert response.json()["reflectfsm"]["status"] == "partial"


def test_a_check_that_crashes_is_the_servers_fault_and_is_not_quoted(agent, provider):
    provider.script = [f"Use {TERM}."]
    with served(agent(checks=[lambda text: {}[text]])) as client:
        response = client.ask()
    assert (response.status_code, response.headers["x-should-retry"]) == (500, "false")
    assert TERM not in response.text


@pytest.mark.parametrize(
    ("fault", "status", "code", "retry"),
    [
        (failure(429, retry_after=7), 429, "rate_limit_exceeded", "true"),
        (failure(400, "prompt is too long"), 400, "context_length_exceeded", "false"),
        (failure(500), 502, "provider_error", "true"),
        (failure(401, f"Incorrect API key {KEY[:9]}***"), 502, "provider_error", "false"),
        (failure(429, code="insufficient_quota"), 502, "provider_error", "false"),
        (HANG, 504, "timeout", "true"),
        (Say("", "content_filter"), 422, "answer_withheld", "false"),
    ],
)
def test_a_providers_fault_keeps_its_meaning(agent, provider, fault, status, code, retry):
    provider.script = [fault]
    with served(agent(budget=Budget(seconds=0.3 if fault is HANG else 60))) as client:
        response = client.ask()
    assert (response.status_code, response.json()["error"]["code"]) == (status, code)
    assert (response.headers["x-should-retry"], KEY[:9] in response.text) == (retry, False)
    assert response.headers.get("Retry-After") == ("7" if status == 429 else None)


def test_a_stray_rate_limit_is_waited_out(client, provider):
    provider.script = [failure(429)]
    assert content(client.ask()) == "An answer."


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        *[({name: "x"}, name) for name in ("api_key", "base_url", "extra_body", "audio")],
        ({"n": 2}, "n"),
        ({"logprobs": True}, "logprobs"),
        ({"temperature": "hot"}, "temperature"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "user"}]}, "Message 1"),
        ({"tools": [{"type": "web_search"}]}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        *[({"reflectfsm": {name: []}}, name) for name in ("checks", "budget", "sources")],
        ({"reflectfsm": {"criteria": 5}}, "criteria"),
        ({"metadata": {"a": "x" * 9000}}, "metadata"),
        ({"response_format": formatted({"type": "objekt"})}, "not valid"),
        ({"response_format": formatted({"$ref": "#"})}, "circle"),
        ({"response_format": formatted({"$ref": "#/$defs/none"})}, "$ref"),
        ({"reflectfsm": {"sources": json.loads("[" * 70 + "]" * 70)}}, "nested"),
    ],
)
def test_what_would_be_ignored_or_cannot_be_done_is_a_400(client, provider, fields, named):
    response = client.ask(**fields)
    assert (response.status_code, provider.bodies) == (400, [])
    assert named in response.json()["error"]["message"]


def test_nothing_is_fetched_for_a_client(client, provider):
    schema = {"properties": {"a": {"$ref": f"{provider.root}/schema"}}}
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    image = {"type": "image_url", "image_url": {"url": f"{provider.root}/cat.png"}}
    for fields in (
        {"response_format": formatted(schema)},
        {"tools": [tool]},
        {"messages": [{"role": "user", "content": [image]}]},
    ):
        assert client.ask(**fields).status_code == 400
    assert not provider.paths


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"temperature": NaN}', b"[" * 100_000])
def test_a_body_that_is_no_request(client, body):
    headers = {"Content-Type": "application/json"}
    assert client.post("chat/completions", content=body, headers=headers).status_code == 400


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "evil.example:8000"}, 403),
        ({"Host": "127.0.0.1.evil.example"}, 403),
        ({"Origin": "https://evil.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Host": "localhost:1", "Content-Type": "application/json; charset=utf-8"}, 200),
    ],
)
def test_a_web_page_cannot_spend_the_key(client, provider, headers, status):
    assert (client.ask(headers).status_code, len(provider.bodies)) == (status, status == 200)


def test_a_token_guards_all_but_health(agent):
    with served(agent(), token="secret") as client:
        assert client.ask().status_code == client.get("models").status_code == 401
        assert client.ask({"Authorization": "Bearer secrets"}).status_code == 401
        assert client.ask({"Authorization": "Bearer secret", "Host": "a.example"}).is_success
        assert client.get(client.base_url.join("/health")).is_success


def test_models_and_other_paths(agent):
    with served(agent("a"), agent("b")) as client:
        assert [model["id"] for model in client.get("models").json()["data"]] == ["a", "b"]
        assert client.ask(model="b").json()["model"] == client.get("models/b").json()["id"] == "b"
        assert client.ask(model="openai/gpt").json()["error"]["code"] == "model_not_found"
        other = client.post("embeddings", json={})
        assert (other.status_code, "/v1/chat/completions" in other.text) == (404, True)


def test_options_shape_the_drafts_and_neither_lift_a_limit_nor_touch_the_critic(agent, provider):
    limited = agent(critic=True, settings={"llm_options": {"max_completion_tokens": 100}})
    with served(limited) as client:
        assert client.ask(max_tokens=999, stop="}", reflectfsm={"criteria": "Warm."}).is_success
        assert client.ask(
            max_completion_tokens=5, temperature=None, n=1, prompt_cache_key="k"
        ).is_success
    sent = [
        (b["max_completion_tokens"], b.get("stop"), b.get("max_tokens")) for b in provider.bodies
    ]
    assert sent == [(100, "}", None), (100, None, None), (5, None, None), (100, None, None)]
    assert all("Warm." in str(body) for body in provider.bodies[:2])


def test_the_servers_sampling_settings_win_in_a_vote(agent, provider):
    voting = agent(critic=Agreement(), settings={"llm_options": {"temperature": 0.8}})
    with served(voting) as client:
        assert client.ask(temperature=0, top_p=0.1, seed=7, max_tokens=50).is_success
    sent = [
        (b["temperature"], b["max_tokens"], b.keys() & {"top_p", "seed"}) for b in provider.bodies
    ]
    assert sent == [(0.8, 50, set())] * 2


def test_a_client_cannot_amend_a_criterion(agent):
    with served(agent(critic=True, criteria={"tone": "Warm."})) as client:
        assert client.ask(reflectfsm={"criteria": {"Tone": "Or not."}}).status_code == 400


def test_an_agents_own_fields_come_as_strict_json(provider):
    provider.script = ['{n: "1",}']
    flags = "--model", "m", "--base-url", provider.url, "--field", "n:int", "--no-critic"
    with command(*flags) as (_, client):
        assert content(client.ask()) == '{"n": 1}'


def test_a_critics_doubt_is_told_and_otherwise_is_no_json(agent, provider):
    provider.respond = lambda body: rejection() if is_critic(body) else "{}"
    with served(agent("a", critic=True), agent("b", critic=True, otherwise="No.")) as client:
        assert client.ask(model="a").headers["x-reflectfsm-status"] == "partial"
        body = client.ask(model="b", response_format={"type": "json_object"}).json()
    assert body["choices"][0]["message"] == {
        "role": "assistant",
        "content": "No.",
        "refusal": "No.",
    }


def test_tool_calls_go_back_and_their_results_are_evidence(agent, provider, tmp_path):
    provider.script = [Say(f"Try {TERM}.", tools=[("stock", {})]), "9 are left.", "4 are left."]
    with served(agent(checks=[checks.sourced()], settings={"trace_dir": tmp_path})) as client:
        first = client.ask(tools=TOOLS, tool_choice="required")
        (choice,) = first.json()["choices"]
        assert (choice["finish_reason"], content(first)) == ("tool_calls", None)
        result = {"role": "tool", "tool_call_id": "c0", "content": "4"}
        second = client.ask(tools=TOOLS, messages=[*ASK["messages"], choice["message"], result])
    assert content(second) == "4 are left."
    assert [body.get("tool_choice") for body in provider.bodies] == ["required", None, "none"]
    path = tmp_path / f"{first.headers['x-reflectfsm-run-id']}.jsonl"
    assert replay(path).status == first.headers["x-reflectfsm-status"] == "tool_calls"
    assert "stock({})" in cli("trace", "show", path).stdout
    assert cli("report", tmp_path).exit_code == cli("trace", "replay", path).exit_code == 0


def test_a_tool_that_found_nothing_may_say_so_with_an_empty_list(client, provider):
    provider.script = [Say("", tools=[("stock", {})]), "None are left."]
    (choice,) = client.ask(tools=TOOLS).json()["choices"]
    result = {"role": "tool", "tool_call_id": "c0", "content": []}
    second = client.ask(tools=TOOLS, messages=[*ASK["messages"], choice["message"], result])
    assert content(second) == "None are left."


def test_a_client_that_leaves_cancels_its_run(client, provider):
    for stream in (False, True):
        provider.script, body = [HANG], json.dumps(ASK | {"stream": stream})
        with socket.create_connection(("127.0.0.1", client.base_url.port)) as line:
            head = (
                f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            )
            line.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
            assert eventually(lambda: provider.busy)
        assert eventually(lambda: not provider.busy)


def test_past_the_queue_or_the_size_it_refuses_at_once(agent, provider):
    may_answer = threading.Event()
    provider.respond = lambda _: may_answer.wait(30) and "Fine."
    with served(agent(), concurrency=1, queue=1) as client, ExitStack() as stack:
        assert client.ask(user="x" * app.MAX_BODY_BYTES).status_code == 413
        ask = {"method": "POST", "url": "chat/completions", "json": ASK | {"stream": True}}
        waiting = [stack.enter_context(client.stream(**ask)) for _ in range(2)]
        assert client.ask().headers["Retry-After"] == "1"
        assert eventually(lambda: provider.bodies) and len(provider.bodies) == 1
        may_answer.set()
        assert all(b"Fine." in response.read() for response in waiting)


def test_requests_at_once_are_not_crossed(client, provider):
    provider.respond = lambda body: body["messages"][0]["content"]

    async def ask(session, number):
        asked = {"messages": [{"role": "user", "content": str(number)}]}
        async with session.post(f"{client.base_url}chat/completions", json=asked) as response:
            return int((await response.json())["choices"][0]["message"]["content"])

    async def main():
        async with aiohttp.ClientSession() as session:
            return await asyncio.gather(*(ask(session, number) for number in range(100)))

    assert asyncio.run(main()) == list(range(100))


@contextmanager
def command(*flags):
    words = [*COMMAND, "serve", "--port", "0", *map(str, flags)]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
            with Client(base_url=f"{url}/", timeout=60) as client:
                yield server, client
        finally:
            server.kill()


def test_one_file_has_checks_sources_agreement_and_escalation(provider, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "faq.md").write_text("A label costs $5, or $7 by express.")
    (tmp_path / "bot.toml").write_text(
        f'model = "m"\nbase-url = "{provider.url}"\nsource = ["faq.md"]\nsourced = true\n'
        'agree = 2\nimprove-model = "strong"\notherwise = "Ask us."\ntrace-dir = "traces"\n'
    )
    provider.script = ["$5", "$7", "$5", *["$12"] * 3]
    with command("--config", "bot.toml") as (server, client):
        first = client.ask({"X-Request-Id": "r-1"}, reflectfsm={"sources": ["Hello."]})
        assert (content(first), content(client.ask())) == ("$5", "Ask us.")
        server.terminate()
        assert re.search(r"reflection.transition .*dest=Done.*request_id=r-1", server.stderr.read())
    assert [body["model"] for body in provider.bodies[:3]] == ["m", "m", "strong"]
    trace = Trace.load(f"traces/{first.headers['x-reflectfsm-run-id']}.jsonl")
    assert list(trace.spec.sources) == ["faq.md", "1"]


def test_sigterm_lets_runs_finish_within_the_grace(provider):
    may_answer = threading.Event()
    provider.script = [HANG]
    provider.respond = lambda body: approval() if is_critic(body) else may_answer.wait(30) and "Hi."
    flags = "--model", "m", "--base-url", provider.url, "--grace", 3
    with command(*flags) as (server, client), ThreadPoolExecutor() as pool:
        hung = pool.submit(client.ask)
        assert eventually(lambda: provider.bodies)
        slow = pool.submit(client.ask)
        assert eventually(lambda: len(provider.bodies) == 2)
        server.send_signal(signal.SIGTERM)
        assert any(line.startswith("Stopping") for line in server.stderr)
        may_answer.set()
        assert (content(slow.result()), hung.result().status_code) == ("Hi.", 503)
        assert server.wait(30) == 0


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--host", "0.0.0.0"], "REFLECTFSM_SERVE_TOKEN"),
        (["--model", "m", "--base-url", "http://localhost:8000/v1"], "would call itself"),
        (["--agent", "mine:a", "--by-sentence", "--criteria", "Be kind."], "needed for the critic"),
        (["--agent", "mine:a", "--agent", "mine:b"], "Two agents are named shop"),
    ],
)
def test_it_does_not_start_unsafely(module, flags, said):
    module("from reflectfsm import Agent\na = b = Agent('shop', llm=repr)")
    done = cli("serve", *flags)
    assert (done.exit_code, said in done.stderr) == (2, True)


def test_it_does_not_call_itself_as_anthropic(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:8000")
    done = cli("serve", "--model", "claude-haiku-4-5")
    assert (done.exit_code, "would call itself" in done.stderr) == (2, True)
