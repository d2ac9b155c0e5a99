"""Which answers count as approved, and how a reader finds the ones that were wrong."""

import json
from pathlib import Path
from uuid import UUID

import pytest
from helpers import cli

from reflectfsm import Agent, Agreement, evals
from reflectfsm.testing import ScriptedModel, approval, rejection


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def accepting(model):
    return Agent(llm=model, reflection={"checks": [lambda text: True], "critic": False})


def approvals(variant):
    wrong = variant["wrong_approvals"]
    return variant["approved"], variant["approved_wrongly"], wrong["count"], wrong["of"]


@pytest.mark.parametrize("votes", ["11", "1222"])
def test_later_votes_do_not_change_the_figures_of_one_shot(votes):
    model = ScriptedModel([f"Answer: {vote}" for vote in votes])
    agent = Agent(llm=model, reflection={"critic": Agreement(), "max_iterations": 5})
    figures = evals.compare(agent, [{"prompt": "Go.", "expected": "2"}]).to_dict()
    one_shot = figures["arms"]["one_shot"]
    assert approvals(one_shot) == (1, 1, 1, 1)
    assert (one_shot["right"], one_shot["calls"]) == (0, 1)


@pytest.mark.parametrize("verdict", [approval(), rejection("No.")])
def test_one_shot_has_the_approvals_of_an_agent_without_reflection(verdict):
    def model(messages):
        return {"a": "yes", "b": "no", "c": ""}[messages[-1]["content"]]

    critic = ScriptedModel([], verdicts=[verdict] * 4)
    agent = Agent(llm=model, reflection={"llm": critic, "max_iterations": 1})
    against = {"plain": Agent(llm=model)}
    variants = evals.compare(agent, list("abc"), "yes".__eq__, against).to_dict()["arms"]
    assert approvals(variants["one_shot"]) == approvals(variants["plain"]) == (2, 1, 1, 2)


def test_without_a_grader_no_answer_is_called_wrong():
    config = {"checks": [lambda text: False], "critic": False}
    figures = evals.compare(Agent(llm=lambda messages: "no", reflection=config), ["Go."]).to_dict()
    one_shot = figures["arms"]["one_shot"]
    assert (one_shot["right"], one_shot["approved"], one_shot["approved_wrongly"]) == (0, 1, 0)
    assert figures["wrongly_approved"] == []


def test_a_case_in_a_list_is_named_by_the_id_in_its_metadata():
    cases = [{"prompt": "Go.", "metadata": {"id": id}} for id in (0, UUID(int=1))] + ["Go."]
    figures = evals.compare(accepting(lambda messages: "no"), cases, "yes".__eq__).to_dict()
    assert figures["wrongly_approved"] == [
        {"case": name, "prompt": "Go.", "answer": "no", "expected": None}
        for name in ("0", str(UUID(int=1)), "case 3")
    ]


def test_a_row_without_an_id_is_named_by_its_line():
    Path("cases.jsonl").write_text('{"id": "A", "prompt": "a"}\n{"prompt": "b"}\n')
    figures = evals.compare(accepting(lambda messages: "no"), "cases.jsonl", "yes".__eq__).to_dict()
    assert [case["case"] for case in figures["wrongly_approved"]] == ["A", "line 2"]


def test_the_command_lists_wrong_approvals_by_id(provider):
    wrong = "<b>no\x1b[2J"
    provider.respond = lambda body: "two words" if "wordy" in str(body["messages"]) else wrong
    rows = "".join(f"D{number},item {number},yes\n" for number in range(5))
    Path("cases.csv").write_text(f"doc,prompt,answer\n{rows}W,wordy,two words\n")
    command = "eval", "cases.csv", "--model", "m", "--base-url", provider.url, "--no-critic"
    command += "--max-words", 1, "--id", "{doc}", "--expected", "{answer}"

    figures = json.loads(cli(*command, "--json").stdout)
    assert figures["wrongly_approved"] == [
        {"case": f"D{number}", "prompt": f"item {number}", "answer": wrong, "expected": "yes"}
        for number in range(5)
    ]
    assert [case["case"] for case in figures["differences"]] == ["W"]

    shown = cli(*command, "--html", "page.html").stdout
    assert "the first 3 of 5" in shown
    assert [f"  D{number}\n" in shown for number in range(5)] == [True] * 3 + [False] * 2
    assert "expected: yes" in shown
    assert "[2J" in shown and "\x1b" not in shown
    page = Path("page.html").read_text()
    assert all(f"<summary>D{number}</summary>" in page for number in range(5))
    assert "W: right in one_shot" in page
    assert "&lt;b&gt;no" in page and "<b>no" not in page


def test_a_column_of_json_objects_grades_the_fields_that_it_names(provider):
    provider.respond = lambda body: '{"vendor": "Acme", "po": null, "total": 5.0}'
    golds = {"A": {"po": None, "total": 5}, "B": {"po": "7", "total": 5}, "C": {"total": 6}}
    rows = [{"id": id, "prompt": "Go.", "gold": gold, "total": 5} for id, gold in golds.items()]
    Path("cases.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = "eval", "cases.jsonl", "--model", "m", "--base-url", provider.url, "--no-critic"
    command += "--field", "vendor:str", "--field", "po:str?", "--field", "total:float", "--json"
    figures = json.loads(cli(*command, "--expected", "{gold}").stdout)
    assert [case["case"] for case in figures["wrongly_approved"]] == ["B", "C"]
    assert json.loads(cli(*command, "--expected", "{total}").stdout)["arms"]["agent"]["right"] == 3
