"""A real model, the smallest that serves: in process, and behind a real Ollama."""

import asyncio
import json

import pytest
from helpers import ROOT, python
from ollama_server import ollama
from pydantic import BaseModel

from reflectfsm import Agent, Budget, Delta, ModelError, ReflectionConfig
from reflectfsm._agent.agent import engine_of
from reflectfsm._agent.doctor import diagnose

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What is the capital of France? Answer in one sentence."

pytestmark = pytest.mark.live


@pytest.fixture(
    scope="module", params=["embedded", pytest.param("ollama", marks=pytest.mark.services)]
)
def model(request):
    options = {"llm_options": {"temperature": 0, "max_tokens": 400}, "timeout": 300}
    if request.param == "embedded":
        yield {"llm": f"local/{REPOSITORY}", **options}
    else:
        with ollama("tiny", REPOSITORY, ROOT / ".tools" / "models") as url:
            yield {"llm": "tiny", "base_url": url, **options}


def test_it_drafts_and_improves(model, runner, capfd):
    checked = []

    def fails_once(text):
        checked.append(text)
        return ["Mention the river Seine."] if len(checked) == 1 else []

    agent = Agent(**model, reflection=ReflectionConfig(max_iterations=2, checks=[fails_once]))
    *items, result = runner.stream(agent, QUESTION, provisional=True)
    assert result.trace.states[:4] == ["Draft", "Evaluate", "Improve", "Evaluate"]
    streamed = [item.text for item in items if isinstance(item, Delta) and item.draft == 1]
    assert len(streamed) > 3
    assert "".join(streamed).strip() == result.drafts[0].text
    assert "Paris" in result.drafts[0].text
    assert [call.role for call in result.trace.calls[:2]] == ["drafter", "drafter"]
    assert all(call.usage.input_tokens and call.usage.output_tokens for call in result.trace.calls)
    assert capfd.readouterr().out == ""


def test_its_verdict_is_readable(model):
    result = Agent(**model, reflection="minimal").invoke(QUESTION, draft="It is Paris.")
    # Only the embedded runtime's grammar also keeps a tiny model from rambling to the limit.
    if not ("base_url" in model and "cut off" in result.feedback):
        verdict = json.loads(result.trace.calls[-1].reply.text)
        # A model this small may approve with a score of 0, and such a verdict is rightly refused.
        assert result.reflections or (verdict["satisfactory"], verdict["score"]) == (True, 0)


def test_a_schema_is_enforced(model):
    class Answer(BaseModel):
        is_in_europe: bool

    assert isinstance(
        Agent(**model).invoke("Is Paris in Europe?", output_type=Answer).output, Answer
    )


def test_the_token_limit_and_the_deadline(model, runner):
    short = Agent(**model | {"llm_options": {"max_tokens": 3, "temperature": 0}})
    assert runner.invoke(short, QUESTION).drafts[0].flaw == "cut_off"
    agent = Agent(**model, reflection=True)
    result = runner.invoke(agent, QUESTION, draft="Lyon.", budget=Budget(seconds=0.1))
    assert (result.text, result.stop_reason) == ("Lyon.", "budget")


def test_a_program_may_exit_while_a_call_is_cut_short():
    done = python(
        "from reflectfsm import Agent, Budget\n"
        f"name, options = 'local/{REPOSITORY}', {{'max_tokens': 2}}\n"
        "agent = Agent(llm=name, llm_options=options, reflection=True)\n"
        "agent.invoke('Hello.')\n"
        "print(agent.invoke('Go. ' * 50, draft='No.', budget=Budget(seconds=0.1)).stop_reason)"
    )
    assert (done.returncode, done.stdout) == (0, "budget\n")


def test_clear_errors(model, tmp_path):
    def clock():
        return "noon"

    with pytest.raises((ModelError, ValueError), match="cannot call tools"):
        Agent(**model, tools=[clock]).chat("What time is it?")
    missing = "absent" if "base_url" in model else f"local/{tmp_path}"
    with pytest.raises(ModelError, match=r"was not found|could not be loaded"):
        Agent(**model | {"llm": missing}).chat("Hello.")


@pytest.mark.services
@pytest.mark.parametrize("route", ["direct", "litellm"])
def test_ollama_counts_tokens_and_cuts_no_prompt_in_silence(route):
    with ollama("tiny", REPOSITORY, ROOT / ".tools" / "models") as url:
        name, url = (
            ("tiny", url) if route == "direct" else ("ollama_chat/tiny", url.removesuffix("/v1"))
        )
        settings = {"llm": name, "base_url": url, "llm_options": {"max_tokens": 30}}
        with pytest.raises(ModelError) as caught:
            Agent(**settings).chat("Count these: " + "one, two. " * 400)
        assert caught.value.kind == "context"
        engine = engine_of(Agent(**settings))
        probes, _ = asyncio.run(diagnose(engine, engine.models().drafter[0]))
    states = {probe.name: probe for probe in probes}
    assert states["tokens"].state == "ok"
