"""A JSON Schema as `output_type`."""

import json

import pytest
from helpers import scripted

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
