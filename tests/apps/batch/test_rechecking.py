"""Stored verdicts are held to today's code, and stored replies are not paid for twice."""

import csv
import json
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import cli

from reflectfsm import (
    Agent,
    Agreement,
    CheckResult,
    ModelError,
    ReflectionConfig,
    Usage,
    Verdict,
    checks,
    evals,
)
from reflectfsm._apps.batch import rechecking
from reflectfsm._machine.values import Reply

APPROVAL = '{"satisfactory": true, "reflection": "Good."}'


class Shop:
    """An agent whose functions read `is_strict`, so that their own source never changes."""

    def __init__(self):
        self.is_strict, self.replies, self.calls, self.verdicts = False, [], 0, 0

    def model(self, messages):
        self.calls += 1
        reply = self.replies.pop(0) if self.replies else "A cheap lamp."
        if isinstance(reply, Exception):
            raise reply
        return reply

    def critic_model(self, messages):
        self.verdicts += 1
        return APPROVAL

    def check(self, text):
        return ["Do not say cheap."] if self.is_strict and "cheap" in text else []

    def fix(self, text):
        return text.upper() if self.is_strict else text

    def critic(self, task, draft):
        return Verdict(satisfactory=not self.is_strict, reflection="Be polite.")

    def key(self, text):
        return text if self.is_strict else "lamp"

    def entails(self, pairs):
        return [0.0 if self.is_strict else 1.0] * len(pairs)

    def use(self, **config):
        self.agent = Agent(llm=self.model, reflection=ReflectionConfig(**config), max_retries=0)

    def use_kind(self, kind):
        if kind == "key":
            self.replies = [f"Lamp {letter}." for letter in "ABCDEFGH"]
            return self.use(critic=Agreement(key=self.key))
        return self.use(
            **{
                "check": {"checks": [self.check], "llm": self.critic_model},
                "fix": {"fixes": [self.fix], "checks": [checks.matches("lamp")], "critic": False},
                "critic": {"critic": self.critic},
                "entailment": {"checks": [checks.supported(self.entails)], "critic": False},
            }[kind]
        )


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = Shop()
    monkeypatch.setattr("reflectfsm._apps.cli.agents.load_object", lambda reference: found.agent)
    write_rows(1)
    return found


def write_rows(number):
    lines = [f"Describe lamp {n}.,A cheap lamp." for n in range(number)]
    Path("in.csv").write_text("\n".join(["prompt,facts", *lines]))


def batch(*flags):
    given = "--agent", "shop:agent", "--source", "{facts}", "--json"
    done = cli("batch", "in.csv", "-o", "out.csv", *given, *flags)
    return SimpleNamespace(code=done.exit_code, said=done.stderr, **json.loads(done.stdout))


def evaluate(*flags):
    return cli("eval", "in.csv", "--agent", "shop:agent", *flags)


def first_row():
    with open("out.csv", encoding="utf-8-sig", newline="") as file:
        return next(csv.DictReader(file))


def traces(folder="out.csv.traces"):
    return sorted(Path(folder).rglob("*.jsonl"))


KINDS = "check", "fix", "critic", "key", "entailment"


@pytest.mark.parametrize("kind", KINDS)
def test_a_batch_follows_an_edit_of_code_and_its_undoing_without_a_call(shop, kind):
    shop.use_kind(kind)
    assert batch().code == 0
    text, paid = first_row()["text"], (shop.calls, shop.verdicts)
    for _ in range(2):
        shop.is_strict = True
        assert (batch().rechecked, first_row()["status"]) == (1, "partial")
        shop.is_strict = False
        assert (batch().code, first_row()["text"]) == (0, text)
    assert (shop.calls, shop.verdicts) == paid


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_strict", [False, True])
def test_an_unchanged_batch_writes_nothing_new(shop, kind, is_strict):
    shop.use_kind(kind)
    shop.is_strict = is_strict
    batch()
    before = traces(), first_row(), shop.calls
    assert batch().rechecked == 0
    assert (traces(), first_row(), shop.calls) == before


def test_feedback_that_differs_on_each_run_piles_up_no_traces(shop):
    numbers = count()
    shop.use(checks=[lambda text: [f"Failure {next(numbers)}."]], critic=False)
    batch()
    paid = shop.calls
    for _ in range(4):
        batch()
    assert (len(traces()), shop.calls) == (2, paid)


def test_a_row_without_its_trace_is_checked_again(shop):
    shop.use_kind("check")
    batch()
    traces()[0].unlink()
    assert (batch().code, traces()) == (0, [])
    shop.is_strict = True
    assert batch().code == 3


def test_a_row_that_is_resumed_does_not_keep_the_pass_of_the_old_check(shop):
    def critic(messages):
        if not shop.is_strict:
            raise ModelError("Down.", kind="bad_request")
        return APPROVAL

    shop.use(checks=[shop.check], llm=critic)
    assert batch().left == 1
    shop.is_strict = True
    assert (batch().code, first_row()["feedback"]) == (3, "Do not say cheap.")


@pytest.mark.parametrize("rule", [("--forbid", "lamp"), ("--criteria", "Be brief.")])
def test_undoing_a_rule_restores_the_approval(shop, rule):
    shop.use(llm=shop.critic_model)
    assert [batch().code, batch(*rule).code, batch().code] == [0, 3, 0]
    assert (shop.calls, shop.verdicts) == (1, 1)


def test_undoing_one_rule_approves_nothing_under_another(shop):
    shop.use(llm=shop.critic_model)
    batch()
    batch("--forbid", "lamp")
    assert batch("--criteria", "Be brief.").code == 3


def test_undoing_a_rule_restores_the_text_that_a_failed_rewrite_replaced(shop):
    shop.use(llm=shop.critic_model, rewrite="fresh")
    batch()
    shop.replies = ["A lamp.", "The lamp."]
    for _ in range(2):
        batch("--forbid", "lamp")
    paid = shop.calls, shop.verdicts
    assert first_row()["text"] == "The lamp."
    assert (batch().code, first_row()["text"]) == (0, "A cheap lamp.")
    assert (shop.calls, shop.verdicts) == paid


def test_no_change_of_rules_approves_a_text_that_was_cut_off(shop):
    model = SimpleNamespace(complete=lambda request, timeout: Reply("A cheap", finish="length"))
    shop.agent = Agent(llm=model, reflection={"checks": [shop.check], "critic": False})
    assert [batch().code, batch("--max-words", 9).code] == [3, 3]


def test_a_slow_check_is_named_and_the_flag_runs_it_on_every_row(shop, monkeypatch):
    monkeypatch.setattr(rechecking, "_SECONDS_ALLOWED", 2.5)
    monkeypatch.setattr(rechecking, "_SECONDS_ALLOWED_PER_CALL", -1)  # each call counts as slow
    write_rows(6)
    shop.replies = ["A lamp."] * 5
    shop.use_kind("check")
    batch("--concurrency", 1)
    shop.is_strict = True
    done = batch("--concurrency", 1)
    assert (done.not_rechecked, "--recheck" in done.said) == ({"check": 3}, True)
    done = batch("--recheck")
    assert (done.not_rechecked, done.statuses["partial"]) == ({}, 1)
    shop.is_strict = False
    assert (batch("--concurrency", 1).code, shop.calls, shop.verdicts) == (0, 6, 6)


def test_a_slow_check_that_is_seen_to_have_changed_runs_on_every_row(shop, monkeypatch):
    monkeypatch.setattr(rechecking, "_SECONDS_ALLOWED_PER_CALL", -10)
    write_rows(6)
    shop.use(checks=[shop.check], critic=False)
    batch()
    shop.is_strict = True
    assert batch("--concurrency", 1).statuses == {"partial": 6}


def test_a_check_that_spends_tokens_runs_again_only_on_request(shop):
    def judge(text):
        return CheckResult(not shop.is_strict, usage=Usage(calls=1))

    shop.use(checks=[judge], critic=False)
    batch()
    shop.is_strict = True
    assert batch().not_rechecked == {"judge": 1}
    assert batch("--recheck").code == 3


@pytest.mark.parametrize("kind", KINDS)
def test_eval_follows_an_edit_of_code_and_pays_for_no_reply_twice(shop, kind):
    shop.use_kind(kind)

    def gate():
        return evaluate("-o", "runs", "--source", "{facts}", "--fail-under", "1").exit_code

    assert gate() == 0
    shop.is_strict = True
    assert gate() == 3
    before = shop.calls, shop.verdicts, traces("runs")
    assert gate() == 3
    shop.is_strict = False
    assert gate() == 0
    assert (shop.calls, shop.verdicts, traces("runs")) == before


def test_eval_judges_the_stored_reply_and_asks_only_for_the_rewrite(shop):
    shop.use(checks=[shop.check], critic=False, rewrite="fresh")
    evals.compare(shop.agent, ["Go."], folder="runs")
    shop.is_strict, shop.replies = True, ["A lamp."] * 2
    arms = evals.compare(shop.agent, ["Go."], folder="runs").to_dict()["arms"]
    assert [arm["right"] for arm in arms.values()] == [0, 1, 1]
    assert shop.calls == 3


def test_a_timing_in_a_checks_feedback_costs_no_call(shop):
    seconds = count()
    shop.use(checks=[lambda text: [f"1 failed in 0.{next(seconds)}s"]], critic=False)
    evaluate("-o", "runs")
    paid = shop.calls
    evaluate("-o", "runs")
    assert shop.calls == paid


@pytest.mark.parametrize(
    ("config", "right"),
    [
        ({"checks": [checks.words(at_most=1)], "critic": False}, 0),
        ({"critic": lambda task, draft: Verdict(satisfactory=False), "otherwise": "Ask us."}, 0),
        ({"critic": lambda task, draft: Verdict(satisfactory=False)}, 1),
    ],
)
def test_only_an_answer_that_is_shown_can_be_right(shop, monkeypatch, config, right):
    shop.use(**config)
    done = evaluate("--expected", "{facts}", "--json")
    ours = json.loads(done.stdout)["arms"]["agent"]
    assert (ours["right"], ours["withheld"], done.exit_code) == (right, 1 - right, 3 - 3 * right)
    batch()
    monkeypatch.setattr(
        "reflectfsm._apps.cli.measure.load_object", lambda reference: lambda text: True
    )
    figures = json.loads(cli("report", "out.csv.traces", "--grader", "a:b", "--json").stdout)
    assert figures["graded"]["answers_right"] == right
    assert {cap["right_answers_lost"] for cap in figures["smaller_caps"]} <= {0}


SERVED = """
agent = ["support=shop:agent"]
source = ["returns.md"]
sourced = true
otherwise = "Please write to us."
port = 8001
concurrency = 2000
"""


@pytest.mark.parametrize(("days", "code"), [(30, 0), (90, 3)])
def test_eval_takes_the_config_of_serve(shop, days, code):
    Path("returns.md").write_text("Returns are free for 30 days.")
    Path("support.toml").write_text(SERVED)
    shop.use(checks=[shop.check], critic=False, max_iterations=1)
    shop.replies = [f"You have {days} days."]
    done = cli("eval", "in.csv", "--config", "support.toml", "--fail-under", "1")
    assert (done.exit_code, "otherwise" in done.stderr) == (code, False)


def test_eval_asks_which_of_several_agents_and_names_a_missing_source(shop):
    Path("support.toml").write_text('agent = ["shop:one", "shop:two"]')
    shop.use_kind("check")
    assert "--agent shop:one" in cli("eval", "in.csv", "--config", "support.toml").stderr
    assert evaluate("--config", "support.toml").exit_code == 0
    assert "'gone.md' is not a file" in evaluate("--source", "gone.md").stderr
