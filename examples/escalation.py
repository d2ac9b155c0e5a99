"""A support answer goes from a cheap model to a strong one, and later to a person.

python escalation.py                                   answers, and prints its trace's path
python escalation.py traces/5f0c.jsonl "Offer credit." revises that answer
"""

import sys

from reflectfsm import Agent, ReflectionConfig, checks

judges = [checks.requires("1042"), checks.sourced()]
agent = Agent(
    instructions="You answer for a shop. We take goods back within 30 days.",
    llm="gpt-5.4-mini",
    reflection=ReflectionConfig(checks=judges, critic=False, improve_llm="gpt-5.4"),
    trace_dir="traces",
)
if sys.argv[1:]:
    result = agent.revise(sys.argv[1], sys.argv[2])
else:
    result = agent.invoke("Can I return order 1042?", metadata={"ticket": "T-77"})

print(result.reply)
for model, usage in result.trace.usage_by_model.items():
    print(f"{model}: {usage}")
print(f"traces/{result.run_id}.jsonl")
