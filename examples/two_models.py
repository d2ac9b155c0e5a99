"""A cheap model drafts, and another provider's model judges. Each uses its own key."""

from reflectfsm import Agent, ReflectionConfig

agent = Agent(
    llm="openai/gpt-5.4-mini",
    reflection=ReflectionConfig(llm="anthropic/claude-haiku-4-5", threshold=0.8),
)
result = agent.invoke("Explain compound interest to a twelve-year-old.")

print(result.reply)
for call in result.trace.calls:
    print(f"{call.role}: {call.model}, {call.usage}")
