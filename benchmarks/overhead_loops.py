"""Each system's draft-and-critic loop, and the code that times it.

    python overhead_loops.py SYSTEM URL MAX_PASSES MODE

`overhead.py` runs this in the system's own environment, and reads the JSON that it prints. SYSTEM
is the name of a function below. That function returns the loop as a pair of functions, one sync and
one async. Each of them makes one run and returns the last draft.

MODE is `once` for a single run, `sync` or `async` for 60 runs one after another, or `concurrent`
for 600 runs with 200 at a time.
"""

import asyncio
import json
import os
import statistics
import sys
import time

INSTRUCTIONS = "You are a careful writer."
PROMPT = "Write a paragraph about tides."
CRITIC = "Review the draft. Give your reflection, and say whether it is satisfactory."
MODEL = "gpt-4o-mini"
WARM_UP_RUNS = 5


def verdict_type():
    """Return the pydantic model that a peer's critic fills in."""
    from pydantic import BaseModel

    class Verdict(BaseModel):
        reflection: str
        satisfactory: bool

    return Verdict


def reflectfsm(url, max_passes, name=MODEL, **config):
    """Build the loop with reflectfsm, given a base URL."""
    from reflectfsm import Agent

    config["max_iterations"] = max_passes
    agent = Agent(instructions=INSTRUCTIONS, llm=name, base_url=url, reflection=config)
    return lambda: agent.chat(PROMPT), lambda: agent.achat(PROMPT)


def reflectfsm_by_name(url, max_passes):
    """Build the loop with reflectfsm, given only a model name that includes the provider."""
    os.environ["OPENAI_BASE_URL"] = url
    return reflectfsm(None, max_passes, f"openai/{MODEL}")


def reflectfsm_litellm(url, max_passes):
    """Build the loop with reflectfsm, calling the model through litellm."""
    from reflectfsm import LiteLLM

    return reflectfsm(None, max_passes, LiteLLM(f"openai/{MODEL}", base_url=url))


def reflectfsm_checks(url, max_passes):
    """Build the loop with reflectfsm, and a check that rejects the first two drafts."""

    def is_third(text):
        """The reason carries the draft's number to the server, as a critic's note does."""
        if "DRAFT-3" not in text:
            raise ValueError(text.split()[0].replace("DRAFT", "NOTE"))
        return True

    return reflectfsm(url, max_passes, checks=[is_third])


def plain_loop(max_passes, draft, judge, adraft, ajudge):
    """Build the loop for a library that leaves it to the user.

    `draft(message, state)` returns the text and the state for the next call. `judge(text)` returns
    a verdict. `adraft` and `ajudge` are their async forms.
    """

    def run():
        text, state = draft(PROMPT, None)
        for number in range(1, max_passes + 1):
            verdict = judge(text)
            if verdict.satisfactory or number == max_passes:
                break
            text, state = draft(verdict.reflection, state)
        return text

    async def arun():
        text, state = await adraft(PROMPT, None)
        for number in range(1, max_passes + 1):
            verdict = await ajudge(text)
            if verdict.satisfactory or number == max_passes:
                break
            text, state = await adraft(verdict.reflection, state)
        return text

    return run, arun


def bare_litellm(url, max_passes):
    """Build the smallest possible loop on litellm, with the verdict schema of reflectfsm."""
    from types import SimpleNamespace

    import litellm

    from reflectfsm._strategies.critic_prompts import VERDICT_SCHEMA

    schema = {"name": "answer", "schema": VERDICT_SCHEMA, "strict": True}
    verdict_format = {"response_format": {"type": "json_schema", "json_schema": schema}}

    def request(system, text, **more):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        return {"model": f"openai/{MODEL}", "api_base": url, "messages": messages, **more}

    def read_draft(reply):
        text = reply.choices[0].message.content
        return text, text  # The only state that this loop keeps is the last draft.

    def read_verdict(reply):
        return SimpleNamespace(**json.loads(reply.choices[0].message.content))

    async def adraft(note, last):
        return read_draft(await litellm.acompletion(**request(INSTRUCTIONS, f"{last} {note}")))

    async def ajudge(text):
        return read_verdict(await litellm.acompletion(**request(CRITIC, text, **verdict_format)))

    return plain_loop(
        max_passes,
        lambda note, last: read_draft(
            litellm.completion(**request(INSTRUCTIONS, f"{last} {note}"))
        ),
        lambda text: read_verdict(litellm.completion(**request(CRITIC, text, **verdict_format))),
        adraft,
        ajudge,
    )


def pydantic_ai(url, max_passes):
    """Build the loop from two pydantic-ai agents, a writer and a critic."""
    from pydantic_ai import Agent, NativeOutput
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url))
    writer = Agent(model, instructions=INSTRUCTIONS)
    critic = Agent(model, instructions=CRITIC, output_type=NativeOutput(verdict_type()))

    def read_draft(result):
        return result.output, result.all_messages()

    async def adraft(note, history):
        return read_draft(await writer.run(note, message_history=history))

    async def ajudge(text):
        return (await critic.run(f"{PROMPT}\n{text}")).output

    return plain_loop(
        max_passes,
        lambda note, history: read_draft(writer.run_sync(note, message_history=history)),
        lambda text: critic.run_sync(f"{PROMPT}\n{text}").output,
        adraft,
        ajudge,
    )


def langgraph(url, max_passes):
    """Build the loop as a LangGraph graph with a writing node and a judging node."""
    from langchain_core.messages import HumanMessage, SystemMessage
    from langchain_core.runnables import RunnableLambda
    from langchain_openai import ChatOpenAI
    from langgraph.graph import END, START, MessagesState, StateGraph

    class State(MessagesState):
        done: bool

    model = ChatOpenAI(model=MODEL, base_url=url, use_responses_api=False)
    critic = model.with_structured_output(verdict_type())

    def node(runnable, make_input, make_update):
        def run(state):
            return make_update(runnable.invoke(make_input(state["messages"])))

        async def arun(state):
            return make_update(await runnable.ainvoke(make_input(state["messages"])))

        return RunnableLambda(run, arun)

    def next_node(state):
        is_finished = state["done"] or len(state["messages"]) > 2 * max_passes
        return END if is_finished else "write"

    write = node(
        model,
        lambda messages: [SystemMessage(INSTRUCTIONS), *messages],
        lambda reply: {"messages": [reply]},
    )
    judge = node(
        critic,
        lambda messages: [SystemMessage(CRITIC), messages[0], HumanMessage(messages[-1].content)],
        lambda verdict: {
            "messages": [HumanMessage(verdict.reflection)],
            "done": verdict.satisfactory,
        },
    )
    graph = StateGraph(State).add_node("write", write).add_node("judge", judge)
    graph.add_edge(START, "write").add_edge("write", "judge")
    graph.add_conditional_edges("judge", next_node)
    app = graph.compile()
    start = {"messages": [("user", PROMPT)]}

    async def arun():
        return (await app.ainvoke(start))["messages"][-2].content

    return lambda: app.invoke(start)["messages"][-2].content, arun


def dspy(url, max_passes):
    """Build the loop with `dspy.Refine`, whose reward is the verdict of a critic."""
    import dspy

    model = dspy.LM(f"openai/{MODEL}", model_type="chat", api_base=url, cache=False)
    dspy.configure(lm=model, async_max_workers=200)
    critic = dspy.Predict(
        dspy.Signature("request, draft -> reflection, satisfactory: bool", CRITIC)
    )

    def reward(arguments, prediction):
        return float(critic(request=arguments["request"], draft=prediction.answer).satisfactory)

    writer = dspy.Predict(dspy.Signature("request -> answer", INSTRUCTIONS))
    refine = dspy.Refine(writer, N=max_passes, reward_fn=reward, threshold=1.0)
    in_threads = dspy.asyncify(refine)

    async def arun():
        return (await in_threads(request=PROMPT)).answer

    return lambda: refine(request=PROMPT).answer, arun


def praisonai(url, max_passes):
    """Build the loop with PraisonAI's built-in reflection."""
    # The address is set in the environment, because `base_url=` would select another code path.
    os.environ["OPENAI_API_BASE"] = os.environ["OPENAI_BASE_URL"] = url
    from praisonaiagents import Agent, ReflectionConfig

    def agent():  # Each run needs a new agent, because an agent keeps its chat history.
        config = ReflectionConfig(min_iterations=1, max_iterations=max_passes)
        return Agent(instructions=INSTRUCTIONS, llm=MODEL, reflection=config)

    return lambda: agent().chat(PROMPT), lambda: agent().achat(PROMPT)


def both(url, max_passes):
    """Return the two loops that `compare_alternately` compares."""
    return reflectfsm_litellm(url, max_passes), bare_litellm(url, max_passes)


def compare_alternately(loops, mode):
    """Return the quartiles of the first loop's CPU time divided by the second's.

    The loops alternate every five runs, so that changes in the machine's speed affect both alike.
    """

    async def turn(run, arun):
        began = time.process_time()
        for _ in range(5):
            assert "DRAFT-" in (run() if mode == "sync" else await arun())
        await asyncio.sleep(0.01)  # Let litellm's background logging finish.
        return time.process_time() - began

    async def ratios():
        first, second = loops
        measured = [await turn(*first) / await turn(*second) for _ in range(101)]
        return measured[1:]  # The first turn is a warm-up.

    return {"quartiles": statistics.quantiles(asyncio.run(ratios()))}


def measure(loop, mode):
    """Run the loop in the given mode, and return its figures."""
    run, arun = loop

    async def run_many(count, concurrency):
        async def worker():
            return [await arun() for _ in range(count // concurrency)]

        workers = [worker() for _ in range(concurrency)]
        return [text for texts in await asyncio.gather(*workers) for text in texts]

    async def measure_async(count, concurrency):
        await run_many(WARM_UP_RUNS, 1)
        began = read_clocks()
        texts = await run_many(count, concurrency)
        return figures_since(began, texts)

    if mode == "once":
        return {"draft": run()[:8]}
    if mode == "sync":
        for _ in range(WARM_UP_RUNS):
            run()
        began = read_clocks()
        texts = [run() for _ in range(60)]
        return figures_since(began, texts)
    count, concurrency = {"async": (60, 1), "concurrent": (600, 200)}[mode]
    return asyncio.run(measure_async(count, concurrency))


def read_clocks():
    """Return the CPU clock and the wall clock."""
    return time.process_time(), time.perf_counter()


def figures_since(began, texts):
    """Return the CPU time per run and the runs per second, since the clocks were read."""
    cpu_began, wall_began = began
    cpu = time.process_time() - cpu_began
    wall = time.perf_counter() - wall_began
    assert all("DRAFT-" in text for text in texts), texts[0]
    runs = len(texts) + WARM_UP_RUNS
    return {"cpu_ms": 1000 * cpu / len(texts), "rate": len(texts) / wall, "runs": runs}


if __name__ == "__main__":
    system, url, max_passes, mode = sys.argv[1:]
    loop = globals()[system](url, int(max_passes))
    figures = compare_alternately(loop, mode) if system == "both" else measure(loop, mode)
    print("\n" + json.dumps(figures))
