"""A task reports how it went, and the agent keeps its latest critiques."""

import json

from reflectfsm import Agent, Task

writer = Agent(name="Writer", role="technical writer", self_reflect=True, max_reflect=2)
task = Task("Describe what a cache is.", agent=writer, expected_output="Two plain sentences.")
output = task.execute()

print(output)
for reflection in writer.reflection_history:
    print(reflection)
print(json.dumps(output.to_dict()["metadata"]))
