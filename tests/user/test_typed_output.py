"""Reading and validating an answer with `output_type`."""

import json
from dataclasses import dataclass
from typing import Literal

import pytest
from helpers import result_of, said, scripted
from pydantic import BaseModel, Field, field_validator, model_validator

from reflectfsm import Agent, Task, replay
from reflectfsm.testing import ScriptedModel, approval, rejection


class Bill(BaseModel):
    lines: list[int]
    total: int

    @model_validator(mode="after")
    def adds_up(self):
        if sum(self.lines) != self.total:
            raise ValueError("The lines must add up.")
        return self


RIGHT = '{"lines": [1, 2], "total": 3}'


@pytest.mark.parametrize("spelling", ["output_type", "output_pydantic", "output_json"])
def test_typed_output(runner, spelling):
    seen = []
    replies = '{"total": "x"}', RIGHT.replace("3", "4"), f"Here:\n```json\n{RIGHT}\n```", approval()
    agent, model = scripted(*replies, checks=[lambda text, output: not seen.append(output)])
    result = runner.invoke(agent, "Go.", **{spelling: Bill})
    assert [result.output] == seen == [Bill(lines=[1, 2], total=3)]
    assert '"lines": Field required\n"total": Input should be' in said(model.requests[1])
    assert result.drafts[1].feedback == "The lines must add up."
    assert model.requests[0].schema == Bill.model_json_schema()
    assert '"total":{' in said(model.requests[0])
    assert json.loads(json.dumps(result.to_dict()))["output"]["total"] == 3


@pytest.mark.parametrize(
    ("text", "output", "status"), [("[1]", [1], "completed"), ("1", None, "partial")]
)
def test_typed_output_with_reflection_off(text, output, status):
    model = ScriptedModel([text])
    result = Agent(llm=model).invoke("Go.", output_type=list[int])
    assert (result.output, result.status, result.iterations) == (output, status, 0)
    assert result.trace.states == ["Draft", "Done"]
    assert model.requests[0].schema is None


def test_typed_task():
    task = Task("Go.", scripted(RIGHT, critic=False)[0], output_pydantic=Bill)
    assert task.execute().result.total == 3
    assert Task("Go.", scripted(RIGHT, critic=False)[0]).execute(output_type=Bill).result.total == 3


def test_a_check_that_takes_output_needs_an_output_type():
    with pytest.raises(ValueError, match="Pass output_type="):
        scripted(checks=[lambda output: True])[0].invoke("Go.")


class Sum(BaseModel):
    formula: str = ""
    value: float = 0
    parts: list[int] = []

    @field_validator("formula")
    @classmethod
    def is_allowed(cls, formula, info):
        if formula in (info.context or ()):
            raise ValueError("Use another formula.")
        return formula


@pytest.mark.parametrize(
    ("kind", "text", "meant"),
    [
        (Literal["junk", "real"], "junk", "junk"),
        (Literal["junk", "real"], "**Junk**.", "junk"),
        (Literal["junk", "real"], "junk or real", None),
        (bool, "True", True),
        (Sum, "{value: 2, 'parts': [1,],}", Sum(value=2, parts=[1])),
        (Sum, '{"parts": "[1, 2]"}', Sum(parts=[1, 2])),
        (Sum, json.dumps(json.dumps({"value": 2})), Sum(value=2)),
        (Sum, r'{"formula": "\\frac{1}{2}\nnext"}', Sum(formula="\\frac{1}{2}\nnext")),
        (Sum, r'{"formula": "\frac{1}{2}"}', None),
        (Sum, r'{"formula": "2 \times 3"}', None),
        (Sum, '{"value": NaN}', None),
        (Sum, '{"value": 1e999}', None),
        (Sum, '{"value": 1, "value": 2}', None),
        (Sum, '{"total": 2}', None),
        (Sum, '{"value": 1} or {"value": 2}', None),
    ],
)
def test_typed_output_is_read_where_there_is_one_reading(kind, text, meant):
    result = result_of(text, output_type=kind)
    assert (result.output, result.status) == (meant, "partial" if meant is None else "completed")


def test_validators_get_the_calls_context():
    assert (
        result_of('{"formula": "x"}', output_type=Sum, context=["x"]).feedback
        == "formula: Use another formula."
    )


@dataclass
class Party:
    name: str
    vat_number: str = ""


class Contract(BaseModel, populate_by_name=True):
    parties: list[Party]
    end_date: str | None = None
    renews: bool = Field(False, alias="autoRenew")


@pytest.mark.parametrize(
    ("more", "feedback"),
    [
        ({"endDate": "2030"}, 'If it is "end_date"'),
        ({"End Date": "2030"}, 'If it is "end_date"'),
        ({"date": "2030"}, 'If it is "end_date"'),
        ({"order_date": "2030"}, ""),
        ({"auto_renew": True}, 'If it is "autoRenew"'),
        ({"parties": [{"name": "A", "vat": "1"}]}, 'If it is "vat_number"'),
        ({"renews": True, "remark": "None."}, ""),
    ],
)
def test_a_value_under_a_near_name_is_not_dropped(more, feedback):
    agent, _ = scripted(json.dumps({"parties": []} | more), critic=False, max_iterations=1)
    result = agent.invoke("Go.", output_type=Contract)
    assert feedback in result.feedback and result.approved == (not feedback)


@pytest.mark.parametrize(
    ("check", "is_shown"),
    [(lambda text: False, False), (lambda text: 1 / 0, False), (lambda text: True, True)],
    ids=["fails", "raises", "passes"],
)
@pytest.mark.parametrize("otherwise", [None, "Sorry."])
def test_only_a_draft_that_passed_every_check_is_the_output(check, is_shown, otherwise):
    config = {"checks": [check], "otherwise": otherwise, "max_iterations": 1}
    agent, _ = scripted(RIGHT, rejection(), **config)
    result = agent.invoke("Go.", output_type=Bill)
    bill = Bill.model_validate_json(RIGHT)
    for one in (result, replay(result.trace, Bill)):
        assert (one.output, one.draft_output) == (bill if is_shown else None, bill)
    assert agent.review(result, True).output == bill
