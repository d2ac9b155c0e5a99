"""When a batch waits, and when it stops: on a simulated clock, and then for real."""

import asyncio
import heapq
import json
import random
import time
from collections import deque
from itertools import count

import pytest
from helpers import cli
from loopback import Handler, failure

from reflectfsm import Agent, ModelError
from reflectfsm._machine.values import Fault
from reflectfsm._runners.pacing.outages import OutagePolicy
from reflectfsm._runners.pacing.pace import Pace


def simulated(respond, rows=2000, workers=16, latency=0.5):
    """(rows answered, seconds, attempts). `respond(row, now)` gives a `ModelError`, or `None`."""
    now, answered, attempts = 0.0, set(), 0
    outages, queue = OutagePolicy(2, 600, lambda: now), deque(range(rows))
    outages.report = str

    def run(row):
        nonlocal attempts
        failures = free = 0
        while (error := respond(row, now)) is not None:
            attempts += 1
            wait = outages.free_wait(error, free + 1)
            failures, free = failures + (wait is None), free + (wait is not None)
            if wait is None and (wait := outages.wait(error, failures)) is None:
                return Fault("model", "", error.kind)
            yield wait
        attempts += 1
        yield latency
        outages.succeeded()
        answered.add(row)
        return None

    def worker():
        while queue and not outages.fatal:
            row = queue.popleft()
            yield outages.run_wait()
            began = now
            outages.record_run(row, (yield from run(row)), began)

    while queue and not outages.fatal:
        order = count()
        due = [(now, next(order), worker()) for _ in range(workers)]
        while due:
            now, _, going = heapq.heappop(due)
            if (wait := next(going, None)) is not None:
                heapq.heappush(due, (now + wait, next(order), going))
        queue.extend(outages.take_retries())
    return len(answered), now, attempts


def error(kind, retry_after=None):
    return ModelError("", kind=kind, retry_after=retry_after)


@pytest.mark.parametrize(("latency", "asked"), [(0.5, None), (0.05, None), (0.5, 1)])
def test_stray_refusals_leave_two_thirds_of_the_rate(latency, asked):
    def stray(*_):
        return error("rate_limit", asked) if dice.random() < 0.15 else None

    dice = random.Random(1)
    calm = simulated(lambda *_: None, latency=latency)[1]
    answered, seconds, _ = zip(*(simulated(stray, latency=latency) for _ in range(40)), strict=True)
    assert set(answered) == {2000}
    assert calm / max(seconds) > 2 / 3


def test_a_real_limit_is_used_well_and_not_hammered():
    used = {}

    def five_a_second(_, now):
        used[int(now)] = used.get(int(now), 0) + 1
        return error("rate_limit") if used[int(now)] > 5 else None

    answered, seconds, attempts = simulated(five_a_second)
    assert (answered, seconds < 2000 / 5 * 1.2, attempts < 2.5 * 2000) == (2000, True, True)


@pytest.mark.parametrize("workers", [1, 16])
@pytest.mark.parametrize("length", [15, 500])
@pytest.mark.parametrize(
    "fault",
    [
        error("server"),
        error("network"),
        error("unknown_model"),
        error("rate_limit", 61),
        error("server", 61),
    ],
)
def test_an_outage_costs_no_row(fault, length, workers):
    calm = simulated(lambda *_: None, 400, workers)[1]
    done = simulated(lambda _, now: fault if 5 <= now < 5 + length else None, 400, workers)
    assert (done[0], done[1] < calm + length + 80) == (400, True)


def test_an_outage_without_end_stops_the_batch_after_the_stated_time():
    assert 600 < simulated(lambda _, now: error("server") if now > 5 else None)[1] < 660


@pytest.mark.parametrize("kind", ["server", "unknown_model", "bad_key", "forbidden"])
def test_a_model_that_never_answered_is_not_waited_for(kind):
    assert simulated(lambda *_: error(kind))[1] < 10


@pytest.mark.parametrize("kind", ["server", "forbidden", "unknown_model"])
def test_rows_that_always_fail_are_no_outage(kind):
    answered, seconds, _ = simulated(
        lambda row, _: error(kind) if row % 20 == 19 else None, latency=0.01
    )
    assert (answered, seconds < 60) == (1900, True)


def test_an_outage_is_seen_when_every_row_is_in_flight():
    assert (
        simulated(lambda row, now: error("server") if row > 2 and now < 9 else None, 40, 50, 1e-6)[
            0
        ]
        == 40
    )


@pytest.fixture
def hurried(monkeypatch):
    monkeypatch.setattr(Pace, "run_wait", lambda self, now: 0.001 * (self.outage_since is not None))


@pytest.mark.parametrize("blip", [[failure(404)], [failure(503)] * 60])
def test_a_batch_rides_it_out_and_pays_once(runner, provider, hurried, blip, tmp_path):
    provider.script = ["ok"] * 10 + blip
    agent = Agent(llm="m", base_url=provider.url, trace_dir=tmp_path)
    results = runner.batch(agent, ["Go."] * 20, concurrency=2)
    assert [result.status for result in results] == ["completed"] * 20
    assert (len(provider.bodies), len(list(tmp_path.iterdir()))) == (20 + len(blip), 20)


def test_the_command_says_that_it_waits(provider, hurried, tmp_path):
    (source := tmp_path / "in.csv").write_text("prompt\n" + "Go.\n" * 20)
    provider.script = ["ok"] * 10 + [failure(503)] * 60
    flags = "--model", "m", "--base-url", provider.url, "--no-critic", "--max-words", 9
    done = cli("batch", source, "-o", tmp_path / "out.jsonl", *flags, "--concurrency", 2)
    assert all(said in done.stderr for said in ("for up to 600 s", "answers again", "20 completed"))
    assert len((tmp_path / "out.jsonl").read_text().splitlines()) == 20


def test_rows_that_failed_before_are_waited_for_too(provider, hurried, tmp_path):
    (source := tmp_path / "in.csv").write_text("prompt\n" + "Go.\n" * 15)
    provider.script = [failure(503)] * 15 + ["ok"] * 3 + [failure(503)] * 20
    flags = "--model", "m", "--base-url", provider.url, "--no-critic", "--max-words", 9
    command = (
        "batch",
        source,
        "-o",
        tmp_path / "o.csv",
        *flags,
        "--max-retries",
        0,
        "--concurrency",
        1,
    )
    assert [cli(*command).exit_code for _ in "ab"] == [1, 0]


def test_rows_that_failed_before_keep_no_other_from_its_turn(provider, tmp_path):
    (source := tmp_path / "in.csv").write_text("prompt\n" + "Flagged.\nGo.\n" * 30 + "Go.\n" * 5)
    provider.respond = lambda body: failure(403) if "Flagged" in str(body) else "ok"
    flags = "--model", "m", "--base-url", provider.url, "--no-critic", "--max-words", 9, "--json"
    command = "batch", source, "-o", tmp_path / "out.jsonl", *flags, "--concurrency", 1
    cli(*command, "--limit", 60)
    assert json.loads(cli(*command).stdout)["statuses"] == {"failed": 30, "completed": 35}


def test_a_stray_cancellation_fails_its_own_row():
    async def check(text):
        (lookup := asyncio.create_task(asyncio.sleep(0))).cancel()
        return text != "b" or await lookup

    agent = Agent(llm=lambda m: m[-1]["content"], reflection={"checks": [check], "critic": False})
    results = asyncio.run(agent.abatch(list("abc"), concurrency=1))
    assert [result.stop_reason for result in results] == ["approved", "error", "approved"]


def test_stale_connections_use_up_no_retry(runner, provider):
    class Forgetful(Handler):
        """It drops a connection at its second request, as a gateway does one that was idle."""

        used = False

        def do_POST(self):
            if self.used:
                self.close_connection = True
            else:
                self.used = True
                super().do_POST()

    provider.RequestHandlerClass = Forgetful
    slow = {"checks": [lambda text: time.sleep(0.4) or True]}
    agent = Agent(llm="m", base_url=provider.url, max_retries=0, reflection=slow)
    assert runner.invoke(agent, "Go.").approved


@pytest.mark.parametrize("kind", [RuntimeError, ValueError])
def test_a_check_cannot_leak_the_agents_key(provider, kind):
    key = "0123456789abcdef0123456789abcdef"

    def check(text):
        raise kind(f"401 for {key}")

    agent = Agent(llm="m", base_url=provider.url, api_key=key, reflection={"checks": [check]})
    result = agent.invoke("Go.")
    said = result.trace.dumps() + str(result.error) + str(provider.bodies)
    assert ("401 for [redacted]" in said, key in said) == (True, False)
