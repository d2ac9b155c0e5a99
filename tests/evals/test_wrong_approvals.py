"""The bound on wrong approvals, and the ways in which `--max-wrong` must not be passed."""

import json
from pathlib import Path

import pytest
from helpers import cli
from loopback import failure
from scipy.stats import beta

from reflectfsm import Agent, ModelError, evals
from reflectfsm._runners.pacing import pace
from reflectfsm.evals._statistics import trials_needed, upper_bound

EXPECTED = "--expected", "{answer}"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(pace.Pace, "run_wait", lambda self, now: 0)


@pytest.fixture
def evaluate(provider, module):
    """Return a function that runs `eval` on a case for each number. The right answer is "yes"."""
    provider.respond = lambda body: "yes"
    flags = "--model", "m", "--base-url", provider.url, "--max-retries", 0, "--no-critic"
    flags += "--max-words", 1, "--concurrency", 1

    def run(numbers, *more):
        rows = "".join(f"{row},item-{number}.,yes\n" for row, number in enumerate(numbers))
        Path("cases.csv").write_text(f"id,prompt,answer\n{rows}")
        return cli("eval", "cases.csv", *flags, *more)

    return run


def agent_figures(done):
    return json.loads(done.stdout)["arms"]["agent"]


@pytest.mark.parametrize("total", [1, 2, 59, 1000, 100_000])
def test_the_bound_is_scipys(total):
    for count in {0, total // 100, total // 20, total // 2, total - 1}:
        expected = beta.ppf(0.95, count + 1, total - count)
        assert upper_bound(count, total) == pytest.approx(expected, rel=1e-7)
    assert upper_bound(total, total) == upper_bound(0, 0) == 1


@pytest.mark.parametrize("limit", [0.001, 0.05, 0.5])
@pytest.mark.parametrize("count", [0, 1, 7, 5000])
def test_the_number_needed_is_the_smallest_that_passes(count, limit):
    needed = trials_needed(count, limit)
    assert beta.ppf(0.95, count + 1, needed - count) <= limit
    assert beta.ppf(0.95, count + 1, needed - count - 1) > limit


def test_five_percent_takes_59_right_answers(evaluate):
    assert evaluate(range(59), *EXPECTED, "--max-wrong", "5%").exit_code == 0
    done = evaluate(range(58), *EXPECTED, "--max-wrong", "0.05", "--html", "page.html")
    assert done.exit_code == 3
    assert "59 different approved cases" in done.stderr
    for shown in (done.stdout, Path("page.html").read_text()):
        assert "95% upper bound" in shown
        assert "5.04%" in shown


@pytest.mark.parametrize(("value", "exit_code"), [('"30%"', 0), ("0.3", 0), ("0.2", 3), ("30", 2)])
def test_the_limit_may_be_in_the_config_file(evaluate, value, exit_code):
    Path("job.toml").write_text(f"max-wrong = {value}")
    assert evaluate(range(10), *EXPECTED, "--config", "job.toml").exit_code == exit_code


@pytest.mark.parametrize("limit", ["5", "1", "100%", "0", "0%", "-5%", "nan", "", "five", "1e-300"])
def test_an_unusable_limit_is_refused_before_any_call(evaluate, provider, limit):
    done = evaluate(range(3), *EXPECTED, "--max-wrong", limit)
    assert (done.exit_code, provider.bodies) == (2, [])
    assert "5% or 0.05" in done.stderr


def test_the_gate_needs_a_grader(evaluate, provider):
    done = evaluate(range(3), "--max-wrong", "5%")
    assert (done.exit_code, provider.bodies) == (2, [])
    assert "--grader or --expected" in done.stderr
    assert agent_figures(evaluate(range(3), "--json"))["wrong_approvals"] is None


def test_an_agent_that_approves_nothing_fails(evaluate, provider):
    provider.respond = lambda body: "too many words"
    done = evaluate(range(5), *EXPECTED, "--max-wrong", "90%", "--json")
    figures = agent_figures(done)
    assert (done.exit_code, figures["replied"], figures["approved"]) == (3, 0, 0)
    assert not json.loads(done.stdout)["max_wrong"]["passed"]


def test_copies_of_a_case_count_once_and_any_wrong_copy_counts(evaluate, provider):
    done = evaluate([1] * 10, *EXPECTED, "--max-wrong", "30%", "--json")
    wrong = agent_figures(done)["wrong_approvals"]
    assert (done.exit_code, wrong["count"], wrong["of"], wrong["repeats"]) == (3, 0, 1, 9)
    provider.script = ["yes", "no", "yes"]
    wrong = agent_figures(evaluate([1, 1, 2], *EXPECTED, "--json"))["wrong_approvals"]
    assert (wrong["count"], wrong["of"]) == (1, 2)


def test_an_approval_that_the_grader_fails_on_counts_as_wrong(evaluate, module):
    module("def right(text, prompt): return 1 / (prompt != 'item-3.') > 0")
    done = evaluate(range(11), "--grader", "mine:right", "--max-wrong", "30%", "--json")
    wrong = agent_figures(done)["wrong_approvals"]
    assert (done.exit_code, wrong["count"], wrong["of"], wrong["ungraded"]) == (3, 1, 11, 1)


@pytest.mark.parametrize(("value", "count"), [("None", 11), ("None if '3' in prompt else True", 1)])
def test_ungraded_answers_are_not_called_a_measured_rate(evaluate, module, value, count):
    module(f"def right(text, prompt): return {value}")
    done = evaluate(range(11), "--grader", "mine:right", "--max-wrong", "5%")
    said = " ".join(done.output.split())
    assert done.exit_code != 0 and "measured rate" not in said
    assert f"no grade for {count} of the 11 approved answers" in said


def test_another_variants_failure_does_not_hide_a_wrong_approval():
    def other(messages):
        if "hard" in str(messages):
            raise ModelError("refused", kind="bad_request")
        return "yes"

    config = {"checks": [lambda text: True], "critic": False}
    agent = Agent(
        llm=lambda messages: "no" if "hard" in str(messages) else "yes", reflection=config
    )
    against = {"other": Agent(llm=other, max_retries=0)}
    cases = ["one", "hard", "two", " TWO\n"]
    figures = evals.compare(agent, cases, "yes".__eq__, against, concurrency=1).to_dict()
    assert [case["case"] for case in figures["left_out"]] == ["case 2"]
    wrong = figures["arms"]["agent"]["wrong_approvals"]
    assert (wrong["count"], wrong["of"]) == (1, 3)


def test_an_eval_that_stopped_early_fails(evaluate):
    flags = "--max-wrong", "90%", "--total-tokens", 100, "-o", "runs", "--json"
    done = evaluate(range(30), *EXPECTED, *flags)
    assert agent_figures(done)["wrong_approvals"]["upper_bound"] < 0.9
    assert done.exit_code == 3
    assert "stopped early cannot show" in done.stderr


def test_a_report_gives_the_same_figure(evaluate, provider, module):
    module("def right(text): return text == 'yes'")
    provider.script = ["no", failure(404)]
    done = evaluate([0, 1, 2, 3, 3], "--grader", "mine:right", "-o", "runs", "--json")
    wrong = agent_figures(done)["wrong_approvals"]
    report = "report", "runs/agent", "--grader", "mine:right"
    assert json.loads(cli(*report, "--json").stdout)["wrong_approvals"] == wrong
    assert wrong["count"] == 1
    assert f"were wrong: 1 of {wrong['of']}." in cli(*report).stdout
