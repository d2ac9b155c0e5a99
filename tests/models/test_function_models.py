"""A function as the model."""

from decimal import Decimal

import pytest
from helpers import raising, says_good, scripted
from loopback import Say, openai_reply
from pydantic import BaseModel, Field

from reflectfsm import Agent, ModelError, ReflectionConfig, Reply, Trace
from reflectfsm.testing import approval


def test_a_function_as_the_model_cannot_harm_the_run(runner):
    def existing_agent(messages):
        return "good" if "Say good." in messages[-1].pop("content") else "bad"

    config = ReflectionConfig(checks=[says_good], critic=False)
    result = runner.invoke(Agent(llm=existing_agent, reflection=config), "Go.")
    assert (result.text, result.trace.prompt) == ("good", "Go.")
    assert result.trace.calls[0].model == "existing_agent"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda messages: None, "returned None"),
        (raising(OSError("sk-abcdefghijklmnop")), "redacted"),
    ],
)
def test_a_failing_function_as_the_model(runner, function, message):
    with pytest.raises(ModelError, match=message):
        runner.invoke(Agent(llm=function), "Go.")


class Answer(BaseModel):
    the_sum: int = Field(alias="sum")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (Answer(sum=3), '{"sum":3}'),
        ([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "A"}, "B"], "AB"),
        (Reply("A"), "A"),
    ],
)
def test_what_a_function_model_takes_and_returns(runner, value, text):
    agent = Agent(llm=lambda messages, context: context)
    assert runner.chat(agent, "Go.", context=value) == text


def test_a_list_of_other_things_is_no_reply():
    with pytest.raises(ModelError, match="gave no reply"):
        Agent(llm=lambda context: [1, 2]).chat("Go.")


def test_a_reply_may_hold_the_numbers_of_other_libraries():
    odd = Reply(
        "a", tool_calls=None, input_tokens="12", output_tokens=3.0, cost=Decimal("0.5"), echo=None
    )
    result = scripted(odd, approval())[0].invoke("Go.")
    assert (result.approved, result.usage.cost) == (True, 0.5)
    assert Trace.loads(result.trace.dumps()) == result.trace


class Envelope(BaseModel, extra="allow"):
    usage: dict | None = None
    content: list = []


class Quiz(BaseModel):
    choices: list[str]


def test_an_sdks_envelope_is_never_the_answer():
    completion = Envelope(**openai_reply(Say("At nine.")) | {"object": "chat.completion"})
    assert Agent(llm=lambda m: completion).chat("When?") == "At nine."
    with pytest.raises(ModelError, match="a whole Envelope"):
        Agent(llm=lambda m: Envelope(content=["At nine."])).chat("When?")
    assert Agent(llm=lambda m: Quiz(choices=["a"])).chat("Ask.") == '{"choices":["a"]}'
