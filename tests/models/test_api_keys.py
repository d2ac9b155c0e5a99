"""Which keys from the environment reach which endpoint."""

import pytest
from helpers import cli
from loopback import Provider, failure

from reflectfsm import Agent, ModelError
from reflectfsm._models.keys import is_home_of

pytestmark = pytest.mark.xdist_group("litellm")


def keys_seen(provider):
    sent = " ".join(str(headers) for headers in provider.headers)
    assert sent
    return {name for name in ("OPENAI", "ANTHROPIC", "GROQ") if f"dummy-{name}" in sent}


@pytest.fixture(autouse=True)
def keys(monkeypatch):
    for name in ("OPENAI", "ANTHROPIC", "GROQ"):
        monkeypatch.setenv(f"{name}_API_KEY", f"dummy-{name}")


@pytest.mark.parametrize(
    ("llm", "name"),
    [("m", "OPENAI"), ("openai/m", "OPENAI"), ("anthropic/m", "ANTHROPIC"), ("groq/m", "GROQ")],
)
def test_a_key_goes_only_where_the_environment_says(provider, monkeypatch, llm, name):
    url = provider.root if name == "ANTHROPIC" else provider.url
    provider.script = [failure(401)]
    with pytest.raises(ModelError, match="goes only to its provider"):
        Agent(llm=llm, base_url=url).chat("Go.")
    monkeypatch.setenv(f"{name}_API_BASE", f"{url}/")
    Agent(llm=llm, base_url=url, api_key="").chat("Go.")
    assert keys_seen(provider) == set()
    Agent(llm=llm, base_url=url).chat("Go.")
    assert keys_seen(provider) == {name}


def test_a_provider_without_a_key_does_not_get_openais(provider, monkeypatch):
    monkeypatch.setenv("DEEPINFRA_API_BASE", provider.url)
    Agent(llm="deepinfra/m").chat("Go.")
    assert keys_seen(provider) == set()


def test_no_key_of_an_agent_goes_to_another_base_url(provider, module, monkeypatch):
    with Provider() as own:
        monkeypatch.setenv("OPENAI_BASE_URL", own.url)
        module(
            "from reflectfsm import Agent\n"
            "agent = Agent(llm='m', api_key='dummy-GROQ', reflection={'llm': 'judge'})"
        )
        assert cli("run", "Go.", "--agent", "mine:agent", "--base-url", provider.url).exit_code == 0
    assert (keys_seen(provider), len(provider.bodies), own.bodies) == (set(), 2, [])


@pytest.mark.parametrize(
    ("maker", "url", "is_home"),
    [
        ("openai", "https://api.openai.com/v1", True),
        ("openai", "https://eu.api.openai.com/v1", True),
        ("openai", "http://api.openai.com/v1", False),
        ("openai", "https://api.openai.com.example/v1", False),
        ("openai", "https://GATEWAY.example:443/openai/v1/chat/completions", True),
        ("openai", "https://gateway.example/openai-compatible/v1", False),
        ("azure", "https://shop.openai.azure.com", True),
        ("bedrock", "https://bedrock-runtime.eu-west-1.amazonaws.com", True),
        ("bedrock", "https://bedrock.s3.amazonaws.com", False),
    ],
)
def test_a_providers_own_addresses(monkeypatch, maker, url, is_home):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.example/openai/v1")
    assert is_home_of(maker, url) == is_home


@pytest.mark.parametrize("llm", ["house", "openai/house"])
def test_the_log_says_that_a_key_was_withheld_and_how_to_send_it(provider, caplog, llm):
    provider.script = [failure(401)]
    with caplog.at_level("INFO", "reflectfsm"), pytest.raises(ModelError) as raised:
        Agent(llm=llm, base_url=provider.url).chat("Go.")
    for text in (caplog.text, str(raised.value)):
        assert "none was sent to this base URL" in text
        assert all(fix in text for fix in ("OPENAI_BASE_URL", "--base-url", "api_key="))


def test_a_key_that_is_not_set_is_not_called_withheld(provider, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    provider.script = [failure(401)]
    with pytest.raises(ModelError, match=r"has no API key.*such as OPENAI_API_KEY\.$"):
        Agent(llm="house").chat("Go.")
