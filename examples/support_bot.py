"""A support bot that says only what its help pages support, and cites them.

One model both answers and judges. Name it with REFLECTFSM_MODEL, or with Agent(llm=...).
"""

from pathlib import Path

from reflectfsm import Agent, Delta, ReflectionConfig, checks

pages = {"returns.md": Path(__file__).with_name("returns.md").read_text()}
judges = [checks.sourced(), checks.supported(llm=True)]
config = ReflectionConfig(
    checks=judges, critic=False, otherwise="I don't know. Please write to us."
)
talk = Agent(instructions="End each sentence with its [source].", reflection=config).conversation()

for question in ("How long do I have to return a lamp?", "And is the label free?"):
    for item in talk.stream(question, sources=pages):  # or what your search finds for it
        print(item.text if isinstance(item, Delta) else "", end="")
    print()
    for link in item.support if item.approved else ():
        print(f"  [{link.source}] {link.quote}")
