"""Calls, bytes, CPU, throughput and start-up beside the peers, on a scripted server.

Drafts have 1,000 bytes and critiques 200. Our litellm route and a bare litellm loop take 100 turns
of five runs in one process, because the machine drifts by more than the gap.
"""

import json
import sys
import time
import urllib.request
from contextlib import contextmanager
from statistics import median

import peers
from ollama_server import free_port, serving

RIVALS = ["praisonai", "langgraph", "dspy", "pydantic_ai"]
OURS = ["reflectfsm", "reflectfsm_by_name", "reflectfsm_litellm", "bare_litellm"]


@contextmanager
def scripted_server():
    peers.WORK.mkdir(exist_ok=True)
    port = free_port()
    with serving([sys.executable, peers.HERE / "scripted_server.py", str(port)], port):
        yield f"http://127.0.0.1:{port}"


def run(server, system, mode, *, passes=3, cap=3, latency=0):
    peers.python_for(system)
    url, began = f"{server}/{system}/{passes}/{latency}/v1", time.perf_counter()
    figures = json.loads(peers.run(system, "overhead_loops.py", url, cap, mode))
    figures["seconds"] = time.perf_counter() - began
    with urllib.request.urlopen(f"{server}/{system}") as counts:
        return figures | {k: n / figures.get("runs", 1) for k, n in json.load(counts).items()}


def figures_of(server, system):
    sync, on_asyncio = run(server, system, "sync"), run(server, system, "async")
    return {
        "calls sync": sync["calls"],
        "calls async": on_asyncio["calls"],
        "kB at 5 passes": run(server, system, "once", passes=99, cap=5)["bytes"] / 1000,
        "kB at 10 passes": run(server, system, "once", passes=99, cap=10)["bytes"] / 1000,
        "CPU ms sync": sync["cpu_ms"],
        "CPU ms async": on_asyncio["cpu_ms"],
        "runs/s": run(server, system, "concurrent", latency=50)["rate"],
        "start s": median(run(server, system, "once")["seconds"] for _ in range(3)),
    }


def main():
    table = {}
    with scripted_server() as server:
        for system in sys.argv[1:] or [*RIVALS, *OURS]:
            table[system] = figures_of(server, system)
            print(system, {name: round(n, 2) for name, n in table[system].items()}, flush=True)
        calls = run(server, "reflectfsm_checks", "once")["calls"]
        print(f"reflectfsm when checks catch the first two drafts: {calls:.0f} calls")
        for mode in ("sync", "async"):
            ratios = ", ".join(f"{n:.2f}" for n in run(server, "both", mode)["quartiles"])
            print(f"litellm route over bare litellm, CPU {mode}, in turns: quartiles {ratios}")
    for name in () if sys.argv[1:] else ("CPU ms sync", "CPU ms async", "runs/s", "start s"):
        best = (max if name == "runs/s" else min)(table[peer][name] for peer in RIVALS)
        direct, by_name = (table[ours][name] / best for ours in OURS[:2])
        print(f"{name}, over the best peer's: direct {direct:.2f}, by name {by_name:.2f}")


if __name__ == "__main__":
    main()
