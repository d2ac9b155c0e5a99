"""Review the answer of an agent from the OpenAI Agents SDK. None of its tools runs twice.

Its history is the prompt, so what its tools returned is evidence. Its answer is the first draft.
"""

import asyncio

import agents

from reflectfsm import Agent, ReflectionConfig, checks


@agents.function_tool
def refund(order: str) -> str:
    """Refund an order."""
    print(f"Refunding {order}.")
    return f"Refunded $40 for order {order}."


yours = agents.Agent("Support", instructions="Help with orders.", tools=[refund])
reviewer = Agent(
    instructions=yours.instructions, reflection=ReflectionConfig(checks=[checks.sourced()])
)


async def main():
    run = await agents.Runner.run(yours, "Please refund order A7.")
    *history, _answer = run.to_input_list()
    print(await reviewer.achat(history, draft=run.final_output))


if __name__ == "__main__":
    asyncio.run(main())
