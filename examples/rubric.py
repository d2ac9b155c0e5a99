"""A rubric: one critic call judges each point, and a failure says which point, and where."""

from reflectfsm import Agent

rubric = {
    "answers": "It says whether the customer gets a refund.",
    "tone": "Warm, with no apology.",
    "brief": "Three sentences at most.",
}
agent = Agent(instructions="We refund within 30 days.", reflection={"criteria": rubric})
result = agent.invoke("Can I return a lamp that I bought last week?")
print(result.text, *(f"{f.name}: {f.reason} {f.quote}" for f in result.findings), sep="\n")
