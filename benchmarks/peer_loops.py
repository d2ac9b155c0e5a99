"""Each peer's own loop around a check, as its docs recommend. Runs in the peer's environment."""

import json
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

PATIENCE = 7200


def asked(url, text=""):
    with urllib.request.urlopen(url, json.dumps(text).encode()) as response:
        return json.load(response)


def mellea(prompt, url, drafts):
    from mellea import MelleaSession
    from mellea.backends.openai import OpenAIBackend
    from mellea.stdlib.requirements import check, simple_validate
    from mellea.stdlib.sampling import RepairTemplateStrategy

    def validate(text):
        feedback = asked(f"{url}/feedback", text)
        return not feedback, feedback

    backend = OpenAIBackend("model", base_url=f"{url}/v1", api_key="unused", timeout=PATIENCE)
    rule = check("It does what was asked.", validation_fn=simple_validate(validate))
    strategy = RepairTemplateStrategy(loop_budget=drafts)
    return str(MelleaSession(backend).instruct(prompt, requirements=[rule], strategy=strategy))


def pydantic_ai(prompt, url, drafts):
    from pydantic_ai import Agent, ModelRetry, UnexpectedModelBehavior
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("model", provider=OpenAIProvider(base_url=f"{url}/v1"))
    agent = Agent(model, retries=drafts - 1, model_settings={"timeout": PATIENCE})

    @agent.output_validator
    def validate(text: str) -> str:
        if feedback := asked(f"{url}/feedback", text):
            raise ModelRetry(feedback)
        return text

    with suppress(UnexpectedModelBehavior):  # out of retries
        return agent.run_sync(prompt).output
    return ""


if __name__ == "__main__":
    peer, server, drafts = sys.argv[1:]
    prompts = asked(f"{server}/0/prompts")

    def answer(number):
        return globals()[peer](prompts[number], f"{server}/{number}", int(drafts))

    with ThreadPoolExecutor(16) as pool:
        print(json.dumps(list(pool.map(answer, range(len(prompts))))))
