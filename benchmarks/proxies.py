"""`reflectfsm serve` beside other proxies, under load, and over time. It reads /proc, on Linux."""

import asyncio
import json
import os
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import aiohttp
import peers
from ollama_server import free_port, serving
from overhead import scripted_server

KEY = f"sk-{os.urandom(32).hex()}"  # the litellm proxy does not start without one
ONE_CHECK = "--no-critic --max-words 500"


@contextmanager
def proxy(system, upstream):
    """Yields its URL, and its folder in /proc."""
    port, programs = free_port(), Path(peers.python_for(system)).parent
    command = {
        "reflectfsm": f"reflectfsm serve --model m --base-url {upstream} {ONE_CHECK}",
        "optillm": f"optillm --approach none --base-url {upstream} --host 127.0.0.1",
        "litellm_proxy": f"litellm --model openai/m --api_base {upstream} --host 127.0.0.1",
    }[system].split()
    words = [programs / command[0], *command[1:], "--port", str(port)]
    env = os.environ | peers.QUIET | {"LITELLM_MASTER_KEY": KEY}
    with serving(words, port, env=env, cwd=peers.WORK) as process:
        yield f"http://127.0.0.1:{port}/v1/chat/completions", Path(f"/proc/{process.pid}")


def cpu_seconds(process):
    ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def megabytes(process):
    return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


async def load(url, count, at_once, abandons=False):
    """How many got their own answer. The scripted draft's number is the request's plus one."""
    numbers, right = iter(range(count)), 0

    async def ask(session, number):
        body = {"model": "m", "messages": [{"role": "user", "content": f"NOTE-{number}"}]}
        async with session.post(
            url, json=body, headers={"Authorization": f"Bearer {KEY}"}
        ) as response:
            text = json.loads(await response.read())["choices"][0]["message"]["content"]
        return text.startswith(f"DRAFT-{number + 1} ")

    async def work(session):
        nonlocal right
        for number in numbers:
            with suppress(TimeoutError):
                async with asyncio.timeout(0.025 if abandons and number % 10 == 0 else None):
                    is_right = await ask(session, number)
                    right += is_right

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(work(session) for _ in range(at_once)))
    return right


def cpu(server):
    spent = {}
    for system in ("optillm", "litellm_proxy", "reflectfsm"):
        with proxy(system, f"{server}/x/1/0/v1") as (url, process):
            rounds = []
            for _ in range(6):
                before = cpu_seconds(process)
                assert asyncio.run(load(url, 300, 8)) == 300
                rounds.append((cpu_seconds(process) - before) / 300)
        spent[system] = median(rounds[1:])
        print(f"{system}: {spent[system] * 1000:.2f} ms of CPU a request", flush=True)
    print(f"{spent.pop('reflectfsm') / min(spent.values()):.2f} times the better peer's")


def crowd(server):
    with proxy("reflectfsm", f"{server}/x/1/200/v1") as (url, _):
        print(f"500 at once: {asyncio.run(load(url, 500, 500))} got their own answer")


def memory(server):
    with proxy("reflectfsm", f"{server}/x/1/50/v1") as (url, process):
        answered, early = asyncio.run(load(url, 5000, 64, abandons=True)), megabytes(process)
        answered += asyncio.run(load(url, 45_000, 64, abandons=True))
        ratio = megabytes(process) / early
    print(f"{early:.0f} MB after 5,000, {ratio:.2f} times that after 50,000; {answered} answered")


if __name__ == "__main__":
    with scripted_server() as address:
        for part in (cpu, crowd, memory):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(address)
