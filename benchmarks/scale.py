"""Measures how reflectfsm's time and memory grow with the size of the work.

    python benchmarks/scale.py [PART ...]

The parts are `importing`, `steps`, `growth`, `vote`, `verdicts`, `clients`, `many_runs`, `report`,
`rerun`, `batch` and `lint`. Without arguments, all of them run. Each is a function below, whose
docstring says what it measures. Most do the same work at two sizes and print the ratio.

No real model is called. Each part is given the address of `scripted_server.py` and an empty folder.
Commands run in a fresh process, so that their peak memory can be measured.
"""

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
from peers import QUIET_ENVIRONMENT
from pydantic import create_model

from reflectfsm import Agent, Agreement, Reply, checks, machine
from reflectfsm._machine.strategy import Unreadable
from reflectfsm._models.wire import Chunks
from reflectfsm._strategies.verdicts import read_verdict
from reflectfsm._text.diffs import word_diff
from reflectfsm.testing import ScriptedModel, approval, rejection, tool_call, verify

# A child process inherits its parent's peak memory, so this small script starts each command.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
assert done.returncode in (0, 3)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def measure_python(*arguments):
    """Run Python in a fresh process, and return its seconds and its peak megabytes."""
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, sys.executable, *map(str, arguments)]
    began = time.perf_counter()
    megabytes = float(subprocess.check_output(command, env=os.environ | QUIET_ENVIRONMENT))
    return time.perf_counter() - began, megabytes


def importing(*_):
    """Time `import reflectfsm`, less the time that Python takes to start."""

    def median_seconds(code):
        return median(measure_python("-c", code)[0] for _ in range(7))

    bare = median_seconds("")
    with_import = median_seconds("import reflectfsm")
    print(f"import: {with_import - bare:.3f} s")


def steps(*_):
    """Time a step of the state machine early and late in a long run, and time `verify`."""
    spec = machine.Spec(prompt=({"role": "user", "content": "Go."},), max_iterations=100)
    run, effect = machine.start(spec)
    costs = defaultdict(float)
    while effect:
        text = f"{run.passes:03} " * 250 if effect.role == "drafter" else rejection()
        event = machine.Replied(Reply(text, input_tokens=1))
        times = timeit.repeat(lambda r=run, e=event: machine.step(r, e), number=20, repeat=5)
        # Each timing covers 20 calls, and each pass has two steps.
        costs[run.passes] += min(times) / 20 / 2
        run, effect = machine.step(run, event)
    print(f"a step: {costs[2] * 1e6:.0f} us in pass 3, {costs[97] / costs[2]:.2f}x that in pass 98")
    seconds = timeit.timeit(lambda: verify({"max_iterations": 100}), number=1)
    print(f"verify(max_iterations=100): {seconds:.1f} s")
    ten_checks = {"checks": [checks.words(at_most=n) for n in range(1, 11)]}
    print(f"verify with 10 checks: {timeit.timeit(lambda: verify(ten_checks), number=1):.1f} s")


def growth(*_):
    """Measure a trace's size, a diff's time and a stream's time, with ten times the input."""

    def look_up():
        return "a result " * 1000

    def trace(passes):
        rounds = [[tool_call("look_up"), f"Draft {n}.", rejection()] for n in range(passes)]
        model = ScriptedModel(list(chain(*rounds)))
        agent = Agent(llm=model, tools=[look_up], reflection={"max_iterations": passes})
        return len(agent.invoke("Go.").trace.dumps())

    def diff(size):
        words = random.Random(0).choices(["a", "the", "of", "tea", "pot", "lamp."], k=size * 2)
        old = " ".join(words[:size])
        new = " ".join(words[size:])
        return timeit.timeit(lambda: word_diff(old, new), number=1)

    def stream(size):
        chunks = Chunks()
        piece = {"choices": [{"delta": {"reasoning_details": [{"text": "a"}]}}]}
        return timeit.timeit(lambda: chunks.add(piece), number=size)

    for job, size in ((trace, 3), (diff, 10_000), (stream, 10_000)):
        print(f"{job.__name__}: ten times the size takes {job(size * 10) / job(size):.1f}x")


def vote(*_):
    """Time votes of 10 and 100 passes on records of 50 fields, in which no answer wins."""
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
        few = median(seconds(10, answers) for _ in range(5))
        many = median(seconds(100, answers) for _ in range(5))
        print(f"a vote among {answers} answers: {many:.2f} s for 100 passes, {many / few:.0f}x 10")


def verdicts(*_):
    """Time the parser of verdicts on one and four megabytes of malformed replies."""

    def slowest(size):
        def read(unit):
            with suppress(Unreadable):
                read_verdict(Reply(unit * (size // len(unit))), "")

        units = ("{", "[", '{"a":', '{"a":1}', '{"', "{ ", "{a", "</think>")
        return max(timeit.timeit(lambda unit=unit: read(unit), number=1) for unit in units)

    one = slowest(10**6)
    four = slowest(4 * 10**6)
    print(f"the slowest megabyte of noise as a verdict: {one:.2f} s; four take {four / one:.1f}x")


def many_runs(server, _):
    """Compare the peak memory of a process that makes 1,000 runs with one that makes 10,000."""
    loop = (
        "import asyncio, sys, reflectfsm\n"
        f"agent = reflectfsm.Agent(llm='m', base_url='{server}/x/1/0/v1', reflection=True)\n"
        "async def main():\n"
        "    for _ in range(int(sys.argv[1])): agent.chat('Go.'), await agent.achat('Go.')\n"
        "asyncio.run(main())"
    )
    # Each round of the loop makes two runs, one sync and one async.
    _, few = measure_python("-c", loop, 1000 // 2)
    _, many = measure_python("-c", loop, 10_000 // 2)
    print(f"memory: {few:.0f} MB over 1,000 runs, {many / few:.2f}x that over 10,000")


def report(_, folder):
    """Measure `reflectfsm report` on 10,000 traces."""
    script = ["a " * 500, rejection("x " * 100), "b " * 500, rejection(), "c " * 500, approval()]
    text = Agent(llm=ScriptedModel(script), reflection=True).invoke("Go.").trace.dumps()
    for number in range(10_000):
        (folder / f"{number}.jsonl").write_text(text)
    seconds, megabytes = measure_python("-m", "reflectfsm", "report", folder)
    print(f"report on 10,000 three-pass traces: {seconds:.1f} s, {megabytes:.0f} MB")


def rerun(_, folder):
    """Measure `reflectfsm trace rerun` on 1,000 and 10,000 traces."""
    script = ["a " * 50, rejection("x " * 20), "b " * 50, approval()]
    text = Agent(llm=ScriptedModel(script), reflection=True).invoke("Go.").trace.dumps()
    rules = folder / "rules.py"
    rules.write_text(
        "from reflectfsm import Agent, checks\n"
        "agent = Agent(llm='m', reflection={'checks': [checks.forbids('b')]})"
    )

    def run(count):
        inputs = folder / str(count)
        inputs.mkdir()
        for number in range(count):
            (inputs / f"{number}.jsonl").write_text(text)
        return measure_python(
            "-m", "reflectfsm", "trace", "rerun", inputs, "--agent", f"{rules}:agent"
        )

    seconds, few = run(1000)
    _, many = run(10_000)
    print(f"rerun of 1,000 two-pass traces, which all change: {seconds:.1f} s, {few:.0f} MB")
    print(f"rerun memory: {many / few:.2f}x that for 10,000")


def batch(server, folder):
    """Measure `reflectfsm batch` on workbooks of 25,000 and 100,000 rows."""

    def run(rows, latency):
        source = folder / f"{rows}.xlsx"
        output = folder / f"{rows}-out.xlsx"
        with xlsxwriter.Workbook(source, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            percent = book.add_format({"num_format": "0%"})
            sheet.write_row(0, 0, ["Name", "Off"])
            for row in range(1, rows + 1):
                sheet.write(row, 0, f"Item {row}")
                sheet.write(row, 1, row % 50 / 100, percent)
        model = "--model", "m", "--base-url", f"{server}/x/1/{latency}/v1", "--concurrency", 32
        template = "--template", "Describe {Name}, now {Off} off."
        return measure_python("-m", "reflectfsm", "batch", source, "-o", output, *model, *template)

    _, small = run(25_000, 50)
    seconds, large = run(100_000, 50)
    # Each row takes two calls of 50 ms, and 32 rows run at once.
    ideal_seconds = 100_000 * 2 * 0.05 / 32
    print(f"batch rate: {ideal_seconds / seconds:.0%} of what the latency allows")
    print(f"batch memory: {small:.0f} MB for 25,000 rows, {large / small:.2f}x that for 100,000")


def lint(_, folder):
    """Time `reflectfsm lint` on many small files, and on one large file."""
    section = (
        "## Setting up\n\nRun `make demo` to see it, or read [the guide](https://example.org/a).\n"
        "It takes a minute on most machines, and you can leverage the **cache** after that.\n\n"
        "- One thing to try is a smaller model.\n- Another is a shorter prompt.\n\n"
        "```sh\nmake\n```\n\n"
    )
    section += "A plain paragraph, of the kind that most of a manual is made of, goes here. " * 4
    section += "\n\n"

    def run(files, size):
        inputs = folder / f"{files}-{size}"
        inputs.mkdir()
        for number in range(files):
            (inputs / f"{number}.md").write_text(section * (size // len(section) + 1))
        rules = "--no-critic", "--forbid", "leverage", "--forbid", "in order to"
        return measure_python("-m", "reflectfsm", "lint", inputs, *rules)[0]

    print(f"lint: {run(1000, 10_000):.1f} s for 1,000 files of 10 kB")
    print(f"lint: a file of 10 MB takes {run(1, 10**7) / run(1, 10**6):.1f}x one of 1 MB")


def clients(server, _):
    """Measure the CPU time of one call in each HTTP client that is installed with litellm."""
    import aiohttp
    import httpx
    import urllib3

    url = f"{server}/x/1/0/v1/chat/completions"
    count = 1000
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


PARTS = (importing, steps, growth, vote, verdicts, clients, many_runs, report, rerun, batch, lint)

if __name__ == "__main__":
    selected = sys.argv[1:]
    with scripted_server() as address:
        for part in PARTS:
            if not selected or part.__name__ in selected:
                with tempfile.TemporaryDirectory() as scratch:
                    part(address, Path(scratch))
