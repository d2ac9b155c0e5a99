"""Drafts that are asked for at once: any order of arrival, cancellation, and resuming."""

import asyncio
import json
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

import openai
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectfsm import Agent, Agreement, Budget, ModelError, Reply, Trace, replay
from reflectfsm import machine as m
from reflectfsm._models.litellm.patches import litellm
from reflectfsm._text.messages import text_of

WAYS = ["First.", "Second.", "Third."]
MARK = "zq"


@st.composite
def specs(draw):
    lead = draw(st.integers(1, 4))
    most = draw(st.integers(lead, 9))
    after = draw(st.none() | st.integers(1, 5))
    return m.Spec(
        prompt=({"role": "user", "content": "Go."},),
        critic="agreement",
        agreement=m.AgreementSpec(lead, tuple(map(m.WaySpec, WAYS[: draw(st.integers(1, 3))]))),
        min_iterations=draw(st.integers(1, most)) if after is None else 1,
        max_iterations=most,
        escalate_after=after,
        checks=(m.CheckSpec("check"),) * draw(st.booleans()),
        output_schema=draw(st.sampled_from([None, {"type": "object"}])),
        budget=Budget(tokens=draw(st.none() | st.integers(1, 60))),
    )


@st.composite
def events(draw, spec):
    one, other = (MARK + draw(st.sampled_from("aaabc")) for _ in range(2))
    text = json.dumps({"x": one, "y": other}) if spec.output_schema else f"So.\nAnswer: {one}"
    text = draw(st.sampled_from([text] * 8 + ["", f"{text} ", "No\nanswer."]))
    finish = draw(st.sampled_from(["stop"] * 9 + ["length"]))
    replied = m.Replied(Reply(text, finish, (), 10, 0, 0.0))
    return draw(st.sampled_from([replied] * 20 + [m.Failed(m.Fault("model", "Down."))]))


def driven(spec, script, choose=None):
    """The run, and its requests. `choose` picks which of the calls in flight comes back next."""
    (run, effect), sent, flying = m.start(spec), {}, set()
    while effect:
        calls = m.at_once(run) if choose else [effect] * isinstance(effect, m.CallModel)
        for call in calls:
            flying |= {call.draft} - sent.keys()
            assert sent.setdefault(call.draft, call) == call
        due = effect.draft if isinstance(effect, m.CallModel) else 0
        arrivals = sorted(n for n in flying - {due} if isinstance(script[n - 1], m.Replied))
        number = choose([due, *arrivals]) if choose else due
        flying.discard(number)
        if number != due:
            event = m.Replied(script[number - 1].reply, early=number)
        elif due:
            event = effect.known or script[due - 1]
        else:
            event = m.Checked(("A space.",) * effect.text.endswith(" "))
        before, (run, effect) = run, m.step(run, event)
        assert m.remaining(run) < m.remaining(before)
    return run, sent


@given(specs(), st.data())
def test_in_any_order_a_run_ends_as_it_would_one_by_one_and_no_request_holds_an_answer(spec, data):
    script = data.draw(st.lists(events(spec), min_size=9, max_size=9))
    alone, asked = driven(spec, script)
    run, sent = driven(spec, script, lambda numbers: data.draw(st.sampled_from(numbers)))
    assert (m.outcome(run), run.drafts) == (m.outcome(alone), alone.drafts)
    assert asked.items() <= sent.items()
    if m.outcome(run).stop_reason in ("budget", "error") or run.passes < spec.min_iterations:
        assert len(sent) - len(asked) < max(spec.agreement.lead, spec.min_iterations)
    else:
        assert (sent, run.usage) == (asked, alone.usage)
    assert not any(MARK in text_of(said) for c in sent.values() for said in c.request.messages)


def agent_of(llm, lead=3, agent=None, **config):
    reflection = {"critic": Agreement(lead=lead, ways=WAYS), **config}
    return Agent(llm=llm, reflection=reflection, max_retries=0, **agent or {})


def way_of(messages):
    return next(way for way in WAYS if way in messages[-1]["content"])


def early_ones(folder):
    return [
        step.effect.draft for p in folder.iterdir() for step in Trace.load(p).steps if step.is_early
    ]


def until(holds):
    for _ in range(6000):
        if holds():
            return
        time.sleep(0.01)
    raise AssertionError("It never happened.")


def test_they_are_in_flight_together_and_the_first_is_kept_though_it_comes_last(runner):
    together, seen = threading.Barrier(3, timeout=60), []

    def model(messages):
        together.wait()
        if way_of(messages) == "First.":
            until(lambda: len(seen) == 2)
        return Reply(f"{way_of(messages)}\nAnswer: 1", input_tokens=5, cost=0.25)

    result = runner.invoke(agent_of(model, agent={"on_event": seen.append}), "Go.")
    assert (result.reply, result.votes) == ("First.\nAnswer: 1", {"1": 3})
    assert (result.usage.calls, result.usage.cost, len(result.trace.calls)) == (3, 0.75, 3)
    assert replay(Trace.loads(result.trace.dumps())) == result


def test_a_spent_budget_asks_for_no_more_and_counts_what_was_in_flight(runner):
    asked = []

    def model(messages):
        asked.append(way_of(messages))
        if way_of(messages) != "First.":
            time.sleep(0.05)
        return Reply(way_of(messages), input_tokens=10)

    result = runner.invoke(agent_of(model, max_iterations=9, budget=Budget(tokens=10)), "Go.")
    assert (result.stop_reason, result.iterations) == ("budget", 1)
    assert (len(asked), result.usage.tokens) == (3, 30)


def test_a_failure_keeps_what_arrived_for_resume(runner, tmp_path):
    asked = []

    def model(messages):
        asked.append(way_of(messages))
        if way_of(messages) == "First." and asked.count("First.") == 1:
            until(lambda: len(early_ones(tmp_path)) == 2)
            raise KeyError("down")
        return "1"

    agent = agent_of(model, agent={"trace_dir": tmp_path})
    with pytest.raises(ModelError) as raised:
        runner.invoke(agent, "Go.")
    assert isinstance(raised.value.__cause__, KeyError)
    assert runner.resume(agent, next(tmp_path.iterdir())).votes == {"1": 3}
    assert sorted(asked) == ["First.", *WAYS]


def test_a_cancelled_run_leaves_nothing_running_and_pays_for_no_reply_twice(tmp_path):
    asked, running = [], set()

    async def model(messages):
        asked.append(way := way_of(messages))
        running.add(way)
        try:
            await asyncio.sleep(600 if way != "Second." and len(asked) <= 3 else 0)
        finally:
            running.discard(way)
        return "1"

    async def main():
        agent = agent_of(model, agent={"trace_dir": tmp_path})
        task = asyncio.create_task(agent.ainvoke("Go."))
        await asyncio.to_thread(until, lambda: early_ones(tmp_path))
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        assert (running, len(asyncio.all_tasks())) == (set(), 1)
        return await agent.aresume(next(tmp_path.iterdir()))

    assert (asyncio.run(main()).votes, asked[3:]) == ({"1": 3}, ["First.", "Third."])


def test_a_reply_that_arrives_during_a_check_is_recorded_at_ctrl_c(tmp_path):
    checking = threading.Event()

    def model(messages):
        assert way_of(messages) == "First." or checking.wait(60)
        return "1"

    def check(text):
        checking.set()
        until(lambda: threading.active_count() <= threads)
        raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        agent_of(model, checks=[check], agent={"trace_dir": tmp_path}).invoke("Go.")
    assert early_ones(tmp_path) == [2, 3]


@pytest.mark.parametrize("name", ["direct", "openai/through-litellm"])
def test_the_sync_runner_hangs_up_on_the_calls_that_it_leaves(name):
    hung_up = threading.Event()

    def serve():
        both = [server.accept()[0] for _ in range(2)]
        with both[0], both[1]:
            for connection in both:
                asked = b""
                while b"Answer" not in asked:
                    asked += connection.recv(65536)
                order.insert(b"First." not in asked, connection)
            order[0].sendall(b"HTTP/1.1 400 No\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}")
            while order[1].recv(65536):
                pass
            hung_up.set()

    with socket.create_server(("127.0.0.1", 0)) as server:
        order, url = [], f"http://127.0.0.1:{server.getsockname()[1]}"
        threading.Thread(target=serve, daemon=True).start()
        with pytest.raises(ModelError):
            agent_of(name, 2, {"base_url": url, "api_key": "k", "timeout": 600}).invoke("Go.")
        assert hung_up.wait(60)


def test_a_killed_run_resumes_without_paying_again(tmp_path):
    code = f"""if True:
        import time
        from reflectfsm import Agent, Agreement
        model = lambda messages: time.sleep(600 * ("First." in str(messages))) or "1"
        config = {{"critic": Agreement(lead=3, ways={WAYS})}}
        Agent(llm=model, reflection=config, trace_dir={str(tmp_path)!r}).invoke("Go.")"""
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        try:
            until(lambda: sum(p.read_text().count("\n") for p in tmp_path.iterdir()) == 3)
        finally:
            process.send_signal(signal.SIGKILL)
    asked = []
    result = agent_of(lambda said: asked.append(way_of(said)) or "1").resume(*tmp_path.iterdir())
    assert (result.approved, result.usage.calls, asked) == (True, 3, ["First."])


@pytest.mark.xdist_group("litellm")
def test_drafts_at_once_leave_litellm_no_client_to_lose(provider, monkeypatch):
    made, together, make = [], threading.Barrier(2, timeout=30), openai.OpenAI.__init__

    def at_once(self, **options):
        together.wait()
        made.append(self)
        make(self, **options)

    monkeypatch.setattr(openai.OpenAI, "__init__", at_once)
    config = {"critic": Agreement()}
    agent = Agent(llm="openai/m", base_url=provider.url, api_key="unused", reflection=config)
    assert agent.invoke("Go.").approved
    kept = list(litellm().in_memory_llm_clients_cache.cache_dict.values())
    assert [client in kept for client in made] == [True, True]
