"""A JSON Schema as `output_type`, and a call's own `llm_options`."""

import json

import pytest
from helpers import scripted

from reflectfsm import Agent, Trace

LINE = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TREE = {"type": "object", "properties": {"n": {"type": "integer"}, "next": {"$ref": "#"}}}


@pytest.mark.parametrize(
    "schema",
    [
        TREE,
        {
            "$schema": "http://json-schema.org/draft-07/schema#",
            "$defs": {"a": {"$ref": "#/$defs/b"}, "b": LINE},
        }
        | {"type": "object", "properties": {"next": {"$ref": "#/$defs/a"}}},
        {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"a": LINE}}
        | {"type": "object", "properties": {"next": {"$ref": "#/definitions/a"}}},
        {"type": "object", "properties": {"one": LINE, "next": {"$ref": "#/properties/one"}}},
    ],
)
def test_references_are_followed_and_only_the_fault_is_asked_for(schema):
    given = json.dumps(schema)
    agent, model = scripted('{"n": 1, "next": {"n": "x"}}', '{"next.n": 2}', critic=False)
    result = agent.invoke("Go.", output_type=schema)
    assert result.output == json.loads(result.reply) == {"n": 1, "next": {"n": 2}}
    assert model.requests[1].schema["properties"] == {"next.n": {"type": "integer"}}
    assert json.dumps(schema) == given


@pytest.mark.parametrize(
    ("rule", "value", "sound"),
    [
        ({"format": "date"}, "soon", "2024-03-05"),
        ({"format": "date-time"}, "next Tuesday", "2024-03-05T09:00:00Z"),
        ({"format": "duration"}, "two hours", "PT2H"),
        ({"format": "uri"}, "not a url", "https://example.com"),
        ({"pattern": r"^\p{L}+$"}, "1", "é"),
        ({"multipleOf": 0.01}, 19.995, 19.99),
    ],
)
def test_a_value_that_breaks_a_rule_is_withheld(rule, value, sound):
    schema = {"type": "object", "properties": {"v": rule}}
    assert (
        scripted(json.dumps({"v": sound}), critic=False)[0]
        .invoke("Go.", output_type=schema)
        .approved
    )
    agent, _ = scripted(json.dumps({"v": value}), critic=False, max_iterations=1)
    result = agent.invoke("Go.", output_type=schema)
    assert (result.reply, [finding.path for finding in result.findings]) == (None, ["v"])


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
