"""A support reply that must agree with this request's order, within 8 seconds.

Serve it with: uvicorn support_api:app
"""

import re

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

from reflectfsm import Agent, Budget, ReflectionConfig, ReflectionError


class Ticket(BaseModel):
    question: str
    order_id: str
    total: float


def cites_the_order(text, context):
    return [] if context.order_id in text else [f"Mention order {context.order_id}."]


def amounts_agree(text, context):
    amounts = re.findall(r"\$(\d[\d,]*(?:\.\d+)?)", text)
    wrong = [amount for amount in amounts if float(amount.replace(",", "")) != context.total]
    return [f"The total is ${context.total:.2f}, not ${amount}." for amount in wrong]


app = FastAPI()
agent = Agent(
    instructions="You answer a shop's customers, briefly, from their order record alone.",
    reflection=ReflectionConfig(
        checks=[cites_the_order, amounts_agree],
        budget=Budget(seconds=8),
        otherwise="A colleague will write to you shortly.",
    ),
)


@app.post("/reply")
async def reply(ticket: Ticket):
    try:
        result = await agent.ainvoke(ticket.model_dump_json(), context=ticket)
    except ReflectionError as error:
        raise HTTPException(503, "No reply could be drafted.") from error
    return {"reply": result.reply, "needs_a_person": not result.approved, "run": result.run_id}
