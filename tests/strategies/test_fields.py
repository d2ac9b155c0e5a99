"""Findings with a path, and the rewrite that mends only those values."""

import json
from copy import deepcopy
from decimal import Decimal
from typing import Any, Literal

import pytest
from helpers import said, scripted
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, PositiveInt, model_validator

from reflectfsm import Finding, Trace, checks, replay


class Line(BaseModel):
    item: str
    price: Decimal | Literal["free"] = Field(alias="unitPrice")

    @model_validator(mode="after")
    def is_no_gift(self):
        assert self.item != "gift", "Gifts are not listed."
        return self


class Invoice(BaseModel):
    buyer: str
    lines: list[Line]


DRAFT = '{"buyer": "Ann",\n "lines": [{"item": "tea", "unitPrice": 1.10}, {"item": "%s"%s}]}'
SOUND = DRAFT % ("jam", ', "unitPrice": 2')


@pytest.mark.parametrize(
    ("draft", "own_checks", "path", "value"),
    [
        (DRAFT % ("jam", ', "unitPrice": "two"'), [], "lines.1.unitPrice", 2),
        (DRAFT % ("jam", ""), [], "lines.1.unitPrice", 2),
        (DRAFT % ("gift", ', "unitPrice": 2'), [], "lines.1", {"item": "jam", "unitPrice": 2}),
        (SOUND.replace("jam", "gin"), [checks.forbids("gin")], "lines.1.item", "jam"),
        (SOUND.replace(": 2}", ": 11}"), [checks.sourced()], "lines.1.unitPrice", 2),
        (
            SOUND.replace("jam", "JAM"),
            [lambda text: [Finding("Shouting.", path="lines[1].item")] * ("JAM" in text)],
            "lines.1.item",
            "jam",
        ),
    ],
)
def test_one_value_is_asked_for_and_every_other_byte_stays(runner, draft, own_checks, path, value):
    agent, model = scripted(draft, json.dumps({path: value}), checks=own_checks, critic=False)
    result = runner.invoke(agent, "Ann had tea at 1.10 and jam at 2.", output_type=Invoice)
    assert (result.text, result.approved) == (SOUND, True)
    assert {finding.path for finding in result.drafts[0].findings} == {path}
    assert model.requests[1].schema["required"] == [path] and draft in said(model.requests[1])
    assert replay(Trace.loads(result.trace.dumps()), Invoice) == result


@pytest.mark.parametrize(
    "reply",
    [
        '{"buyer": "Ann", "lines": [{"item": "?", "unitPrice": 0}, {}, {"unitPrice": 3}]}',
        '{"buyer": "Bob", "lines": [{}, {"item": "ham", "unitPrice": 3}, {}]}',
        '{"lines": [{"item": "jam", "unitPrice": 2}, {"item": "tea", "unitPrice": 1.10}]}',
        '{"lines.1.unitPrice": "..."}',
        "It is 2.",
    ],
)
def test_no_value_is_taken_from_a_reply_in_which_it_may_have_moved(reply):
    agent, _ = scripted(DRAFT % ("jam", ""), reply, critic=False, max_iterations=2)
    assert agent.invoke("Go.", output_type=Invoice).drafts[1].flaw == "no_values"


def test_nor_from_a_changed_list_under_a_key_with_a_dot():
    replies = '{"v1.2": [1, "x", 3]}', '{"v1.2": [2, 3]}'
    agent, _ = scripted(*replies, critic=False, max_iterations=2)
    assert agent.invoke("Go.", output_type=dict[str, list[int]]).drafts[1].flaw == "no_values"


@pytest.mark.parametrize("path", ["", "lines.7.item", "buyr"])
def test_a_finding_whose_path_names_nothing_gets_an_edit(path):
    wrong = [lambda text: [Finding("No.", path="buyer"), Finding("Nor.", path=path)]]
    agent, _ = scripted(SOUND, SOUND, checks=wrong, rewrite="fields", max_iterations=2)
    assert agent.invoke("Go.", output_type=Invoice).trace.steps[-1].effect.rewrite.mode == "edit"


keys = st.sampled_from(["a", "b", "0", "1", "a b", '"', "\u00e9"])
data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('ab{}[],:\\"\n', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=12,
)


def places(value, steps=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*steps, step)
            yield from places(value[step], (*steps, step))


def without(value, at_fault):
    value = deepcopy(value)
    for *way, last in sorted(at_fault, key=len, reverse=True):
        if not any(tuple(way[:n]) in at_fault for n in range(len(way) + 1)):
            holder = value
            for step in way:
                holder = holder[step]
            holder[last] = "at fault"
    return value


@given(st.dictionaries(keys, data, min_size=1), st.data())
def test_no_reply_changes_a_value_outside_the_paths_at_fault(original, draw):
    at_fault = draw.draw(st.sets(st.sampled_from(list(places(original))), min_size=1, max_size=3))
    paths = [".".join(map(str, steps)) for steps in at_fault]
    flat = st.dictionaries(st.sampled_from(paths) | keys, data)
    reply = draw.draw((flat | data).map(json.dumps) | st.text(min_size=1))
    draft = json.dumps(original, indent=draw.draw(st.sampled_from([None, 2])))
    check = lambda text: [Finding("No.", path=path) for path in paths if text == draft]  # noqa: E731
    agent, _ = scripted(draft, reply, checks=[check], critic=False, max_iterations=2)
    result = agent.invoke("Go.", output_type=dict[str, Any])
    assert result.usage.calls == 2
    assert without(json.loads(result.text), at_fault) == without(original, at_fault)


class Cat(BaseModel):
    kind: Literal["cat"]
    age: PositiveInt


class Dog(BaseModel):
    kind: Literal["dog"]
    age: PositiveInt
    breed: str = ""


@pytest.mark.parametrize(
    ("kind", "value", "path"),
    [
        (Dog | Cat, {"kind": "cat", "age": -1}, "it.age"),
        (Line | Cat, {"age": 1}, "it.kind"),
        (PositiveInt | list[PositiveInt], [1, -2, 3], "it.1"),
    ],
)
def test_of_a_union_only_the_member_that_was_meant_is_at_fault(kind, value, path):
    agent, _ = scripted(json.dumps({"it": value}), critic=False, max_iterations=1)
    result = agent.invoke("Go.", output_type=dict[str, kind])
    assert [finding.path for finding in result.findings] == [path]


def test_a_row_is_named_by_what_it_holds_and_not_by_its_index_alone():
    agent, model = scripted(DRAFT % ("jam", ""), '{"lines.1.unitPrice": 2}', critic=False)
    agent.invoke("Go.", output_type=Invoice)
    assert '"lines.1.unitPrice", in {"item": "jam"}: Field required' in said(model.requests[1])
