"""The user's code in the loop: checks, critics, output types, tools, and functions as models."""

import asyncio
import json
import threading
from functools import partial
from typing import Literal

import pytest
from helpers import said, says_good, scripted
from pydantic import BaseModel, model_validator

from reflectfsm import (
    Agent,
    Budget,
    Check,
    CheckResult,
    ModelError,
    ReflectionConfig,
    Reply,
    Task,
    ToolCall,
    Verdict,
    checks,
)
from reflectfsm.testing import ScriptedModel, approval, rejection, tool_call


def raising(error):
    def mine(text):
        raise error

    return mine


def documented(text):
    """Use a verb."""
    return False


def undocumented(text):
    return False


def judge_with(check, runner):
    return runner.invoke(scripted("a", checks=[check], critic=False, max_iterations=1)[0], "Go.")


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
        (Check(raising(OSError("Disk.")), catch=OSError), "Disk."),
        (Check(Check(raising(OSError("Disk.")), catch=OSError), name="renamed"), "Disk."),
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


async def later(text):
    return True


async def later_critic(task, draft):
    return Verdict(satisfactory=True)


@pytest.mark.parametrize(
    "settings", [{"checks": [later]}, {"critic": later_critic}, {"agent": {"tools": [later]}}]
)
def test_async_functions_work_async_and_are_refused_sync(settings):
    agent, model = scripted("a", approval(), **settings)
    with pytest.raises(TypeError, match=r"later\w* is async.*ainvoke"):
        agent.invoke("Go.")
    assert not model.requests
    assert asyncio.run(agent.ainvoke("Go.")).approved


def test_sync_functions_run_on_the_callers_thread_or_off_the_loop(runner):
    threads = []
    judge_with(lambda text: not threads.append(threading.current_thread()), runner)
    assert (threads == [threading.main_thread()]) != runner.is_async


def test_the_deadline_leaves_a_hung_check_behind_but_the_sync_runner_lets_it_finish(
    runner, skip_ahead
):
    release, loops = threading.Event(), []

    def note_the_loop(_):
        loops.append(runner.is_async and asyncio.get_running_loop())

    def slow(text):
        skip_ahead(2000)
        if runner.is_async:
            loops[0].call_soon_threadsafe(int)  # which makes it look at the clock
            release.wait()
        return True

    agent, model = scripted("a", checks=[slow], agent={"on_event": note_the_loop})
    result = runner.invoke(agent, "Go.", budget=Budget(seconds=1000))
    release.set()
    assert (result.text, result.stop_reason, result.usage.calls) == ("a", "budget", 1)
    assert len(result.drafts[0].checks) == (not runner.is_async)
    assert len(model.requests) == 1


class Bill(BaseModel):
    lines: list[int]
    total: int

    @model_validator(mode="after")
    def adds_up(self):
        if sum(self.lines) != self.total:
            raise ValueError("The lines must add up.")
        return self


RIGHT = '{"lines": [1, 2], "total": 3}'


@pytest.mark.parametrize("spelling", ["output_type", "output_pydantic", "output_json"])
def test_typed_output(runner, spelling):
    seen = []
    replies = '{"total": "x"}', RIGHT.replace("3", "4"), f"Here:\n```json\n{RIGHT}\n```", approval()
    agent, model = scripted(*replies, checks=[lambda text, output: not seen.append(output)])
    result = runner.invoke(agent, "Go.", **{spelling: Bill})
    assert [result.output] == seen == [Bill(lines=[1, 2], total=3)]
    assert '"lines": Field required\n"total": Input should be' in said(model.requests[1])
    assert result.drafts[1].feedback == "The lines must add up."
    assert model.requests[0].schema == Bill.model_json_schema()
    assert '"total":{' in said(model.requests[0])
    assert json.loads(json.dumps(result.to_dict()))["output"]["total"] == 3


@pytest.mark.parametrize(
    ("text", "output", "status"), [("[1]", [1], "completed"), ("1", None, "partial")]
)
def test_typed_output_with_reflection_off(text, output, status):
    model = ScriptedModel([text])
    result = Agent(llm=model).invoke("Go.", output_type=list[int])
    assert (result.output, result.status, result.iterations) == (output, status, 0)
    assert result.trace.states == ["Draft", "Done"]
    assert model.requests[0].schema is None


def test_typed_task():
    task = Task("Go.", scripted(RIGHT, critic=False)[0], output_pydantic=Bill)
    assert task.execute().result.total == 3
    assert Task("Go.", scripted(RIGHT, critic=False)[0]).execute(output_type=Bill).result.total == 3


def test_expected_output_reaches_a_function_as_the_critic():
    def critic(task, draft):
        return Verdict(satisfactory="A haiku." in task)

    assert Task("Go.", scripted("a", critic=critic)[0], "A haiku.").execute().status == "completed"


def test_a_renamed_gate_is_a_gate():
    assert Check(checks.valid_json(), name="json").gate


def test_a_check_that_takes_output_needs_an_output_type():
    with pytest.raises(ValueError, match="Pass output_type="):
        scripted(checks=[lambda output: True])[0].invoke("Go.")


def weather(city: str, schema: Literal["C", "F"] = "C"):
    """Today's weather.

    Args:
        city: Its English name.
    """
    if city == "Atlantis":
        raise LookupError("sunk")
    return {"city": city, "unit": schema}


def test_a_tools_schema_comes_from_its_signature_and_docstring():
    agent, model = scripted("a", approval(), agent={"tools": [weather]})
    agent.invoke("Go.")
    function = model.requests[0].tools[0]["function"]
    assert (function["name"], function["parameters"]["required"]) == ("weather", ["city"])
    assert function["description"].startswith("Today's weather.")
    assert function["parameters"]["properties"]["city"]["description"] == "Its English name."
    assert function["parameters"]["properties"]["schema"]["enum"] == ["C", "F"]


def test_a_tools_faults_go_back_to_the_model(runner):
    arguments = ['{"city": "Atlantis"}', '{"town": 1}', "{", '{"city": "Oslo"}']
    calls = (*(ToolCall("weather", text) for text in arguments), ToolCall("other"))
    agent, model = scripted(Reply(tool_calls=calls), "a", approval(), agent={"tools": [weather]})
    assert runner.invoke(agent, "Go.").approved
    results = [m["content"] for m in model.requests[1].messages if m["role"] == "tool"]
    expected = [
        "LookupError: sunk",
        "city: Field required",
        "Invalid JSON",
        '"unit": "C"',
        "only weather",
    ]
    assert all(part in result for part, result in zip(expected, results, strict=True))


def test_rewrites_and_the_critic_see_results_and_each_draft_gets_its_rounds():
    oslo, rome = tool_call("weather", city="Oslo"), tool_call("weather", city="Rome")
    settings = {"tools": [weather], "max_tool_rounds": 1}
    agent, model = scripted(oslo, "{}", rejection(), rome, rome, "{ }", approval(), agent=settings)
    result = agent.invoke("Go.", output_type=dict)
    forbidden = [False, True, False, False, True, False, False]
    assert [request.forbid_tools for request in model.requests] == forbidden
    assert [bool(request.schema) for request in model.requests[:2]] == [False, True]
    assert all('"city": "Oslo", "unit"' in said(request) for request in model.requests[1:])
    assert said(model.requests[-1]).count('"city": "Rome", "unit"') == 1
    assert [draft.flaw for draft in result.drafts] == [None, "tool_call", None]


def test_parallel_calls_run_at_once_on_asyncio():
    barrier = threading.Barrier(12, timeout=20)

    def meet():
        return barrier.wait()

    agent, model = scripted(
        Reply(tool_calls=(ToolCall("meet"),) * 12), "a", approval(), agent={"tools": [meet]}
    )
    asyncio.run(agent.ainvoke("Go."))
    assert {m["content"] for m in model.requests[1].messages[2:]} == set(map(str, range(12)))


def test_a_function_as_the_model_cannot_harm_the_run(runner):
    def existing_agent(messages):
        return "good" if "Say good." in messages[-1].pop("content") else "bad"

    config = ReflectionConfig(checks=[says_good], critic=False)
    result = runner.invoke(Agent(llm=existing_agent, reflection=config), "Go.")
    assert (result.text, result.trace.prompt) == ("good", "Go.")
    assert result.trace.calls[0].model == "existing_agent"


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda messages: None, "returned None"),
        (raising(OSError("sk-abcdefghijklmnop")), "redacted"),
    ],
)
def test_a_failing_function_as_the_model(runner, function, message):
    with pytest.raises(ModelError, match=message):
        runner.invoke(Agent(llm=function), "Go.")


def test_an_async_model_is_cut_off_at_the_timeout():
    async def stuck(messages):
        await asyncio.Event().wait()

    with pytest.raises(ModelError, match="did not answer in time after 3 attempts"):
        asyncio.run(Agent(llm=stuck, timeout=0.01).ainvoke("Go."))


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
    with pytest.raises(ValueError, match=r"needs|must be|no regular"):
        make()
