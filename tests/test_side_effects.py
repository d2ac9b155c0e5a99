"""Nothing happens that nobody asked for."""

import asyncio
import os
import sys
import threading
from decimal import Decimal

import pytest
from helpers import cli, python, scripted
from loopback import eventually, failure, is_critic

from reflectfsm import Agent, ModelError, Reply, Result, ToolCall, Trace
from reflectfsm.testing import ScriptedModel, approval, error, rejection


@pytest.mark.parametrize("finish", ["length", "filtered", "refusal"])
def test_no_tool_runs_from_a_reply_that_did_not_end_by_itself(runner, finish):
    cancelled = []

    def cancel_orders(customer: str = "ALL"):
        cancelled.append(customer)

    broken = Reply(finish=finish, tool_calls=(ToolCall("cancel_orders", ""),))
    agent, _ = scripted(
        broken, "a", rejection(), broken, max_iterations=2, agent={"tools": [cancel_orders]}
    )
    assert [result.text for result in runner.batch(agent, ["Go."] * 2, concurrency=1)] == ["", "a"]
    assert cancelled == []


@pytest.mark.skipif(os.name != "posix", reason="sends itself SIGINT")
def test_after_ctrl_c_a_batch_begins_no_call():
    done = python("""
import os, signal, threading
from reflectfsm import Agent
calls, go_on = [], threading.Event()
def model(messages):
    calls.append(1)
    if len(calls) == 4:
        os.kill(os.getpid(), signal.SIGINT)
    go_on.wait()
    return "a"
try:
    Agent(llm=model, reflection=True).batch(["Go."] * 20, concurrency=4)
except KeyboardInterrupt:
    go_on.set()
    [thread.join() for thread in threading.enumerate() if thread.daemon]
    print(len(calls))
""")
    assert done.stdout == "4\n"


def test_a_slow_function_as_the_model_never_runs_beside_itself():
    refunds, release = [], threading.Event()

    def slow(messages):
        refunds.append(1)
        release.wait()
        return "Refunded."

    with pytest.raises(ModelError, match="3 attempts"):
        asyncio.run(Agent(llm=slow, timeout=0.05).achat("Go."))
    started = [thread for thread in threading.enumerate() if thread.name == "reflectfsm"]
    release.set()
    for thread in started:
        thread.join()
    assert refunds == [1]


def test_two_files_of_one_name_are_two_checks(tmp_path, provider, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    flags = ["--base-url", provider.url, "--model", "m", "--no-critic"]
    for folder, reasons in (("style", []), ("legal", ["Promise nothing."])):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "house_rules.py").write_text(f"def check(text): return {reasons}")
        flags += ["--check", f"{tmp_path / folder}/house_rules.py:check"]
    done = cli("run", "Go.", *flags)
    assert (done.exit_code, "Promise nothing." in done.stderr) == (3, True)


def test_one_refused_schema_takes_no_other_away(provider):
    provider.script = [failure(400, "Invalid schema."), '{"a": 1}']
    agent = Agent(llm="m", base_url=provider.url, reflection=True)
    assert agent.invoke("Go.", output_type=dict[str, int]).approved
    assert [("response_format" in b, is_critic(b)) for b in provider.bodies] == [
        (True, False),
        (False, False),
        (True, True),
    ]


def test_a_scripted_model_knows_the_critic_without_its_schema():
    model = ScriptedModel(["a"], verdicts=[error(kind="bad_request"), approval()])
    assert Agent(llm=model, reflection=True).invoke("Go.").approved
    assert (model.requests[-1].role, model.requests[-1].schema) == ("critic", None)


@pytest.mark.parametrize("setting", ["checks", "fixes", "critic"])
def test_sys_exit_ends_its_own_run_with_an_error(runner, setting):
    def leave(*texts):
        sys.exit(0)

    agent, _ = scripted("a", **{setting: leave if setting == "critic" else [leave]})
    result = runner.invoke(agent, "Go.")
    assert (result.text, result.stop_reason, "sys.exit(0)" in str(result.error)) == (
        "a",
        "error",
        True,
    )


@pytest.mark.parametrize(
    ("name", "is_key"),
    [("hf_hub_download", False), ("sk-learn-pipeline", False), ("hf_" + "aB3d" * 9, True)],
)
def test_only_what_looks_like_a_key_is_redacted(name, is_key):
    def check(text):
        raise ValueError(f"Call {name} instead.")

    feedback = scripted("a", checks=[check], max_iterations=1)[0].invoke("Go.").feedback
    assert (name in feedback) != is_key


def test_a_reply_may_hold_the_numbers_of_other_libraries():
    odd = Reply(
        "a", tool_calls=None, input_tokens="12", output_tokens=3.0, cost=Decimal("0.5"), echo=None
    )
    result = scripted(odd, approval())[0].invoke("Go.")
    assert (result.approved, result.usage.cost) == (True, 0.5)
    assert Trace.loads(result.trace.dumps()) == result.trace


def test_a_slow_reader_of_a_stream_is_not_the_models_fault(provider, skip_ahead):
    provider.script = ["One two three."]
    for item in Agent(llm="m", base_url=provider.url, timeout=100).stream("Go."):
        skip_ahead(0 if isinstance(item, Result) else 200)
    assert (item.text, len(provider.bodies)) == ("One two three.", 1)
    assert eventually(lambda: not provider.busy)
