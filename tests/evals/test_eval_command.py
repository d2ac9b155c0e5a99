"""`eval` as a gate: faults, resuming, expected answers, baselines and exit codes."""

import asyncio
import json
import random
import re
from pathlib import Path

import pytest
from helpers import cli
from loopback import failure
from pydantic import BaseModel

from reflectfsm import Agent, Check, ModelError, Reply, ToolCall, evals
from reflectfsm._runners.pacing import pace


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(pace.Pace, "run_wait", lambda self, now: 0)


def agent_of(model):
    config = {"checks": [lambda text: True], "critic": False}
    return Agent(llm=model, reflection=config, max_retries=0)


@pytest.fixture
def evaluate(provider, module):
    Path("cases.csv").write_text("n,answer\n" + "".join(f"{n},${n * 1000}\n" for n in range(30)))
    provider.respond = lambda body: f"So.\nAnswer: {1000 * number(body):,}"
    flags = "--model", "m", "--base-url", provider.url, "--max-retries", 0, "--no-critic"
    flags += "--max-words", 9, "--template", "item-{n}", "--concurrency", 1
    return lambda *more: cli("eval", "cases.csv", *flags, *more)


def number(body):
    return int(re.search(r"item-(\d+)", str(body))[1])


EXPECTED = "--expected", "{Answer}"


@pytest.mark.parametrize("faults", [0, 0.1])
def test_equal_agents_are_called_different_about_5_times_in_100(faults):
    def is_different(seed):
        dice = random.Random(seed)

        def model(is_faulty):
            def answer(_):
                if is_faulty and dice.random() < faults:
                    raise ModelError("down", kind="server")
                return str(dice.random() < 0.6)

            return answer

        other, cases = {"other": agent_of(model(False))}, ["Go."] * 30
        found = evals.compare(agent_of(model(True)), cases, "True".__eq__, other, concurrency=1)
        lead = found.to_dict()["leads"]["other"]
        return not lead["low"] <= 0 <= lead["high"]

    assert 2 <= sum(map(is_different, range(150))) <= 14


def test_a_stray_fault_and_an_outage_make_no_case_wrong(evaluate, provider):
    provider.script = ["0", failure(404), "2000", failure(503), "4000", *[failure(503)] * 6]
    done = evaluate(*EXPECTED, "--json", "--fail-under", "100%")
    figures = json.loads(done.stdout)
    assert (done.exit_code, [case["case"] for case in figures["left_out"]]) == (0, ["line 5"])
    assert {(arm["right"], arm["cases"]) for arm in figures["arms"].values()} == {(29, 29)}


def test_a_gate_is_not_passed_by_cases_that_the_provider_refuses(evaluate, provider):
    provider.script = [failure(400)] * 4
    assert evaluate(*EXPECTED, "--fail-under", "95%").exit_code == 1


def test_it_keeps_to_the_total_resumes_and_grades_again_for_free(evaluate, provider):
    assert "30 rows to do, in 180 calls" in evaluate("--dry-run", "-o", "runs").stdout
    done = evaluate(*EXPECTED, "-o", "runs", "--total-tokens", 100)
    assert (done.exit_code, len(provider.bodies), "stopped early" in done.stdout) == (1, 7, True)
    assert "10 of 10 right" in evaluate(*EXPECTED, "-o", "runs", "--limit", 10).stdout
    assert "30 of 30 right" in evaluate(*EXPECTED, "-o", "runs").stdout
    Path("cases.csv").write_text(Path("cases.csv").read_text().replace("$1000\n", "$1\n"))
    assert "29 of 30 right" in evaluate(*EXPECTED, "-o", "runs").stdout
    assert len(provider.bodies) == 30
    evaluate("-o", "runs", "--instructions", "Another agent.")
    assert len(provider.bodies) == 60


def test_a_check_whose_code_has_changed_is_not_judged_by_the_runs_of_the_old_one(tmp_path):
    def approved(check):
        config = {"checks": [Check(check, name="short")], "critic": False}
        agent = Agent(llm=lambda messages: "Two words.", reflection=config)
        return evals.compare(agent, ["Go."], folder=tmp_path).to_dict()["arms"]["agent"]["approved"]

    assert approved(lambda text: len(text) < 50) == 1
    assert approved(lambda text: len(text) < 5) == 0


def test_a_second_expected_answer_is_not_dropped(evaluate, provider):
    assert (evaluate("--expected", "{prompt}", *EXPECTED).exit_code, provider.bodies) == (2, [])


def test_an_expected_answer_may_stand_in_the_config(evaluate):
    Path("job.toml").write_text(f'expected = "{EXPECTED[1]}"')
    assert "30 of 30 right" in evaluate("--config", "job.toml").stdout


def test_a_graders_error_costs_no_answers(evaluate, provider, module, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    module("def right(text, prompt): return 1 / (prompt != 'item-29') > 0")
    done = evaluate("--grader", "mine:right")
    assert (done.exit_code, "29 of 29 right" in done.stdout) == (1, True)
    kept = re.search(r"-o (\S+)", done.stderr)[1]
    assert (evaluate(*EXPECTED, "-o", kept).exit_code, len(provider.bodies)) == (0, 30)


def test_a_worse_agent_exits_with_3(evaluate, provider, module):
    module(
        "from reflectfsm import Agent\n"
        "old = Agent(llm=lambda messages: messages[0]['content'][5:] + '000')"
    )
    Path("base.json").write_text(evaluate(*EXPECTED, "--json").stdout, encoding="utf-16")
    gates = ("--baseline", "base.json"), ("--against", "old=mine:old"), ("--fail-under", "0.9")
    assert [evaluate(*EXPECTED, *gate).exit_code for gate in gates] == [0, 0, 0]
    provider.respond = lambda body: str(1000 * number(body) * (number(body) % 2))
    assert [evaluate(*EXPECTED, *gate).exit_code for gate in gates] == [3, 3, 3]
    assert evaluate(*EXPECTED, *gates[0], "--template", "New: item-{n}").exit_code == 3


def test_a_shared_config_is_obeyed_or_told_of(evaluate, provider):
    Path("job.toml").write_text('draft = "{answer}"\noutput = "out.xlsx"\ntrace-dir = "t"')
    done = evaluate(*EXPECTED, "--config", "job.toml")
    assert ("30 of 30 right" in done.stdout, provider.bodies) == (True, [])
    assert all(key in done.stderr for key in ("does not use output", "trace-dir"))


def test_an_expected_value_is_for_its_field(tmp_path):
    class Ticket(BaseModel):
        team: str
        urgent: bool

    agent, expected = agent_of(lambda _: '{"team": "Billing", "urgent": true}'), '{"urgent": "yes"}'
    cases = [{"prompt": "Go.", "output_type": Ticket, "context": {"team": "Billing"}}]
    assert "1 of 1 right" in evals.compare(agent, [cases[0] | {"expected": expected}]).conclusion
    assert "1 of 1 right" in evals.compare(agent, cases, expected="{team}").conclusion
    with pytest.raises(ValueError, match="any of team, urgent"):
        evals.compare(agent, [cases[0] | {"expected": "Billing"}])


@pytest.mark.parametrize("cell", ["2024-03-05", "5 Mar 2024", "05.03.2024", "3/5/24", "5/3/2024"])
@pytest.mark.parametrize(("answer", "right"), [("March 5, 2024", 1), ("March 6, 2024", 0)])
def test_an_expected_date_is_met_however_the_sheet_spells_it(cell, answer, right):
    found = evals.compare(agent_of(lambda _: answer), [{"prompt": "When?", "expected": cell}])
    assert f"{right} of 1 right" in found.conclusion


def test_an_expected_value_that_no_answer_could_have_costs_no_call(evaluate, provider):
    done = evaluate(*EXPECTED, "--field", "answer:billing|account")
    assert ("is none of billing, account" in done.stderr, provider.bodies) == (True, [])


def test_a_baseline_for_other_expected_answers_is_refused(evaluate):
    Path("base.json").write_text(evaluate("--expected", "{n}", "--json").stdout)
    assert "--expected {n}" in evaluate(*EXPECTED, "--baseline", "base.json").stderr


def test_it_works_where_a_loop_is_running():
    async def model(_):
        return "4"

    async def notebook():
        return evals.compare(agent_of(model), [{"prompt": "2 + 2?", "expected": 4}])

    assert "1 of 1 right" in asyncio.run(notebook()).conclusion


def test_it_says_when_a_model_function_was_not_called_again(tmp_path):
    elsewhere = {"answer": "Answer: 4"}

    def my_model(_):
        return elsewhere["answer"]

    def compare(folder):
        cases = [{"prompt": prompt, "expected": "4"} for prompt in ("2+2", "1+3")]
        return evals.compare(agent_of(my_model), cases, folder=tmp_path / folder).to_dict()

    first = compare("runs")
    elsewhere["answer"] = "Answer: 555"
    again, fresh = compare("runs"), compare("fresh")
    assert again["reused"] == {"cases": 2, "functions": ["my_model"]}
    assert "stored answers of your code (my_model)" in again["conclusion"]
    assert "give a new folder" in again["conclusion"]
    assert [figures["arms"]["agent"]["right"] for figures in (first, fresh)] == [2, 0]
    for figures in (first, fresh):
        assert "reused" not in figures
        assert "stored answers" not in figures["conclusion"]


def test_it_names_a_reused_tool_and_not_a_providers_model(provider, tmp_path):
    calls = []

    def stock() -> str:
        """Return how many are in stock."""
        calls.append(1)
        return "4"

    class Clerk:
        def complete(self, request, timeout):
            if any(message["role"] == "tool" for message in request.messages):
                return Reply("Answer: 4")
            return Reply("", tool_calls=(ToolCall(id="1", name="stock", arguments="{}"),))

    config = {"checks": [lambda text: True], "critic": False}
    with_tool = Agent(llm=Clerk(), tools=[stock], reflection=config)
    provider.respond = lambda body: "Answer: 4"
    hosted = Agent(llm="m", base_url=provider.url, reflection=config)
    for agent in (with_tool, hosted):
        evals.compare(agent, ["How many?"], folder=tmp_path)
    calls.clear()
    reused = evals.compare(with_tool, ["How many?"], folder=tmp_path).to_dict()["reused"]
    assert (reused["functions"], calls) == (["Clerk", "stock"], [])
    assert "reused" not in evals.compare(hosted, ["How many?"], folder=tmp_path).to_dict()
