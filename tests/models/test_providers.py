"""One contract for the direct route and litellm's, through real HTTP, on both runners."""

import asyncio
import json
import logging
import re
import socket
import threading

import pytest
from loopback import DRIP, DRIP_HEADERS, DROP, HANG, Raw, Say, completion, eventually, failure

from reflectfsm import Agent, Budget, Delta, ModelError, Usage
from reflectfsm._models import failures
from reflectfsm._models.litellm import patches
from reflectfsm._models.providers import DEFAULT_MODELS, LITELLM_PREFIXES
from reflectfsm._runners import model_call
from reflectfsm._runners.ops import Sleep
from reflectfsm.testing import approval, rejection

pytestmark = pytest.mark.xdist_group("litellm")
KEY = "very-secret-0123456789"
NAMES = {
    "direct": "org/tiny",
    "openai": "openai/gpt-5.4-mini",
    "by name": "openai/gpt-5.4-mini",
    "anthropic": "anthropic/claude-haiku-4-5",
}
openai_format = pytest.mark.parametrize("route", ["direct", "openai", "by name"])


@pytest.fixture(params=NAMES)
def route(request):
    return request.param


@pytest.fixture
def make(provider, route, monkeypatch):
    if route != "direct":
        patches.litellm()
    if route == "openai":  # This route is litellm's, which an organization selects.
        monkeypatch.setenv("OPENAI_ORGANIZATION", "org-1")

    def make(*script, **settings):
        provider.script = list(script)
        url = provider.root if route == "anthropic" else provider.url
        defaults = {"llm": NAMES[route], "base_url": url, "api_key": KEY, "reflection": True}
        return Agent(**defaults | settings)

    return make


def test_a_whole_run(make, provider, runner, route, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    result = runner.invoke(make("One.", rejection(), "Two.", "?", approval()), "Go.")
    assert (result.text, result.approved, result.iterations) == ("Two.", True, 3)
    assert result.usage == Usage(5, 50, 25, result.usage.cost)
    assert result.usage.cost is None if route == "direct" else result.usage.cost > 0
    assert {body["model"] for body in provider.bodies} == {
        re.sub("^(openai|anthropic)/", "", NAMES[route])
    }
    assert not any("temperature" in body for body in provider.bodies)
    assert '"required": ["reflection"' in json.dumps(provider.bodies[1])
    assert KEY in str(provider.headers[0])
    assert {record.name for record in caplog.records} - {"asyncio"} == {"reflectfsm"}
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("streaming", [False, True])
def test_parallel_tools(make, provider, runner, streaming):
    def double(number: int):
        return 2 * number

    calls = Say("Let me see.", tools=[("double", {"number": 21}), ("double", {"number": 400})])
    agent = make(calls, "Done.", approval(), tools=[double], max_tool_rounds=1)
    result = runner.stream(agent, "Go.")[-1] if streaming else runner.invoke(agent, "Go.")
    assert (result.text, result.approved) == ("Done.", True)
    first, last, critic = provider.bodies
    assert ("tool_choice" in first, "none" in str(last["tool_choice"])) == (False, True)
    assert all(part in json.dumps(last["messages"]) for part in ('"42"', '"800"', "c0", "c1"))
    assert "800" in json.dumps(critic)
    assert "tools" not in critic


def test_streaming(make, runner, route):
    agent = make("<think>Hmm.</think>A first one.", rejection(), "The second.", approval())
    *items, result = runner.stream(agent, "Go.", provisional=True)
    deltas = [item for item in items if isinstance(item, Delta)]
    assert len(deltas) > 4
    texts = ["".join(d.text for d in deltas if d.draft == n) for n in (1, 2)]
    assert texts == [draft.text for draft in result.drafts] == ["A first one.", "The second."]
    assert result.usage == Usage(4, 40, 20, result.usage.cost)
    assert result.usage.cost is None if route == "direct" else result.usage.cost > 0


def test_a_cut_stream_is_retried_and_says_so(make, runner):
    *items, result = runner.stream(make(Say("Lost", then="cut"), "Kept", reflection=False), "Go.")
    assert items[:2] == [Delta("Lost", 1), Delta("Kept", 1, restart=True)]
    assert (result.text, result.trace.calls[0].attempts) == ("Kept", 2)


def test_leaving_a_stream_hangs_up(make, provider, runner):
    agent = make(Say("Never ending", then="hang"), reflection=False)

    async def leave():
        async for item in agent.astream("Go."):
            assert item == Delta("Neve", 1)
            break
        assert await asyncio.to_thread(eventually, lambda: not provider.busy)

    if runner.is_async:
        asyncio.run(leave())
    else:
        for item in agent.stream("Go."):
            assert item == Delta("Neve", 1)
            break
    assert eventually(lambda: not provider.busy)
    assert len(provider.bodies) == 1


@pytest.mark.parametrize(("finish", "why"), [("length", "cut off"), ("content_filter", "filter")])
def test_finish_reasons(make, runner, finish, why):
    result = runner.invoke(make("One.", Say(approval(), finish), reflection="minimal"), "Go.")
    assert result.stop_reason == "parse_error"
    assert why in result.feedback


@openai_format
@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(
    ("message", "finish"),
    [
        ({"content": "4", "reasoning_content": "Hmm."}, "stop"),
        ({"content": "4", "refusal": "", "tool_calls": []}, ""),
        (
            {"content": "<think>Hmm.</think>\n4", "function_call": {"name": "", "arguments": ""}},
            None,
        ),
        (
            {"content": [{"type": "thinking", "thinking": []}, {"type": "text", "text": "4"}]},
            "stop",
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")  # from the openai package
def test_shapes_of_a_reply(make, message, finish, streaming, route):
    if streaming and route != "direct":
        pytest.skip("only the direct route reads a whole reply where it asked for a stream")
    agent = make(Raw(200, completion(message, finish)), reflection=False)
    result = list(agent.stream("Go."))[-1] if streaming else agent.invoke("Go.")
    assert (result.text, result.status, result.usage.tokens) == ("4", "completed", 15)


@pytest.mark.parametrize("route", ["direct"])
def test_a_filtered_reply_without_a_message(make):
    with pytest.raises(ModelError, match="content filter"):
        make(Raw(200, {"choices": [{"finish_reason": "content_filter"}]})).invoke("Go.")


def test_a_key_in_a_header_is_trimmed_and_never_shown(make, provider):
    secret = "header-secret-0123"
    agent = make(failure(401, secret), llm_options={"extra_headers": {"Api-Key": f"{secret}\n"}})
    with pytest.raises(ModelError, match="redacted") as raised:
        agent.invoke("Go.")
    assert provider.headers[0]["Api-Key"] == secret
    assert secret not in raised.value.result.trace.dumps()


@openai_format
def test_a_refusal(make):
    with pytest.raises(ModelError, match=r"refusal.*Not that"):
        make(Raw(200, completion({"content": None, "refusal": "Not that."}))).invoke("Go.")


@pytest.mark.parametrize("route", ["direct"])
def test_tool_calls_get_ids_and_their_signatures_go_back(make, provider):
    def now():
        return "noon"

    call = {"id": "", "function": {"name": "now", "arguments": ""}, "extra_content": {"sig": "s"}}
    reply = completion({"tool_calls": [call, call], "reasoning_content": "Hmm."}, "tool_calls")
    make(Raw(200, reply), "Noon.", tools=[now]).invoke("Go.")
    _, turn, *results = provider.bodies[1]["messages"]
    assert len({result["tool_call_id"] for result in results} - {""}) == 2
    assert (turn["reasoning_content"], turn["tool_calls"][0]["extra_content"]) == (
        "Hmm.",
        {"sig": "s"},
    )


@pytest.mark.parametrize(
    "fault",
    [failure(408), failure(429), failure(500), failure(503, "The content filter is down."), DROP],
)
def test_passing_faults_are_retried_by_us_alone(make, provider, runner, fault):
    result = runner.invoke(make(fault, fault, "One.", fault, fault, fault), "Go.")
    assert (result.text, result.stop_reason, result.approved) == ("One.", "error", False)
    assert "after 3 attempts" in str(result.error)
    assert (len(provider.bodies), result.usage.calls) == (6, 2)


@pytest.mark.parametrize(
    ("fault", "kind", "fix"),
    [
        (failure(401, f"Wrong key: {KEY}"), "bad_key", "api_key="),
        (failure(404, "No such thing.", "model_not_found"), "unknown_model", "Check the name"),
        (failure(429, "Pay up.", "insufficient_quota"), "quota", "Add credit"),
        (failure(400, "prompt is too long: 9 > 8"), "context", "Shorten"),
        (failure(400, "tiny does not support tools"), "no_tools", "remove tools="),
        (failure(429, retry_after=61), "rate_limit", "wait of 61 s"),
    ],
)
def test_lasting_faults_cost_one_request_and_keep_the_draft(
    make, provider, runner, fault, kind, fix, route
):
    agent = make("One.", fault)
    result = runner.invoke(agent, "Go.")
    assert (result.text, result.error.kind, len(provider.bodies)) == ("One.", kind, 2)
    assert fix in str(result.error)
    assert NAMES[route] in str(result.error)
    assert KEY not in f"{result!r} {result.to_dict()} {agent!r} {result.error.__cause__}"


def test_retry_after_is_honoured(make, monkeypatch):
    waits = []
    monkeypatch.setattr("reflectfsm._runners.sync.time.sleep", waits.append)
    make(failure(429, retry_after=60), "One.").invoke("Go.")
    assert 60 <= max(waits) <= 60.1


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("1.5", 1.5), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None), ("-1", None)],
)
def test_spellings_of_retry_after(value, seconds):
    assert failures.from_response(429, "", {"Retry-After": value}).retry_after == seconds


def test_a_filtered_critic_is_a_parse_error(make, runner):
    blocked = failure(400, "Rejected.", "content_policy_violation")
    result = runner.invoke(make("One.", blocked, approval()), "Go.")
    assert result.trace.states == ["Draft", "Evaluate", "ParseError", "Evaluate", "Done"]


def test_a_refused_schema_is_dropped_once_and_remembered(make, provider, runner):
    agent = make("One.", failure(400, "response_format is unavailable"), approval())
    assert [runner.invoke(agent, "Go.").usage.calls for _ in range(2)] == [2, 2]
    schemas = ['"required"' in json.dumps(body) for body in provider.bodies]
    assert schemas == [False, True, False, False, False]


@openai_format
def test_another_400_does_not_cost_the_schema(make, provider):
    agent = make("One.", failure(400), failure(400))
    assert agent.invoke("Go.").error.kind == "bad_request"
    agent.invoke("Go.")
    assert provider.bodies[-1]["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize("slow", [HANG, DRIP, DRIP_HEADERS], ids=["hang", "drip", "headers"])
def test_timeout_is_a_total_deadline(make, provider, runner, slow):
    make("Warm.", reflection=False).invoke("Go.")
    agent = make(slow, timeout=0.25, max_retries=0)
    result = runner.invoke(agent, "Go.", draft="One.")
    assert (result.text, result.error.kind) == ("One.", "timeout")
    assert eventually(lambda: not provider.busy)


@pytest.mark.parametrize("slow", [DRIP, failure(429, retry_after=50)], ids=["call", "back-off"])
def test_seconds_cuts_calls_and_back_offs_short(make, runner, slow, monkeypatch):
    make("Warm.", reflection=False).invoke("Go.")

    def sleep(seconds):
        assert seconds <= 0.25, "a back-off outlasts the budget"
        return Sleep(seconds)

    monkeypatch.setattr(model_call, "Sleep", sleep)
    result = runner.invoke(make(slow), "Go.", draft="One.", budget=Budget(seconds=0.25))
    assert (result.text, result.stop_reason, result.error) == ("One.", "budget", None)


def test_cancelling_leaves_nothing_behind(make, provider, tmp_path):
    agent = make(HANG, trace_dir=tmp_path)

    async def cancel():
        task = asyncio.create_task(agent.ainvoke("Go.", draft="One."))
        await asyncio.to_thread(eventually, lambda: provider.busy)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert await asyncio.to_thread(eventually, lambda: not provider.busy)
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(cancel())
    assert eventually(lambda: "reflectfsm" not in [t.name for t in threading.enumerate()])
    assert agent.resume(next(tmp_path.iterdir())).approved


def test_a_refused_connection(make, runner):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        agent = make(base_url=f"http://127.0.0.1:{closed.getsockname()[1]}/v1")
        with pytest.raises(ModelError, match="could not be reached after 3 attempts"):
            runner.invoke(agent, "Go.")


def test_a_missing_key(make, provider, runner):
    with pytest.raises(ModelError, match=r"has no API key.*api_key=") as raised:
        runner.invoke(make(failure(401), api_key=None), "Go.")
    assert raised.value.result.trace.calls[0].attempts == 1


@openai_format
@pytest.mark.parametrize(
    "body", [{"choices": []}, {"error": {"message": "Upstream.", "code": 502}}, b'{"choi']
)
def test_a_200_without_an_answer_is_retried(make, body):
    assert make(Raw(200, body), "One.").chat("Go.") == "One."


@pytest.mark.parametrize("route", ["direct"])
@pytest.mark.parametrize(
    "reply",
    [
        Raw(200, b"<html>Hi</html>"),
        Raw(200, [1]),
        Raw(200, {"a": 1}),
        Raw(307, {}, {"Location": "/b"}),
    ],
)
def test_what_is_no_chat_endpoint(make, provider, runner, reply):
    with pytest.raises(ModelError, match=r"is not a chat endpoint.*base_url"):
        runner.invoke(make(reply), "Go.")
    assert len(provider.bodies) == 1


@openai_format
def test_an_overlong_reply_is_refused(make):
    with pytest.raises(ModelError, match="limit is 4,000,000 characters"):
        make("x" * 4_000_001).invoke("Go.")


@openai_format
def test_options_and_prices(make, provider):
    prices = {"input_cost_per_token": 0.1, "output_cost_per_token": 1.0}
    options = {"seed": 7, "extra_headers": {"X-Team": "a"}, **prices}
    result = make(llm_options=options, reflection=False).invoke("Go.")
    assert result.usage.cost == pytest.approx(6)
    assert provider.bodies[0].keys() - {"stream"} == {"model", "messages", "seed"}
    assert provider.headers[0]["X-Team"] == "a"


@pytest.mark.parametrize("route", ["direct"])
def test_connections_are_pooled(make, provider, runner):
    runner.invoke(make("One.", rejection(), "Two.", approval()), "Go.")
    assert len(provider.peers) == 1


@pytest.mark.parametrize("route", ["direct"])
def test_proxy_variables(make, provider, runner, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", provider.root.replace("//", "//me:pw@"))
    runner.invoke(make(base_url="http://127.0.0.1:9/v1", reflection=False), "Go.")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    runner.invoke(make(reflection=False), "Go.")
    assert provider.paths == ["http://127.0.0.1:9/v1/chat/completions", "/v1/chat/completions"]
    assert provider.headers[0]["Proxy-Authorization"] == "Basic bWU6cHc="


def test_our_facts_about_litellm_hold():
    litellm = patches.litellm()
    assert {getattr(name, "value", name) for name in litellm.provider_list} == LITELLM_PREFIXES
    for name in set(DEFAULT_MODELS.values()) - {DEFAULT_MODELS["OLLAMA_API_BASE"]}:
        assert litellm.get_model_info(name)["mode"] == "chat"
