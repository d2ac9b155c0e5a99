"""Measures `reflectfsm serve` under load, and compares its CPU time with other proxies.

    python benchmarks/proxies.py [cpu] [crowd] [memory]

Each proxy forwards to `scripted_server.py`, so no real model is called. Without arguments, all the
parts run. The script reads /proc, so it needs Linux.

- `cpu` measures the CPU time per request of reflectfsm and of the litellm proxy. It takes the
  median of five rounds of 300 requests, after one round to warm up.
- `crowd` sends 500 requests at once, and counts those that get their own answer.
- `memory` compares the memory after 5,000 and 50,000 requests. The client abandons every tenth one.
"""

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

KEY = f"sk-{os.urandom(32).hex()}"  # The litellm proxy does not start without a key.
ONE_CHECK = "--no-critic --max-words 500"


@contextmanager
def proxy(system, upstream):
    """Run a proxy for the duration of the block. Yield its URL and its process's /proc folder."""
    port = free_port()
    programs = Path(peers.python_for(system)).parent
    command = {
        "reflectfsm": f"reflectfsm serve --model m --base-url {upstream} {ONE_CHECK}",
        "litellm_proxy": f"litellm --model openai/m --api_base {upstream} --host 127.0.0.1",
    }[system].split()
    arguments = [programs / command[0], *command[1:], "--port", str(port)]
    env = os.environ | peers.QUIET_ENVIRONMENT | {"LITELLM_MASTER_KEY": KEY}
    with serving(arguments, port, env=env, cwd=peers.WORK) as process:
        yield f"http://127.0.0.1:{port}/v1/chat/completions", Path(f"/proc/{process.pid}")


def cpu_seconds(process):
    """Return the user and system CPU time of the process with this /proc folder."""
    ticks = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def megabytes(process):
    """Return the resident memory of the process with this /proc folder."""
    return int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


async def send_requests(url, count, concurrency, abandon_some=False):
    """Send numbered requests, and return how many got their own answer.

    The scripted server answers request n with draft n + 1, which shows whose answer a reply is.
    """
    numbers = iter(range(count))
    right = 0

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
            timeout = 0.025 if abandon_some and number % 10 == 0 else None
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    is_right = await ask(session, number)
                    right += is_right

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(work(session) for _ in range(concurrency)))
    return right


def cpu(server):
    """Print each proxy's CPU time per request."""
    seconds_per_request = {}
    for system in ("litellm_proxy", "reflectfsm"):
        with proxy(system, f"{server}/x/1/0/v1") as (url, process):
            rounds = []
            for _ in range(6):
                before = cpu_seconds(process)
                assert asyncio.run(send_requests(url, 300, 8)) == 300
                rounds.append((cpu_seconds(process) - before) / 300)
        seconds_per_request[system] = median(rounds[1:])
        print(f"{system}: {seconds_per_request[system] * 1000:.2f} ms of CPU a request", flush=True)
    ratio = seconds_per_request["reflectfsm"] / seconds_per_request["litellm_proxy"]
    print(f"{ratio:.2f} times the litellm proxy's")


def crowd(server):
    """Print how many of 500 simultaneous requests get their own answer."""
    with proxy("reflectfsm", f"{server}/x/1/200/v1") as (url, _):
        print(f"500 at once: {asyncio.run(send_requests(url, 500, 500))} got their own answer")


def memory(server):
    """Print how much the memory grows between 5,000 and 50,000 requests."""
    with proxy("reflectfsm", f"{server}/x/1/50/v1") as (url, process):
        answered = asyncio.run(send_requests(url, 5000, 64, abandon_some=True))
        early_megabytes = megabytes(process)
        answered += asyncio.run(send_requests(url, 45_000, 64, abandon_some=True))
        ratio = megabytes(process) / early_megabytes
    print(
        f"{early_megabytes:.0f} MB after 5,000, {ratio:.2f} times that after 50,000; "
        f"{answered} answered"
    )


if __name__ == "__main__":
    selected = sys.argv[1:]
    with scripted_server() as address:
        for part in (cpu, crowd, memory):
            if not selected or part.__name__ in selected:
                part(address)
