"""A LangGraph agent writes the first draft. A plain model does the rest, so no tool runs twice."""

from uuid import uuid4

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langgraph.checkpoint.memory import InMemorySaver

from reflectfsm import Agent, ReflectionConfig, Reply


def as_model(graph):
    def langgraph(messages):
        # Each request is whole, so it gets a thread of its own, and no checkpoint adds to it.
        state = graph.invoke({"messages": messages}, {"configurable": {"thread_id": uuid4().hex}})
        said = [turn for turn in state["messages"][len(messages) :] if turn.type == "ai"]
        used = [turn.usage_metadata for turn in said if turn.usage_metadata]
        tokens = {n: sum(u[n] for u in used) for n in ("input_tokens", "output_tokens") if used}
        typed = state.get("structured_response")
        return Reply(typed.model_dump_json() if typed else said[-1].text, **tokens)

    return langgraph


def reviewed(graph, plain="gpt-5.4-mini"):
    config = ReflectionConfig(llm=plain, improve_llm=plain)
    return Agent(llm=as_model(graph), reflection=config, max_retries=0)


if __name__ == "__main__":
    model = GenericFakeChatModel(messages=iter(["We open at nine."]))  # put your own here
    yours = create_agent(model, checkpointer=InMemorySaver())
    print(reviewed(yours).chat("When do you open?"))
