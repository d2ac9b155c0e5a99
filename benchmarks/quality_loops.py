"""Each system's loop around a code check, as its own docs recommend. Runs in its environment."""

import json
import sys
import urllib.request
from contextlib import suppress

import tasks

PATIENCE = 1800


def ask(task, url):
    messages = [
        {"role": "system", "content": tasks.INSTRUCTIONS},
        {"role": "user", "content": task.prompt},
    ]
    body = json.dumps({"messages": messages}).encode()
    with urllib.request.urlopen(f"{url}/chat/completions", body) as response:
        return json.load(response)["choices"][0]["message"]["content"].strip()


def one_shot(task, url, _calls=1):
    return ask(task, url)


def resampling(task, url, calls):
    for _ in range(calls):
        if not task.check(answer := ask(task, url)):
            break
    return answer


def pydantic_ai(task, url, calls):
    from pydantic_ai import Agent, ModelRetry, UnexpectedModelBehavior
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel("model", provider=OpenAIProvider(base_url=url))
    agent = Agent(model, instructions=tasks.INSTRUCTIONS, retries=calls - 1)

    @agent.output_validator
    def validate(text: str) -> str:
        if reasons := task.check(text.strip()):
            raise ModelRetry("\n".join(reasons))
        return text

    with suppress(UnexpectedModelBehavior):  # out of retries
        return agent.run_sync(task.prompt).output.strip()
    return ""


def dspy(task, url, calls):
    import dspy

    passing = []

    def reward(arguments, prediction):
        reasons = task.check(prediction.answer)
        passing.extend([] if reasons else [prediction.answer])
        return 1 / (1 + len(reasons))

    limits = {"num_retries": 0, "max_tokens": 300, "timeout": PATIENCE}
    model = dspy.LM("openai/model", model_type="chat", api_base=url, cache=False, **limits)
    module = dspy.Predict(dspy.Signature("request -> answer", tasks.INSTRUCTIONS))
    with dspy.context(lm=model), suppress(Exception):  # it raises when the server stops at the cap
        dspy.Refine(module, N=calls, reward_fn=reward, threshold=1.0)(request=task.prompt)
    return passing[0] if passing else ""


def reflectfsm(task, url, calls, **judging):
    from reflectfsm import Agent, ReflectionConfig

    config = ReflectionConfig(1, calls, **(judging or {"checks": [task.check], "critic": False}))
    model = {"llm": "model", "base_url": url, "timeout": PATIENCE}
    return Agent(instructions=tasks.INSTRUCTIONS, reflection=config, **model).chat(task.prompt)


def reflectfsm_editing(task, url, calls):
    """The check's reasons come from a critic, so that each draft but a repeat is edited."""
    from reflectfsm import Verdict

    def critic(_, draft):
        return Verdict(improvements=task.check(draft), satisfactory=not task.check(draft))

    return reflectfsm(task, url, calls, critic=critic)


if __name__ == "__main__":
    system, half, count, cap, server = sys.argv[1:]

    def answer(task):
        return task.id, globals()[system](task, f"{server}/{system}/{task.id}/{cap}/v1", int(cap))

    print(json.dumps(dict(map(answer, tasks.load(half)[: int(count)]))))
