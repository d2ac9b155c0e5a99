"""The examples that review another framework's agent, run against the real packages."""

import asyncio
import runpy

import openai
import pytest
from helpers import ROOT
from loopback import Say
from serving import served

from reflectfsm import Agent
from reflectfsm.testing import approval

RIGHT = "We refunded $40."


@pytest.fixture
def their_url(provider, monkeypatch):
    """Return the URL of the other agent's model, which calls the tool and misquotes its result."""
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    provider.script = [
        Say(tools=[("refund", {"order": "A7"})]),
        "We refunded $45.",
        f'{{"1": "{RIGHT}"}}',
        approval(),
    ]
    with served(Agent(llm="m", base_url=provider.url)) as client:
        yield str(client.base_url)


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"review_{name}.py"))


def test_an_openai_agent_is_corrected_and_refunds_once(their_url, capsys):
    import agents

    agents.set_tracing_disabled(True)
    names = example("openai_agent")

    async def main():
        async with openai.AsyncOpenAI(base_url=their_url, api_key="unused") as client:
            names["yours"].model = agents.OpenAIResponsesModel("m", client)
            await names["main"]()

    asyncio.run(main())
    assert capsys.readouterr().out == f"Refunding A7.\n{RIGHT}\n"


def test_a_langgraph_agent_is_corrected_and_refunds_once(their_url, capsys):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    names = example("langgraph")
    model = ChatOpenAI(model="m", base_url=their_url, api_key="unused")
    with model.root_client:
        graph = create_agent(model, tools=[names["refund"]])
        assert names["reviewed_answer"](graph, "Please refund order A7.") == RIGHT
    assert capsys.readouterr().out == "Refunding A7.\n"
