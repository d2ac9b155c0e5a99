"""`--field`: what a check is given, and how a batch names the fields that a vote left open."""

import csv
import json

import openpyxl
import pytest
from helpers import cli
from pydantic import BaseModel

from reflectfsm._apps.cli.fields import output_type

ATTRIBUTES = ["net", "unit price", "größe", "a.b", "class", "self", "model_x", "model_dump_x"]
ATTRIBUTES += ["copy", "json", "schema", "dict", "validate", "register", "field_0", "model_name"]
RESERVED = ["_id", "__base__", "Config", "model_dump", "model_config", "model_fields_set"]

PEEK = """
import json
from reflectfsm import Agent

def peek(output):
    name = {name!r}
    assert output.model_dump() == {{name: 1.5, "field_1": "x"}}
    return not {is_attribute} or getattr(output, name) == 1.5

agent = Agent(llm=lambda messages: json.dumps({{{name!r}: 1.5, "field_1": "x"}}))
"""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ATTRIBUTES + RESERVED)
def test_a_check_reads_a_field_under_its_own_name(module, name):
    module(PEEK.format(name=name, is_attribute=name in ATTRIBUTES), encoding="utf-8")
    flags = ["--agent", "mine:agent", "--check", "mine:peek", "--no-critic", "--json"]
    ran = cli("run", "Go.", "--field", f"{name}:float", "--field", "field_1", *flags)
    assert ran.exit_code == 0, ran.output
    assert json.loads(ran.stdout)["output"] == {name: 1.5, "field_1": "x"}


def test_a_field_may_have_the_name_of_any_attribute_of_a_model():
    for name in dir(BaseModel):
        output = output_type([f"{name}:int"]).model_validate_json(json.dumps({name: 1}))
        assert output.model_dump() == {name: 1}


def test_the_schema_is_the_one_that_stored_batches_have():
    assert output_type(["unit price:int", "_id", "copy:bool"]).model_json_schema() == {
        "properties": {
            "unit price": {"title": "Unit Price", "type": "integer"},
            "_id": {"title": "Id", "type": "string"},
            "copy": {"title": "Copy", "type": "boolean"},
        },
        "required": ["unit price", "_id", "copy"],
        "title": "Answer",
        "type": "object",
    }


VOTERS = """
import itertools
from reflectfsm import Agent, Finding

totals = itertools.count()

def model(messages):
    total = next(totals) if "split" in messages[-1]["content"] else 5
    return '{"net": 4, "total": %d}' % total

def adds_up(output, context):
    if context.prompt == "crash":
        raise KeyError("vat")
    return [Finding("It does not add up.", path="total")] if context.prompt == "wrong" else []

agent = Agent(llm=model)
"""


def test_doubt_names_only_the_fields_whose_vote_fell_short(module, tmp_path):
    module(VOTERS)
    (tmp_path / "in.csv").write_text("prompt\nfine\nsplit\nwrong\ncrash\n")
    flags = "--field net:int --field total:int --agree 2 --agent mine:agent --check mine:adds_up"
    for output in ("out.csv", "out.xlsx"):
        cli("batch", "in.csv", "-o", output, *flags.split())
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        found = [(row["status"], row["doubt"]) for row in csv.DictReader(file)]
    assert found == [("completed", ""), ("partial", "total"), ("partial", ""), ("partial", "")]
    head, *rows = openpyxl.load_workbook("out.xlsx").active.iter_rows()
    marked = [[head[cell.column - 1].value for cell in row if cell.fill.fill_type] for row in rows]
    assert marked == [[], ["total"], ["text"], ["text"]]
