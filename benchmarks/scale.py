"""reflectfsm against itself: import, long runs, long replies, many runs, reports and batches."""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import timeit
from collections import defaultdict
from contextlib import suppress
from itertools import chain
from pathlib import Path
from statistics import median

import xlsxwriter
from overhead import scripted_server
from peers import QUIET
from pydantic import create_model

from reflectfsm import Agent, Agreement, Reply, checks, machine
from reflectfsm._machine.strategy import Unreadable
from reflectfsm._models.wire import Chunks
from reflectfsm._strategies.verdicts import read_verdict
from reflectfsm._text.diffs import word_diff
from reflectfsm.testing import ScriptedModel, approval, rejection, tool_call, verify

# A child's peak memory starts at its parent's, so each is started from a small process.
MEASURED = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
assert done.returncode in (0, 3)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def python(*arguments):
    """(seconds, peak megabytes) of a fresh process."""
    command = [sys.executable, "-c", MEASURED, sys.executable, *map(str, arguments)]
    began = time.perf_counter()
    megabytes = float(subprocess.check_output(command, env=os.environ | QUIET))
    return time.perf_counter() - began, megabytes


def importing(*_):
    bare, ours = (median(python("-c", c)[0] for _ in range(7)) for c in ("", "import reflectfsm"))
    print(f"import: {ours - bare:.3f} s")


def steps(*_):
    spec = machine.Spec(prompt=({"role": "user", "content": "Go."},), max_iterations=100)
    (run, effect), costs = machine.start(spec), defaultdict(float)
    while effect:
        text = f"{run.passes:03} " * 250 if effect.role == "drafter" else rejection()
        event = machine.Replied(Reply(text, input_tokens=1))
        times = timeit.repeat(lambda r=run, e=event: machine.step(r, e), number=20, repeat=5)
        costs[run.passes] += min(times) / 20 / 2
        run, effect = machine.step(run, event)
    print(f"a step: {costs[2] * 1e6:.0f} us in pass 3, {costs[97] / costs[2]:.2f}x that in pass 98")
    seconds = timeit.timeit(lambda: verify({"max_iterations": 100}), number=1)
    print(f"verify(max_iterations=100): {seconds:.1f} s")
    ten = {"checks": [checks.words(at_most=n) for n in range(1, 11)]}
    print(f"verify with 10 checks: {timeit.timeit(lambda: verify(ten), number=1):.1f} s")


def growth(*_):
    def look_up():
        return "a result " * 1000

    def trace(passes):
        rounds = [[tool_call("look_up"), f"Draft {n}.", rejection()] for n in range(passes)]
        model, limits = ScriptedModel(list(chain(*rounds))), {"max_iterations": passes}
        return len(Agent(llm=model, tools=[look_up], reflection=limits).invoke("Go.").trace.dumps())

    def diff(size):
        words = random.Random(0).choices(["a", "the", "of", "tea", "pot", "lamp."], k=size * 2)
        old, new = " ".join(words[:size]), " ".join(words[size:])
        return timeit.timeit(lambda: word_diff(old, new), number=1)

    def stream(size):
        chunks, piece = Chunks(), {"choices": [{"delta": {"reasoning_details": [{"text": "a"}]}}]}
        return timeit.timeit(lambda: chunks.add(piece), number=size)

    for job, size in ((trace, 3), (diff, 10_000), (stream, 10_000)):
        print(f"{job.__name__}: ten times the size takes {job(size * 10) / job(size):.1f}x")


def vote(*_):
    fields = [f"field_{number}" for number in range(50)]
    record = create_model("Record", **dict.fromkeys(fields, (str, ...)))

    def seconds(passes, answers):
        drafts = [{name: f"{name} is {n % answers}" for name in fields} for n in range(passes)]
        config = {"critic": Agreement(), "max_iterations": passes}
        replies = iter(list(map(json.dumps, drafts)))
        agent = Agent(llm=lambda messages: next(replies), reflection=config)
        began = time.process_time()
        assert not agent.invoke("Go.", output_type=record).approved
        return time.process_time() - began

    for answers in (2, 100):
        few, many = (median(seconds(passes, answers) for _ in range(5)) for passes in (10, 100))
        print(f"a vote among {answers} answers: {many:.2f} s for 100 passes, {many / few:.0f}x 10")


def verdicts(*_):
    def slowest(size):
        def read(unit):
            with suppress(Unreadable):
                read_verdict(Reply(unit * (size // len(unit))), "")

        units = ("{", "[", '{"a":', '{"a":1}', '{"', "{ ", "{a", "</think>")
        return max(timeit.timeit(lambda unit=unit: read(unit), number=1) for unit in units)

    one, four = slowest(10**6), slowest(4 * 10**6)
    print(f"the slowest megabyte of noise as a verdict: {one:.2f} s; four take {four / one:.1f}x")


def many_runs(server, _):
    loop = (
        "import asyncio, sys, reflectfsm\n"
        f"agent = reflectfsm.Agent(llm='m', base_url='{server}/x/1/0/v1', reflection=True)\n"
        "async def main():\n"
        "    for _ in range(int(sys.argv[1])): agent.chat('Go.'), await agent.achat('Go.')\n"
        "asyncio.run(main())"
    )
    few, many = (python("-c", loop, runs // 2)[1] for runs in (1000, 10_000))
    print(f"memory: {few:.0f} MB over 1,000 runs, {many / few:.2f}x that over 10,000")


def report(_, folder):
    script = ["a " * 500, rejection("x " * 100), "b " * 500, rejection(), "c " * 500, approval()]
    text = Agent(llm=ScriptedModel(script), reflection=True).invoke("Go.").trace.dumps()
    for number in range(10_000):
        (folder / f"{number}.jsonl").write_text(text)
    seconds, megabytes = python("-m", "reflectfsm", "report", folder)
    print(f"report on 10,000 three-pass traces: {seconds:.1f} s, {megabytes:.0f} MB")


def rerun(_, folder):
    script = ["a " * 50, rejection("x " * 20), "b " * 50, approval()]
    text = Agent(llm=ScriptedModel(script), reflection=True).invoke("Go.").trace.dumps()
    (rules := folder / "rules.py").write_text(
        "from reflectfsm import Agent, checks\n"
        "agent = Agent(llm='m', reflection={'checks': [checks.forbids('b')]})"
    )

    def run(count):
        (place := folder / str(count)).mkdir()
        for number in range(count):
            (place / f"{number}.jsonl").write_text(text)
        return python("-m", "reflectfsm", "trace", "rerun", place, "--agent", f"{rules}:agent")

    (seconds, few), (_, many) = run(1000), run(10_000)
    print(f"rerun of 1,000 two-pass traces, which all change: {seconds:.1f} s, {few:.0f} MB")
    print(f"rerun memory: {many / few:.2f}x that for 10,000")


def batch(server, folder):
    def run(rows, latency):
        source, output = folder / f"{rows}.xlsx", folder / f"{rows}-out.xlsx"
        with xlsxwriter.Workbook(source, {"constant_memory": True}) as book:
            sheet, percent = book.add_worksheet(), book.add_format({"num_format": "0%"})
            sheet.write_row(0, 0, ["Name", "Off"])
            for row in range(1, rows + 1):
                sheet.write(row, 0, f"Item {row}")
                sheet.write(row, 1, row % 50 / 100, percent)
        model = "--model", "m", "--base-url", f"{server}/x/1/{latency}/v1", "--concurrency", 32
        template = "--template", "Describe {Name}, now {Off} off."
        return python("-m", "reflectfsm", "batch", source, "-o", output, *model, *template)

    (_, small), (seconds, large) = run(25_000, 50), run(100_000, 50)
    print(f"batch rate: {100_000 * 2 * 0.05 / 32 / seconds:.0%} of what the latency allows")
    print(f"batch memory: {small:.0f} MB for 25,000 rows, {large / small:.2f}x that for 100,000")


def lint(_, folder):
    part = (
        "## Setting up\n\nRun `make demo` to see it, or read [the guide](https://example.org/a).\n"
        "It takes a minute on most machines, and you can leverage the **cache** after that.\n\n"
        "- One thing to try is a smaller model.\n- Another is a shorter prompt.\n\n"
        "```sh\nmake\n```\n\n"
    )
    part += "A plain paragraph, of the kind that most of a manual is made of, goes here. " * 4
    part += "\n\n"

    def run(files, size):
        (place := folder / f"{files}-{size}").mkdir()
        for number in range(files):
            (place / f"{number}.md").write_text(part * (size // len(part) + 1))
        rules = "--no-critic", "--forbid", "leverage", "--forbid", "in order to"
        return python("-m", "reflectfsm", "lint", place, *rules)[0]

    print(f"lint: {run(1000, 10_000):.1f} s for 1,000 files of 10 kB")
    print(f"lint: a file of 10 MB takes {run(1, 10**7) / run(1, 10**6):.1f}x one of 1 MB")


def clients(server, _):
    """CPU for one call in the HTTP clients that litellm brings."""
    import aiohttp
    import httpx
    import urllib3

    url, count = f"{server}/x/1/0/v1/chat/completions", 1000
    body = json.dumps({"model": "m", "messages": [{"content": "a" * 1000}]}).encode()

    async def measure(name, post):
        began = time.process_time()
        for _ in range(count):
            if asyncio.iscoroutine(pending := post()):
                await pending
        print(f"{name}: {(time.process_time() - began) * 1000 / count:.2f} ms of CPU a call")

    async def main():
        with httpx.Client() as plain, urllib3.PoolManager() as pool:
            await measure("httpx, sync", lambda: plain.post(url, content=body))
            await measure("urllib3", lambda: pool.request("POST", url, body=body))
        async with httpx.AsyncClient() as client, aiohttp.ClientSession() as session:

            async def post():
                async with session.post(url, data=body) as response:
                    await response.read()

            await measure("httpx, async", lambda: client.post(url, content=body))
            await measure("aiohttp", post)

    asyncio.run(main())


if __name__ == "__main__":
    with scripted_server() as address:
        in_process = steps, growth, vote, verdicts, clients
        for part in (importing, *in_process, many_runs, report, rerun, batch, lint):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                with tempfile.TemporaryDirectory() as scratch:
                    part(address, Path(scratch))
