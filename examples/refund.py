"""A check corrects a refund, and a person approves it. Run this twice, as the first run says."""

import sys

from reflectfsm import Agent, Tool


def refund(order: int, amount: float) -> str:
    """Pay money back to the customer."""
    print(f"Paid ${amount:.2f} for order {order}.")
    return "The refund is on its way."


def within_total(order, amount, context):
    return [] if amount <= context[order] else [f"That order cost only ${context[order]}."]


tool = Tool(refund, checks=[within_total], needs_approval=lambda amount: amount > 100)
agent = Agent(instructions="You refund orders.", tools=[tool], trace_dir="traces")
totals = {1042: 140}

if len(sys.argv) == 1:
    result = agent.invoke("Refund the $400 that I paid for order 1042.", context=totals)
    for call in result.pending:
        print(f"To approve {call.arguments}, run this with: {result.path} {call.id}")
else:  # in another process, at any later time
    print(agent.resume(sys.argv[1], approve={sys.argv[2]: True}, context=totals))
