"""Measures how much CPU time logging adds to a run.

    python benchmarks/log_cost.py

Each figure is a ratio to the same run with no log watcher at all. A run has three passes and a
check. It is measured against a scripted server that answers at once, and then with a model in the
same process, where no HTTP call hides the cost.

The machine's speed varies by more than the cost of logging, so each variant alternates with the
baseline. The variant "no watcher" compares the baseline with itself, to show the noise.
"""

import logging
import os
import time
from functools import partial
from itertools import cycle
from statistics import quantiles
from unittest.mock import patch

import structlog
from overhead import scripted_server

from reflectfsm import Agent, ReflectionConfig
from reflectfsm._runners.job import Job
from reflectfsm.testing import ScriptedModel, approval, rejection

TURNS = 100
RUNS_PER_TURN = 5
SCRIPT = ["One.", rejection(), "Two.", rejection(), "Three.", approval()]
CONFIG = ReflectionConfig(checks=[lambda text: True], max_iterations=3)


def cpu_seconds(agent):
    """Return the CPU time of RUNS_PER_TURN runs."""
    began = time.process_time()
    for _ in range(RUNS_PER_TURN):
        result = agent.invoke("Go.", metadata={"ticket": 7})
        assert (result.approved, result.iterations) == (True, 3)
    return time.process_time() - began


def without_watcher(agent):
    """Return the CPU time of the baseline, in which nothing watches the runs."""
    with patch.object(Job, "_watchers", lambda *_: []):
        return cpu_seconds(agent)


def with_structlog(level, agent):
    """Return the CPU time with structlog writing JSON at this level to the null device."""
    with open(os.devnull, "w") as sink:
        structlog.configure(
            processors=[structlog.processors.JSONRenderer()],
            wrapper_class=structlog.make_filtering_bound_logger(level),
            logger_factory=structlog.WriteLoggerFactory(sink),
        )
        seconds = cpu_seconds(agent)
    structlog.reset_defaults()
    return seconds


VARIANTS = {
    "no watcher": without_watcher,
    "INFO off, logging": cpu_seconds,
    "INFO off, structlog": partial(with_structlog, logging.WARNING),
    "INFO on, structlog as JSON": partial(with_structlog, logging.INFO),
}


def compare(title, agent):
    """Print the median and the quartiles of each variant's ratio to the baseline."""
    cpu_seconds(agent)  # The first run imports and connects.
    print(f"{title}: {without_watcher(agent) / RUNS_PER_TURN * 1000:.1f} ms of CPU a run")
    for name, variant in VARIANTS.items():
        ratios = []
        for _ in range(TURNS):
            before = without_watcher(agent)
            measured = variant(agent)
            ratios.append(2 * measured / (before + without_watcher(agent)))
        low, middle, high = quantiles(ratios)
        print(f"  {name}: {middle:.3f} (quartiles {low:.3f} and {high:.3f})")


def main():
    with scripted_server() as server:
        url = f"{server}/reflectfsm/3/0/v1"
        compare("Over HTTP", Agent(llm="m", base_url=url, reflection=CONFIG))
    compare("In process", Agent(llm=ScriptedModel(cycle(SCRIPT)), reflection=CONFIG))


if __name__ == "__main__":
    main()
