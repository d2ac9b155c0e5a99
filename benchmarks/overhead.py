"""Compares the cost of reflectfsm's own code with that of other libraries.

    python benchmarks/overhead.py [SYSTEM ...]

Each system runs a draft-and-critic loop from `overhead_loops.py` against `scripted_server.py`, so
no real model is called. A run has three passes, with drafts of 1,000 bytes and critiques of 200.
The script prints each system's calls and CPU time per run, the bytes it sends in longer runs, its
throughput with 200 runs at once, and the time of a fresh process that makes one run.

It also compares reflectfsm through litellm with a bare litellm loop. The machine's speed varies by
more than the difference between them, so the two alternate every five runs in one process.
"""

import json
import sys
import time
import urllib.request
from contextlib import contextmanager
from statistics import median

import peers
from ollama_server import free_port, serving

PEERS = ["praisonai", "langgraph", "dspy", "pydantic_ai"]
LOCAL_SYSTEMS = ["reflectfsm", "reflectfsm_by_name", "reflectfsm_litellm", "bare_litellm"]


@contextmanager
def scripted_server():
    """Run `scripted_server.py` for the duration of the block, and yield its address."""
    peers.WORK.mkdir(exist_ok=True)
    port = free_port()
    with serving([sys.executable, peers.HERE / "scripted_server.py", str(port)], port):
        yield f"http://127.0.0.1:{port}"


def run(server, system, mode, *, passes=3, max_passes=3, latency=0):
    """Measure a system in a fresh process, and return its figures with the server's counts.

    The critic approves draft number `passes`, and the system stops after `max_passes` at the
    latest. The server waits `latency` milliseconds before each reply.
    """
    peers.python_for(system)  # Install the peer before the clock starts.
    url = f"{server}/{system}/{passes}/{latency}/v1"
    began = time.perf_counter()
    figures = json.loads(peers.run(system, "overhead_loops.py", url, max_passes, mode))
    figures["seconds"] = time.perf_counter() - began
    with urllib.request.urlopen(f"{server}/{system}") as response:
        counts = json.load(response)
    runs = figures.get("runs", 1)
    return figures | {name: count / runs for name, count in counts.items()}


def figures_of(server, system):
    """Return all of one system's figures, by the name under which they are printed."""
    sync_figures = run(server, system, "sync")
    async_figures = run(server, system, "async")
    return {
        "calls sync": sync_figures["calls"],
        "calls async": async_figures["calls"],
        "kB at 5 passes": run(server, system, "once", passes=99, max_passes=5)["bytes"] / 1000,
        "kB at 10 passes": run(server, system, "once", passes=99, max_passes=10)["bytes"] / 1000,
        "CPU ms sync": sync_figures["cpu_ms"],
        "CPU ms async": async_figures["cpu_ms"],
        "runs/s": run(server, system, "concurrent", latency=50)["rate"],
        "start s": median(run(server, system, "once")["seconds"] for _ in range(3)),
    }


def compare_with_best_peer(table):
    """Print reflectfsm's figures as ratios to the best figure of any peer."""
    for name in ("CPU ms sync", "CPU ms async", "runs/s", "start s"):
        peer_figures = [table[peer][name] for peer in PEERS]
        best = max(peer_figures) if name == "runs/s" else min(peer_figures)
        direct = table["reflectfsm"][name] / best
        by_name = table["reflectfsm_by_name"][name] / best
        print(f"{name}, over the best peer's: direct {direct:.2f}, by name {by_name:.2f}")


def main():
    selected = sys.argv[1:]
    table = {}
    with scripted_server() as server:
        for system in selected or [*PEERS, *LOCAL_SYSTEMS]:
            table[system] = figures_of(server, system)
            print(system, {name: round(n, 2) for name, n in table[system].items()}, flush=True)
        calls = run(server, "reflectfsm_checks", "once")["calls"]
        print(f"reflectfsm when checks catch the first two drafts: {calls:.0f} calls")
        for mode in ("sync", "async"):
            ratios = ", ".join(f"{n:.2f}" for n in run(server, "both", mode)["quartiles"])
            print(f"litellm route over bare litellm, CPU {mode}, in turns: quartiles {ratios}")
    if not selected:
        compare_with_best_peer(table)


if __name__ == "__main__":
    main()
