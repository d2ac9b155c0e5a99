"""The examples that wrap other agents, against the real packages and their test models."""

import runpy

import pytest
from helpers import ROOT
from pydantic import BaseModel

from reflectfsm.testing import ScriptedModel, approval, rejection

PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
PROMPT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello."},
    {"role": "assistant", "content": "Yes?"},
    {"role": "user", "content": [{"type": "text", "text": "Refund this."}, PICTURE]},
]


class Refund(BaseModel):
    amount: int


def example(name, run_name=None):
    return runpy.run_path(str(ROOT / "examples" / f"wrap_{name}.py"), run_name=run_name)


@pytest.mark.parametrize("name", ["langgraph", "pydantic_ai"])
def test_it_runs_as_it_is(name, provider, monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_BASE_URL", provider.url)
    example(name, "__main__")
    assert capsys.readouterr().out == "We open at nine.\n"


def graph(*replies, **options):
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver

    seen, used = [], {"input_tokens": 7, "output_tokens": 2, "total_tokens": 9}

    class Fake(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

        def _generate(self, messages, *rest, **more):
            seen.append(messages)
            return super()._generate(messages, *rest, **more)

    model = Fake(messages=(AIMessage(**reply, usage_metadata=used) for reply in replies))
    return create_agent(model, checkpointer=InMemorySaver(), **options), seen


def calling(name, **arguments):
    return {"content": "", "tool_calls": [{"name": name, "args": arguments, "id": "1"}]}


def test_langgraph_keeps_roles_images_and_tokens_and_refunds_once(runner):
    refunds = []

    def refund() -> str:
        """Refund the order."""
        refunds.append(1)
        return "done"

    parts = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "Refunded."}]
    yours, seen = graph(calling("refund"), {"content": parts}, tools=[refund])
    plain = ScriptedModel([rejection(), "We have refunded it.", approval()])
    result = runner.invoke(example("langgraph")["reviewed"](yours, plain), PROMPT)
    assert [draft.text for draft in result.drafts] == ["Refunded.", "We have refunded it."]
    assert [message.type for message in seen[0]] == ["system", "human", "ai", "human"]
    assert seen[0][-1].content[-1] == PICTURE
    assert (refunds, result.trace.usage_by_model["langgraph"].tokens) == ([1], 18)


def test_langgraph_gives_typed_output():
    yours, _ = graph(calling("Refund", amount=5), response_format=Refund)
    agent = example("langgraph")["reviewed"](yours, ScriptedModel([approval()]))
    assert agent.invoke("Refund this.", output_type=Refund).output == Refund(amount=5)


def test_pydantic_ai_keeps_roles_images_and_tokens_and_refunds_once(runner):
    import pydantic_ai as ai
    from pydantic_ai.models.test import TestModel

    seen, yours = [], ai.Agent(TestModel(custom_output_args={"amount": 5}), output_type=Refund)

    @yours.tool
    def refund(run: ai.RunContext) -> str:
        seen.append((run.deps, [part for m in run.messages for part in m.parts]))
        return "done"

    plain = ScriptedModel([rejection(), '{"amount": 6}', approval()])
    agent = example("pydantic_ai")["reviewed"](yours, plain)
    first_turn = [PROMPT[0], PROMPT[-1]]  # TestModel calls tools in no other
    result = runner.invoke(agent, first_turn, context="A7", output_type=Refund)
    [(deps, parts)] = seen
    assert (deps, result.drafts[0].text, result.output.amount) == ("A7", '{"amount":5}', 6)
    assert (parts[0].part_kind, parts[1].content[1].data) == ("system-prompt", b"hi")
    assert example("pydantic_ai")["turn"](PROMPT[2]).text == "Yes?"
    assert result.trace.usage_by_model["pydantic_ai"].tokens > 0
