"""Never run: test_install.py has mypy confirm the types that a user sees."""

from typing import assert_type

from pydantic import BaseModel

from reflectfsm import Agent, ReflectionConfig, Result, Verdict, checks, replay
from reflectfsm.testing import ScriptedModel


class Invoice(BaseModel):
    total: float


async def use() -> None:
    config = ReflectionConfig(
        checks=[checks.words(at_most=9), str.isascii],
        critic=lambda task, draft: Verdict(satisfactory=True, improvements=["x"]),
    )
    agent = Agent(llm=ScriptedModel([]), reflection=config)
    assert_type(agent.invoke("Go.", output_type=Invoice, criteria="x"), Result[Invoice])
    assert_type(agent.invoke("Go.", output_type=list[int]).output, list[int] | None)
    assert_type((await agent.ainvoke("Go.", output_type=Invoice)).output, Invoice | None)
    assert_type(agent.resume("t.jsonl", output_type=Invoice).output, Invoice | None)
    assert_type(replay("t.jsonl", Invoice).output, Invoice | None)
    assert_type(await agent.conversation().arun("Go."), str)
    agent.invoke("Go.", output_type=Invoice).output.total  # type: ignore[union-attr]  # noqa: B018
    agent.chat("Go.", critera="x")  # type: ignore[call-arg]
