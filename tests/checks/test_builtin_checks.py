"""The built-in checks."""

import json
import pickle
import re
from functools import partial

import pytest
from helpers import scripted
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


@pytest.mark.parametrize(
    ("check", "passes", "fails", "feedback"),
    [
        (checks.words(at_most=2), "a  b", "a b c", "at most 2 words; 3 is"),
        (checks.words(at_least=2), "a\nb", "a", "at least 2 words; 1 is"),
        (checks.characters(at_most=2), "éé", "abc", "at most 2 characters"),
        (checks.requires("cat", "ice cream"), "Cat, ice\ncream", "concatenate ice cream", '"cat"'),
        (checks.requires("C++", "東京"), "C++を東京で", "C and 東京", '"C++"'),
        (checks.requires("US", case_sensitive=True), "US", "us", '"US"'),
        (checks.forbids("ass"), "class", "an ASS.", 'Do not use "ass"'),
        (checks.matches(r"^\d+$", feedback="Digits only."), "12", "1a", "Digits only."),
        (checks.valid_json(), "[1]", "NaN", "NaN is not JSON"),
        (checks.valid_json(), "{}", "[" * 100_000, "valid JSON"),
    ],
    ids=range(10),
)
def test_ready_checks(check, passes, fails, feedback):
    assert check(passes) == []
    (reason,) = check(fails)
    assert feedback in str(reason)


@pytest.mark.parametrize(
    "make",
    [checks.words, checks.requires, partial(checks.forbids, ["a"]), partial(checks.matches, "(")],
)
def test_a_ready_check_that_could_not_work_is_refused(make):
    with pytest.raises(ValueError, match=r"needs|must be|not a valid regular"):
        make()
