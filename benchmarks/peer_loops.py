"""Each peer's retry loop around a check, written as the peer's documentation recommends.

    python peer_loops.py PEER RELAY_URL MAX_DRAFTS

`peer_relay.py` runs this in the peer's environment, and serves the prompts, the feedback and the
model. The script prints the final answers as a JSON list.
"""

import json
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

TIMEOUT_SECONDS = 7200


def post(url, text=""):
    """Send the text to the relay as JSON, and return the decoded reply."""
    with urllib.request.urlopen(url, json.dumps(text).encode()) as response:
        return json.load(response)


def mellea(prompt, url, max_drafts):
    """Return the final answer of Mellea's repair strategy."""
    from mellea import MelleaSession
    from mellea.backends.openai import OpenAIBackend
    from mellea.stdlib.requirements import check, simple_validate
    from mellea.stdlib.sampling import RepairTemplateStrategy

    def validate(text):
        feedback = post(f"{url}/feedback", text)
        return not feedback, feedback

    backend = OpenAIBackend(
        "model", base_url=f"{url}/v1", api_key="unused", timeout=TIMEOUT_SECONDS
    )
    rule = check("It does what was asked.", validation_fn=simple_validate(validate))
    strategy = RepairTemplateStrategy(loop_budget=max_drafts)
    return str(MelleaSession(backend).instruct(prompt, requirements=[rule], strategy=strategy))


def pydantic_ai(prompt, url, max_drafts):
    """Return the answer that passed the output validator, or "" if none did."""
    from pydantic_ai import Agent, ModelRetry, UnexpectedModelBehavior
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("model", provider=OpenAIProvider(base_url=f"{url}/v1"))
    agent = Agent(model, retries=max_drafts - 1, model_settings={"timeout": TIMEOUT_SECONDS})

    @agent.output_validator
    def validate(text: str) -> str:
        if feedback := post(f"{url}/feedback", text):
            raise ModelRetry(feedback)
        return text

    with suppress(UnexpectedModelBehavior):  # This is raised when the retries are used up.
        return agent.run_sync(prompt).output
    return ""


if __name__ == "__main__":
    peer, server, max_drafts = sys.argv[1:]
    loop = {"mellea": mellea, "pydantic_ai": pydantic_ai}[peer]
    prompts = post(f"{server}/0/prompts")

    def answer(number):
        return loop(prompts[number], f"{server}/{number}", int(max_drafts))

    with ThreadPoolExecutor(16) as pool:
        print(json.dumps(list(pool.map(answer, range(len(prompts))))))
