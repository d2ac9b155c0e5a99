"""One agent, several async calls at once, and one of them streamed."""

import asyncio

from reflectfsm import Agent, Delta

agent = Agent(instructions="Explain in one sentence.", reflection=True)


async def main():
    for answer in await asyncio.gather(agent.achat("Why is the sky blue?"), agent.achat("Tides?")):
        print(answer)

    async for item in agent.astream("Why do leaves turn red?"):
        print(item.text if isinstance(item, Delta) else f"\n{item}", end="", flush=True)


asyncio.run(main())
