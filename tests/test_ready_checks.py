"""The ready checks read a text as people do."""

import json
import os
import pickle
import re
import sys
from pathlib import Path

import pytest
from helpers import scripted
from loopback import eventually
from pydantic import BaseModel

from reflectfsm import Agent, checks, fixes
from reflectfsm.testing import tool_call


@pytest.mark.parametrize(
    ("term", "written"),
    [
        ("we can't", "We can\u2019t"),
        ("we can\u2019t", "we\u00a0can't"),
        ("risk-free", "risk\u2011free"),
        ("caf\u00e9", "cafe\u0301"),
        ("cafe\u0301", "CAF\u00c9"),
        ("free", "\uff46\uff52\uff45\uff45"),
        ("guarantee", "guar\u00adan\u200btee"),
        ("money back", "money* back"),
        ("money back", "money__\n> __back"),
        ("stra\u00dfe", "STRASSE"),
        ("R&D", "R&amp;D"),
        ("保证", "保证"),
        (re.compile(r"\d+% off"), "\uff15\uff10% off"),
    ],
)
def test_a_term_is_found_however_it_is_spelled(term, written):
    text = f"我们{written}了" if term == "保证" else f"Well, *{written}* now."
    assert [text[slice(*finding.span)] for finding in checks.forbids(term)(text)] == [written]
    assert isinstance(term, re.Pattern) or checks.requires(term)(text) == []


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("cafe", "caf\u00e9"),
        ("cafe", "cafe\u0301"),
        ("कम", "कमी"),
        ("नाम", "इनाम"),
        ("can", "scan"),
        ("1200", "12*00"),
    ],
)
def test_a_term_is_not_found_inside_another_word(term, text):
    assert (checks.forbids(term)(text), checks.requires(term)(text)) == (
        [],
        [f'Use the word "{term}".'],
    )


class Note(BaseModel):
    free: str


@pytest.mark.parametrize(
    ("check", "value", "passes"),
    [
        (checks.forbids("refund"), "No.\nRefund it.", False),
        (checks.forbids("caf\u00e9"), "A caf\u00e9.", False),
        (checks.forbids("free"), "It costs.", True),
        (checks.requires("free"), "It costs.", False),
        (checks.words(at_most=2), "one\ntwo\nthree", False),
        (checks.characters(at_most=4), "caf\u00e9", True),
    ],
)
def test_with_an_output_type_the_values_are_read(check, value, passes):
    agent, _ = scripted(json.dumps({"free": value}), checks=[check], critic=False, max_iterations=1)
    assert agent.invoke("Go.", output_type=Note).approved == passes


def test_words_are_counted_in_scripts_without_spaces():
    assert checks.words(at_most=5)("今日は良い天気です。") == [
        "Use at most 5 words; 9 is too many."
    ]


SOURCE = "Pay $1,200.50 by 9 May at https://shop.example/pay, or write to help@shop.example."


@pytest.mark.parametrize(
    ("text", "invented"),
    [
        ("1. Pay 1200.5.\n2) See shop.example/pay at https://shop.example/pay/.", []),
        ("Write to HELP@shop.example by 09 May.", []),
        ("Pay 1,200 or 200.50 by 19 May.", ["1,200", "200.50", "19 May"]),
        ("See [this](https://shop.example/refund).", ["https://shop.example/refund"]),
        ("Write to elp@shop.example.", ["elp@shop.example"]),
    ],
)
def test_sourced(text, invented):
    def found(check, prompt, **options):
        agent, _ = scripted(text, checks=[check], critic=False, max_iterations=1)
        return [finding.quote for finding in agent.invoke(prompt, **options).findings]

    assert found(checks.sourced(), SOURCE) == invented
    assert found(checks.sourced(lambda c: c["docs"]), text, context={"docs": [SOURCE]}) == invented


def test_what_a_tool_gave_is_a_source_and_what_the_model_passed_it_is_not():
    def price(item: int) -> dict:
        return {"price": 45}

    lines = tool_call("price", item=7), "Item 7 costs 45."
    agent, _ = scripted(
        *lines, checks=[checks.sourced()], max_iterations=1, agent={"tools": [price]}
    )
    assert [finding.quote for finding in agent.invoke("How much?").findings] == ["7"]


@pytest.mark.parametrize(
    ("at_most", "text", "passes"),
    [
        (1, "a b X d", True),
        (1, "a X c", False),
        (0.25, "a b c d e", True),
        (0.25, "b c", False),
        (0, "a\nb c d.", True),
        (1.0, "w x y z", True),
    ],
)
def test_changes(at_most, text, passes):
    assert (checks.changes(at_most=at_most)(text, "a b c d") == []) == passes


def test_changes_without_an_original_is_an_error():
    result = scripted("a", checks=[checks.changes(at_most=1)])[0].invoke("Go.")
    assert (result.stop_reason, "draft=" in str(result.error)) == ("error", True)


def running(**options):
    return checks.command([sys.executable, "{file}"], filename="main.py", **options)


def test_a_command_runs_beside_copies_and_sees_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    (data := tmp_path / "data.txt").write_text("old")
    code = """
import os
print(open("data.txt").read(), sorted(os.listdir()), os.getenv("OPENAI_API_KEY"), os.getcwd())
open("data.txt", "w").write("new")
raise SystemExit(1)"""
    result = running(files=[data], score=lambda output: 0.25)(code)
    said, _, folder = result.feedback.rpartition(" ")
    assert (result.passed, result.score, said) == (False, 0.25, "old ['data.txt', 'main.py'] None")
    assert (data.read_text(), Path(folder).exists()) == ("old", False)
    assert running()("print('fine')").passed


@pytest.mark.skipif(not os.path.exists("/proc"), reason="reads /proc")
def test_at_the_timeout_a_command_fails_and_its_children_end():
    code = "import subprocess; p = subprocess.Popen(['sleep', '60']); print(p.pid); p.wait()"
    result = running(timeout=2)(code)
    child, ending = result.feedback.splitlines()
    assert (result.passed, ending) == (False, "It was stopped after 2 s.")
    stat = Path(f"/proc/{child}/stat")
    assert eventually(lambda: not stat.exists() or ") Z " in stat.read_text())


def test_a_flood_of_output_is_clipped():
    result = running()("print('FIRST', 'x' * 10**7, 'LAST'); raise SystemExit(1)")
    assert (result.feedback[:5], result.feedback[-4:], len(result.feedback) <= 4000) == (
        "FIRST",
        "LAST",
        True,
    )


def test_a_missing_program_is_an_error_and_no_feedback():
    result = scripted("a", checks=[checks.command(["no-such-program"])])[0].invoke("Go.")
    assert (result.stop_reason, "cannot be run" in str(result.error)) == ("error", True)


def test_a_pattern_that_would_hang_is_an_error(monkeypatch):
    monkeypatch.setattr("reflectfsm.checks._reading._PATTERN_SECONDS", 0.05)
    result = scripted("a" * 60 + "!", checks=[checks.matches("^(a|aa)+$")])[0].invoke("Go.")
    assert "took over" in str(result.error)


def parrot(messages):
    return "tea 1"


def test_an_agent_with_ready_checks_and_fixes_can_be_pickled():
    ready = [
        checks.words(at_most=5),
        checks.requires("milk"),
        checks.forbids("tea"),
        checks.sourced(),
    ]
    config = {"fixes": [fixes.replace({"tea": "milk"})], "checks": ready, "critic": False}
    assert (
        pickle.loads(pickle.dumps(Agent(llm=parrot, reflection=config))).chat("Say 1.") == "milk 1"
    )


def test_a_command_skips_links_that_lead_nowhere(tmp_path):
    (project := tmp_path / "project").mkdir()
    (project / "data.txt").write_text("kept")
    (project / "gone").symlink_to("missing")
    (project / "loop").symlink_to(".")
    (project / "self").symlink_to("self")
    code = "import os; assert os.listdir('project') == ['data.txt']"
    assert running(files=[project])(code).passed
