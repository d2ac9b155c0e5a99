"""Calling the user's functions as checks and as the critic."""

import sqlite3
import sys
from contextlib import closing
from functools import partial

import numpy
import pytest
from helpers import cli, judge_with, raising, said, scripted

from reflectfsm import Agent, Check, CheckResult, Finding, Task, Verdict, checks
from reflectfsm.testing import ScriptedModel, approval, tool_call


def documented(text):
    """Use a verb."""
    return False


def undocumented(text):
    return False


@pytest.mark.parametrize(
    ("check", "feedback"),
    [
        (lambda text: True, ""),
        (lambda text: [], ""),
        (lambda text: CheckResult(True, feedback="Unused."), ""),
        (lambda text: ["One.", "Two."], "One.\nTwo."),
        (lambda text: CheckResult(False, feedback="No."), "No."),
        (documented, "Use a verb."),
        (partial(documented), "Use a verb."),
        (undocumented, "Failed check: undocumented"),
        (raising(ValueError("Why.")), "Why."),
        (raising(AssertionError()), "Failed check: mine"),
        (Check(raising(OSError("Disk.")), catch=OSError), "OSError: Disk."),
        (Check(Check(raising(OSError("Disk.")), catch=OSError), name="renamed"), "OSError: Disk."),
        (raising(ValueError("Use key=len, Bearer tokens.")), "Use key=len, Bearer tokens."),
    ],
)
def test_what_a_check_may_answer(runner, check, feedback):
    result = judge_with(check, runner)
    assert (result.approved, result.feedback, result.error) == (not feedback, feedback, None)


@pytest.mark.parametrize("value", [None, "", "Bad.", 0, 1, (False, "Bad."), [True], [""], {}])
def test_a_value_that_could_be_misread_is_a_loud_error(runner, value):
    result = judge_with(Check(lambda text: value, name="mine"), runner)
    assert (result.text, result.approved, result.stop_reason) == ("a", False, "error")
    assert f"The check mine returned {value!r}" in str(result.error)


@pytest.mark.parametrize("error", [KeyError("k"), TimeoutError(), StopIteration()])
def test_any_other_exception_names_the_check(runner, error):
    result = judge_with(raising(error), runner)
    assert "The check mine raised" in str(result.error)
    cause = result.error.__cause__
    assert isinstance(cause.__cause__ or cause, type(error))


def test_context_reaches_the_functions_and_nothing_else(runner):
    seen = []

    def check(text, context):
        seen.append(context)
        return CheckResult(True, evidence="Three rows.")

    def look(context):
        seen.append(context)

    agent, model = scripted(
        tool_call("look"), "a", approval(), checks=[check], agent={"tools": [look]}
    )
    result = runner.invoke(agent, "Go.", context="PRIVATE")
    assert seen == ["PRIVATE"] * 2
    assert "PRIVATE" not in f"{model.requests} {result.trace.dumps()}"
    assert "<evidence>\nThree rows.\n</evidence>" in said(model.requests[-1])


def test_a_function_as_the_critic(runner):
    def critic(task, draft, context):
        return Verdict(satisfactory=draft == context, improvements=[f"For {task} say {context}."])

    agent, model = scripted("a", "b", critic=critic)
    result = runner.invoke(agent, "Q", context="b")
    assert (result.text, result.approved, len(result.reflections)) == ("b", True, 2)
    assert "For Q say b." in said(model.requests[1])


@pytest.mark.parametrize(
    ("critic", "message"),
    [
        (lambda task, draft: True, "returned True, not Verdict"),
        (lambda task, draft: 1 / 0, "ZeroDivisionError"),
        (lambda task, draft: Verdict(satisfactory=True), "approved without a score"),
    ],
)
def test_a_failing_function_critic(runner, critic, message):
    result = runner.invoke(scripted("a", critic=critic, threshold=0.5)[0], "Go.")
    assert (result.text, result.approved) == ("a", False)
    assert message in str(result.error)


def test_expected_output_reaches_a_function_as_the_critic():
    def critic(task, draft):
        return Verdict(satisfactory="A haiku." in task)

    assert Task("Go.", scripted("a", critic=critic)[0], "A haiku.").execute().status == "completed"


def test_a_renamed_gate_is_a_gate():
    assert Check(checks.valid_json(), name="json").gate


def test_a_check_may_take_the_prompt_and_the_original(runner):
    seen = []

    def watch(prompt, original):
        seen.append((prompt, original))
        return True

    def both(text, prompt, original):
        return watch(prompt, original)

    def by_default(text, prompt="mine"):
        return watch(prompt, None)

    agent, _ = scripted("a", checks=[watch, both, by_default], critic=False)
    runner.invoke(agent, "Go.")
    runner.invoke(agent, "Mend it.", draft="b")
    assert seen[:3] == [("a", None), ("Go.", None), ("mine", None)]
    assert seen[3:] == [("b", "b"), ("Mend it.", "b"), ("mine", None)]


def test_a_checks_score_keeps_the_draft_that_came_nearest():
    def tests(text):
        return CheckResult(False, feedback="Some fail.", score=int(text) / 4)

    assert scripted("3", "0", "1", checks=[tests], critic=False)[0].invoke("Go.").text == "3"


def test_numpy_may_answer_for_a_check():
    near = lambda text: CheckResult(numpy.True_, score=numpy.float32(0.5))  # noqa: E731
    assert (
        scripted("a", checks=[lambda t: numpy.True_, near], critic=False)[0].invoke("Go.").approved
    )


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: checks.requires(""),
        lambda: checks.words(),
        lambda: Finding(""),
        lambda: checks.matches("("),
    ],
)
def test_a_mistake_in_the_users_own_call_is_an_error_and_no_feedback(mistake):
    agent, model = scripted("a", "b", checks=[lambda text: mistake()], critic=False)
    result = agent.invoke("Go.")
    assert (result.stop_reason, result.text, len(model.requests)) == ("error", "a", 1)


def test_two_files_of_one_name_are_two_checks(tmp_path, provider, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    flags = ["--base-url", provider.url, "--model", "m", "--no-critic"]
    for folder, reasons in (("style", []), ("legal", ["Promise nothing."])):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "house_rules.py").write_text(f"def check(text): return {reasons}")
        flags += ["--check", f"{tmp_path / folder}/house_rules.py:check"]
    done = cli("run", "Go.", *flags)
    assert (done.exit_code, "Promise nothing." in done.stderr) == (3, True)


def test_a_caught_exception_is_sent_to_the_model_with_the_draft_that_caused_it():
    def runs(text):
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(text)
        return True

    model = ScriptedModel(["SELECT 1, FROM sales", "SELECT 1"])
    config = {"checks": [Check(runs, catch=sqlite3.Error)], "critic": False}
    assert Agent(llm=model, reflection=config).invoke("Write a query.").approved
    request = str(model.requests[1].messages)
    assert "SELECT 1, FROM sales" in request
    assert 'OperationalError: near "FROM": syntax error' in request
