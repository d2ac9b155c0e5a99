"""A pydantic-ai agent writes the first draft. A plain model does the rest: no tool runs twice."""

import asyncio

import pydantic_ai as ai
from pydantic_ai.models.test import TestModel
from pydantic_core import to_json

from reflectfsm import Agent, ReflectionConfig, Reply


def turn(message):
    role, content = message["role"], message["content"]
    if isinstance(content, list):
        content = [p["text"] if "text" in p else image(p["image_url"]["url"]) for p in content]
    if role == "assistant":
        return ai.ModelResponse([ai.TextPart("".join(content))])
    part = ai.SystemPromptPart if role == "system" else ai.UserPromptPart
    return ai.ModelRequest([part(content)])


def image(url):
    return ai.BinaryContent.from_data_uri(url) if url.startswith("data:") else ai.ImageUrl(url)


def as_model(agent):
    """Give `agent` instructions=, since pydantic-ai adds no system_prompt= to a history."""

    def pydantic_ai(messages, context):
        run = asyncio.run(agent.run(message_history=list(map(turn, messages)), deps=context))
        text = run.output if isinstance(run.output, str) else to_json(run.output).decode()
        used = run.usage
        return Reply(text, input_tokens=used.input_tokens, output_tokens=used.output_tokens)

    return pydantic_ai


def reviewed(agent, plain="gpt-5.4-mini"):
    config = ReflectionConfig(llm=plain, improve_llm=plain)
    return Agent(llm=as_model(agent), reflection=config, max_retries=0)


if __name__ == "__main__":
    yours = ai.Agent(TestModel(custom_output_text="We open at nine."))  # put your own here
    print(reviewed(yours).chat("When do you open?"))
