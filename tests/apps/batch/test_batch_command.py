"""`reflectfsm batch` on one machine."""

import csv
import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from helpers import COMMAND, DATA, cli
from loopback import HANG, agreeable, eventually, failure, is_critic

from reflectfsm.testing import approval


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text("id,prompt\n" + "".join(f"0{n},row-{n}\n" for n in range(6)))
    return tmp_path


@pytest.fixture
def arguments(provider):
    return ["batch", "in.csv", "-o", "out.jsonl", "--model", "m", "--base-url", provider.url]


def output(folder):
    return list(map(json.loads, (folder / "out.jsonl").read_text(encoding="utf-8").splitlines()))


def test_a_batch_and_its_report(folder, arguments, provider):
    done = cli(*arguments)
    assert (done.exit_code, done.stdout) == (0, "")
    assert all(part in done.stderr for part in ("6 approved, 12 calls", "6 rows: 6 completed"))
    rows = output(folder)
    assert [row["id"] for row in rows] == [f"0{n}" for n in range(6)]
    assert rows[0] == {
        "id": "00",
        "text": "An answer.",
        "status": "completed",
        "stop_reason": "approved",
        "iterations": 1,
        "calls": 2,
        "input_tokens": 20,
        "output_tokens": 10,
        "cost": None,
        "error": None,
        "run_id": rows[0]["run_id"],
        "feedback": "",
        "review": "",
    }
    assert json.loads(cli("report", "out.jsonl.traces", "--json").stdout)["runs"] == 6
    (folder / "out.jsonl").unlink()
    assert (cli(*arguments).exit_code, output(folder), len(provider.bodies)) == (0, rows, 12)


def test_the_row_is_the_context_and_fills_the_template(folder, arguments, provider, module):
    (folder / "in.csv").write_text("Title;Max Length\nTea {x};99\nPot;3\n")
    module(
        "def fits(text, context):\n"
        "    return len(text) <= int(context.max_length) == int(context['Max Length'])"
    )
    done = cli(*arguments, "--template", "{{Say}} {title}", "--check", "mine:fits")
    assert [(row["id"], row["status"]) for row in output(folder)] == [
        ("1", "completed"),
        ("2", "partial"),
    ]
    assert done.exit_code == 3
    assert "{Say} Tea {x}" in [body["messages"][0]["content"] for body in provider.bodies]


def test_rows_that_ended_in_an_error_are_tried_again(folder, arguments, provider):
    provider.respond = lambda b: (
        failure(500) if is_critic(b) and "row-2" in str(b) else agreeable(b)
    )
    assert cli(*arguments).exit_code == 1
    assert [row["id"] for row in output(folder) if row["error"]] == ["02"]
    provider.respond, provider.bodies = agreeable, []
    assert cli(*arguments).exit_code == 0
    assert [row["status"] for row in output(folder)] == ["completed"] * 6
    assert list(map(is_critic, provider.bodies)) == [True]


@pytest.mark.parametrize(
    ("script", "flags", "said"),
    [([failure(401)], [], "has no API key"), ([], ["--total-tokens", 1], "budget is spent")],
)
def test_stopping_early_and_going_on(folder, arguments, provider, script, flags, said):
    provider.script = script
    done = cli(*arguments, "--concurrency", 1, *flags)
    assert (done.exit_code, len(output(folder))) == (1, 1)
    assert said in done.stderr
    assert (cli(*arguments).exit_code, len(output(folder))) == (0, 6)


def test_after_kill_9_only_calls_in_flight_are_paid_twice(folder, arguments, provider):
    def stall(body):
        return (
            HANG
            if is_critic(body) and ("row-3" in str(body) or "row-4" in str(body))
            else agreeable(body)
        )

    provider.respond = stall
    with subprocess.Popen(
        [*COMMAND, *arguments, "--concurrency", "2"], stderr=subprocess.DEVNULL
    ) as child:
        assert eventually(lambda: len(provider.bodies) == 10, 60)
        assert "Another batch is writing" in cli(*arguments).stderr
        child.kill()
    with (folder / "out.jsonl").open("a") as torn:
        torn.write('{"id": "0')
    provider.respond = agreeable
    assert cli(*arguments).exit_code == 0
    assert [row["id"] for row in output(folder)] == [f"0{n}" for n in range(6)]
    assert sorted(Counter(map(str, provider.bodies)).values()) == [1] * 10 + [2] * 2


def test_it_refuses_to_resume_with_other_settings(folder, arguments):
    cli(*arguments)
    before = output(folder)
    assert "max_iterations changed" in cli(*arguments, "--max-iterations", 2).stderr
    assert "models changed" in cli(*arguments, "--model", "other").stderr
    assert output(folder) == before


def test_a_misspelt_model_can_be_mended_while_no_row_has_an_answer(folder, arguments, provider):
    provider.script = [failure(404)]
    assert cli(*arguments, "--model", "typo", "--concurrency", 1).exit_code == 1
    assert (cli(*arguments).exit_code, len(output(folder))) == (0, 6)


def test_it_overwrites_no_file_that_it_did_not_write(folder, arguments):
    (folder / "out.jsonl").write_text("precious")
    for _ in range(2):
        assert "out.jsonl exists" in cli(*arguments).stderr
    assert (folder / "out.jsonl").read_text() == "precious"


def test_a_bad_row_is_reported_and_the_rest_go_on(folder, arguments):
    (folder / "in.csv").write_text("id,prompt\na,one\nb,\nc,three\n")
    done = cli(*arguments)
    assert "Line 3: its prompt is empty" in done.stderr
    assert (done.exit_code, [row["status"][0] for row in output(folder)]) == (1, ["c", "f", "c"])


@pytest.mark.parametrize(
    ("text", "said"),
    [("id,prompt\na,1\nb,2\na,3\n", "Lines 2 and 4 have the same id"), ("prompt\n", "no rows")],
)
def test_a_bad_input_stops_it_before_any_call(folder, arguments, provider, text, said):
    (folder / "in.csv").write_text(text)
    assert said in cli(*arguments).stderr
    assert (provider.bodies, [path.name for path in folder.iterdir()]) == ([], ["in.csv"])


def test_text_in_csv_cannot_become_a_formula(folder, arguments, provider):
    texts = ["=1+1", "+1", "-1", "@A1", "  =1", "é,\n;=1"]
    provider.script = [line for text in texts for line in (text, approval())]
    cli(*arguments, "-o", "out.csv", "--concurrency", 1)
    with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [
            *(f"'{t}" for t in texts[:5]),
            texts[5],
        ]


def test_progress_of_format_version_1_resumes(tmp_path, monkeypatch, arguments, provider):
    """These files must never change: row a is done, and row b's critic failed."""
    folder = shutil.copytree(DATA / "batch-v1", tmp_path / "batch")
    monkeypatch.chdir(folder)
    first = output(folder)[0]
    assert cli(*arguments).exit_code == 0
    assert first.items() <= output(folder)[0].items()
    assert [row["status"] for row in output(folder)] == ["completed"] * 2
    assert list(map(is_critic, provider.bodies)) == [True]


def test_each_run_says_that_the_code_of_a_model_function_has_changed(module, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("in.csv").write_text("prompt\nAdd.\n")

    def run_with(answer):
        sys.modules.pop("mine", None)
        module(
            "from reflectfsm import Agent\n"
            f"def model(request): return {answer!r}\n"
            "agent = Agent(llm=model)\n"
        )
        done = cli("batch", "in.csv", "-o", "out.csv", "--agent", "mine:agent")
        assert done.exit_code == 0
        return "The code of your model has changed" in done.stderr

    answers = ["Four.", "Four.", "Seventy.", "Seventy.", "Four."]
    assert [run_with(answer) for answer in answers] == [False, False, True, True, False]
    assert "Four." in Path("out.csv").read_text(encoding="utf-8")
