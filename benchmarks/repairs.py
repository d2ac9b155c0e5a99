"""Runs the demo's task on the embedded model: repair one wrong figure in an answer.

    python benchmarks/repairs.py CASES.json

The file holds a list of [question, source, answer]. Each answer has one figure that is not in its
source. `sourced()` is the only judge. The script prints whether each result was approved and what
changed, so that you can compare it with the source.
"""

import json
import sys
from pathlib import Path

from reflectfsm import Agent, ReflectionConfig, checks

config = ReflectionConfig(
    checks=[checks.sourced()], critic=False, rewrite="passages", max_iterations=5
)
agent = Agent(llm="local/HuggingFaceTB/SmolLM2-1.7B-Instruct", reflection=config, timeout=900)
for question, source, answer in json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")):
    result = agent.invoke(question, draft=answer, sources={"policy.md": source})
    print("approved" if result.approved else "withheld", result.diff(), sep="\n", flush=True)
