"""Which model a name means, and who gets the key."""

import pytest
from helpers import python
from loopback import Provider

from reflectfsm import Agent, ModelError, OpenAICompatible
from reflectfsm._agent.agent import engine_of

URL = "http://127.0.0.1:9/v1"


def models(**settings):
    return [part[0] for part in engine_of(Agent(**settings)).models()[:2]]


@pytest.mark.parametrize(
    ("settings", "environment", "expected"),
    [
        ({"llm": "m", "base_url": URL}, {}, "OpenAICompatible('m')"),
        ({"llm": "meta-llama/x"}, {"OPENAI_API_BASE": URL}, "OpenAICompatible('meta-llama/x')"),
        ({"model": "groq/x", "base_url": URL}, {}, "LiteLLM('groq/x')"),
        ({"llm": "gpt-4o"}, {}, "OpenAIByName('gpt-4o')"),
        ({"llm": "o3"}, {}, "LiteLLM('o3')"),
        ({"llm": "local/a/b"}, {"OPENAI_BASE_URL": URL}, "Local('local/a/b')"),
        ({}, {"REFLECTFSM_MODEL": "a", "OPENAI_MODEL_NAME": "b"}, "LiteLLM('a')"),
        ({}, {"OPENAI_MODEL_NAME": "b", "OPENAI_BASE_URL": URL}, "OpenAICompatible('b')"),
        ({}, {"ANTHROPIC_API_KEY": "k"}, "LiteLLM('anthropic/claude-haiku-4-5')"),
        ({"api_key": "whose"}, {"GROQ_API_KEY": "k"}, "NoModel('none')"),
    ],
)
def test_routes(monkeypatch, settings, environment, expected):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert repr(models(**settings)[0]) == expected


@pytest.mark.parametrize(
    ("drafter", "critic", "shared"),
    [("a", "b", True), ("groq/a", "groq/b", True), ("a", "groq/b", False), ("groq/a", "b", False)],
)
def test_only_a_critic_of_the_same_provider_gets_the_key(drafter, critic, shared):
    given = {"base_url": URL, "api_key": "the-key", "llm_options": {"temperature": 1}}
    _, adapter = models(llm=drafter, reflection={"llm": critic}, **given)
    assert ("the-key" in adapter.secrets) == (URL in str(vars(adapter))) == shared
    assert "temperature" not in str(vars(adapter))


@pytest.mark.parametrize(("critic", "shared"), [("openai/large", True), ("gpt-4o", False)])
def test_the_same_for_a_model_given_as_an_object(critic, shared):
    drafter = OpenAICompatible("openai/small", base_url=URL, api_key="the-key")
    assert ("the-key" in models(llm=drafter, reflection={"llm": critic})[1].secrets) == shared


def test_a_critic_at_another_endpoint(provider):
    with Provider() as other:
        critic = OpenAICompatible("judge", base_url=other.url)
        agent = Agent(llm="m", base_url=provider.url, api_key="k", reflection={"llm": critic})
        assert agent.invoke("Go.").approved
    assert [
        (b["model"], h["Authorization"]) for b, h in zip(other.bodies, other.headers, strict=True)
    ] == [("judge", None)]


def test_no_model_is_an_error_at_the_first_call_until_one_is_set(runner, provider, monkeypatch):
    agent = Agent()
    with pytest.raises(ModelError, match=r"No model is set.*REFLECTFSM_MODEL.*ANTHROPIC_API_KEY"):
        runner.chat(agent, "Go.")
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    assert runner.chat(agent, "Go.") == "An answer."


def test_the_direct_route_imports_nothing_heavy(provider):
    done = python(
        "import sys, reflectfsm\n"
        f"reflectfsm.Agent(llm='m', base_url={provider.url!r}, reflection=True).chat('Go.')\n"
        "print(*{'litellm', 'pydantic', 'structlog', 'aiohttp', 'click'} & set(sys.modules))"
    )
    assert (done.stdout, done.stderr, len(provider.bodies)) == ("\n", "", 2)
