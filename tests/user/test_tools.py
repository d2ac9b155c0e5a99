"""The schemas, arguments, results and errors of the user's tools."""

import sqlite3
from contextlib import closing

import numpy
import pytest
from helpers import scripted
from samples import refund, weather

from reflectfsm import Agent, Reply, ToolCall
from reflectfsm.testing import ScriptedModel, approval, tool_call


def test_a_tools_schema_comes_from_its_signature_and_docstring():
    agent, model = scripted("a", approval(), agent={"tools": [weather]})
    agent.invoke("Go.")
    function = model.requests[0].tools[0]["function"]
    assert (function["name"], function["parameters"]["required"]) == ("weather", ["city"])
    assert function["description"].startswith("Today's weather.")
    assert function["parameters"]["properties"]["city"]["description"] == "Its English name."
    assert function["parameters"]["properties"]["schema"]["enum"] == ["C", "F"]


def test_a_tools_faults_go_back_to_the_model(runner):
    arguments = ['{"city": "Atlantis"}', '{"town": 1}', "{", '{"city": "Oslo"}']
    calls = (*(ToolCall("weather", text) for text in arguments), ToolCall("other"))
    agent, model = scripted(Reply(tool_calls=calls), "a", approval(), agent={"tools": [weather]})
    assert runner.invoke(agent, "Go.").approved
    results = [m["content"] for m in model.requests[1].messages if m["role"] == "tool"]
    expected = [
        "LookupError: sunk",
        "city: Field required",
        "Invalid JSON",
        '"unit": "C"',
        "only weather",
    ]
    assert all(part in result for part, result in zip(expected, results, strict=True))


def test_a_tools_arguments_are_read_as_kindly():
    call = Reply(tool_calls=(ToolCall("refund", "{order: 7, kind: 'Part', lines: '[1]',}"),))
    model = ScriptedModel([call, "Done."])
    Agent(llm=model, tools=[refund]).invoke("Go.")
    assert model.requests[1].messages[-1]["content"] == '[7, "part", [1]]'


class Frame:
    def to_csv(self):
        return "\n".join(map(str, range(2000)))


@pytest.mark.parametrize("kind", ["array", "frame", "nested", "generator", "cursor"])
def test_all_of_a_table_reaches_the_model(kind):
    with closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row

        def stock(context: "NotImportedHere") -> "NorThis":  # noqa: F821
            return {
                "array": numpy.arange(2000),
                "frame": Frame(),
                "nested": {"stock": [numpy.arange(2000)]},
                "generator": (n for n in range(2000)),
                "cursor": db.execute("SELECT 1234 AS count"),
            }[kind]

        model = ScriptedModel([tool_call("stock"), "Done."])
        Agent(llm=model, tools=[stock]).invoke("Go.")
    assert "1234" in model.requests[-1].messages[-1]["content"]
