"""Draft, judge, improve: the sync call."""

from reflectfsm import Agent, ReflectionConfig, checks

agent = Agent(
    instructions="You write for a library's notice board.",
    reflection=ReflectionConfig(criteria="Friendly, no jargon.", checks=[checks.words(at_most=30)]),
)
result = agent.invoke("Announce that we now open on Sundays.")

print(result.reply)
print(result.status, "after", " -> ".join(result.trace.states))
