"""A batch loses no edit, no file and no answer that has been paid for."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import openpyxl
import pytest
from helpers import DATA, cli
from loopback import failure, is_critic

from reflectfsm import Agent
from reflectfsm._apps.tables.rows import InputFile
from reflectfsm._runners.pacing import pace
from reflectfsm.testing import approval, error

KINDS = ["csv", "jsonl", "xlsx"]
STORED_FLAGS = "--keep-columns", "--no-critic", "--forbid", "Okapi", "--command", "true " + "x" * 90


@pytest.fixture
def batch(tmp_path, monkeypatch, provider):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("prompt\na\nb\nc\n")

    def run(output, *flags, source="in.csv"):
        return cli(
            "batch", source, "-o", output, "--model", "m", "--base-url", provider.url, *flags
        )

    return run


def texts(path):
    return [row.prompt for row in InputFile(path, "{text}").rows()]


def edit(path):
    if path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        book.active.cell(2, next(book.active.values).index("text") + 1, "My own.")
        book.save(path)
    else:
        path.write_bytes(path.read_bytes().replace(b"An answer.", b"My own.", 1))
    return path.read_bytes()


@pytest.mark.parametrize("kind", KINDS)
def test_an_edit_while_the_batch_runs_is_kept(batch, provider, kind):
    output, edits = Path(f"out.{kind}"), []
    batch(output, "--limit", 2)

    def meanwhile(body):
        edits.append(is_critic(body) and edit(output))
        return approval() if is_critic(body) else "Late."

    provider.respond = meanwhile
    assert "changed while the batch ran" in batch(output).stderr
    assert output.read_bytes().startswith(edits[-1])
    provider.bodies.clear()
    assert (batch(output).exit_code, provider.bodies) == (0, [])
    assert texts(output) == ["My own.", "An answer.", "Late."]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_edited", [False, True])
def test_an_output_of_the_release_goes_on_and_is_read_back(batch, provider, kind, is_edited):
    shutil.copytree(DATA / "v2" / "outputs", ".", dirs_exist_ok=True)
    output = Path(f"out.{kind}")
    if is_edited:
        edit(output)
    before = texts(output)
    done = batch(output, *STORED_FLAGS)
    assert (done.exit_code, len(provider.bodies), texts(output)[:2]) == (0, 1, before)
    assert ("imported from the output: 1" in done.stderr, "rules" in done.stderr) == (
        is_edited,
        False,
    )


@pytest.mark.parametrize(
    ("name", "rows", "goes_on"),
    [
        ("feb.csv", "x", False),
        ("feb.csv", "a b x", False),
        ("in.csv", "x y z", False),
        ("in.csv", "a x", True),
        ("more.csv", "c b a x", True),
    ],
)
def test_another_input_does_not_drive_out_the_answers(batch, name, rows, goes_on):
    batch("out.csv")
    before = Path("out.csv").read_bytes()
    Path(name).write_text("\n".join(["prompt", *rows.split()]))
    done = batch("out.csv", source=name)
    assert ("choose another output" not in done.stderr) == goes_on
    assert (Path("out.csv").read_bytes() != before) == goes_on


@pytest.mark.parametrize("change", ["--command", "--forbid"])
def test_a_changed_check_is_noticed(batch, change):
    line = shlex.join([sys.executable, "-c", "#" * 90])
    batch("out.csv", "--limit", 1, change, f"{line} 1")
    done = batch("out.csv", change, f"{line} 2")
    assert "rules have changed (checks)" in done.stderr


def test_a_failed_retry_keeps_the_paid_draft(batch, provider):
    provider.respond = lambda body: failure(400) if is_critic(body) else "A paid draft."
    batch("out.csv")
    provider.respond = lambda body: failure(400)
    assert batch("out.csv", "--trace-dir", "elsewhere").exit_code == 1
    assert Path("out.csv").read_text().count("A paid draft.") == 3


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_a_replaced_output_keeps_its_permissions(batch, kind, mode):
    batch(f"out.{kind}", "--limit", 1)
    os.chmod(f"out.{kind}", mode)
    assert batch(f"out.{kind}").exit_code == 0
    assert os.stat(f"out.{kind}").st_mode & 0o777 == mode


def test_a_sheets_limit_is_told_before_any_call(batch, provider, monkeypatch):
    monkeypatch.setattr("reflectfsm._apps.tables.sheet.MAX_ROWS", 3)
    assert "Write to .csv" in batch("out.xlsx").stderr
    assert (provider.bodies, os.listdir()) == ([], ["in.csv"])


def test_a_text_too_long_for_a_cell_is_continued(batch, provider):
    text = "".join(f"{n} " for n in range(15_000)).strip()
    provider.script = [text]
    batch("out.xlsx", "--limit", 1)
    answers, rest = openpyxl.load_workbook("out.xlsx").worksheets
    first = answers["B2"].value.partition(" [continued")[0]
    assert first + "".join(piece for cell, piece in rest.values if cell == "B2") == text


@pytest.mark.parametrize("role", ["drafter", "critic"])
def test_a_few_bad_rows_are_told_from_an_outage(runner, monkeypatch, role):
    monkeypatch.setattr(pace, "_PROBE_AFTER", 0)
    monkeypatch.setattr(pace.Pace, "run_wait", lambda self, now: 0.001)

    def model(name, answer):
        def reply(messages):
            if name == role and "broken" in str(messages):
                raise error(kind="server")
            return answer

        return reply

    config = {"llm": model("critic", approval())}
    agent = Agent(llm=model("drafter", "Fine."), reflection=config, max_retries=0)
    results = runner.batch(agent, ["sound"] * 2 + ["broken"] * 3, concurrency=1, max_wait=1e6)
    assert [result.approved for result in results] == [True] * 2 + [False] * 3
