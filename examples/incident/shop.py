"""A shop's support agent, as it is before the incident. docs/testing.md walks through the fix."""

from reflectfsm import Agent, ReflectionConfig, checks

INSTRUCTIONS = "You answer for a shop, from its policy alone."
rules = ReflectionConfig(checks=[checks.words(at_most=60)])
agent = Agent(instructions=INSTRUCTIONS, reflection=rules, trace_dir="traces")
