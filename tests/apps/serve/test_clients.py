"""Real clients, unchanged but for the URL."""

import asyncio
import json
import subprocess

import openai
import pytest
from helpers import ROOT
from loopback import Say
from pydantic import BaseModel
from serving import ASK, served

from reflectfsm import Agent, checks


class Stock(BaseModel):
    item: str
    count: int


def stock(item: str) -> int:
    """How many there are."""
    return 4


@pytest.fixture
def url(provider):
    config = {"checks": [checks.forbids("cheap")], "critic": False, "max_iterations": 2}
    with served(Agent(llm="m", base_url=provider.url, reflection=config)) as client:
        yield str(client.base_url)


@pytest.fixture
def chat(url):
    with openai.OpenAI(base_url=url, api_key="unused") as client:
        yield client.chat.completions


A_TOOL_LOOP = Say(tools=[("stock", {"item": "lamp"})]), "4 cheap lamps.", "4 lamps."
TYPED = '{"item": "lamp", "count": "many"}', '```json\n{"count": 4,}\n```'


def test_openai_plain_stream_and_images(chat, provider):
    provider.script = ["It is cheap.", "It is good."] * 2
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": [image]}]
    assert chat.create(model="x", messages=messages).choices[0].message.content == "It is good."
    assert all(image in body["messages"][1]["content"] for body in provider.bodies)
    with chat.stream(**ASK, stream_options={"include_usage": True}) as stream:
        whole = stream.get_final_completion()
    assert (whole.choices[0].message.content, whole.usage.total_tokens) == ("It is good.", 30)


@pytest.mark.parametrize("script", [TYPED, ['Here:\n```json\n{item: "lamp", "count": "4"}\n```']])
def test_openai_parse(chat, provider, script):
    provider.script = list(script)
    message = chat.parse(**ASK, response_format=Stock).choices[0].message
    assert message.parsed == Stock(item="lamp", count=4)


def test_openai_tool_loop(chat, provider):
    provider.script = list(A_TOOL_LOOP)
    tools = [openai.pydantic_function_tool(Stock, name="stock")]
    provider.script[0] = Say(tools=[("stock", {"item": "lamp", "count": 1})])
    with chat.stream(**ASK, tools=tools) as stream:
        message = stream.get_final_completion().choices[0].message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "4"}
    answer = chat.create(model="x", messages=[*ASK["messages"], message, result], tools=tools)
    assert answer.choices[0].message.content == "4 lamps."


def test_openai_raises_and_does_not_pay_again(chat, provider):
    provider.respond = lambda _: "It is cheap."
    with pytest.raises(openai.UnprocessableEntityError):
        chat.create(**ASK)
    with pytest.raises(openai.APIError, match="No answer passed"):
        list(chat.create(**ASK, stream=True))
    assert len(provider.bodies) == 4


def test_langchain(url, provider):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    provider.script = [*A_TOOL_LOOP, *TYPED]
    model = ChatOpenAI(model="x", base_url=url, api_key="unused")
    with model.root_client:
        assert create_agent(model, [stock]).invoke(ASK)["messages"][-1].content == "4 lamps."
        assert model.with_structured_output(Stock).invoke("Lamps?").count == 4
        assert "".join(chunk.content for chunk in model.stream("Hi.")) == "An answer."


def test_pydantic_ai(url, provider):
    import pydantic_ai
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def main():
        async with openai.AsyncOpenAI(base_url=url, api_key="unused") as client:
            model = OpenAIChatModel("x", provider=OpenAIProvider(openai_client=client))
            agent = pydantic_ai.Agent(model, tools=[stock])
            assert (await agent.run("Lamps?")).output == "4 lamps."
            assert (await agent.run("Lamps?", output_type=Stock)).output.count == 4
            async with agent.run_stream("Hi.") as stream:
                assert await stream.get_output() == "An answer."

    provider.script = [*A_TOOL_LOOP, Say(tools=[("final_result", {"item": "lamp", "count": 4})])]
    asyncio.run(main())


@pytest.mark.services
def test_openai_for_node(url, provider):
    provider.script = ["It is cheap.", "It is good.", "Streamed.", *A_TOOL_LOOP, *["cheap"] * 4]
    script = (ROOT / "tests" / "openai_client.mjs").read_text()
    done = subprocess.run(
        ["node", "--input-type=module", "-e", script, url],
        cwd=ROOT / ".tools" / "node",
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    said = ["It is good.", "Streamed.", "4 lamps.", "answer_withheld", "answer_withheld"]
    assert (json.loads(done.stdout), len(provider.bodies)) == (said, 10)
