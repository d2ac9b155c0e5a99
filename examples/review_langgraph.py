"""Review the answer of a LangGraph agent. None of its tools runs twice.

Its history is the prompt, so what its tools returned is evidence. Its answer is the first draft.
"""

from langchain.agents import create_agent
from langchain_core.messages import convert_to_openai_messages

from reflectfsm import Agent, ReflectionConfig, checks


def refund(order: str) -> str:
    """Refund an order."""
    print(f"Refunding {order}.")
    return f"Refunded $40 for order {order}."


def reviewed_answer(graph, question):
    *turns, answer = graph.invoke({"messages": [question]})["messages"]
    history = convert_to_openai_messages(turns)
    for message, turn in zip(history, turns, strict=True):
        if turn.type == "tool":  # The conversion drops the mark of a call that failed.
            message["status"] = turn.status
    reviewer = Agent(reflection=ReflectionConfig(checks=[checks.sourced()]))
    return reviewer.chat(history, draft=answer.text)


if __name__ == "__main__":
    yours = create_agent("openai:gpt-5.4-mini", tools=[refund])
    print(reviewed_answer(yours, "Please refund order A7."))
