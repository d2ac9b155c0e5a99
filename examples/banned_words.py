"""Banned words in a long text: code swaps what it can, and the model sees only the rest."""

import asyncio
from pathlib import Path

from reflectfsm import Agent, ReflectionConfig, checks, fixes

swaps, banned = fixes.replace({"utilize": "use"}), checks.forbids("seamless", "leverage")
agent = Agent(reflection=ReflectionConfig(fixes=[swaps], checks=[banned], critic=False))
text = Path(__file__).with_name("newsletter.md").read_text(encoding="utf-8")
result = asyncio.run(agent.ainvoke("Put this into plain words.", draft=text))
print(result.diff())
