"""Each system's draft-and-critic loop, sync and async, and its measurement.

This runs in the system's own environment. A loop is built from the server's address and a cap
on passes, and returns the last draft.
"""

import asyncio
import json
import os
import statistics
import sys
import time

INSTRUCTIONS, PROMPT = "You are a careful writer.", "Write a paragraph about tides."
CRITIC = "Review the draft. Give your reflection, and say whether it is satisfactory."
MODEL = "gpt-4o-mini"
WARM_UP = 5


def verdict_type():
    from pydantic import BaseModel

    class Verdict(BaseModel):
        reflection: str
        satisfactory: bool

    return Verdict


def reflectfsm(url, cap, name=MODEL, **config):
    from reflectfsm import Agent

    config["max_iterations"] = cap
    agent = Agent(instructions=INSTRUCTIONS, llm=name, base_url=url, reflection=config)
    return lambda: agent.chat(PROMPT), lambda: agent.achat(PROMPT)


def reflectfsm_by_name(url, cap):
    os.environ["OPENAI_BASE_URL"] = url
    return reflectfsm(None, cap, f"openai/{MODEL}")


def reflectfsm_litellm(url, cap):
    from reflectfsm import LiteLLM

    return reflectfsm(None, cap, LiteLLM(f"openai/{MODEL}", base_url=url))


def reflectfsm_checks(url, cap):
    def is_third(text):
        """The reason carries the draft's number to the server, as a critic's note does."""
        if "DRAFT-3" not in text:
            raise ValueError(text.split()[0].replace("DRAFT", "NOTE"))
        return True

    return reflectfsm(url, cap, checks=[is_third])


def by_hand(cap, draft, judge, adraft, ajudge):
    """The plain loop, for libraries that leave the loop to their user."""

    def run():
        text, state = draft(PROMPT, None)
        for number in range(1, cap + 1):
            verdict = judge(text)
            if verdict.satisfactory or number == cap:
                break
            text, state = draft(verdict.reflection, state)
        return text

    async def arun():
        text, state = await adraft(PROMPT, None)
        for number in range(1, cap + 1):
            verdict = await ajudge(text)
            if verdict.satisfactory or number == cap:
                break
            text, state = await adraft(verdict.reflection, state)
        return text

    return run, arun


def bare_litellm(url, cap):
    """The least that a loop on litellm can do, with the same schema as ours."""
    from types import SimpleNamespace

    import litellm

    from reflectfsm._strategies.critic_prompts import VERDICT_SCHEMA

    schema = {"name": "answer", "schema": VERDICT_SCHEMA, "strict": True}
    judging = {"response_format": {"type": "json_schema", "json_schema": schema}}

    def asking(system, text, **more):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        return {"model": f"openai/{MODEL}", "api_base": url, "messages": messages, **more}

    def drafted(reply):
        return (reply.choices[0].message.content,) * 2

    def judged(reply):
        return SimpleNamespace(**json.loads(reply.choices[0].message.content))

    async def adraft(note, last):
        return drafted(await litellm.acompletion(**asking(INSTRUCTIONS, f"{last} {note}")))

    async def ajudge(text):
        return judged(await litellm.acompletion(**asking(CRITIC, text, **judging)))

    return by_hand(
        cap,
        lambda note, last: drafted(litellm.completion(**asking(INSTRUCTIONS, f"{last} {note}"))),
        lambda text: judged(litellm.completion(**asking(CRITIC, text, **judging))),
        adraft,
        ajudge,
    )


def pydantic_ai(url, cap):
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url))
    writer = Agent(model, instructions=INSTRUCTIONS)
    critic = Agent(model, instructions=CRITIC, output_type=NativeOutput(verdict_type()))

    def drafted(result):
        return result.output, result.all_messages()

    async def adraft(note, history):
        return drafted(await writer.run(note, message_history=history))

    async def ajudge(text):
        return (await critic.run(f"{PROMPT}\n{text}")).output

    return by_hand(
        cap,
        lambda note, history: drafted(writer.run_sync(note, message_history=history)),
        lambda text: critic.run_sync(f"{PROMPT}\n{text}").output,
        adraft,
        ajudge,
    )


def langgraph(url, cap):
    from langchain_core.messages import HumanMessage, SystemMessage
    from langchain_core.runnables import RunnableLambda
    from langchain_openai import ChatOpenAI
    from langgraph.graph import END, START, MessagesState, StateGraph

    class State(MessagesState):
        done: bool

    model = ChatOpenAI(model=MODEL, base_url=url, use_responses_api=False)
    critic = model.with_structured_output(verdict_type())

    def node(runnable, ask, update):
        async def arun(state):
            return update(await runnable.ainvoke(ask(state["messages"])))

        return RunnableLambda(lambda state: update(runnable.invoke(ask(state["messages"]))), arun)

    write = node(model, lambda m: [SystemMessage(INSTRUCTIONS), *m], lambda r: {"messages": [r]})
    judge = node(
        critic,
        lambda m: [SystemMessage(CRITIC), m[0], HumanMessage(m[-1].content)],
        lambda v: {"messages": [HumanMessage(v.reflection)], "done": v.satisfactory},
    )
    graph = StateGraph(State).add_node("write", write).add_node("judge", judge)
    graph.add_edge(START, "write").add_edge("write", "judge").add_conditional_edges(
        "judge", lambda s: END if s["done"] or len(s["messages"]) > 2 * cap else "write"
    )
    app, start = graph.compile(), {"messages": [("user", PROMPT)]}

    async def arun():
        return (await app.ainvoke(start))["messages"][-2].content

    return lambda: app.invoke(start)["messages"][-2].content, arun


def dspy(url, cap):
    import dspy

    model = dspy.LM(f"openai/{MODEL}", model_type="chat", api_base=url, cache=False)
    dspy.configure(lm=model, async_max_workers=200)
    critic = dspy.Predict(
        dspy.Signature("request, draft -> reflection, satisfactory: bool", CRITIC)
    )

    def reward(arguments, prediction):
        return float(critic(request=arguments["request"], draft=prediction.answer).satisfactory)

    writer = dspy.Predict(dspy.Signature("request -> answer", INSTRUCTIONS))
    refine = dspy.Refine(writer, N=cap, reward_fn=reward, threshold=1.0)
    in_threads = dspy.asyncify(refine)

    async def arun():
        return (await in_threads(request=PROMPT)).answer

    return lambda: refine(request=PROMPT).answer, arun


def praisonai(url, cap):
    import os

    os.environ["OPENAI_API_BASE"] = os.environ["OPENAI_BASE_URL"] = url  # base_url= would skip it
    from praisonaiagents import Agent, ReflectionConfig

    def agent():  # a new one each time, since it keeps its chat history
        config = ReflectionConfig(min_iterations=1, max_iterations=cap)
        return Agent(instructions=INSTRUCTIONS, llm=MODEL, reflection=config)

    return lambda: agent().chat(PROMPT), lambda: agent().achat(PROMPT)


def both(url, cap):
    return reflectfsm_litellm(url, cap), bare_litellm(url, cap)


def in_turns(loops, mode):
    """One loop's CPU over another's, in short turns, so that drift hits both alike."""

    async def turn(run, arun):
        began = time.process_time()
        for _ in range(5):
            assert "DRAFT-" in (run() if mode == "sync" else await arun())
        await asyncio.sleep(0.01)  # litellm logs in the background
        return time.process_time() - began

    async def ratios():
        return [await turn(*loops[0]) / await turn(*loops[1]) for _ in range(101)][1:]

    return {"quartiles": statistics.quantiles(asyncio.run(ratios()))}


def measure(loop, mode):
    run, arun = loop

    async def several(count, at_once):
        async def worker():
            return [await arun() for _ in range(count // at_once)]

        workers = [worker() for _ in range(at_once)]
        return [text for texts in await asyncio.gather(*workers) for text in texts]

    async def warmed(count, at_once):
        await several(WARM_UP, 1)
        return timed(clocks(), await several(count, at_once))

    if mode == "once":
        return {"draft": run()[:8]}
    if mode == "sync":
        for _ in range(WARM_UP):
            run()
        return timed(clocks(), [run() for _ in range(60)])
    return asyncio.run(warmed(*{"async": (60, 1), "concurrent": (600, 200)}[mode]))


def clocks():
    return time.process_time(), time.perf_counter()


def timed(began, texts):
    cpu, wall = time.process_time() - began[0], time.perf_counter() - began[1]
    assert all("DRAFT-" in text for text in texts), texts[0]
    runs = len(texts) + WARM_UP
    return {"cpu_ms": 1000 * cpu / len(texts), "rate": len(texts) / wall, "runs": runs}


if __name__ == "__main__":
    system, url, cap, mode = sys.argv[1:]
    made = globals()[system](url, int(cap))
    print("\n" + json.dumps(in_turns(made, mode) if system == "both" else measure(made, mode)))
