"""Follows each page of the manual, and compares the output that it shows with the real one.

tests/manual.py says how each kind of block is followed. A new block needs nothing here, unless it
relies on a model's reply or on a step that the page describes only in words.
"""

import re
import runpy
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from helpers import ROOT, cli
from loopback import Say, agreeable
from manual import NOT_FOLLOWED, PAGES, Reader, blocks_of, is_part_of, matches
from sheets import edited, rows_of

from reflectfsm import Agent, checks
from reflectfsm.testing import assessment, verify_checks

pytestmark = [pytest.mark.xdist_group("litellm"), pytest.mark.usefixtures("a_model")]
DOCS = ROOT / "docs"


def block_of(page, start):
    (block,) = [block for block in blocks_of(page) if block.text.startswith(start)]
    return block


def save(name, text):
    Path(name).write_text(text, encoding="utf-8")


def tables_of_rows(page):
    """Return the tables in which a page shows rows of a batch's output."""
    tables = []
    for table in re.findall(r"(?m)^\| id \|.*\n(?:\|.*\n)+", page.read_text(encoding="utf-8")):
        header, _, *rows = (
            [cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()
        )
        tables.append([dict(zip(header, row, strict=True)) for row in rows])
    return tables


def write_titles(provider):
    """Script the model of batches.md, and of the pages that continue it."""
    titles = {
        "Desk lamp": ["Brass Desk Lamp"],
        "Tea pot": ["Classic Tea Pot", "Stoneware Tea Pot"],
        "Door mat": ["Coir Door Mat", "Natural Coir Door Mat"],
        "Bread bin": ["Large Solid Oak Bread Bin"] * 3,
    }

    def respond(body):
        for product, replies in titles.items():
            if product in str(body):
                return replies.pop(0)
        return agreeable(body)

    provider.respond = respond


# Each function below prepares one page: it scripts the model, and does what the page says in words.
# One that yields continues after the page has been followed.


def readme(reader, provider):
    save(
        "app.py",
        "from openai import OpenAI\n"
        "print(OpenAI().responses.create(model='any', input='Hello.').output_text)\n",
    )
    yield
    assert provider.paths == ["/v1/messages"]


def batches(reader, provider):
    write_titles(provider)
    yield
    (shown,) = tables_of_rows(DOCS / "batches.md")
    assert is_part_of(shown, rows_of("out.csv")), rows_of("out.csv")


def reviewing(reader, provider):
    write_titles(provider)
    reader.follow_page(DOCS / "batches.md")
    edits, shown = tables_of_rows(DOCS / "reviewing.md")
    with edited("out.csv") as rows:
        for row, edit in zip(rows, edits, strict=True):
            row.update(edit)

    def choose_a_run():
        reader.run_id = reader.names["second"].run_id

    reader.before["reflectfsm review"] = choose_a_run
    yield
    assert is_part_of(shown, rows_of("out.csv")), rows_of("out.csv")


def temporal(reader, provider):
    for block in blocks_of(DOCS / "batches.md"):
        if block.file:
            reader.follow(block)
    yield from batches(reader, provider)


def measuring(reader, provider):
    def respond(body):
        """Name the wrong team for one ticket, and be wordy about another until told not to."""
        messages = str(body["messages"])
        if "parcel" in messages:
            return "shipping" if "too many" in messages else "Please ask our shipping team."
        return "shipping" if "lamp" in messages else "billing"

    provider.respond = respond
    Agent(llm=lambda messages: "Hello.", trace_dir="traces").invoke("Hello.")
    # Click's test runner would put the progress bar and the conclusion on one line.
    with patch("reflectfsm.evals._compare.progress_bar"):
        yield


def prose(reader, provider):
    provider.script = ['{"1": "We use a cache."}']
    yield
    assert not provider.script


def serving(reader, provider):
    save("returns.md", "A return label costs $5.")
    provider.script = ["A return label costs $7.", "A return label costs $5."]
    yield


def incident(reader, provider):
    shutil.copytree(ROOT / "examples" / "incident", ".", dirs_exist_ok=True)
    subprocess.run([sys.executable, "-B", "last_month.py"], check=True)
    (trace,) = [path for path in Path("traces").iterdir() if "T-77" in path.read_text("utf-8")]
    reader.run_id = trace.stem
    shutil.copy(trace, "T-77.jsonl")
    yield
    subprocess.run([sys.executable, "-m", "pytest", "-q", "regression.py"], check=True)


def tools(reader, provider):
    save(
        "shop.py",
        "from reflectfsm import Agent, Tool\n"
        "def refund(order: int): return 'Paid.'\n"
        f"agent = Agent(llm='m', base_url={provider.url!r}, trace_dir='traces',\n"
        "    tools=[Tool(refund, needs_approval=True)])\n",
    )

    def pause_a_run():
        provider.script = [Say(tools=[("refund", {"order": 1042})])]
        reader.run_id = runpy.run_path("shop.py")["agent"].invoke("Refund order 1042.").run_id

    reader.before["reflectfsm review traces/ "] = pause_a_run
    reader.before["reflectfsm review traces/RUN_ID"] = pause_a_run
    reader.typed = "a\n"
    yield
    assert "The item was not returned." in str(provider.bodies)


def tutorial(reader, provider):
    blocks = blocks_of(DOCS / "tutorial.md")
    save("tutorial.py", "\n\n".join(block.text for block in blocks if block.language == "python"))

    def choose_a_run():
        reader.run_id = reader.names["corrected"].run_id

    reader.before["reflectfsm trace show"] = choose_a_run
    yield
    assert "Do not guarantee anything." in Path("run.html").read_text(encoding="utf-8")


def nothing(reader, provider):
    yield


PREPARATIONS = {
    "README.md": readme,
    "batches.md": batches,
    "measuring.md": measuring,
    "prose.md": prose,
    "reviewing.md": reviewing,
    "serving.md": serving,
    "temporal.md": temporal,
    "testing.md": incident,
    "tools.md": tools,
    "tutorial.md": tutorial,
}


def case(page):
    needs_temporal = any("temporal server" in block.text for block in blocks_of(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.services] if needs_temporal else [])


@pytest.mark.parametrize("page", [case(page) for page in PAGES if blocks_of(page)])
def test_a_page_runs_and_shows_its_real_output(page, provider):
    prepare = contextmanager(PREPARATIONS.get(page.name, nothing))
    with Reader() as reader, prepare(reader, provider):
        reader.follow_page(page)
        assert not reader.before, "The page no longer has a command that its preparation expects."
        for name, value in list(reader.names.items()):
            if name.startswith("test_"):
                value()


def test_every_block_is_followed_or_listed_with_a_reason():
    blocks = [block for page in PAGES for block in blocks_of(page)]
    assert [str(block) for block in blocks if not (block.can_be_followed or block.is_listed)] == []
    listed = [block for block in blocks if block.is_listed]
    assert len(listed) == len(NOT_FOLLOWED), "Each entry must stand for exactly one block."
    assert [str(block.output) for block in listed if block.output] == []


@pytest.mark.parametrize(
    "markdown",
    [
        "```python\nprint(1)\n```\n\n```text\n2\n```",
        "```sh\necho 1\n```\n\nIt prints:\n\n```text\n2\n```",
        "```sh\necho 1\necho 2\n```\n\n```text\n1\n```",
        "```sh\nfalse | cat\ntrue\n```",
        "```sh\nreflectfsm report --no-such-flag\n```",
        "```console\n$ echo 1\n1\n$ echo 2\n3\n```",
        '```sh\necho \'{"a": 1}\'\n```\n\n```json\n{"a": 2}\n```',
    ],
)
def test_a_wrong_output_or_a_failing_command_is_noticed(markdown):
    save("page.md", markdown)
    with Reader() as reader, pytest.raises(AssertionError, match=r"page\.md:\d+"):
        reader.follow_page(Path("page.md"))


def test_an_ellipsis_spans_lines_only_on_a_line_of_its_own():
    assert matches("a ... d\n...\ne\n", "a b c d\ne\n")
    assert matches("a\n...\nd\n", "a\nb\nc\nd\n")
    assert not matches("a ... d\n", "a b\nc d\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_files_and_tests_that_a_page_names_exist(page):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()
    tests = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("*.py"))
    for name in re.findall(r"`(test_\w+)`", text):
        assert f"def {name}(" in tests


def test_the_command_line_page_is_fresh():
    generated = runpy.run_path(str(DOCS / "site" / "command_line.py"))["page"]()
    page = (DOCS / "command-line.md").read_text(encoding="utf-8")
    assert page == generated, "Run `python docs/site/command_line.py`."


def test_the_message_of_verify_checks_is_real():
    def says_credit(text):
        return text.replace("refund", "credit")

    agent = Agent(reflection={"checks": [checks.requires("refund")], "fixes": [says_credit]})
    with pytest.raises(AssertionError) as raised:
        verify_checks(agent)
    shown = block_of(DOCS / "testing.md", "AssertionError: The fix").text
    assert shown.split() == f"AssertionError: {raised.value}".split()


def test_the_criterion_for_prose_reaches_the_critic(provider):
    save("style.toml", block_of(DOCS / "prose.md", "criterion =").text)
    save("page.md", "The file is read.\n")
    provider.script = [assessment({"active": True})]
    model = "--model", "m", "--base-url", provider.url
    assert cli("lint", "page.md", "--config", "style.toml", *model).exit_code == 0
    assert "Use the active voice." in str(provider.bodies)


def test_the_hooks_for_pre_commit_exist():
    shown = re.findall(r"reflectfsm-\w+", block_of(DOCS / "prose.md", "repos:").text)
    assert shown == re.findall(r"id: (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text())
