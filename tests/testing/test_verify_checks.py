"""`verify_checks` finds the mistakes in checks and fixes, and leaves correct ones alone."""

import asyncio
import html
import itertools
import json
import re
import subprocess
import sys
import time
from datetime import date
from typing import Literal

import pytest
from helpers import python
from pydantic import BaseModel, Field, model_validator

from reflectfsm import (
    Agent,
    Check,
    CheckResult,
    Finding,
    ReflectionConfig,
    Tool,
    Usage,
    checks,
    fixes,
)
from reflectfsm.testing import ScriptedModel, verify_checks

GOOD = "Your refund for order 1042 is on its way."


def failure(config, **options):
    with pytest.raises(AssertionError) as raised:
        verify_checks(config, **options)
    return str(raised.value)


def never(text):
    return len(text) < 0


def second_word_is_short(text):
    return not text.strip() or len(text.split()[1]) < 50


def forgets_to_return(text):
    return ["Do not apologise."] if "sorry" in text else None


def is_lower_case(text):
    return text.islower()


def starts_with_a_capital(text):
    return text[:1].isupper()


def says_credit(text):
    return text.replace("refund", "credit")


@pytest.mark.parametrize("good", [[], [GOOD]], ids=["without examples", "with an example"])
@pytest.mark.parametrize(
    ("config", "name"),
    [
        ({"checks": [never]}, "never"),
        ({"checks": [second_word_is_short]}, "second_word_is_short raised IndexError"),
        ({"checks": [forgets_to_return]}, "forgets_to_return returned None"),
        ({"checks": [starts_with_a_capital, is_lower_case]}, "is_lower_case"),
        ({"checks": [checks.requires("refund")], "fixes": [says_credit]}, "fix says_credit"),
        (
            {"checks": [checks.requires("refund")], "fixes": [fixes.replace({"refund": "credit"})]},
            "fix replace",
        ),
    ],
)
def test_a_mistake_is_found_and_its_function_is_named(config, name, good):
    assert name in failure(config, good=good)


def test_the_message_has_the_smallest_draft_and_the_cause():
    def is_calm(text):
        return {False: True}["😀" in text]

    with pytest.raises(AssertionError, match=r"(?s)is_calm raised KeyError.*Fix it") as raised:
        verify_checks({"checks": [is_calm]}, good=[GOOD])
    assert str(raised.value).endswith("Smallest draft: '😀'")
    assert isinstance(raised.value.__cause__, KeyError)


def test_only_the_checks_that_contradict_each_other_are_named():
    config = {"checks": [checks.words(at_most=99), starts_with_a_capital, is_lower_case]}
    assert "passes the check starts_with_a_capital and the check is_lower_case" in failure(config)


def test_a_bad_example_must_fail():
    config = {"checks": [checks.forbids("guarantee")]}
    verify_checks(config, bad=["We guarantee it."])
    assert "passes every check" in failure(config, bad=["It is guaranteed."])


def test_an_answer_that_changes_between_calls_is_found():
    count = itertools.count()
    assert "Called twice" in failure({"checks": [lambda text: next(count) != 51]}, good=[GOOD])


def test_a_word_in_the_code_of_a_fix_is_tried():
    swaps = {"inexpensive": "cheap"}

    def simplify(text):
        return re.sub("|".join(swaps), lambda match: swaps[match[0]], text)

    message = failure({"fixes": [simplify], "checks": [checks.forbids("cheap")]}, good=[GOOD])
    assert message.endswith("Smallest draft: 'inexpensive'")


def test_a_fix_may_not_take_a_draft_over_the_limit():
    def signed(text):
        return text if text.endswith("Ann") else f"{text} Regards, Ann"

    config = {"fixes": [signed], "checks": [checks.words(at_most=77)]}
    assert re.search("fix signed.*7[89] is too many", failure(config, good=[GOOD]))


def test_a_fix_may_neither_grow_a_text_forever_nor_leave_nothing():
    assert "each time that it runs" in failure({"fixes": [lambda text: html.escape(text)]})
    assert "leaves no text" in failure({"fixes": [lambda text: text.partition("#")[0]]})


def test_no_function_gets_a_blank_draft_but_a_field_may_be_blank():
    def begins_in_capitals(text):
        return text.split()[0][0].isupper()

    verify_checks({"checks": [begins_in_capitals]}, good=["Hi."], bad=[" "])
    assert "is blank" in failure({"checks": [begins_in_capitals]}, good=[""])
    of_fields = {"checks": [lambda output: all(map(begins_in_capitals, output))]}
    assert "IndexError" in failure(of_fields, good=[["Hi."]], output_type=list[str])


def agent_with_refunds(ran, **options):
    def refund(amount: float, note: str = "None given."):
        ran.append(amount)

    return Agent(llm=ScriptedModel([]), tools=[Tool(refund, **options)])


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"checks": [lambda amount: 10 / amount > 1]}, "ZeroDivisionError"),
        ({"checks": [lambda note: note[0].isupper()]}, "IndexError"),
        ({"checks": [lambda amount: ["Too much."] if amount > 9 else None]}, "returned None"),
        ({"needs_approval": lambda amount: amount > 9 or None}, "needs_approval"),
    ],
)
def test_the_judges_of_a_tool_are_tried_on_arguments_from_its_schema(options, problem):
    message = failure(agent_with_refunds([], **options))
    assert problem in message and 'Smallest call: refund({"amount": ' in message


def test_sound_judges_of_a_tool_pass_and_the_tool_never_runs():
    ran = []
    judges = [lambda amount, context: 0 < amount < context, checks.forbids("secret")]
    agent = agent_with_refunds(ran, checks=judges, needs_approval=lambda amount: 9 / amount < 1)
    verify_checks(agent, context=100)
    assert ran == []


def test_a_span_outside_the_draft_is_found():
    def in_bytes(text):
        return [] if text.isascii() else [Finding("Use ASCII.", span=(0, len(text.encode())))]

    assert "reports the span" in failure({"checks": [in_bytes]}, good=[GOOD])


def test_a_pattern_that_backtracks_forever_is_stopped(monkeypatch):
    monkeypatch.setattr("reflectfsm.testing._verify_checks.functions.MAX_SECONDS", 0.3)
    config = {"checks": [lambda text: bool(re.match(r"(\w+ ?)+$", text))]}
    assert "was stopped" in failure(config, good=["Thanks"])


def test_a_gate_protects_the_checks_after_it():
    def has_an_id(text):
        return "id" in json.loads(text)

    def is_an_object(text):
        return isinstance(json.loads(text), dict)

    gates = [checks.valid_json(), Check(is_an_object, gate=True)]
    verify_checks({"checks": [*gates, has_an_id]}, good=['{"id": 1}'], bad=["{}"])
    assert "TypeError" in failure({"checks": [gates[0], has_an_id]}, good=['{"id": 1}'])


class Line(BaseModel):
    item: str = Field(pattern=r"^[A-Z]")
    count: int = Field(ge=0)


class Order(BaseModel):
    lines: list[Line]
    day: date
    kind: Literal["gift", "sale"]
    note: str | None = None
    part_of: "Order | None" = None


ORDER = Order(lines=[Line(item="Lamp", count=2)], day=date(2026, 1, 5), kind="sale", note="Hi")


@pytest.mark.parametrize("good", [[], [ORDER]], ids=["from the schema", "from an example"])
@pytest.mark.parametrize(
    ("check", "problem"),
    [
        (lambda output: output.lines[0].count >= 0, "IndexError"),
        (lambda output: len(output.note) < 500, "TypeError"),
        (lambda output: all(10 / line.count > 0 for line in output.lines), "ZeroDivisionError"),
        (lambda output: {"sale": True}[output.kind], "KeyError"),
        (lambda output: output.lines.clear() is None, "changes the output"),
    ],
)
def test_typed_output_gets_edge_values(check, problem, good):
    assert problem in failure({"checks": [check]}, good=good, output_type=Order)


def test_a_validator_that_crashes_is_found():
    class Share(BaseModel):
        whole: int

        @model_validator(mode="after")
        def is_small(self):
            assert 1 / self.whole < 2
            return self

    assert "ZeroDivisionError" in failure(True, good=[{"whole": 4}], output_type=Share)


def test_programs_and_models_see_only_the_examples():
    seen = {"program": [], "paid": [], "judge": []}

    def runs_a_program(text):
        seen["program"].append(text)
        return subprocess.run([sys.executable, "-S", "-c", ""]).returncode == 0

    def pays(text):
        seen["paid"].append(text)
        return CheckResult(True, usage=Usage(calls=1))

    def judge(pairs):
        seen["judge"] += [claim for _, claim in pairs]
        return [1.0] * len(pairs)

    model = ScriptedModel([json.dumps({"1": {"quote": GOOD, "verdict": "supported"}})])
    judges = [runs_a_program, pays, checks.supported(judge), checks.supported(llm=True)]
    verify_checks(Agent(llm=model, reflection={"checks": judges}), good=[GOOD], sources=[GOOD])
    assert seen == {"program": [GOOD], "paid": [GOOD], "judge": [GOOD]}
    assert len(model.requests) == 1


def test_async_checks_are_tested_also_from_an_async_test():
    async def crashes(text):
        return text[5] != ""

    async def test():
        return failure({"checks": [crashes]}, good=[GOOD])

    assert "IndexError" in asyncio.run(test())


BUILT_IN_CHECKS = [
    checks.words(at_least=3, at_most=40),
    checks.characters(at_least=20, at_most=300),
    checks.requires("refund", "order 1042"),
    checks.forbids("guarantee", "—", re.compile(r"\d{16}")),
    checks.matches(r"\d+"),
    checks.changes(at_most=0.1),
    checks.sourced(),
]
SWAPS = fixes.replace({"utilize": "use", "just": "", "asap": "as soon as we can", "app": "our app"})


@pytest.mark.parametrize("good", [[], [GOOD]], ids=["without examples", "with an example"])
@pytest.mark.parametrize("fix", [SWAPS, fixes.code_block(), fixes.json()], ids=repr)
def test_the_built_in_checks_and_fixes_raise_no_alarm(fix, good):
    verify_checks({"checks": BUILT_IN_CHECKS, "fixes": [fix]}, good=good, sources=[GOOD])


@pytest.mark.parametrize("kind", [Order, Order.model_json_schema(), list[int], str], ids=str)
def test_the_built_in_checks_raise_no_alarm_on_typed_output(kind):
    config = {"checks": BUILT_IN_CHECKS, "fixes": [fixes.json(), SWAPS]}
    verify_checks(config, output_type=kind, sources=[GOOD])


@pytest.mark.parametrize(
    "pair",
    [
        (checks.words(at_least=50), checks.words(at_most=20)),
        (checks.words(at_least=50), checks.characters(at_most=40)),
        (checks.requires("Refund"), checks.forbids("refund")),
        (checks.requires("money back"), Check(checks.forbids("money"), name="no_money")),
        (checks.requires("order 1042"), checks.forbids(re.compile(r"\d+"))),
        (checks.requires("thank you very much"), checks.words(at_most=3)),
        (checks.requires("refund", "voucher"), checks.characters(at_most=13)),
        (checks.matches(r"\d"), checks.forbids(re.compile(r"\d"))),
    ],
    ids=str,
)
def test_built_in_checks_that_contradict_each_other_are_refused_at_once(pair):
    for ordered in (pair, pair[::-1]):
        with pytest.raises(ValueError, match="No text can pass both"):
            ReflectionConfig(checks=ordered)


@pytest.mark.parametrize(
    ("pair", "text"),
    [
        ((checks.words(at_least=2), checks.words(at_most=2)), "a b"),
        ((checks.words(at_least=3), checks.characters(at_most=3)), "日本語"),
        ((checks.requires("refunds"), checks.forbids("refund")), "refunds"),
        ((checks.requires("apple"), checks.forbids("apple", case_sensitive=True)), "Apple"),
        ((checks.requires("apple"), checks.forbids(re.compile("apple"))), "Apple"),
        ((checks.requires("1042"), checks.forbids(re.compile(r"^\d"))), "Order 1042"),
        ((checks.requires("tea", "milk"), checks.words(at_most=1)), "tea/milk"),
        ((checks.requires("tea", "green tea"), checks.characters(at_most=9)), "green tea"),
    ],
    ids=str,
)
def test_built_in_checks_that_some_text_passes_are_accepted(pair, text):
    assert [check(text) for check in ReflectionConfig(checks=pair).checks] == [[], []]


def test_wrong_arguments_are_explained():
    with pytest.raises(ValueError, match="nothing to test"):
        verify_checks(True)
    with pytest.raises((TypeError, ValueError), match="a list"):
        verify_checks({"checks": [never]}, good=GOOD)
    with pytest.raises(ValueError, match="output_type"):
        verify_checks({"checks": [never]}, good=[{"a": 1}])


def test_without_examples_a_draft_is_built_to_meet_the_built_in_checks():
    terms = [checks.requires("C++", "日本"), checks.forbids("x")]
    limits = [checks.words(at_least=70, at_most=70), checks.characters(at_least=900)]
    verify_checks({"checks": [*terms, *limits]})
    crowded = [checks.requires("tea", "milk", "jam"), checks.words(at_most=2)]
    assert "contradict" in failure({"checks": crowded})


def test_a_check_that_waits_for_something_sees_only_the_examples():
    seen = set()

    def waits(text):
        seen.add(text)
        time.sleep(0.15)
        return True

    verify_checks({"checks": [waits]}, good=[GOOD])
    assert seen == {GOOD}


def test_hypothesis_is_needed_only_for_the_call():
    done = python(
        "import sys; sys.modules['hypothesis'] = None\n"
        "from reflectfsm.testing import verify_checks\n"
        "verify_checks({'checks': [str.isascii]})"
    )
    assert "reflectfsm[testing]" in done.stderr.splitlines()[-1]
