"""The schemas, arguments, results and errors of the user's tools."""

import math
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Annotated

import numpy
import pytest
from helpers import scripted
from pydantic import BaseModel, Field
from samples import refund, weather

from reflectfsm import Agent, Reply, Tool, ToolCall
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


class Payment(BaseModel):
    amount: float = Field(alias="sum")
    limit: float = math.inf


@dataclass(slots=True)
class Fee:
    amount: float
    limit: float = math.inf


def outcome_of(kind, value):
    def pay(value: kind, limit: float = math.inf):
        return "Paid."

    model = ScriptedModel([Reply(tool_calls=[ToolCall("pay", f'{{"value": {value}}}')]), "Done."])
    steps = Agent(llm=model, tools=[pay]).invoke("Pay.").trace.steps
    (result,) = (result for step in steps for result in step.results)
    return result.outcome


@pytest.mark.parametrize(
    ("kind", "template"),
    [
        (float, "#"),
        (int, "#"),
        (float | None, "#"),
        (Annotated[Decimal, Field(allow_inf_nan=True)], "#"),
        (set[float], "[#]"),
        (tuple[str, float], '["a", #]'),
        (dict[str, list[float]], '{"a": [2, #]}'),
        (Payment, '{"sum": #}'),
        (list[Fee], '[{"amount": #}]'),
    ],
)
def test_only_a_finite_number_is_a_number(kind, template):
    assert outcome_of(kind, template.replace("#", "5")) == "ok"
    for wrong in ('"NaN"', '"inf"', '"-Infinity"', "NaN", "true", "false"):
        assert outcome_of(kind, template.replace("#", wrong)) == "refused", wrong


def test_a_number_that_overflows_is_refused_and_other_types_keep_their_values():
    assert outcome_of(float, "1e999") == "refused"
    assert [outcome_of(str, '"NaN"'), outcome_of(float | bool, "true")] == ["ok", "ok"]


def transfer(amount: float):
    return "Sent."


@pytest.mark.parametrize("guard", [lambda amt: True, lambda amt=0: True, lambda *amounts: True])
def test_a_guard_that_could_see_nothing_of_a_call_is_an_error(guard):
    for options in ({"checks": [guard]}, {"needs_approval": guard}):
        with pytest.raises(TypeError, match=r"Name its parameters like.*amount, context"):
            Tool(transfer, **options)


@pytest.mark.parametrize(
    "guard",
    [
        partial(lambda amount, limit: amount > limit, limit=100),
        lambda context=None: True,
        lambda **arguments: True,
        lambda: True,
        partial(lambda is_strict: is_strict, is_strict=True),
    ],
)
def test_a_guard_may_have_further_parameters_or_none(guard):
    model = ScriptedModel([tool_call("transfer", amount=900)])
    assert Agent(llm=model, tools=[Tool(transfer, needs_approval=guard)]).invoke("Pay.").pending
