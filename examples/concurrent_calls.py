"""One agent, several async calls at once, and one of them streamed."""

import asyncio

from reflectfsm import Agent, Delta, Transition

agent = Agent(instructions="Explain in one sentence.", reflection=True)


async def main():
    for answer in await asyncio.gather(agent.achat("Why is the sky blue?"), agent.achat("Tides?")):
        print(answer)

    async for item in agent.astream("Why do leaves turn red?"):
        if isinstance(item, Transition):
            print(item)
        elif isinstance(item, Delta):  # of the reply, once it is judged
            print(item.text)


asyncio.run(main())
