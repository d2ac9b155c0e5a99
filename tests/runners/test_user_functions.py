"""How the runners call the user's functions: threads, deadlines and exits."""

import asyncio
import sys
import threading

import pytest
from helpers import judge_with, scripted

from reflectfsm import Agent, Budget, ModelError, Reply, ToolCall, Verdict
from reflectfsm.testing import approval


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


def test_parallel_calls_run_at_once_on_asyncio():
    barrier = threading.Barrier(12, timeout=20)

    def meet():
        return barrier.wait()

    agent, model = scripted(
        Reply(tool_calls=(ToolCall("meet"),) * 12), "a", approval(), agent={"tools": [meet]}
    )
    asyncio.run(agent.ainvoke("Go."))
    assert {m["content"] for m in model.requests[1].messages[2:]} == set(map(str, range(12)))


def test_an_async_model_is_cut_off_at_the_timeout():
    async def stuck(messages):
        await asyncio.Event().wait()

    with pytest.raises(ModelError, match="did not answer in time after 3 attempts"):
        asyncio.run(Agent(llm=stuck, timeout=0.01).ainvoke("Go."))
