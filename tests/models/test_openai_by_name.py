"""OpenAI's chat models by name take the direct route. litellm is the oracle for what that sends."""

import asyncio
import json
import subprocess
import sys
from importlib import import_module
from importlib.metadata import distribution

import pytest
from loopback import Raw, Say, openai_reply

from reflectfsm import Agent, LiteLLM, Request
from reflectfsm._models.endpoint import Endpoint
from reflectfsm._models.litellm import table
from reflectfsm._models.litellm.patches import litellm
from reflectfsm._models.openai import OpenAIByName, is_chat_model
from reflectfsm._support.deadline import Deadline

BRIDGE = "litellm.responses.bridge_check"
TABLE = json.loads(distribution("litellm").locate_file(f"litellm/{table._FILE}").read_text())
MODELS = [name for name in TABLE if "/" not in name and is_chat_model(name)]
SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
TOOL = {"type": "function", "function": {"name": "stock", "parameters": SCHEMA}}
CALL = {"id": "c0", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
HELLO = ({"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello?"})
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
FILE = {"type": "file", "file": {"file_data": "data:application/pdf;base64,AAAA"}}
TOOL_ROUND = (
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c0", "content": "3"},
)
SAMPLING = {"temperature": 0.2, "top_p": 0.9, "stop": ["END"], "logit_bias": {"1": 1}}
REQUESTS = {
    "plain": Request(HELLO),
    "long": Request(({"role": "system", "content": "Be brief. " * 500}, HELLO[1])),
    "developer": Request(({"role": "developer", "content": "Be brief."}, HELLO[1])),
    "schema": Request(HELLO, schema=SCHEMA),
    "tools": Request(HELLO + TOOL_ROUND, tools=(TOOL,), options={"parallel_tool_calls": False}),
    "forbidden tools": Request(HELLO + TOOL_ROUND, tools=(TOOL,), forbid_tools=True),
    "image": Request(({"role": "user", "content": [{"type": "text", "text": "What?"}, IMAGE]},)),
    "limits": Request(
        HELLO, options={"max_tokens": 50, "seed": 1, "user": "u", "prompt_cache_key": "k"}
    ),
    "sampling": Request(HELLO, options=SAMPLING | {"presence_penalty": 1, "frequency_penalty": 1}),
    "low effort": Request(HELLO, options={"reasoning_effort": "low"}),
    "high effort": Request(HELLO, options={"reasoning_effort": "high"}),
}
CACHED = {"cached_tokens": 600, "cache_write_tokens": 100}
BILLS = [
    ({"prompt_tokens": 1000}, "default"),
    ({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 600}}, "default"),
    ({"prompt_tokens": 1000, "prompt_tokens_details": CACHED}, "priority"),
    ({"prompt_tokens": 300_000, "prompt_tokens_details": CACHED}, "default"),
    ({"prompt_tokens": 300_000, "prompt_tokens_details": CACHED}, "flex"),
]


def routes(name, provider):
    both = (
        OpenAIByName(f"openai/{name}", Endpoint(provider.url, "k")),
        LiteLLM(f"openai/{name}", base_url=provider.url, api_key="k"),
    )
    for model in both:
        model.load()
    return both


def reply_of(model, request, stream=False):
    return list(model.send(request, Deadline(30), stream))[-1]


def went_directly(provider):
    return [headers["User-Agent"] == "reflectfsm" for headers in provider.headers]


def without_nulls(body):
    """Return the body without null fields in its messages, which mean the same as absent ones."""
    messages = [{k: v for k, v in turn.items() if v is not None} for turn in body["messages"]]
    return body | {"messages": messages}


def test_the_usual_models_are_covered():
    assert {"gpt-4o-mini", "gpt-4.1", "gpt-5.4-mini", "gpt-5.6"} <= set(MODELS)
    assert not any(map(is_chat_model, ["gpt-5-pro", "gpt-audio", "gpt-4-unlisted", "azure/gpt-4o"]))


def test_an_entry_is_read_as_from_the_whole_table():
    assert [table.entry(name) for name in MODELS] == [TABLE[name] for name in MODELS]


@pytest.mark.parametrize("name", MODELS)
def test_both_routes_send_the_same(provider, name):
    ours, oracle = routes(name, provider)
    assert ours._direct_for(REQUESTS["plain"])
    for kind, request in REQUESTS.items():
        if ours._direct_for(request):
            stream = kind == "plain"
            assert reply_of(ours, request, stream).text == reply_of(oracle, request, stream).text
            assert went_directly(provider)[-2:] == [True, False]
            assert provider.paths[-2] == provider.paths[-1]
            assert without_nulls(provider.bodies[-2]) == without_nulls(provider.bodies[-1]), kind
            # At OpenAI's own address, litellm sends more requests to the Responses API than here.
            assert not import_module(BRIDGE).chat_completion_ends_in_responses_api(
                name,
                "openai",
                tools=request.tools,
                reasoning_effort=request.options.get("reasoning_effort"),
            ), kind


@pytest.mark.parametrize("name", MODELS)
def test_both_routes_report_the_same_cost(provider, name):
    both = routes(name, provider)
    for usage, tier in BILLS:
        counts = usage | {"completion_tokens": 70, "total_tokens": usage["prompt_tokens"] + 70}
        body = openai_reply(Say("Hi.")) | {"model": name, "usage": counts, "service_tier": tier}
        provider.script = [Raw(200, body)] * 2
        ours, oracle = (reply_of(model, Request(HELLO)).cost for model in both)
        assert ours == pytest.approx(oracle), (usage, tier)


def test_a_stream_has_the_same_cost(provider):
    both = routes("gpt-5.4-mini", provider)
    ours, oracle = (reply_of(model, Request(HELLO), stream=True).cost for model in both)
    assert ours == pytest.approx(oracle)
    assert ours > 0


@pytest.mark.parametrize("is_async", [False, True])
def test_one_agent_takes_either_route_as_each_request_needs(provider, is_async):
    agent = Agent(llm="openai/gpt-4o-mini", base_url=provider.url, api_key="k")
    for prompt in ("Hello?", [{"role": "user", "content": [FILE]}], "Hello?"):
        result = asyncio.run(agent.ainvoke(prompt)) if is_async else agent.invoke(prompt)
        assert result.usage.cost > 0
    assert went_directly(provider) == [True, False, True]


@pytest.mark.parametrize("setting", ["OPENAI_ORGANIZATION", "litellm.organization", "option"])
def test_a_setting_that_only_litellm_honours_keeps_its_effect(provider, monkeypatch, setting):
    if setting == "OPENAI_ORGANIZATION":
        monkeypatch.setenv(setting, "org-1")
    elif setting == "litellm.organization":
        monkeypatch.setattr(litellm(), "organization", "org-1")
    options = {"organization": "org-1"} if setting == "option" else {}
    Agent(llm="openai/gpt-4o", base_url=provider.url, api_key="k", llm_options=options).chat("Hi")
    assert provider.headers[0]["OpenAI-Organization"] == "org-1"


def test_a_run_with_a_critic_does_not_import_litellm(provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    program = (
        "import sys, reflectfsm\n"
        "agent = reflectfsm.Agent(llm='openai/gpt-4o-mini', reflection={'llm': 'openai/gpt-5'})\n"
        "result = agent.invoke('Hello?')\n"
        "print(result.approved, result.usage.cost > 0, 'litellm' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "True True False\n", done.stderr
    assert provider.headers[0]["Authorization"] == "Bearer k"
