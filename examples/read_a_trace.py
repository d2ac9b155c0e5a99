"""From a log line to the run behind it."""

import logging

from reflectfsm import Agent, Trace, replay

logging.basicConfig(level=logging.INFO)  # each transition is logged with its run_id and ticket

agent = Agent(reflection=True, trace_dir="traces")
run_id = agent.invoke("How do I reset my password?", metadata={"ticket": "T-1042"}).run_id

trace = Trace.load(f"traces/{run_id}.jsonl")
for move in trace.transitions:
    print(move, move.note)
print("Replayed with no model:", replay(trace).text)
