"""Real clients, unchanged but for the URL."""

import asyncio
import json
import subprocess
from functools import partial

import openai
import pytest
from helpers import ROOT
from loopback import Say
from pydantic import BaseModel
from serving import ASK, served

from reflectfsm import Agent, checks
from reflectfsm._text.messages import text_of


class Stock(BaseModel):
    item: str
    count: int


def stock(item: str) -> str:
    """How many there are."""
    return "4"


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


WITHHELD = ["It is cheap."] * 2
LAMPS = Stock(item="lamp", count=4)


def test_openai_responses(url, provider):
    provider.script = ["It is cheap.", "It is good.", "Streamed.", *TYPED, *WITHHELD]
    with openai.OpenAI(base_url=url, api_key="unused") as client:
        ask = {"model": "x", "input": "Hello?"}
        assert client.responses.create(**ask).output_text == "It is good."
        with client.responses.stream(**ask) as stream:
            assert stream.get_final_response().output_text == "Streamed."
        assert client.responses.parse(**ask, text_format=Stock).output_parsed == LAMPS
        with pytest.raises(openai.APIError, match="No answer passed"):
            list(client.responses.create(**ask, stream=True))


def test_the_openai_agents_sdk(url, provider, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    import agents

    agents.set_tracing_disabled(True)
    agent = agents.Agent("Shop", instructions="Be brief.", tools=[agents.function_tool(stock)])

    async def main():
        async with openai.AsyncOpenAI() as client:
            config = agents.RunConfig(model_provider=agents.OpenAIProvider(openai_client=client))

            async def streamed(agent, prompt):
                result = agents.Runner.run_streamed(agent, prompt, run_config=config)
                async for _ in result.stream_events():
                    pass
                return result

            for run in (partial(agents.Runner.run, run_config=config), streamed):
                provider.script = ["It is cheap.", "It is good.", *A_TOOL_LOOP, *TYPED, *WITHHELD]
                first = await run(agent, "Hello?")
                assert first.final_output == "It is good."
                history = [*first.to_input_list(), {"role": "user", "content": "Lamps?"}]
                assert (await run(agent, history)).final_output == "4 lamps."
                assert (await run(agent.clone(output_type=Stock), "Lamps?")).final_output == LAMPS
                with pytest.raises(Exception, match="No answer passed"):
                    await run(agent, "Hello?")
                assert not provider.script

    asyncio.run(main())


@pytest.mark.parametrize("model", ["openai:gpt-5.4-mini", "anthropic:claude-haiku-4-5"])
def test_pydantic_ai_with_a_models_name(url, provider, monkeypatch, model):
    import pydantic_ai

    monkeypatch.setenv("OPENAI_BASE_URL", url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url.removesuffix("v1/"))
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "unused")
    final_result = Say(tools=[("final_result", {"item": "lamp", "count": 4})])

    async def main():
        async with pydantic_ai.Agent(model, instructions="Be brief.", tools=[stock]) as agent:
            provider.script = ["It is cheap.", "It is good.", *A_TOOL_LOOP, *A_TOOL_LOOP]
            first = await agent.run("Hello?")
            assert first.output == "It is good."
            second = await agent.run("Lamps?", message_history=first.all_messages())
            assert second.output == "4 lamps."
            async with agent.run_stream("Lamps?") as stream:
                assert await stream.get_output() == "4 lamps."
            provider.script = [final_result, *TYPED, *WITHHELD]
            for output_type in (Stock, pydantic_ai.NativeOutput(Stock)):
                assert (await agent.run("Lamps?", output_type=output_type)).output == LAMPS
            with pytest.raises(Exception, match="No answer passed"):
                async with agent.run_stream("Hello?") as stream:
                    await stream.get_output()

    asyncio.run(main())


def test_anthropic(url, provider):
    import anthropic

    ask = ASK | {"max_tokens": 1024}
    with anthropic.Anthropic(base_url=url.removesuffix("v1/"), api_key="unused") as client:
        provider.script = ["It is cheap.", "It is good.", "Streamed.", *TYPED]
        assert client.messages.create(**ask).content[0].text == "It is good."
        with client.messages.stream(**ask) as stream:
            assert list(stream.text_stream) == ["Streamed."]
            assert stream.get_final_message().usage.input_tokens == 10
        assert client.messages.parse(**ask, output_format=Stock).parsed_output == LAMPS
        tools = [anthropic.beta_tool(stock)]
        for streams in (False, True):
            provider.script = list(A_TOOL_LOOP)
            loop = client.beta.messages.tool_runner(**ask, tools=tools, stream=streams)
            assert loop.until_done().content[0].text == "4 lamps."
            call, result = provider.bodies[-1]["messages"][1:3]
            assert call["tool_calls"][0]["function"]["arguments"] == '{"item": "lamp"}'
            assert result == {"role": "tool", "tool_call_id": "c0", "content": "4"}
        provider.script = WITHHELD * 2
        with pytest.raises(anthropic.UnprocessableEntityError):
            client.messages.create(**ask)
        with pytest.raises(anthropic.APIError, match="No answer passed"):
            list(client.messages.create(**ask, stream=True))
        assert [model.type for model in client.models.list()] == ["model"]


def node(script, *arguments):
    """Run one of the tests' Node programs, and return the JSON that it prints."""
    source = (ROOT / "tests" / script).read_text()
    done = subprocess.run(
        ["node", "--input-type=module", "-e", source, *arguments],
        cwd=ROOT / ".tools" / "node",
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.services
def test_openai_for_node(url, provider):
    provider.script = ["It is cheap.", "It is good.", "Streamed.", *A_TOOL_LOOP, *["cheap"] * 4]
    said = ["It is good.", "Streamed.", "4 lamps.", "answer_withheld", "answer_withheld"]
    assert (node("openai_client.mjs", url), len(provider.bodies)) == (said, 10)


@pytest.mark.services
@pytest.mark.parametrize("model", [("openai", "gpt-4o-mini"), ("anthropic", "claude-haiku-4-5")])
def test_vercels_ai_sdk(url, provider, model):
    turns = ["It is good.", "Très bien.", "Again."]
    provider.script = ["It is cheap.", *turns, *A_TOOL_LOOP * 2, *TYPED, *WITHHELD * 2]
    said = [*turns, "4 lamps.", "4 lamps.", LAMPS.model_dump(), 422, "No answer passed"]
    assert node("ai_sdk_client.mjs", url, *model) == said
    history = provider.bodies[3]["messages"]
    assert [text_of(turn) for turn in history if turn["role"] == "assistant"] == turns[:2]
