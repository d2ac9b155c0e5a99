"""How providers differ in errors, parameters, usage and cost, on both routes."""

import asyncio
import json
import logging

import pytest
from loopback import Raw, Say, agreeable, completion, failure, openai_reply
from pydantic import BaseModel, Field

from reflectfsm import Agent, Budget, ModelError
from reflectfsm._machine.values import Request
from reflectfsm._models import wire
from reflectfsm._models.adaptations import ADAPTATIONS, adapted
from reflectfsm._models.failures import from_response

KEY = "0123456789abcdef0123456789abcdef"
SSE = {"Content-Type": "text/event-stream"}


@pytest.fixture(params=["m", "hosted_vllm/m"], ids=["direct", "litellm"])
def agent(request, provider):
    def agent(**settings):
        return Agent(
            llm=request.param, base_url=provider.url, api_key=KEY, max_retries=0, **settings
        )

    return agent


def stock(item: str) -> int:
    """How many are in stock."""
    return 3


def whole(message, finish="stop", **rest):
    return Raw(200, completion(message, finish) | rest)


def streamed(*choices, **last):
    chunks = [
        {"id": "c", "object": "chat.completion.chunk", "choices": [{"index": 0, **c}]}
        for c in choices
    ]
    chunks[-1] |= last
    return Raw(
        200,
        ("".join(f"data: {json.dumps(c)}\n\n" for c in chunks) + "data: [DONE]\n\n").encode(),
        SSE,
    )


@pytest.mark.parametrize(
    ("status", "said", "kind"),
    [
        (402, "Your in-flight calls hold the credit.", "rate_limit"),
        (402, "Pay first.", "quota"),
        (400, "You have reached your specified API usage limits.", "quota"),
        (429, "quotaId: GenerateRequestsPerDayPerProject", "quota"),
        (429, "Request too large for m on tokens per min", "context"),
        (429, "Slow down: context length 9000 a minute.", "rate_limit"),
        (500, "Context size has been exceeded.", "server"),
        (400, "Tool call validation failed", "server"),
        (400, "Cannot truncate prompt with n_keep", "context"),
        (404, "No endpoints found that support tool use.", "no_tools"),
        (400, "Function tools with reasoning_effort are not supported.", "no_tools"),
        (500, "Jinja Exception: no such filter", "bad_request"),
    ],
)
def test_the_kind_of_a_failure(agent, provider, runner, status, said, kind):
    provider.respond = lambda body: failure(status, said)
    with pytest.raises(ModelError) as caught:
        runner.chat(agent(), "Go.")
    assert (caught.value.kind, said in str(caught.value)) == (kind, True)
    assert ('"reasoning_effort": "none"' in str(caught.value)) == ("reasoning_effort" in said)


def test_codes_and_causes_reach_the_message(agent, provider):
    beneath = {
        "error": {"message": "Upstream error", "metadata": {"raw": '{"message": "Too hot."}'}}
    }
    provider.script = [
        failure(429, "See billing.", "insufficient_quota"),
        Raw(400, beneath),
    ]
    for words in ("out of quota", "Upstream error: Too hot."):
        with pytest.raises(ModelError, match=words):
            agent().chat("Go.")


@pytest.mark.parametrize(
    ("text", "headers", "wait"),
    [
        ('{"retryDelay": "34s"}', {}, 34),
        ("Please try again in 1m2.5s.", {}, 62.5),
        ("Try again in 20ms", {}, 0.02),
        ("Try again in 500 milliseconds", {}, 0.5),
        (
            "",
            {
                "x-ratelimit-remaining-tokens": "0",
                "x-ratelimit-reset-tokens": "1s",
                "x-ratelimit-reset-requests": "2h",
            },
            1,
        ),
        ("Retry after 6 seconds.", {}, 6),
        ("", {"Retry-After-Ms": "250"}, 0.25),
        ("", {"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0s"}, 360),
        ("Try again in 9s.", {"Retry-After": "2"}, 2),
        ("Try again in a while.", {"x-ratelimit-reset-tokens": "6m0s"}, None),
    ],
)
def test_a_wait_however_it_is_given(text, headers, wait):
    assert from_response(429, text, headers).retry_after == wait


def test_echoed_text_decides_no_kind():
    error = {"message": "No JSON.", "failed_generation": 'A "card" had an insufficient balance'}
    assert from_response(400, json.dumps({"error": error})).kind == "bad_request"


def roles(body):
    return [message["role"] for message in body["messages"]]


def own_turns(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


# The name, the refusal, what is refused, and the options that bring that about.
REFUSALS = [
    (
        "max_completion_tokens",
        "Use 'max_completion_tokens' instead.",
        lambda b: "max_tokens" in b,
        {"max_tokens": 9},
    ),
    ("stream_options", "extra_forbidden: stream_options", lambda b: "stream_options" in b, {}),
    ("tool_choice", "toolChoice none is unknown", lambda b: "tool_choice" in b, {}),
    ("one_system_message", "System message must be first.", lambda b: "system" in roles(b)[1:], {}),
    ("no_system_message", "System role not supported", lambda b: "system" in roles(b), {}),
    (
        "max_tokens",
        "extra_forbidden: max_completion_tokens",
        lambda b: "max_completion_tokens" in b,
        {"max_completion_tokens": 9},
    ),
    (
        "no_reasoning_content",
        "'reasoning_content' is unsupported",
        lambda b: "reasoning_content" in str(b),
        {},
    ),
    (
        "reasoning_content",
        "`reasoning_content` must be passed back.",
        lambda b: any("reasoning_content" not in turn for turn in own_turns(b)),
        {},
    ),
]
CHAT = [
    {"role": role, "content": f"{role} words"} for role in ("system", "user", "assistant", "user")
]


@pytest.mark.parametrize(
    ("name", "said", "is_refused", "options"), REFUSALS, ids=[r[0] for r in REFUSALS]
)
def test_an_adaptation_is_tried_once_kept_and_logged(
    provider, runner, caplog, name, said, is_refused, options
):
    call = {"index": 0, "id": "1", "function": {"name": "stock", "arguments": '{"item": "a"}'}}
    refused = []

    def respond(body):
        if is_refused(body):
            refused.append(body)
            return failure(400, said)
        calling = {"reasoning_content": "Hm.", "tool_calls": [call]}
        return streamed(
            {
                "delta": {"content": "Three."} if '"a' in str(body) else calling,
                "finish_reason": "stop",
            }
        )

    provider.respond = respond
    settings = {"instructions": "Be brief.", "tools": [stock], "max_tool_rounds": 1}
    agent = Agent(llm="m", base_url=provider.url, llm_options=options, max_retries=0, **settings)
    with caplog.at_level(logging.WARNING):
        assert runner.stream(agent, CHAT)[-1].text == "Three."
        first = len(refused)
        assert runner.stream(agent, CHAT)[-1].text == "Three."
    assert 0 < first == len(refused) <= 2
    assert caplog.text.count(f"adaptation={name}\n") == 1
    assert all(words in str(provider.bodies[-1]) for words in ("Be brief.", "system words", "3"))


def test_every_adaptation_has_its_case():
    others = {"open_objects", "no_truncation", "cut_prompt", "schema"}
    others |= {"reply_after_tools", "no_cache_marks"}  # test_client_requests.py has these
    assert {row.name for row in ADAPTATIONS} == {row[0] for row in REFUSALS} | others


def test_an_adaptation_is_for_one_model_on_either_route(agent, provider):
    def respond(body):
        is_refused = body["model"] == "m" and "system" in roles(body)
        return failure(400, "System role not supported") if is_refused else agreeable(body)

    provider.respond = respond
    critic = f"{agent().llm}-critic"
    assert agent(instructions="Sell.", reflection={"llm": critic}).invoke("Go.").approved
    assert list(map(roles, provider.bodies)) == [["system", "user"], ["user"], ["system", "user"]]


def test_what_some_providers_get_from_the_start():
    body = wire.body(
        Request((), {"type": "object", "additionalProperties": {"type": "integer"}}), False
    )
    assert adapted(body, (), "gemini")["response_format"] == {"type": "json_object"}
    assert adapted(body, (), "ollama_chat")["extra_body"] == {"truncate": False, "shift": False}
    assert adapted(body, (), "openai") == body


@pytest.mark.parametrize(("counts", "kind"), [((2050, 2050), "context"), ((2050, 2066), None)])
def test_a_prompt_that_was_cut_gets_no_answer(provider, counts, kind):
    provider.script = [
        whole({"content": "Yes."}, usage={"prompt_tokens": n}, system_fingerprint="fp_ollama")
        for n in counts
    ]
    [result] = Agent(llm="m", base_url=provider.url).batch(["word " * 2000])
    assert (result.error and result.error.kind, bool(result.text)) == (kind, not kind)


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize(
    "reason", ["error", "insufficient_system_resource", "brand_new", "sensitive"]
)
def test_only_a_known_good_finish_is_whole(agent, provider, reason, in_pieces):
    pieces = {"delta": {"content": "Half"}}, {"delta": {}, "finish_reason": reason}
    provider.script = [streamed(*pieces) if in_pieces else whole({"content": "Half"}, reason)]
    with pytest.raises(ModelError):
        list(agent().stream("Go.")) if in_pieces else agent().chat("Go.")


def test_tokens_that_are_told_elsewhere(agent, provider):
    usage = {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}
    last = {"delta": {"content": "Hi"}, "finish_reason": "stop"}
    provider.script = [
        whole({"content": "Hi"}, usage=usage),
        streamed(last, x_groq={"usage": usage}),
    ]
    assert agent().invoke("Go.").usage.tokens == 109
    assert list(Agent(llm="m", base_url=provider.url).stream("Go."))[-1].usage.tokens == 109


def test_groqs_streams_are_counted_through_litellm(provider, runner):
    usage = {"prompt_tokens": 35, "completion_tokens": 74, "total_tokens": 109}
    pieces = {"delta": {"content": "Hi"}}, {"delta": {}, "finish_reason": "stop"}
    provider.script = [streamed(*pieces, x_groq={"usage": usage})]
    agent = Agent(llm="groq/openai/gpt-oss-20b", base_url=provider.url, api_key="k")
    assert runner.stream(agent, "Go.")[-1].usage.tokens == 109


def test_an_unlisted_model_is_not_free(provider):
    provider.script = [whole({"content": "Hi"}, model="gpt-99")]
    agent = Agent(llm="openai/gpt-99", base_url=provider.url, api_key="k", reflection=True)
    assert "price is unknown" in str(agent.invoke("Go.", budget=Budget(cost=1)).error)


def test_a_stream_costs_what_the_whole_reply_does(provider):
    usage = {
        "prompt_tokens": 9000,
        "completion_tokens": 9,
        "prompt_tokens_details": {"cached_tokens": 8000},
    }
    pieces = {"delta": {"content": "Hi"}}, {"delta": {}, "finish_reason": "stop"}
    provider.script = [
        whole({"content": "Hi"}, usage=usage, model="gpt-4o"),
        streamed(*pieces, usage=usage),
    ]
    agent = Agent(llm="openai/gpt-4o", base_url=provider.url, api_key="k")
    assert (
        0
        < agent.invoke("Go.").usage.cost
        == pytest.approx(list(agent.stream("Go."))[-1].usage.cost)
    )


class Street(BaseModel, extra="forbid"):
    name: str


class Address(BaseModel, extra="forbid"):
    street: Street = Field(description="Where.")


def test_a_crowded_ref_is_not_strict_and_an_answer_may_land_in_the_reasoning(agent, provider):
    provider.script = [whole({"content": "", "reasoning_content": '{"street": {"name": "High"}}'})]
    assert agent().invoke("Go.", output_type=Address).output.street.name == "High"
    assert provider.bodies[0]["response_format"]["json_schema"]["strict"] is False


def test_signed_reasoning_goes_back_whole(provider):
    parts = [{"text": "Let me "}, {"text": "look."}, {"signature": "S"}, {"text": "Next."}]
    deltas = [{"reasoning_details": [{"type": "reasoning.text", **part}]} for part in parts]
    deltas.append({"tool_calls": [{"id": "1", "function": {"name": "stock", "arguments": "{}"}}]})
    provider.script = [streamed(*({"delta": delta} for delta in deltas))]
    list(Agent(llm="m", base_url=provider.url, tools=[stock]).stream("Go."))
    first, second = provider.bodies[1]["messages"][1]["reasoning_details"]
    assert (first["text"], first["signature"], second["text"]) == ("Let me look.", "S", "Next.")


@pytest.mark.parametrize("llm", ["m", "hosted_vllm/m"])
def test_no_key_goes_in_plain_http_to_a_socks_proxy(provider, monkeypatch, llm):
    monkeypatch.setenv("ALL_PROXY", provider.root.replace("http", "socks5"))
    with pytest.raises(ModelError, match="socks5"):
        asyncio.run(Agent(llm=llm, base_url=provider.url, api_key=KEY).achat("Go."))
    assert not provider.bodies


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}, 0.75),
        ({"cost": 0.5, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.5}}, 0.5),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": {"total_cost": 0.5}}, 0.5),
    ],
)
@pytest.mark.parametrize("llm", ["m", "openrouter/x/m"])
@pytest.mark.xdist_group("litellm")
def test_a_gateways_cost_counts_in_full(provider, llm, usage, cost):
    body = openai_reply(Say("Hi."))
    provider.script = [Raw(200, body | {"usage": body["usage"] | usage})]
    assert Agent(llm=llm, base_url=provider.url, api_key="k").invoke("Go.").usage.cost == cost


@pytest.mark.parametrize("window", [4096, 10240, 12345, 64000])
@pytest.mark.parametrize("windows", [1, 1.75])
def test_a_prompt_that_ollama_cut_at_any_window(provider, window, windows):
    def answer(body):
        tokens = len(body["messages"][0]["content"]) // 4
        usage = {"prompt_tokens": tokens if windows == 1 else window, "completion_tokens": 1}
        return Raw(
            200, openai_reply(Say("Hi.")) | {"usage": usage, "system_fingerprint": "fp_ollama"}
        )

    provider.respond = answer
    [result] = Agent(llm="m", base_url=provider.url).batch(["Tea " * int(window * windows)])
    assert (result.error and result.error.kind) == (None if windows == 1 else "context")
