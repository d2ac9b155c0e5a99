"""Runs its-hub's majority vote of five samples on recorded answers.

    python peer_votes.py its_hub SAMPLES.json

`agreement.py peer` runs this in its-hub's environment. The file maps each question to its samples.
The script prints a JSON object that maps each question to the answer that won.
"""

import asyncio
import json
import sys
from pathlib import Path

from its_hub import AbstractLanguageModel, SelfConsistency


class Recorded(AbstractLanguageModel):
    """A model that replies with the recorded samples in order."""

    def __init__(self, samples):
        self.remaining = iter(samples)

    async def agenerate_single(self, *_, **__):
        return {"role": "assistant", "content": next(self.remaining)}

    async def agenerate(self, requests, *_, **__):
        return [await self.agenerate_single() for _ in requests]


async def vote_on_all(samples_by_question):
    """Return the winning answer for each question."""
    vote = SelfConsistency()
    winners = {}
    for question, samples in samples_by_question.items():
        reply = await vote.ainfer(Recorded(samples), question, budget=5)
        winners[question] = reply["content"]
    return winners


if __name__ == "__main__":
    samples_by_question = json.loads(Path(sys.argv[2]).read_text())
    print(json.dumps(asyncio.run(vote_on_all(samples_by_question))))
