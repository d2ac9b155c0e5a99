"""Against the real server, `temporal server start-dev`."""

import asyncio
import json
import re
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest
from helpers import COMMAND, cli
from loopback import HANG, eventually, failure, is_critic
from ollama_server import free_port, serving

from reflectfsm import Trace
from reflectfsm.testing import approval, claims, rejection

pytestmark = pytest.mark.services
KEY = "very-secret-0123456789"
ROWS = 24
FEEDBACK = "Name the price."


@pytest.fixture(scope="module")
def address():
    port = free_port()
    # A short history, so that the workflows here have to continue as new.
    limit = "--dynamic-config-value", "limit.historyCount.suggestContinueAsNew=30"
    with serving(["temporal", "server", "start-dev", "--headless", "-p", str(port), *limit], port):
        yield f"127.0.0.1:{port}"


def respond(body):
    text = str(body)
    row = int(re.search(r"row-(\d+)", text)[1])
    if not is_critic(body):
        return f"row-{row} " + ("second" if FEEDBACK in text else "first")
    if row % 3 == 0 and "unreadable" not in text:
        return "?"
    return approval() if "second" in text else rejection(FEEDBACK)


@pytest.fixture
def flags(provider, module, tmp_path, request):
    provider.respond = respond
    module(
        "from reflectfsm import Agent\n"
        "def names_the_row(text, context): return context['prompt'] in text\n"
        f"agent = Agent(llm='m', base_url={provider.url!r}, api_key={KEY!r}, max_retries=1,\n"
        f"    instructions={request.node.name!r},\n"
        "    reflection={'max_iterations': 5, 'checks': [names_the_row]})"
    )
    (tmp_path / "in.csv").write_text("prompt\n" + "".join(f"row-{n}\n" for n in range(ROWS)))
    return ["--agent", "mine:agent"]


@pytest.fixture
def spawn(address, flags):
    with ExitStack() as stack:

        def spawn(*arguments):
            command = [*COMMAND, *arguments, *flags, "--temporal", address]
            child = stack.enter_context(subprocess.Popen(command))
            stack.callback(child.kill)
            return child

        yield spawn


def rows_and_paths(output):
    rows = list(map(json.loads, output.read_text().splitlines()))
    paths = [Trace.load(f"{output}.traces/{row.pop('run_id')}.jsonl").transitions for row in rows]
    return rows, paths


def test_two_workers_one_killed(address, flags, spawn, provider, tmp_path):
    assert cli("batch", "in.csv", "-o", "local.jsonl", *flags).exit_code == 0
    needed, provider.bodies = Counter(map(str, provider.bodies)), []

    # The first worker takes two calls that never end, and so is sure to die with them in flight.
    provider.script = [HANG, HANG]
    doomed, batch = spawn("worker"), spawn("batch", "in.csv", "-o", "out.jsonl")
    assert eventually(lambda: len(provider.bodies) > 10, 90)
    spawn("worker")
    doomed.kill()
    assert batch.wait(180) == 0

    assert rows_and_paths(tmp_path / "out.jsonl") == rows_and_paths(tmp_path / "local.jsonl")
    paid = Counter(map(str, provider.bodies))
    assert not needed - paid
    assert 2 <= (paid - needed).total() <= 8  # at most the worker's concurrency

    async def histories():
        from temporalio.client import Client

        client = await Client.connect(address)
        found = [history async for history in client.list_workflows().map_histories()]
        return b"".join(
            event.SerializeToString() for history in found for event in history.events
        ), len(found)

    history, workflows = asyncio.run(histories())
    assert b"row-1 second" in history
    assert KEY.encode() not in history
    assert workflows > ROWS  # some continued as new


def test_a_worker_makes_the_call_of_a_check(flags, spawn, provider, tmp_path):
    def with_judge(body):
        if body["model"] != "judge":
            return respond(body)
        return claims("has a description") if "unreadable" in str(body) else "?"

    provider.respond = with_judge
    flags += ["--supported-by", "judge", "--no-critic"]
    batch = ["batch", "in.csv", "--limit", "3", "--source", "{prompt} has a description.", "-o"]
    assert cli(*batch, "local.jsonl", *flags).exit_code == 0
    spawn("worker")
    assert spawn(*batch, "out.jsonl").wait(120) == 0
    assert rows_and_paths(tmp_path / "out.jsonl") == rows_and_paths(tmp_path / "local.jsonl")
    assert Counter(body["model"] for body in provider.bodies) == {"m": 6, "judge": 12}


def test_the_batch_logs_what_happened_on_a_worker(
    address, flags, spawn, provider, tmp_path, logged, spans
):
    (tmp_path / "in.csv").write_text("prompt\nrow-1\n")
    provider.script = [failure(503, "row-1", retry_after=0.3), "row-1 first", failure(403, "row-1")]
    spawn("worker")
    assert cli("batch", "in.csv", "-o", "out.jsonl", *flags, "--temporal", address).exit_code == 1
    retry, call, drafted, _, _, failed = logged
    assert (retry["event"], retry["http_status"], call["attempts"]) == ("reflection.retry", 503, 2)
    assert min(retry["wait"], call["seconds"], drafted["seconds"]) >= 0.3
    assert (failed["event"], failed["kind"]) == ("reflection.failed", "forbidden")
    chat, draft, *_, run = spans()
    assert draft.start_time <= chat.start_time < chat.end_time <= draft.end_time
    assert (chat.events[0].name, run.status.is_ok) == ("reflection.retry", False)
    assert "row-1" not in str(logged) + "".join(span.to_json() for span in spans())


def test_the_batch_itself_is_killed_and_errors_are_tried_again(spawn, provider, tmp_path):
    def down(body):
        return failure(500) if is_critic(body) and "row-20" in str(body) else respond(body)

    provider.respond = down
    command = "batch", "in.csv", "-o", "out.jsonl"
    spawn("worker")
    first = spawn(*command)
    assert eventually(lambda: len(provider.bodies) > 20, 90)
    first.kill()
    first.wait()
    assert spawn(*command).wait(180) == 1
    repeated = {count for count in Counter(map(str, provider.bodies)).values() if count > 1}
    assert (repeated, sum("row-20" in str(b) for b in provider.bodies)) == (
        {2},
        3,
    )  # one retry layer
    provider.respond, provider.bodies = respond, []
    assert spawn(*command).wait(180) == 0
    assert len(provider.bodies) == 3
    rows, _ = rows_and_paths(tmp_path / "out.jsonl")
    assert [(row["id"], row["status"]) for row in rows] == [
        (f"{n + 1}", "completed") for n in range(ROWS)
    ]


def test_limits_of_size_and_time_keep_the_draft(flags, spawn, provider, tmp_path):
    def awkward(body):
        if is_critic(body):
            return HANG if "row-1" in str(body) else rejection(FEEDBACK)
        return "x" * 2_500_000 if FEEDBACK in str(body) else respond(body)

    provider.respond = awkward
    (tmp_path / "in.csv").write_text("prompt\nrow-1\nrow-2\n")
    flags += ["--budget-seconds", "8"]
    spawn("worker")
    assert spawn("batch", "in.csv", "-o", "out.jsonl").wait(90) == 1
    late, large = rows_and_paths(tmp_path / "out.jsonl")[0]
    assert (late["text"], late["stop_reason"]) == ("row-1 first", "budget")
    assert large["text"] == "row-2 first"
    assert "too much for Temporal" in large["error"]


def test_a_worker_escalates_and_falls_back(flags, spawn, provider, tmp_path):
    def respond(body):
        return {"m": failure(400), "spare": "no", "strong": str(body)}[body["model"]]

    provider.respond = respond
    models = "--fallback-model", "spare", "--improve-model", "strong", "--no-critic"
    spawn("worker", *models)
    assert spawn("batch", "in.csv", "-o", "out.jsonl", *models).wait(180) == 0
    traces = map(Trace.load, (tmp_path / "out.jsonl.traces").iterdir())
    assert [list(trace.usage_by_model) for trace in traces] == [["spare", "strong"]] * ROWS


def test_no_server_is_one_message(flags):
    done = cli("batch", "in.csv", "-o", "o.csv", *flags, "--temporal", f"127.0.0.1:{free_port()}")
    assert done.exit_code == 1
    assert "temporal server start-dev" in done.stderr


def test_workers_vote_and_send_only_splits_to_the_stronger_model(flags, spawn, provider, tmp_path):
    def respond(body):
        row = re.search(r"row-\d+", str(body))[0]
        dissents = row == "row-3" and "Again." in str(body) and body["model"] == "m"
        return f"{row}\nAnswer: {'b' if dissents else 'a'}"

    provider.respond = respond
    voting = "--agree", "2", "--way", "Once.", "--way", "Again.", "--improve-model", "strong"
    assert cli("batch", "in.csv", "-o", "local.jsonl", *flags, *voting).exit_code == 0
    provider.bodies = []
    spawn("worker", *voting)
    assert spawn("batch", "in.csv", "-o", "out.jsonl", *voting).wait(180) == 0
    assert rows_and_paths(tmp_path / "out.jsonl") == rows_and_paths(tmp_path / "local.jsonl")
    assert Counter(body["model"] for body in provider.bodies) == {"m": 2 * ROWS, "strong": 1}


SHOP = """
import time
from pathlib import Path
from reflectfsm import Agent, Reply, Tool, ToolCall

def refund(amount: int):
    with open("paid", "a") as file:
        file.write(f"{{amount}} ")
    while amount == 40 and not Path("go").exists():
        time.sleep(0.01)
    return "Paid."

class Model:
    def complete(self, request, timeout):
        if request.role == "critic":
            return Reply('{{"satisfactory": true}}')
        results = [m["content"] for m in request.messages if m["role"] == "tool"]
        amounts = [[400], [5, 40], [40]][len(results) if len(results) < 2 else 2]
        if len(results) > 3 or results[2:] == ["Paid."]:
            return Reply(" / ".join(results))
        return Reply(tool_calls=[ToolCall("refund", {{"amount": one}}) for one in amounts])

tool = Tool(refund, read_only={read_only}, checks=[lambda amount: amount < 99], critic=True)
agent = Agent(llm=Model(), tools=[tool], instructions={name!r})
"""


@pytest.fixture
def start_refunds(spawn, module, tmp_path, request):
    """Starts a worker and a batch, and returns both once the call of 40 is under way."""

    def start(read_only=False):
        module(SHOP.format(read_only=read_only, name=request.node.name))
        (tmp_path / "in.csv").write_text("prompt\nRefund.\n")
        (tmp_path / "paid").touch()
        processes = spawn("worker"), spawn("batch", "in.csv", "-o", "out.jsonl")
        assert eventually(lambda: {"5", "40"} <= set((tmp_path / "paid").read_text().split()), 90)
        return processes

    return start


def outcomes_of_40(folder):
    (path,) = folder.glob("out.jsonl.traces/*.jsonl")
    results = [result for step in Trace.load(path).steps for result in step.results]
    return [result.outcome for result in results if result.call.arguments == '{"amount": 40}']


@pytest.mark.parametrize("read_only", [False, True])
def test_a_worker_is_killed_during_a_tool_call(start_refunds, spawn, tmp_path, read_only):
    doomed, batch = start_refunds(read_only)
    doomed.kill()
    doomed.wait()
    (tmp_path / "go").touch()
    spawn("worker")
    assert batch.wait(180) == 0
    paid = Counter((tmp_path / "paid").read_text().split())
    assert (paid["400"], paid["40"]) == (0, 2 if read_only else 1)
    assert outcomes_of_40(tmp_path) == (["ok"] if read_only else ["unknown", "refused"])


def test_a_workflow_is_terminated_during_a_tool_call(start_refunds, spawn, address, tmp_path):
    _, batch = start_refunds()
    (path,) = tmp_path.glob("out.jsonl.traces/*.jsonl")
    command = ["temporal", "workflow", "terminate", "--address", address, "--workflow-id"]
    subprocess.run([*command, f"reflectfsm-{path.stem}"], check=True)
    assert batch.wait(180) == 1
    (tmp_path / "go").touch()
    assert spawn("batch", "in.csv", "-o", "out.jsonl").wait(180) == 0
    assert sorted((tmp_path / "paid").read_text().split()) == ["40", "5"]
    assert outcomes_of_40(tmp_path) == ["unknown", "refused"]
