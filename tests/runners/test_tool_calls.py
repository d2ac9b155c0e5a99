"""A call with side effects never runs twice, whatever happens to its process or its trace file."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import DATA, said
from loopback import eventually
from stored_agents import RUNS

from reflectfsm import Agent, Budget, Fallback, ReflectionError, Reply, Tool, Trace, replay
from reflectfsm._kit import prepare
from reflectfsm._runners import sync
from reflectfsm.testing import ScriptedModel, error, tool_call

# The model insists: it calls the tool until it has seen a result, or has tried twice.
PROGRAM = """
import os, sys, time
from pathlib import Path
from reflectfsm import Agent, Reply, Tool, ToolCall

def reach(point):
    if point == os.environ["STOP_AT"]:
        Path("reached").touch()
        while not Path("go").exists():
            time.sleep(0.01)

def refund(amount: int):
    reach("started")
    with open("paid", "a") as file:
        file.write(f"{amount}\\n")
    reach("paid")
    return "Paid."

def allowed(amount):
    reach("checking")
    return True

class Model:
    def complete(self, request, timeout):
        results = [m["content"] for m in request.messages if m["role"] == "tool"]
        if "Paid." in results or len(results) == 2:
            reach("ended")
            return Reply(results[0])
        return Reply(tool_calls=[ToolCall("refund", {"amount": 200}, "the-call")])

tool = Tool(refund, checks=[allowed], needs_approval="ASK" in os.environ)
agent = Agent(llm=Model(), tools=[tool], trace_dir="traces")
approve = {"the-call": True} if "ASK" in os.environ else None
traces = list(Path().glob("traces/*.jsonl"))
Path(f"ready-{os.getpid()}").touch()
print(agent.resume(traces[0], approve=approve) if traces else agent.invoke("Refund."))
"""


@pytest.fixture
def launch(tmp_path):
    with ExitStack() as stack:

        def launch(stop_at="", **variables):
            child = subprocess.Popen(
                [sys.executable, "-c", PROGRAM],
                cwd=tmp_path,
                env={**os.environ, "STOP_AT": stop_at, **variables},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(child)
            stack.callback(child.kill)
            if stop_at:
                assert eventually((tmp_path / "reached").exists, 60)
            return child

        yield launch


def payments(folder):
    return (folder / "paid").read_text().split() if (folder / "paid").exists() else []


@pytest.mark.parametrize(
    ("point", "paid", "reply"),
    [
        ("checking", ["200"], "Paid."),
        ("started", [], "is unknown"),
        ("paid", ["200"], "is unknown"),
        ("ended", ["200"], "Paid."),
    ],
)
def test_a_process_is_killed_before_during_or_after_a_tool(launch, tmp_path, point, paid, reply):
    doomed = launch(point)
    doomed.send_signal(signal.SIGKILL)
    doomed.wait()
    printed, logged = launch().communicate(timeout=60)
    assert (payments(tmp_path), reply in printed) == (paid, True)
    assert ("outcome=unknown" in logged) == (reply == "is unknown")


@pytest.mark.parametrize("first_dies", [False, True])
def test_processes_resume_one_pause_at_once(launch, tmp_path, first_dies):
    assert launch(ASK="1").wait(60) == 0
    first = launch("paid", ASK="1")
    others = [launch(ASK="1") for _ in range(2)]
    assert eventually(lambda: len(list(tmp_path.glob("ready-*"))) == 4, 60)
    if first_dies:
        first.send_signal(signal.SIGKILL)
    (tmp_path / "go").touch()
    replies = {child.communicate(timeout=60)[0].strip() for child in others}
    assert replies == {replay(next(tmp_path.glob("traces/*.jsonl"))).text}
    assert (payments(tmp_path), replies == {"Paid."}) == (["200"], not first_dies)


def test_a_run_that_another_process_has_resumed_runs_no_more_tools(launch, tmp_path):
    original = launch("checking")
    assert launch().communicate(timeout=60)[0] == "Paid.\n"
    (tmp_path / "go").touch()
    assert "another process has resumed this run" in original.communicate(timeout=60)[1]
    assert payments(tmp_path) == ["200"]
    assert replay(next(tmp_path.glob("traces/*.jsonl"))).text == "Paid."


def test_the_start_of_a_call_is_synced_to_disk_before_it_runs(runner, tmp_path, monkeypatch):
    synced = []

    def fsync(descriptor):
        synced.append(json.loads(next(tmp_path.iterdir()).read_text().splitlines()[-1]))

    def refund():
        return synced[0]["event"]["type"]

    monkeypatch.setattr(os, "fsync", fsync)
    model = ScriptedModel([tool_call("refund"), "Done."])
    runner.invoke(Agent(llm=model, tools=[refund], trace_dir=tmp_path), "Refund.")
    assert said(model.requests[1]).endswith("call_started")


@pytest.mark.parametrize("trouble", ["no folder", "file removed", "disk error"])
def test_a_call_whose_start_cannot_be_written_does_not_run(runner, tmp_path, monkeypatch, trouble):
    paid = []
    folder = tmp_path / "traces"

    def fail(descriptor):
        raise OSError(28, "No space left on device")

    def sabotage():
        if trouble == "file removed":
            next(folder.iterdir()).unlink()
        monkeypatch.setattr(os, "fsync", fail if trouble == "disk error" else os.fsync)
        return True

    def refund():
        paid.append(1)

    if trouble == "no folder":
        folder.touch()
    tools = [Tool(refund, checks=[sabotage])]
    agent = Agent(llm=ScriptedModel([tool_call("refund"), "Done."]), tools=tools, trace_dir=folder)
    with pytest.raises(ReflectionError, match="its start cannot be recorded"):
        runner.invoke(agent, "Refund.")
    assert paid == []


def both(*names):
    return Reply(tool_calls=[tool_call(name).tool_calls[0] for name in names])


@pytest.mark.parametrize("ending", ["cancelled", "deadline"])
def test_calls_run_together_on_asyncio_and_each_is_recorded_by_itself(tmp_path, ending):
    ran = []
    stuck = True

    async def work(name):
        ran.append(name)
        while stuck and (name != "quick" or len(ran) < 3):  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        return name

    async def quick():
        return await work("quick")

    async def slow():
        return await work("slow")

    async def look():
        return await work("look")

    model = ScriptedModel([both("slow", "look", "quick"), "Done."])
    agent = Agent(llm=model, tools=[quick, slow, Tool(look, read_only=True)], trace_dir=tmp_path)

    def has_a_result():
        return any("call_ended" in path.read_text() for path in tmp_path.iterdir())

    async def interrupt():
        budget = Budget(seconds=2) if ending == "deadline" else None
        task = asyncio.create_task(agent.ainvoke("Go.", budget=budget))
        while not has_a_result():  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        if ending == "cancelled":
            task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(interrupt())
    stuck = False
    asyncio.run(agent.aresume(next(tmp_path.iterdir())))
    assert ran == ["slow", "look", "quick", "look"]
    results = [message["content"][:18] for message in model.requests[1].messages[-3:]]
    assert results == ["Error: The outcome", "look", "quick"]


def test_ctrl_c_in_one_tool_leaves_the_earlier_done_and_the_later_to_do(tmp_path):
    ran = []

    def named(name):
        def tool():
            ran.append(name)
            if name == "second":
                raise KeyboardInterrupt

        tool.__name__ = name
        return tool

    names = "first", "second", "third"
    model = ScriptedModel([both(*names), "Done."])
    agent = Agent(llm=model, tools=list(map(named, names)), trace_dir=tmp_path)
    with pytest.raises(KeyboardInterrupt):
        agent.invoke("Go.")
    assert (agent.resume(next(tmp_path.iterdir())).text, tuple(ran)) == ("Done.", names)


def test_a_batch_that_is_told_to_stop_marks_no_further_call_as_started():
    stop = threading.Event()

    def first():
        stop.set()

    def second():
        raise AssertionError

    run = prepare(Agent(llm=ScriptedModel([both("first", "second")]), tools=[first, second]), "Go.")
    list(sync.drive(run.plan(), stop))
    assert [step.event.type for step in run.trace.steps[1:]] == ["call_started", "call_ended"]


def test_retries_and_fallbacks_repeat_only_the_model_call(runner):
    paid = []

    def refund():
        paid.append(1)

    first = ScriptedModel([error(kind="server"), *[error(kind="server")] * 3])
    spare = ScriptedModel([tool_call("refund"), error(kind="server"), "Done."])
    result = runner.invoke(Agent(llm=Fallback(first, spare), tools=[refund]), "Refund.")
    assert (result.text, paid) == ("Done.", [1])


@pytest.mark.parametrize("version", ["v1", "v2", "v3"])
@pytest.mark.parametrize("read_only", [False, True])
def test_an_old_trace_that_ends_in_a_round_may_have_run_its_calls(version, read_only, tmp_path):
    path = tmp_path / "cut.jsonl"
    path.write_text("".join(Path(DATA, version, "tools.jsonl").read_text().splitlines(True)[:2]))
    stored = RUNS["tools"]
    tools = [Tool(stored.tools[0], read_only=read_only)]
    model = ScriptedModel(stored.lines[-2:])
    result = Agent(llm=model, tools=tools, reflection=stored.config).resume(path)
    outcomes = [one.outcome for step in Trace.load(path).steps for one in step.results]
    assert (result.approved, outcomes) == (True, ["ok" if read_only else "unknown"])
