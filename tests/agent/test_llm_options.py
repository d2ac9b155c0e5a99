"""The `llm_options` of a single call."""

import pytest
from helpers import scripted

from reflectfsm import Agent, Trace


def test_a_calls_options_are_for_that_call_and_stay_with_its_run(provider, runner):
    agent = Agent(llm="m", base_url=provider.url, llm_options={"temperature": 1}, reflection=True)
    result = runner.invoke(agent, "Go.", llm_options={"temperature": 0.2})
    runner.revise(agent, Trace.loads(result.trace.dumps()), "Again.")
    assert [body["temperature"] for body in provider.bodies[:3]] == [0.2, 1, 0.2]


@pytest.mark.parametrize("name", ["api_key", "extra_headers", "model", "input_cost_per_token", "n"])
def test_a_calls_options_only_shape_the_answer(name):
    with pytest.raises(ValueError, match=name):
        scripted()[0].invoke("Go.", llm_options={name: {"a": "b"}})


def test_a_function_takes_no_options():
    with pytest.raises(ValueError, match="Leave out seed"):
        Agent(llm=repr).invoke("Go.", llm_options={"seed": 1})
