"""`Agent.batch`: order, concurrency, the total budget and stopping early."""

import os
import threading
from itertools import repeat

import pytest
from helpers import python
from loopback import failure

from reflectfsm import Agent, Budget
from reflectfsm.testing import ScriptedModel, error


def test_results_come_in_order_with_failures_and_bounded_concurrency(runner):
    barrier, running, most = threading.Barrier(3, timeout=20), set(), []

    def model(messages):
        running.add(text := messages[-1]["content"])
        barrier.wait()
        most.append(len(running))
        running.remove(text)
        return "" if text == "4" else text * 2

    items = ["1", {"prompt": "2", "metadata": {"k": 1}}, {"promt": "x"}, "3", "4", "5", "6"]
    results = runner.batch(Agent(llm=model), items, concurrency=3)
    assert [result.text for result in results] == ["11", "22", "", "33", "", "55", "66"]
    assert "promt" in str(results[2].error)
    assert (results[4].status, max(most)) == ("failed", 3)


def test_the_total_budget(runner):
    agent = Agent(llm=ScriptedModel(repeat("one")))
    results = runner.batch(agent, ["Go."] * 5, concurrency=1, budget=Budget(tokens=4))
    assert [r.stop_reason for r in results] == ["reflection_off"] * 2 + ["budget"] * 3
    results = runner.batch(
        Agent(llm=lambda m: "a"), ["Go."] * 2, concurrency=1, budget=Budget(cost=1)
    )
    assert "price is unknown" in str(results[1].error)


@pytest.mark.parametrize(("kind", "requests"), [("bad_key", 1), ("network", 20), ("context", 50)])
def test_a_fault_that_will_hit_every_row_stops_it_early(runner, kind, requests):
    model = ScriptedModel(repeat(error(kind=kind)))
    results = runner.batch(Agent(llm=model, max_retries=0), ["Go."] * 50, concurrency=1)
    assert [result.error.kind for result in results] == [kind] * 50
    assert len(model.requests) == requests


def test_a_rate_limit_slows_the_batch_and_fails_no_row(runner, provider):
    provider.script = ["ok", "ok", failure(429)] * 10
    provider.respond = lambda body: "ok"
    agent = Agent(llm="m", base_url=provider.url, max_retries=0)
    results = runner.batch(agent, ["Go."] * 60, concurrency=16)
    assert {result.text for result in results} == {"ok"}
    assert len(provider.bodies) == 70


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
