"""Runs every example."""

import json
import re
import runpy
import shlex
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from functools import partial

import openpyxl
import pytest
from fastapi.testclient import TestClient
from helpers import ROOT, cli
from loopback import HANG, Say, is_critic
from sheets import edited, rows_of

from reflectfsm import Finding
from reflectfsm.testing import approval, assessment, claims, verify_checks

pytestmark = [pytest.mark.xdist_group("litellm"), pytest.mark.usefixtures("a_model")]
INVOICE = '{"number": 2291, "lines": [{"item": "Posters", "amount": %s}], "total": 174.5}'
COLD = assessment({"answers": True, "tone": Finding("It apologises.", "Sorry"), "brief": True})
CART = "Here:\n```python\ndef total(p): return sum(p) * (0.9 if sum(p) %s else 1)\n```\nEnjoy!"


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


PRINTS = {
    "quickstart": ([], "completed after Draft -> Evaluate -> Done"),
    "concurrent_calls": ([], "(approved, pass 1)\nAn answer.\n"),
    "two_models": ([], "critic: anthropic/claude-haiku-4-5"),
    "tasks_and_outputs": ([], "Status: completed"),
    "read_a_trace": ([], "Replayed with no model: An answer."),
    "invoice": ([INVOICE % 1, INVOICE % 174.5], "amount=174.5"),
    "rubric": (["Sorry.", COLD, "Sorry.", "Sorry."], "Sorry.\ntone: It apologises. Sorry"),
    "banned_words": (['{"1": "Renewing a book is now easy."}'], "+- Renewing a book is now easy."),
    "code_until_tests_pass": ([CART % "> 100", CART % ">= 100"], ">= 100 else 1)\n"),
}


@pytest.mark.parametrize("name", PRINTS)
def test_example(name, provider, capsys):
    provider.script = list(PRINTS[name][0])
    example(name)
    assert PRINTS[name][1] in capsys.readouterr().out


def test_no_example_is_left_out():
    others = {"support_api", "text_to_sql", "human_critic", "test_in_your_ci", "cart_tests"}
    others |= {"refund", "escalation", "support_bot", "review_langgraph", "review_openai_agent"}
    assert {path.stem for path in (ROOT / "examples").glob("*.py")} == {*PRINTS, *others}


def test_the_rules_of_the_examples_hold_on_generated_drafts(provider, monkeypatch):
    monkeypatch.setattr("sys.argv", ["example"])
    verify_checks(example("quickstart")["agent"])
    verify_checks(example("banned_words")["agent"], bad=["It is seamless."])
    verify_checks(example("escalation")["agent"])
    names = example("support_bot")
    verify_checks(names["config"], sources=names["pages"])
    names = example("support_api")
    ticket = names["Ticket"](question="How much?", order_id="A7", total=1012.5)
    verify_checks(names["agent"], good=["Order A7 was $1,012.50."], context=ticket)
    provider.script = [INVOICE % 174.5, CART % ">= 100"]
    names = example("invoice")
    options = {"context": names["SCAN"], "output_type": names["Invoice"]}
    verify_checks(names["agent"], good=[INVOICE % 174.5], bad=[INVOICE % 1], **options)
    config = example("code_until_tests_pass")["config"]
    verify_checks(config, good=[CART % ">= 100"], bad=[CART % "> 100"])
    names = example("text_to_sql")
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(names["SCHEMA"])
        verify_checks(names["agent"], good=["SELECT count(*) FROM books"], context=db)


def test_a_refund_is_corrected_paused_and_approved_from_another_process(provider):
    def run(*arguments):
        command = [sys.executable, ROOT / "examples" / "refund.py", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    calls = [[("refund", {"order": 1042, "amount": n})] for n in (400, 140)]
    provider.script = [*(Say(tools=one, finish="tool_calls") for one in calls), "It is refunded."]
    asked = run()
    assert (asked.startswith("To approve"), '"amount": 140' in asked) == (True, True)
    assert "That order cost only $140." in str(provider.bodies[1])
    assert run(*asked.split()[-2:]) == "Paid $140.00 for order 1042.\nIt is refunded.\n"
    assert run(*asked.split()[-2:]) == "It is refunded.\n"


def test_support_api(provider):
    provider.script = ["It was $99.", "Order A7 was $1,012.50.", approval(), "Order A7.", HANG]
    names = example("support_api")
    ticket = {"question": "How much?", "order_id": "A7", "total": 1012.5}
    with TestClient(names["app"]) as client:
        answer = client.post("/reply", json=ticket).json()
        assert (answer["reply"], answer["needs_a_person"]) == ("Order A7 was $1,012.50.", False)
        assert "Mention order A7.\\nThe total is $1012.50, not $99." in str(provider.bodies[1])
        budget = names["agent"].reflection.budget
        assert budget.seconds == 8
        vars(budget)["seconds"] = 0.5  # so as not to wait
        answer = client.post("/reply", json=ticket).json()
        assert (answer["reply"], answer["needs_a_person"]) == (
            names["agent"].reflection.otherwise,
            True,
        )


def test_support_bot(provider, capsys):
    provider.script = [
        "You have 30 days [returns.md].",
        claims("You can return an item within 30 days of delivery."),
        "It costs $2 [returns.md].",
        claims(False),
        "It costs $2 [returns.md].",
    ]
    example("support_bot")
    first, quote, second = capsys.readouterr().out.splitlines()
    assert (first, second) == (
        "You have 30 days [returns.md].",
        "I don't know. Please write to us.",
    )
    assert quote == "  [returns.md] You can return an item within 30 days of delivery."
    assert provider.bodies[2]["messages"][2] == {"role": "assistant", "content": first}


def test_tickets_go_to_the_strong_model_only_when_split(provider, tmp_path):
    cheap = {"week late": ["delivery", "billing"], "log in": ["account", "billing"]}
    strong = {"week late": "delivery", "log in": "product"}

    def respond(body):
        split = next((words for words in cheap if words in str(body)), None)
        is_cheap = body["model"].endswith("mini")
        team = "billing" if not split else cheap[split].pop() if is_cheap else strong[split]
        return json.dumps({"team": team, "urgent": False})

    provider.respond = respond
    shutil.copytree(ROOT / "examples" / "tickets", tmp_path, dirs_exist_ok=True)
    command = (tmp_path / "label.toml").read_text().splitlines()[0].removeprefix("# reflectfsm")
    assert cli(*command.split()).exit_code == 3
    assert Counter(body["model"] for body in provider.bodies) == {"gpt-5.4-mini": 8, "gpt-5.4": 2}
    header, *rows = openpyxl.load_workbook("labelled.xlsx").active
    cells = [dict(zip((cell.value for cell in header), row, strict=True)) for row in rows]
    assert [row["team"].value for row in cells] == ["billing", "billing", "delivery", "product"]
    assert [row["doubt"].value for row in cells] == [None, None, None, "team"]
    assert [row["team"].fill.fill_type for row in cells] == [None, None, None, "solid"]


def test_the_catalogue_goes_round_without_python(provider, tmp_path):
    def respond(body):
        name, material = re.search(r"for: (.*?), made of (\w+)", str(body)).groups()
        return approval() if is_critic(body) else f"{material} {name}{'!' * ('Shout' in str(body))}"

    provider.respond = respond
    shutil.copytree(ROOT / "examples" / "catalogue", tmp_path, dirs_exist_ok=True)
    lines = re.findall(r"# reflectfsm (.*)", (tmp_path / "job.toml").read_text())
    first, again, calibrate, evaluate = (partial(cli, *line.split()) for line in lines)
    assert first().exit_code == 0
    with edited("out.xlsx") as rows:
        rows[0]["text"], rows[1]["text"] = "Brass desk light", "Teapot"
        rows[2]["review"], rows[3]["review"] = "Shout.", "ok"
    assert again().exit_code == 0
    texts = [row["text"] for row in rows_of("out.xlsx")]
    assert texts == ["Brass desk light", "Teapot", "coir Door mat!", "oak Bread bin"]
    assert "approved 3 of 3 bad drafts, and rejected 1 of 3 good" in calibrate().stdout
    done = evaluate()
    assert (done.exit_code, "It got 1 of 3 right" in done.stdout) == (3, True)


def test_the_demo_finds_a_fault_and_mends_it(provider, monkeypatch):
    recipe = (ROOT / "Makefile").read_text().partition("@$(BIN)/reflectfsm ")[2].split("\n\n")[0]
    provider.script = ['{"1": "A return label costs $5."}']
    monkeypatch.chdir(ROOT)
    done = cli(*shlex.split(recipe.replace("\\\n", "")), "--model", "openai/m")
    assert (done.exit_code, "label costs $5." in done.stdout) == (0, True)
    assert '12 is not in the sources. They say: "A return label costs $5' in done.stderr


@pytest.mark.parametrize(
    ("wrong", "feedback"),
    [
        ("DROP TABLE books", "bare SELECT"),
        ("WITH x AS (SELECT 1) DELETE FROM books", "not authorized"),
        ("SELECT sales FROM books", "no such column: sales"),
    ],
)
def test_text_to_sql(provider, capsys, wrong, feedback):
    provider.script = [wrong, "SELECT genre, sum(copies_sold) FROM books GROUP BY 1"]
    example("text_to_sql")
    assert feedback in str(provider.bodies[1])
    rows = "[('crime', 435), ('travel', 120)]"
    assert rows in provider.bodies[2]["messages"][-1]["content"]
    assert rows in capsys.readouterr().out


def test_human_critic(provider, monkeypatch, capsys):
    provider.script, typed = ["Come.", "Come on Sunday."], iter(["Name the day.", ""])
    monkeypatch.setattr("builtins.input", lambda prompt: next(typed))
    assert example("human_critic")["result"].text == "Come on Sunday."
    assert "Name the day." in str(provider.bodies[1])
    assert capsys.readouterr().out == "Approved.\n"
