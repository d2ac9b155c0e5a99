"""its-hub's vote of five on recorded samples. Runs in its own environment."""

import asyncio
import json
import sys
from pathlib import Path

from its_hub import AbstractLanguageModel, SelfConsistency


class Recorded(AbstractLanguageModel):
    def __init__(self, samples):
        self.left = iter(samples)

    async def agenerate_single(self, *_, **__):
        return {"role": "assistant", "content": next(self.left)}

    async def agenerate(self, requests, *_, **__):
        return [await self.agenerate_single() for _ in requests]


async def main(samples):
    vote = SelfConsistency()
    return {q: (await vote.ainfer(Recorded(s), q, budget=5))["content"] for q, s in samples.items()}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(json.loads(Path(sys.argv[2]).read_text())))))
