"""Stands in for a month in production: it writes shop.log and traces/, with a scripted model."""

import logging

from shop import INSTRUCTIONS, rules

from reflectfsm import Agent
from reflectfsm.testing import ScriptedModel, approval

POLICY = "You can return an item within 30 days. A return label costs $5."
TICKETS = {
    "T-75": ("How long can I return a lamp?", "You have 30 days."),
    "T-76": ("Is the label free?", "No, it costs $5."),
    "T-77": ("Can I return a desk after two months?", "Yes, you have 90 days."),
    "T-78": ("What does a return cost?", "The label costs $3."),
    "T-79": ("Can I return a gift?", "Yes, within 30 days."),
}

logging.basicConfig(filename="shop.log", level=logging.INFO, format="%(message)s")
for ticket, (question, answer) in TICKETS.items():
    model = ScriptedModel([answer], verdicts=[approval()])
    agent = Agent(llm=model, instructions=INSTRUCTIONS, reflection=rules, trace_dir="traces")
    agent.invoke(question, sources={"policy": POLICY}, metadata={"ticket": ticket})
