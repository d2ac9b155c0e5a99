"""One agent for many tasks, threads and loops."""

import asyncio
import gc
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import pytest
from helpers import python
from loopback import HANG, eventually, is_critic

from reflectfsm import Agent
from reflectfsm.testing import ScriptedModel, approval


def echo(body):
    marks = " ".join(sorted(set(re.findall(r"mark-\d+", str(body)))))
    return approval(marks) if is_critic(body) else marks


def test_no_call_sees_anothers_messages(provider):
    provider.respond = echo
    agent = Agent(llm="m", base_url=provider.url, reflection=True)
    prompts = [f"mark-{n}" for n in range(1000)]

    async def together(some):
        return await asyncio.gather(*map(agent.ainvoke, some))

    if sys.platform != "win32":  # both ends of each connection are in this process
        import resource

        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 4096), most))
    results = asyncio.run(together(prompts))
    with ThreadPoolExecutor(32) as pool:
        results += pool.map(agent.invoke, prompts[:128])
        results += pool.map(lambda prompt: asyncio.run(agent.ainvoke(prompt)), prompts[:32])
    expected = prompts + prompts[:128] + prompts[:32]
    assert [(r.text, r.reflections[0].content) for r in results] == [(p, p) for p in expected]


def test_nothing_warns_or_prints_over_several_loops_or_at_exit(provider):
    done = python(f"""
import asyncio, gc
from reflectfsm import Agent

async def drain(agent):
    return [item async for item in agent.astream("Go.")][-1].text

agents = [
    Agent(llm=name, base_url=url, api_key="k", reflection=True)
    for name, url in [
        ("m", {provider.url!r}),
        ("openai/m", {provider.url!r}),
        ("anthropic/claude-haiku-4-5", {provider.root!r}),
    ]
]
for agent in agents * 2:
    answers = agent.chat("Go."), list(agent.stream("Go."))[-1].text
    answers += asyncio.run(agent.achat("Go.")), asyncio.run(drain(agent))
    assert set(answers) == {{"An answer."}}
gc.collect()
""")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_nothing_is_kept_from_ten_thousand_runs():
    agent = Agent(llm=ScriptedModel(repeat("a"), verdicts=repeat(approval())), reflection=True)
    counts = []
    for runs in (200, 10_000):
        for _ in range(runs):
            agent.invoke("Go.", draft="a")
            agent.llm.requests.clear()
        gc.collect()
        counts.append(len(gc.get_objects()))
    assert counts[1] - counts[0] < 1000


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize("call", ["agent.chat('Go.')", "asyncio.run(agent.achat('Go.'))"])
def test_ctrl_c_stops_a_hung_call_and_leaves_nothing(provider, call):
    provider.script = [HANG]
    code = f"""
import asyncio, signal, sys, threading
from reflectfsm import Agent
signal.signal(signal.SIGINT, signal.default_int_handler)
agent = Agent(llm="m", base_url={provider.url!r})
try:
    {call}
except KeyboardInterrupt:
    print(threading.active_count(), flush=True)
    sys.stdin.read()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as child:
        assert eventually(lambda: provider.busy, 60)
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline() == "1\n"
        assert eventually(lambda: not provider.busy)
