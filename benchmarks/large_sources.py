"""Measures the CPU time and peak memory of `sourced()` on 10 MB of prose.

    python benchmarks/large_sources.py

The prose is the sources of RAGTruth and QAGS from BENCH_DATA, repeated. Three drafts are checked
against it in one process, and no model is called. To measure another commit, put its `src` on
PYTHONPATH.
"""

import resource
import time

from public import rows

from reflectfsm import Agent, checks

SIZE = 10**7

if __name__ == "__main__":
    texts = [row["source"] for row in rows("ragtruth")]
    texts += [row["article"] for row in rows("qags-xsum")]
    prose = "\n\n".join(texts)
    sources = (prose * (SIZE // len(prose) + 1))[:SIZE]
    config = {"checks": [checks.sourced()], "critic": False, "max_iterations": 1}
    for name, draft in (
        ("the first call", "It takes 30 days."),
        ("the next call", "It takes 30 days."),
        ("the first wrong figure, which builds the index", "The fee is $98,765.43 a month."),
    ):
        agent = Agent(llm=lambda messages, draft=draft: draft, reflection=config)
        began = time.process_time()
        agent.invoke("When?", sources=sources)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{name}: {time.process_time() - began:.2f} s, {megabytes:.0f} MB so far")
