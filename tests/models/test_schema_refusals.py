"""What happens when a provider refuses a request that has a schema."""

import pytest
from loopback import failure, is_critic
from pydantic import BaseModel

from reflectfsm import Agent


class Part(BaseModel):
    parts: list["Part"]


@pytest.mark.parametrize("status", [409, 498])
def test_a_passing_refusal_is_retried_with_its_schema(provider, status):
    provider.script = [failure(status), '{"parts": []}']
    Agent(llm="m", base_url=provider.url).chat("Go.", output_type=Part)
    schemas = [body["response_format"]["json_schema"]["schema"] for body in provider.bodies]
    assert [schema["type"] for schema in schemas] == ["object"] * 2


def test_a_404_that_the_schema_causes_is_answered_in_words(provider):
    refused = failure(404, "No endpoints found that can handle the requested parameters.")
    provider.script = [refused, '{"parts": []}']
    assert Agent(llm="m", base_url=provider.url).invoke("Go.", output_type=Part).output


def test_one_refused_schema_takes_no_other_away(provider):
    provider.script = [failure(400, "Invalid schema."), '{"a": 1}']
    agent = Agent(llm="m", base_url=provider.url, reflection=True)
    assert agent.invoke("Go.", output_type=dict[str, int]).approved
    assert [("response_format" in b, is_critic(b)) for b in provider.bodies] == [
        (True, False),
        (False, False),
        (True, True),
    ]
